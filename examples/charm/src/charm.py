"""Applies a ConfigMap in the model's namespace, with no proxy code of its own."""

import os
import ssl
from pathlib import Path

import httpx

# The override is for running the hook outside a pod.
ACCOUNT = Path(os.environ.get("SERVICE_ACCOUNT_DIR", "/var/run/secrets/kubernetes.io/serviceaccount"))
HOOKS = {"hooks/install", "hooks/config-changed", "hooks/upgrade-charm"}


def apply(namespace: str, name: str, data: dict[str, str]) -> None:
    server = httpx.URL(
        scheme="https",
        host=os.environ["KUBERNETES_SERVICE_HOST"],
        port=int(os.environ["KUBERNETES_SERVICE_PORT"]),
        path=f"/api/v1/namespaces/{namespace}/configmaps/{name}",
    )
    httpx.patch(
        server,
        params={"fieldManager": name, "force": "true"},
        headers={
            "Authorization": "Bearer " + (ACCOUNT / "token").read_text().strip(),
            "Content-Type": "application/apply-patch+yaml",
        },
        json={"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data},
        verify=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"),
        timeout=30,
    ).raise_for_status()


if __name__ == "__main__":
    hook = os.environ["JUJU_DISPATCH_PATH"]
    if hook in HOOKS:
        application = os.environ["JUJU_UNIT_NAME"].partition("/")[0]
        apply(os.environ["JUJU_MODEL_NAME"], application, {"hook": hook})
