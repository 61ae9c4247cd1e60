# shellcheck shell=bash
# The four network namespaces, and the links between them.

namespace() { # NAME LAUNCHER...; the namespace lives as long as its sleeping holder
  spawn "ns-$1" "${@:2}" --net --mount sh -ec '
    for f in hosts resolv.conf nsswitch.conf; do mount --bind "conf/$f" "/etc/$f"; done
    [ "$0" != proxy ] || mount -t tmpfs shm /dev/shm
    ip link set lo up; touch "conf/$0.made"; exec sleep infinity' "$1"
  await "ns-$1" test -e "conf/$1.made"
}
wire() { # NAMESPACE ADDRESS NAMESPACE ADDRESS; each end is named after the far side
  inside "$1" ip link add name "to-$3" type veth peer name "to-$1" netns "$(pid_of "ns-$3")"
  inside "$1" sh -c "ip address add $2/24 dev to-$3 && ip link set to-$3 up"
  inside "$3" sh -c "ip address add $4/24 dev to-$1 && ip link set to-$1 up"
}
make_network() {
  printf '%s\n' '127.0.0.1 localhost' '10.0.0.1 api.cluster.test' '192.0.2.1 proxy.test' \
    '198.51.100.10 api.remote.test' '203.0.113.10 outside.test keystone.test' >conf/hosts
  echo 'nameserver 127.0.0.1' >conf/resolv.conf
  printf '%s: files\n' passwd group hosts >conf/nsswitch.conf
  chmod 644 conf/{hosts,resolv.conf,nsswitch.conf} # for commands that run as another user
  namespace client unshare "${NEW_USER[@]}"
  enter client
  for ns in proxy cluster outside; do namespace "$ns" "${ENTER[@]}" unshare; done
  wire client 10.0.0.2 cluster 10.0.0.1
  wire client 192.0.2.2 proxy 192.0.2.1
  wire proxy 198.51.100.1 cluster 198.51.100.10
  wire proxy 203.0.113.1 outside 203.0.113.10
}
