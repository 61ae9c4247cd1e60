# For the options ConfigMap and CABundle (the first rule), and Secret and ProxyAuth (the second).
# Replace each name that starts with "my-".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: my-operator-proxy, namespace: my-namespace}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [my-proxy]
    verbs: [get, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [my-proxy-auth]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: my-operator-proxy, namespace: my-namespace}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: my-operator-proxy}
subjects:
  - {kind: ServiceAccount, namespace: my-namespace, name: my-operator}
