# wayout: on OpenShift, the Egress reads Proxy/cluster and the cluster's CA bundle. Other clusters need no role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: share-operator}
rules:
  - {apiGroups: [config.openshift.io], resources: [proxies], resourceNames: [cluster], verbs: [get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: share-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: share-operator}
subjects:
  - {kind: ServiceAccount, namespace: share-operator, name: share-operator}
---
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
