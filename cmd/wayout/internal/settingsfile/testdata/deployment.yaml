apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
data:
  HTTPS_PROXY: http://squid:3128
  NO_PROXY: 10.0.0.0/8
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: driver
spec:
  template:
    spec:
      containers:
        - name: probe
          image: example.com/probe
        - name: driver
          image: example.com/driver
          envFrom:
            - configMapRef:
                name: proxy
          env:
            - name: NO_PROXY
              value: $(NO_PROXY),.svc
