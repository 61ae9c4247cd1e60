injected:
  metadata:
    annotations:
      wayout.dev/injected: '{"version":1,"containers":{"main":{"env":{"HTTPS_PROXY":"b59a46d8b9424414","HTTP_PROXY":"86c8586fd25f0a1b","NODE_EXTRA_CA_CERTS":"f34a0685d3563cc3","NO_PROXY":"50c50d5f4d09255b","SSL_CERT_DIR":"619c25df438f8c54","http_proxy":"86c8586fd25f0a1b","https_proxy":"b59a46d8b9424414","no_proxy":"50c50d5f4d09255b"},"mounts":{"wayout-ca":"/etc/wayout/ca","wayout-merged":"/etc/wayout/merged"}},"setup":{"env":{"HTTPS_PROXY":"b59a46d8b9424414","NODE_EXTRA_CA_CERTS":"f34a0685d3563cc3","NO_PROXY":"50c50d5f4d09255b","SSL_CERT_DIR":"619c25df438f8c54","https_proxy":"b59a46d8b9424414","no_proxy":"50c50d5f4d09255b"},"mounts":{"wayout-ca":"/etc/wayout/ca","wayout-merged":"/etc/wayout/merged"}}},"volumes":["wayout-ca","wayout-config","wayout-credentials","wayout-merged"],"initContainers":["wayout-merge"]}'
      wayout.dev/revision: 2a9748dda687bbba7d730614519128803575dc1f114a321a5d320d4f2c3f68fb
  spec:
    containers:
    - env:
      - name: http_proxy
        value: http://proxy.test:3128
      - name: HTTP_PROXY
        value: http://proxy.test:3128
      - name: https_proxy
        valueFrom:
          secretKeyRef:
            key: https_proxy
            name: companion
      - name: HTTPS_PROXY
        valueFrom:
          secretKeyRef:
            key: https_proxy
            name: companion
      - name: no_proxy
        value: .svc,.svc.,10.0.0.0/8,127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
      - name: NO_PROXY
        value: .svc,.svc.,10.0.0.0/8,127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
      - name: SSL_CERT_DIR
        value: /etc/wayout/ca:/etc/ssl/certs:/etc/pki/tls/certs
      - name: NODE_EXTRA_CA_CERTS
        value: /etc/wayout/ca/ca-bundle.crt
      image: main
      name: main
      resources: {}
      volumeMounts:
      - mountPath: /etc/wayout/ca
        name: wayout-ca
        readOnly: true
      - mountPath: /etc/wayout/merged
        name: wayout-merged
        readOnly: true
    initContainers:
    - args:
      - merge
      - --cloud-config-file-path=/etc/wayout/config/cloud.conf
      - --creds-path=/etc/wayout/credentials
      - --output-file-path=/etc/wayout/merged/cloud.conf
      - --mode=0644
      - --cloud=azure
      image: wayout:1
      name: wayout-merge
      resources: {}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
      - mountPath: /etc/wayout/config
        name: wayout-config
        readOnly: true
      - mountPath: /etc/wayout/credentials
        name: wayout-credentials
        readOnly: true
      - mountPath: /etc/wayout/merged
        name: wayout-merged
    - env:
      - name: https_proxy
        valueFrom:
          secretKeyRef:
            key: https_proxy
            name: companion
      - name: HTTPS_PROXY
        valueFrom:
          secretKeyRef:
            key: https_proxy
            name: companion
      - name: no_proxy
        value: .svc,.svc.,10.0.0.0/8,127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
      - name: NO_PROXY
        value: .svc,.svc.,10.0.0.0/8,127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost
      - name: SSL_CERT_DIR
        value: /etc/wayout/ca:/etc/ssl/certs:/etc/pki/tls/certs
      - name: NODE_EXTRA_CA_CERTS
        value: /etc/wayout/ca/ca-bundle.crt
      - name: HTTP_PROXY
        value: http://proxy.test:3128
      image: setup
      name: setup
      resources: {}
      volumeMounts:
      - mountPath: /etc/wayout/ca
        name: wayout-ca
        readOnly: true
      - mountPath: /etc/wayout/merged
        name: wayout-merged
        readOnly: true
    volumes:
    - name: wayout-ca
      secret:
        defaultMode: 420
        items:
        - key: ca-bundle.crt
          path: ca-bundle.crt
        secretName: companion
    - configMap:
        defaultMode: 420
        items:
        - key: cloud.conf
          path: cloud.conf
        name: config
      name: wayout-config
    - name: wayout-credentials
      secret:
        defaultMode: 420
        secretName: cloud
    - emptyDir:
        medium: Memory
      name: wayout-merged
original:
  metadata: {}
  spec:
    containers:
    - image: main
      name: main
      resources: {}
    initContainers:
    - env:
      - name: HTTP_PROXY
        value: http://proxy.test:3128
      image: setup
      name: setup
      resources: {}
secret:
  apiVersion: v1
  data:
    ca-bundle.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJZRENDQVFhZ0F3SUJBZ0lVU01Qdk5DRUVWM25jVVhhZEQ1dnBGdVJuazdvd0NnWUlLb1pJemowRUF3SXcKRGpFTU1Bb0dBMVVFQXhNRGIyNWxNQjRYRFRJMk1USXlOVEE0TkRZMU9Gb1hEVEkyTVRJeU5qQTVORFkxT0ZvdwpEakVNTUFvR0ExVUVBeE1EYjI1bE1Ga3dFd1lIS29aSXpqMENBUVlJS29aSXpqMERBUWNEUWdBRVk3dEJGbzNECklHUVZHUWZLSUphUmw0UGZoc3gzL1FMc1V1NjhSZVVBbGNVTHc0SE8zWlh5K2VUSFFRRHgySjRzNXJrTlRQZTkKalVTQSs0RldpYThwQjZOQ01FQXdEZ1lEVlIwUEFRSC9CQVFEQWdJRU1BOEdBMVVkRXdFQi93UUZNQU1CQWY4dwpIUVlEVlIwT0JCWUVGUGpPT0NpZEJwanRYWWxrMENoTnJRWWFaUFc5TUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDCklINlhsbEsvclVwZ0RkNExCSVV5ZThEZzNHUk5PNTNMUDBpVVNFOStsMXc3QWlFQTJPUUlUVzE3NWdxelRRWjAKa09NY3VTaklUeUdYd3ROdXZuVGYyR3BwbUFRPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
    hmac-key: vsLzHW+vcNdoV7uGEK97gt1QT8UGutQFqnDfQAWuSis=
    https_proxy: aHR0cDovL21lOmh1bnRlcjJAcHJveHkudGVzdDozMTI4
  kind: Secret
  metadata:
    name: companion
    namespace: ns
  type: Opaque
