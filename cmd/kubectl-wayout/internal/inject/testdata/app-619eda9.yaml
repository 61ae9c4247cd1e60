apiVersion: v1
kind: Secret
metadata:
  name: web-deployment-wayout
  labels:
    wayout.dev/companion: "true"
type: Opaque
data:
  hmac-key: "+4oIIjCzNNFn9egQzCHtDi0byznfHVoqCXvfKHhQp3U="
  https_proxy: aHR0cDovL3VzZXI6aHVudGVyMkBwcm94eS50ZXN0OjMxMjg=
  rendering: Y3VycmVudA==
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata:
      labels: {app: web}
      annotations:
        wayout.dev/injected: "{\"version\":1,\"containers\":{\"main\":{\"env\":{\"HTTPS_PROXY\":\"ce5c086e00d9abb8\",\"NODE_USE_ENV_PROXY\":\"ac73d0a37880347f\",\"NO_PROXY\":\"9733aa191097b857\",\"https_proxy\":\"ce5c086e00d9abb8\",\"no_proxy\":\"9733aa191097b857\"}}}}"
        wayout.dev/revision: "5a29dcafc03f0995543321fff3994191c124ed5e5fd688198e45ab885e1fe383"
    spec:
      containers:
      - name: main
        env:
        - name: https_proxy
          valueFrom:
            secretKeyRef:
              name: web-deployment-wayout
              key: https_proxy
        - name: HTTPS_PROXY
          valueFrom:
            secretKeyRef:
              name: web-deployment-wayout
              key: https_proxy
        - name: no_proxy
          value: "127.0.0.1,::1,localhost,$(KUBERNETES_SERVICE_HOST)"
        - name: NO_PROXY
          value: "127.0.0.1,::1,localhost,$(KUBERNETES_SERVICE_HOST)"
        - name: NODE_USE_ENV_PROXY
          value: "1"
        - {name: JAVA_TOOL_OPTIONS, value: "-Dwayout.begin -Dhttps.proxyHost=proxy.test -Dhttps.proxyPort=3128 -Dhttp.nonProxyHosts=127.*|[::1]|localhost|localhost.|$(KUBERNETES_SERVICE_HOST)|[$(KUBERNETES_SERVICE_HOST)] -Dwayout.end -Xmx1g"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {argocd.argoproj.io/hook: PreSync}
spec:
  template:
    metadata:
      labels: {app: migrate}
      annotations:
        wayout.dev/injected: "{\"version\":1,\"containers\":{\"main\":{\"env\":{\"HTTPS_PROXY\":\"ce5c086e00d9abb8\",\"JAVA_TOOL_OPTIONS\":\"ba824716891c84ac\",\"NODE_USE_ENV_PROXY\":\"ac73d0a37880347f\",\"NO_PROXY\":\"9733aa191097b857\",\"https_proxy\":\"ce5c086e00d9abb8\",\"no_proxy\":\"9733aa191097b857\"}}}}"
        wayout.dev/revision: "5a29dcafc03f0995543321fff3994191c124ed5e5fd688198e45ab885e1fe383"
    spec:
      containers:
      - name: main
        env:
        - name: https_proxy
          valueFrom:
            secretKeyRef:
              name: web-deployment-wayout
              key: https_proxy
        - name: HTTPS_PROXY
          valueFrom:
            secretKeyRef:
              name: web-deployment-wayout
              key: https_proxy
        - name: no_proxy
          value: "127.0.0.1,::1,localhost,$(KUBERNETES_SERVICE_HOST)"
        - name: NO_PROXY
          value: "127.0.0.1,::1,localhost,$(KUBERNETES_SERVICE_HOST)"
        - name: NODE_USE_ENV_PROXY
          value: "1"
        - name: JAVA_TOOL_OPTIONS
          value: "-Dwayout.begin -Dhttps.proxyHost=proxy.test -Dhttps.proxyPort=3128 -Dhttp.nonProxyHosts=127.*|[::1]|localhost|localhost.|$(KUBERNETES_SERVICE_HOST)|[$(KUBERNETES_SERVICE_HOST)] -Dwayout.end"
