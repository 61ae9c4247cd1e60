# For kube.Watcher with its default options: OpenShift's proxy and CA bundle.
# Replace each name that starts with "my-".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: my-operator-proxy}
rules:
  - apiGroups: [config.openshift.io]
    resources: [proxies]
    resourceNames: [cluster]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: my-operator-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: my-operator-proxy}
subjects:
  - {kind: ServiceAccount, namespace: my-namespace, name: my-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: my-operator-proxy, namespace: openshift-config-managed}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [trusted-ca-bundle]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: my-operator-proxy, namespace: openshift-config-managed}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: my-operator-proxy}
subjects:
  - {kind: ServiceAccount, namespace: my-namespace, name: my-operator}
