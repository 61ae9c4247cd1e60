# The Secret of old-pod.yaml, but for ca-bundle.crt, roots.pem and roots.p12, which have each lab's own CA.
apiVersion: v1
kind: Secret
metadata:
  name: wayout-injected
  labels:
    app.kubernetes.io/managed-by: wayout-webhook
type: Opaque
data:
  hmac-key: 0oMrEOpPCIlBh0LSwy41WwNfUhZURFE37wj9tWZdIck=
  http_proxy: aHR0cDovL2xhYjpsYWItc2VjcmV0QHByb3h5LnRlc3Q6MzEzMA==
  https_proxy: aHR0cDovL2xhYjpsYWItc2VjcmV0QHByb3h5LnRlc3Q6MzEzMA==
  rendering: Y3VycmVudA==
  wgetrc: Y2FfY2VydGlmaWNhdGUgPSAvZXRjL3dheW91dC9jYS9yb290cy5wZW0K
