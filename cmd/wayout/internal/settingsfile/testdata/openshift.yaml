apiVersion: config.openshift.io/v1
kind: Proxy
metadata:
  name: cluster
spec:
  httpsProxy: http://squid:3128
  noProxy: 10.0.0.0/8
  trustedCA:
    name: ""
status:
  httpsProxy: http://squid:3128
  noProxy: 10.0.0.0/8,.svc
