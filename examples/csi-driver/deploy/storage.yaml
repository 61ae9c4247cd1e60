apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: shares.wayout.example}
spec: {attachRequired: false}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: wayout-shares}
provisioner: shares.wayout.example
parameters: {protocol: NFS}
