# shellcheck shell=bash
# A real node in the client namespace: containerd, runc, a kubelet, kube-proxy, the scheduler, the controllers and CoreDNS.

readonly NODE=10.0.0.2 PODS=10.244.0.0/24 SERVICES=10.96.0.0/16 API_SERVICE=10.96.0.1 ADMIN=$LAB_DIR/kubeconfig-direct
# Not the usual path, which leads to the host's own containerd until the node has covered /run.
readonly RUNTIME=/run/wayout-lab/containerd.sock
# The host-wide settings that a kubelet writes unless it finds them so.
readonly SYSCTLS=(vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000)

kubectl() { inside client "$TOOLS/bin/kubectl" --kubeconfig "$ADMIN" --cache-dir "$LAB_DIR/conf/kubectl" --request-timeout 5s "$@"; }
ctr() { command ctr -a "/proc/$(pid_of node)/root$RUNTIME" -n k8s.io "$@"; }

read_only() { # MOUNT
  mount -o remount,bind,ro "$1"
  [[ $(findmnt -rno VFS-OPTIONS -M "$1" | tail -n 1) == ro* ]] || die "$1 is still writable"
}
guard_host() { # keeps the node's writes from the host; if one guard fails, nothing starts
  local dir setting
  [[ $(findmnt -no PROPAGATION /) == private ]] || die "the node's mounts are not private"
  for dir in "$LAB_DIR/node" /run /var/log /var/lib /dev/shm; do mount -t tmpfs -o mode=755 node "$dir"; done
  [[ -d $LAB_DIR/logs && -d $CACHE ]] || die "LAB_DIR and $CACHE must be outside /run, /var/log, /var/lib and /dev/shm"
  mount --bind "$LAB_DIR/logs" "$LAB_DIR/logs"
  cd "$LAB_DIR/node"
  for dir in / /sys $(findmnt -rno TARGET -t cgroup,cgroup2); do read_only "$dir"; done
  [[ $(findmnt -rno VFS-OPTIONS -t cgroup,cgroup2) != *rw* ]] || die "a cgroup mount is still writable"
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net # these belong to the lab's network namespace, and stay writable
  read_only /proc/sys
  for setting in "${SYSCTLS[@]}"; do
    install -D /dev/null "sys/${setting%=*}"; echo "${setting#*=}" >"sys/${setting%=*}"
    mount --bind "sys/${setting%=*}" "/proc/sys/${setting%=*}"
    [[ /proc/sys/${setting%=*} -ef sys/${setting%=*} ]] || die "${setting%=*} is not covered"
  done
  mount --make-rshared / # as the kubelet wants; the link to the host's mounts is already cut
}

configure_runtime() {
  # Rootless, runc carries on without the cgroups that it cannot create.
  printf '%s\n' '#!/bin/sh' 'exec runc --rootless=true "$@"' >runc; chmod +x runc
  printf '%s\n' 'version = 2' 'disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]' \
    '[plugins."io.containerd.grpc.v1.cri"]' 'sandbox_image = "localhost/busybox:lab"' \
    'disable_cgroup = true' 'disable_apparmor = true' 'restrict_oom_score_adj = true' \
    "cni = {bin_dir = '/usr/lib/cni', conf_dir = '$PWD/cni'}" \
    '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]' \
    'runtime_type = "io.containerd.runc.v2"' "options = {BinaryName = '$PWD/runc'}" >containerd.toml
  mkdir cni
  printf '{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam":
    {"type": "host-local", "subnet": "%s", "routes": [{"dst": "0.0.0.0/0"}]}}]}\n' $PODS >cni/lab.conflist
}
configure_dns() { # Services, then the lab's host names, then an empty root zone that denies all others
  echo '. 5 IN SOA dns.test. root.test. 1 5 5 5 5' >root.zone
  printf '%s\n' 'cluster.local {' "bind $NODE" 'kubernetes {' "kubeconfig $ADMIN lab" '}' '}' \
    '. {' "bind $NODE" 'hosts {' fallthrough '}' 'file root.zone' '}' >Corefile
  echo "nameserver $NODE" >resolv.conf
}
configure_kubelet() {
  printf '%s\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' "address: $NODE" \
    'authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}' 'authorization: {mode: AlwaysAllow}' \
    'cgroupsPerQOS: false' 'enforceNodeAllocatable: []' 'failSwapOn: false' 'makeIPTablesUtilChains: false' \
    'localStorageCapacityIsolation: false' 'oomScoreAdj: 0' 'imageGCHighThresholdPercent: 100' \
    "clusterDNS: [$NODE]" 'clusterDomain: cluster.local' "resolvConf: $PWD/resolv.conf" "volumePluginDir: $PWD/volumes" >kubelet.yaml
}

