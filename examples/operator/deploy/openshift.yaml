# wayout: on OpenShift, the watcher also reads the cluster's CA bundle.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: share-operator, namespace: openshift-config-managed}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [trusted-ca-bundle], verbs: [get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: share-operator, namespace: openshift-config-managed}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: share-operator}
subjects:
  - {kind: ServiceAccount, namespace: share-operator, name: share-operator}
