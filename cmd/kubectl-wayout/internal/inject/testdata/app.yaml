apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        env:
        - {name: JAVA_TOOL_OPTIONS, value: -Xmx1g}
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
    spec:
      containers:
      - name: main