daemon() { { "$@" >"$LAB_DIR/logs/$1.log" 2>&1 || tail -n 10 "$LAB_DIR/logs/$1.log"; say "$1 ended"; } & } # CMD...
cmd_boot() { # the first process of the node's PID namespace; when it ends, the kernel ends all the others
  guard_host; configure_runtime; configure_dns; configure_kubelet
  mkdir tmp
  export PATH=$TOOLS/bin:$EXTRAS/bin:/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=$PWD/tmp
  unset XDG_RUNTIME_DIR NOTIFY_SOCKET # they would lead runc and the kubelet to the caller's session
  daemon containerd --config containerd.toml --address $RUNTIME
  daemon coredns
  daemon kube-scheduler --kubeconfig "$ADMIN" --leader-elect=false --secure-port 0
  daemon kube-controller-manager --kubeconfig "$ADMIN" --leader-elect=false --secure-port 0 --flex-volume-plugin-dir volumes \
    --root-ca-file "$LAB_DIR/cluster-ca.crt" --service-account-private-key-file "$LAB_DIR/conf/tokens.key"
  daemon kube-proxy --kubeconfig "$ADMIN" --hostname-override $NODE --proxy-mode nftables --conntrack-max-per-core 0 --oom-score-adj 0
  until [[ -S $RUNTIME ]]; do sleep 0.1; done
  daemon kubelet --kubeconfig "$ADMIN" --config kubelet.yaml --container-runtime-endpoint unix://$RUNTIME --hostname-override $NODE --node-ip $NODE
  wait -n
}

route_pods() {
  for range in $PODS $SERVICES; do inside cluster ip route replace "$range" via $NODE; done
  inside proxy ip route replace $PODS via 192.0.2.2
  inside client ip route replace $SERVICES dev to-cluster # lets the client's own connections reach kube-proxy's rules
  inside client sysctl -qw net.ipv4.ip_forward=1
}
node_is_up() { [[ -e $LAB_DIR/images/ready ]] && pid_of node >/dev/null; }
node_takes_pods() { [[ $(kubectl get node $NODE -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]; }
cmd_node() (
  node_is_up && exit
  ((EUID == 0)) || die "the node needs root"
  is_up || die "not up; run: $0 up"
  lock; cd "$LAB_DIR"; umask 022
  node_is_up && exit # another caller held the lock, and started it
  stop node; rm -rf images; mkdir -p node images
  trap 'stop node 2>/dev/null' EXIT
  unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
  route_pods
  serve client node unshare --mount --propagation private --uts --ipc --pid --fork --kill-child --mount-proc "$SELF" boot
  PATIENCE=180
  await node ctr --timeout 1s --connect-timeout 1s version
  image_busybox busybox
  await node node_takes_pods
  await node kubectl get serviceaccount/default configmap/kube-root-ca.crt
  await node inside client busybox nslookup -type=a kubernetes.default.svc.cluster.local $NODE
  await node inside client curl -qfsm 2 --cacert cluster-ca.crt https://$API_SERVICE/readyz
  touch images/ready; trap - EXIT; say "node up in ${SECONDS}s"
)
