apiVersion: example.wayout.dev/v1
kind: ShareDriver
metadata: {name: shares, namespace: share-operator}
spec:
  configMap: cloud-config
  credentialsSecret: cloud-credentials
  # proxySecret: cloud-proxy
