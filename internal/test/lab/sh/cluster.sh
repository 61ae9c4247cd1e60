# shellcheck shell=bash
# etcd and the API server.

start_cluster() {
  serve cluster etcd "$TOOLS/bin/etcd" --data-dir etcd \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  await etcd inside cluster curl -qfsm 2 --noproxy '*' http://127.0.0.1:2379/health
  printf '%s\n' 'apiVersion: audit.k8s.io/v1' 'kind: Policy' 'omitStages: [RequestReceived]' \
    'rules: [{level: None, users: [system:apiserver]}, {level: Metadata}]' >conf/audit.yaml
  start_apiserver
}
start_apiserver() {
  serve cluster apiserver "$TOOLS/bin/kube-apiserver" --etcd-servers http://127.0.0.1:2379 --watch-cache=false \
    --advertise-address 10.0.0.1 --service-cluster-ip-range 10.96.0.0/16 --authorization-mode RBAC \
    --tls-cert-file conf/api.crt --tls-private-key-file conf/api.key --client-ca-file cluster-ca.crt \
    --audit-policy-file conf/audit.yaml --audit-log-path audit.log \
    --service-account-issuer https://api.cluster.test:6443 \
    --service-account-key-file conf/tokens.key --service-account-signing-key-file conf/tokens.key
}
await_apiserver() {
  for path in readyz api/v1/namespaces/default; do
    await apiserver inside client curl -qfsm 5 --noproxy '*' --cacert cluster-ca.crt --cert admin.crt --key admin.key "https://10.0.0.1:6443/$path"
  done
}
