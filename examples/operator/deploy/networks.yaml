# wayout: the Egress reads the cluster's ranges and DNS suffixes, which the driver reaches with no proxy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: share-operator-networks}
rules:
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: [ippools]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [networks]
    resourceNames: [cluster]
    verbs: [get, watch]
  # These are in kube-system. A Role there is narrower, but GKE Autopilot refuses one.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, kube-proxy, coredns, cilium-config]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: share-operator-networks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: share-operator-networks}
subjects:
  - {kind: ServiceAccount, namespace: share-operator, name: share-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: share-operator-networks, namespace: default}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: share-operator-networks, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: share-operator-networks}
subjects:
  - {kind: ServiceAccount, namespace: share-operator, name: share-operator}
