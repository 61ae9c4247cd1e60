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
      initContainers:
        # wayout: the pod starts only once its config and its Secret have merged.
        - name: merge
          image: wayout:latest
          args: [merge, --cloud=openstack, --creds-path=/etc/cloud/credentials]
          # wayout: whole volumes, since a subPath mount never sees an update.
          volumeMounts: &merge-mounts
            - {name: config, mountPath: /tmp/cloud-config, readOnly: true}
            - {name: credentials, mountPath: /etc/cloud/credentials, readOnly: true}
            - {name: merged, mountPath: /tmp/merged-cloud-config}
          resources: &resources
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        # wayout: this one stays beside the driver, and merges again at each change.
        - name: merge-watch
          image: wayout:latest
          restartPolicy: Always
          args: [merge, --cloud=openstack, --creds-path=/etc/cloud/credentials, --watch]
          volumeMounts: *merge-mounts
          resources: *resources
          securityContext: *restricted
      containers:
        # There is no liveness probe: a restart mends neither a proxy nor a password.
        - name: driver
          image: wayout-csi-driver:latest
          args:
            - --endpoint=unix:///csi/csi.sock
            - --cloud-config=/etc/cloud/merged/cloud.conf
            - --ca-file=/etc/cloud/ca/ca.crt # remove if the system's roots suffice
          # wayout: HTTPS_PROXY and NO_PROXY, in a Secret since the URL may hold a password.
          envFrom:
            - secretRef: {name: proxy, optional: true}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: merged, mountPath: /etc/cloud/merged, readOnly: true}
            - {name: ca, mountPath: /etc/cloud/ca, readOnly: true}
          resources: *resources
          securityContext: *restricted
        - name: provisioner
          image: csi-provisioner:latest
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=2m]
          volumeMounts:
            - {name: socket, mountPath: /csi}
          resources: *resources
          securityContext: *restricted
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: merged, emptyDir: {medium: Memory}}
        - {name: config, configMap: {name: cloud-config}}
        - {name: credentials, secret: {secretName: cloud-credentials, defaultMode: 0440}}
        - {name: ca, configMap: {name: cloud-ca, optional: true}}
