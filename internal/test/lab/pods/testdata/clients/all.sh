# Calls each URL with each client but Go, and prints "CLIENT URL ok", or an error in place of "ok".
# No client is told of a proxy or of its CA. For /readyz each is given the cluster's CA, as a Kubernetes client is.
export CLUSTER_CA=/run/secrets/kubernetes.io/serviceaccount/ca.crt
cd /clients || exit

each() { # CLIENT CA-OPTION URL...
  client=$1 option=$2; shift 2
  for url; do
    case $url in */readyz*) ca=$option$CLUSTER_CA ;; *) ca= ;; esac
    case $client in
      curl) out=$(curl -fsS -m 10 ${ca:+--cacert "$ca"} "$url" 2>&1) ;;
      wget) out=$(wget -nv -t1 -T10 -O- $ca "$url" 2>&1) ;;
      git) out=$(timeout 10 git ${ca:+-c "$ca"} ls-remote "$url" 2>&1) ;;
    esac && out=ok
    echo "$client $url $(printf %s "${out:-failed}" | tr '\n' ' ')"
  done
}

each curl '' "$@" &
each wget --ca-certificate= "$@" &
each git http.sslCAInfo= "$@" &
python3 call.py "$@" &
node call.mjs "$@" &
java -XX:TieredStopAtLevel=1 -cp . Call "$@" &
wait
