# For the option ClusterNetworks.
# Replace each name that starts with "my-".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: my-operator-networks}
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
metadata: {name: my-operator-networks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: my-operator-networks}
subjects:
  - {kind: ServiceAccount, namespace: my-namespace, name: my-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: my-operator-networks, namespace: default}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: my-operator-networks, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: my-operator-networks}
subjects:
  - {kind: ServiceAccount, namespace: my-namespace, name: my-operator}
