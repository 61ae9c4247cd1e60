# A pod as the webhook of 619eda9 stored it, without the API server's defaults.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    wayout.dev/injected: '{"version":1,"containers":{"old":{"env":{"CURL_CA_BUNDLE":"8c9ccc59c8859025","GIT_SSL_CAINFO":"8c9ccc59c8859025","GRPC_DEFAULT_SSL_ROOTS_FILE_PATH":"8c9ccc59c8859025","HTTPS_PROXY":"7f04875af810594c","HTTP_PROXY":"ec15bfc5479a3e0c","JAVA_TOOL_OPTIONS":"0fd6ed8765494a8a","NODE_EXTRA_CA_CERTS":"8c9ccc59c8859025","NODE_USE_ENV_PROXY":"ac73d0a37880347f","NO_PROXY":"ca139dc1bd107859","REQUESTS_CA_BUNDLE":"8c9ccc59c8859025","SSL_CERT_FILE":"8c9ccc59c8859025","WGETRC":"ab787a35ab58dedf","http_proxy":"ec15bfc5479a3e0c","https_proxy":"7f04875af810594c","no_proxy":"ca139dc1bd107859"},"mounts":{"wayout-ca":"/etc/wayout/ca"}}},"volumes":["wayout-ca"]}'
    wayout.dev/injected-by: wayout-webhook
    wayout.dev/revision: cfb3f863a5fb1701b0a4512f7081b81c8e3e3fbdb17e47cadd1c33ad1e29d351
  name: old
spec:
  containers:
  - env:
    - name: http_proxy
      valueFrom:
        secretKeyRef:
          key: http_proxy
          name: wayout-injected
    - name: HTTP_PROXY
      valueFrom:
        secretKeyRef:
          key: http_proxy
          name: wayout-injected
    - name: https_proxy
      valueFrom:
        secretKeyRef:
          key: https_proxy
          name: wayout-injected
    - name: HTTPS_PROXY
      valueFrom:
        secretKeyRef:
          key: https_proxy
          name: wayout-injected
    - name: no_proxy
      value: .cluster.local,.cluster.local.,.svc,.svc.,10.96.0.0/16,10.96.0.1,127.0.0.1,::1,localhost,localhost.
    - name: NO_PROXY
      value: .cluster.local,.cluster.local.,.svc,.svc.,10.96.0.0/16,10.96.0.1,127.0.0.1,::1,localhost,localhost.
    - name: NODE_USE_ENV_PROXY
      value: "1"
    - name: SSL_CERT_FILE
      value: /etc/wayout/ca/roots.pem
    - name: CURL_CA_BUNDLE
      value: /etc/wayout/ca/roots.pem
    - name: REQUESTS_CA_BUNDLE
      value: /etc/wayout/ca/roots.pem
    - name: GIT_SSL_CAINFO
      value: /etc/wayout/ca/roots.pem
    - name: NODE_EXTRA_CA_CERTS
      value: /etc/wayout/ca/roots.pem
    - name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
      value: /etc/wayout/ca/roots.pem
    - name: WGETRC
      value: /etc/wayout/ca/wgetrc
    - name: JAVA_TOOL_OPTIONS
      value: -Dwayout.begin -Dhttp.proxyHost=proxy.test -Dhttp.proxyPort=3130 -Dhttps.proxyHost=proxy.test
        -Dhttps.proxyPort=3130 -Dhttp.nonProxyHosts=*.cluster.local|*.cluster.local.|*.localhost|*.localhost.|*.svc|*.svc.|10.96.*|10.96.0.1|127.*|127.0.0.1|[::1]|localhost|localhost.
        -Djavax.net.ssl.trustStore=/etc/wayout/ca/roots.p12 -Djavax.net.ssl.trustStoreType=PKCS12
        -Dwayout.end
    image: localhost/clients:lab
    name: old
    volumeMounts:
    - mountPath: /etc/wayout/ca
      name: wayout-ca
      readOnly: true
  volumes:
  - name: wayout-ca
    secret:
      defaultMode: 420
      items:
      - key: ca-bundle.crt
        path: ca-bundle.crt
      - key: roots.p12
        path: roots.p12
      - key: roots.pem
        path: roots.pem
      - key: wgetrc
        path: wgetrc
      secretName: wayout-injected
