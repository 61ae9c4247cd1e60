apiVersion: example.wayout.dev/v1
kind: ShareDriver
metadata: {name: default, namespace: share-operator}
spec:
  configMap: cloud-config
  credentialsSecret: cloud-credentials
