apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: wayout-csi}
spec:
  selector:
    matchLabels: {app: wayout-csi}
  template:
    metadata:
      labels: {app: wayout-csi}
    spec:
      serviceAccountName: controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        # There is no liveness probe: a restart mends neither a proxy nor a password.
        - name: driver
          image: wayout-csi-driver:latest
          args:
            - --endpoint=unix:///csi/csi.sock
            - --cloud-config=/etc/cloud/config/cloud.conf
            - --creds-path=/etc/cloud/credentials
            - --ca-file=/etc/cloud/ca/ca.crt # remove if the system's roots suffice
          # wayout: HTTPS_PROXY and NO_PROXY, in a Secret since the URL may hold a password.
          envFrom:
            - secretRef: {name: proxy, optional: true}
          # wayout: whole volumes, since a subPath mount never sees an update.
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: config, mountPath: /etc/cloud/config, readOnly: true}
            - {name: credentials, mountPath: /etc/cloud/credentials, readOnly: true}
            - {name: ca, mountPath: /etc/cloud/ca, readOnly: true}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: provisioner
          image: csi-provisioner:latest
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=2m]
          volumeMounts:
            - {name: socket, mountPath: /csi}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: config, configMap: {name: cloud-config}}
        - {name: credentials, secret: {secretName: cloud-credentials, defaultMode: 0440}}
        - {name: ca, configMap: {name: cloud-ca, optional: true}}
