apiVersion: v1
kind: Namespace
metadata:
  name: share-operator
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: share-operator, namespace: share-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: share-operator, namespace: share-operator}
rules:
  - {apiGroups: [example.wayout.dev], resources: [sharedrivers], verbs: [get, list, watch]}
  - {apiGroups: [example.wayout.dev], resources: [sharedrivers/status], verbs: [update]}
  # OpenShift asks for this of whoever sets a controller's owner reference.
  - {apiGroups: [example.wayout.dev], resources: [sharedrivers/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  # wayout: Apply creates and updates by a patch.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: share-operator, namespace: share-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: share-operator}
subjects:
  - {kind: ServiceAccount, namespace: share-operator, name: share-operator}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: share-operator, namespace: share-operator}
spec:
  replicas: 1
  strategy: {type: Recreate} # there is no leader election
  selector:
    matchLabels: {app: share-operator}
  template:
    metadata:
      labels: {app: share-operator}
    spec:
      serviceAccountName: share-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: share-operator:latest
          args:
            - --driver-image=wayout-csi-driver:latest
            - --provisioner-image=csi-provisioner:latest
            - --wayout-image=wayout:latest
            # A Secret's name. With none, the operator follows OpenShift's Proxy/cluster, or its own variables.
            - --cluster-proxy=
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
