# shellcheck shell=bash
# Certificates, keys, passwords and kubeconfigs.

certificate() { # NAME SUBJECT OPENSSL-OPTION...
  openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 \
    -keyout "$1.key" -out "$1.crt" -subj "$2" "${@:3}" 2>>logs/openssl.log || die "see $LAB_DIR/logs/openssl.log"
}
leaf() { certificate "$1" "$2" -CA "$3.crt" -CAkey "$3.key" -addext "extendedKeyUsage=$4" ${5:+-addext "subjectAltName=$5"}; }
make_credentials() {
  for ca in lab-ca cluster-ca bump-ca; do
    certificate $ca "/CN=wayout $ca" -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
  done
  leaf conf/origin /CN=outside.test lab-ca serverAuth DNS:outside.test,IP:203.0.113.10
  leaf conf/keystone /CN=keystone.test lab-ca serverAuth DNS:keystone.test
  leaf conf/proxy /CN=proxy.test lab-ca serverAuth DNS:proxy.test,IP:192.0.2.1
  local service=IP:10.96.0.1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local
  leaf conf/api /CN=kube-apiserver cluster-ca serverAuth DNS:api.cluster.test,DNS:api.remote.test,IP:10.0.0.1,IP:198.51.100.10,$service
  leaf admin /O=system:masters/CN=admin cluster-ca clientAuth
  openssl ecparam -name prime256v1 -genkey -noout -out conf/tokens.key
  echo "lab:$(openssl passwd -apr1 $PASSWORD)" >conf/passwords
  for view in direct=10.0.0.1 remote=api.remote.test; do
    printf '%s\n' 'apiVersion: v1' 'kind: Config' 'current-context: lab' \
      'contexts: [{name: lab, context: {cluster: lab, user: admin}}]' \
      "clusters: [{name: lab, cluster: {server: 'https://${view#*=}:6443', certificate-authority: $LAB_DIR/cluster-ca.crt}}]" \
      "users: [{name: admin, user: {client-certificate: $LAB_DIR/admin.crt, client-key: $LAB_DIR/admin.key}}]" >"kubeconfig-${view%=*}"
  done
}
