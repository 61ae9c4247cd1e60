name: wayout-example
type: charm
summary: Applies a ConfigMap with httpx, behind a proxy
description: |
  The hook knows nothing of proxies. One line in dispatch runs it under
  `wayout exec`, so that a CIDR in the model's no-proxy list takes effect.
  docs/guide/charm.md says how to build bin/wayout before packing.
base: ubuntu@24.04
platforms:
  amd64:
assumes:
  - k8s-api

parts:
  hook:
    plugin: dump
    source: .
    build-packages: [python3-pip]
    override-build: |
      craftctl default
      pip install --target "$CRAFT_PART_INSTALL/venv" 'httpx~=0.28'
    prime: [dispatch, src, venv, bin/wayout]
