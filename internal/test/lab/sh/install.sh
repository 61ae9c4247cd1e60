# shellcheck shell=bash disable=SC2016 # the quoted script is expanded by the shell that runs it
# The programs that the lab runs, from Debian and conda-forge.

readonly KUBE_VERSION=1.34.3 CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/wayout-lab
# The clients whose ways proxy/dialect describes; change the two together.
readonly CLIENT_VERSIONS=(curl=8.23 wget=1.25 python=3.13 requests=2.34 httpx=0.28 nodejs=24.16 socksio pysocks)
readonly EXTRA_VERSIONS=(kubernetes-helm=4.2 coredns=1.8.4)
# Debian's release of this client is too old to read the proxy variables.
readonly KUBE_PYTHON_VERSIONS=(python=3.13 python-kubernetes=35)
TOOLS=$CACHE/kube-$KUBE_VERSION
CLIENTS=$CACHE/clients-$(cksum <<<"${CLIENT_VERSIONS[*]}" | cut -d ' ' -f 1)
EXTRAS=$CACHE/extras-$(cksum <<<"${EXTRA_VERSIONS[*]}" | cut -d ' ' -f 1)
KUBE_PYTHON=$CACHE/kube-python-$(cksum <<<"${KUBE_PYTHON_VERSIONS[*]}" | cut -d ' ' -f 1)
readonly TOOLS CLIENTS EXTRAS KUBE_PYTHON PACKAGES=(
  squid-openssl tinyproxy microsocks python3-keystone openssh-server iproute2 openssl procps ca-certificates make
  curl wget git openssh-client openjdk-17-jdk-headless python3-{httpx,requests,kubernetes,pip}
  containerd runc containernetworking-plugins busybox-static nftables
  krb5-kdc krb5-admin-server krb5-user winbind cntlm libpacparser1
)

have_kube() { [[ -x $TOOLS/bin/kube-apiserver && -x $TOOLS/bin/kubectl && -x $TOOLS/bin/etcd ]]; }
have_tools() { have_kube && [[ -x $CLIENTS/bin/node && -x $EXTRAS/bin/helm && -x $KUBE_PYTHON/bin/python ]]; }
missing_packages() {
  for p in "${PACKAGES[@]}"; do [[ $(dpkg-query -Wf '${db:Status-Status}' "$p" 2>&1) == installed ]] || echo "$p"; done
}

apt_install() { # PACKAGE...; Debian starts and enables a server as it installs it, but the lab runs its own copies
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" bash -euc '
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
      trap "rm -f $policy" EXIT; printf "#!/bin/sh\nexit 101\n" >$policy; chmod +x $policy
    fi
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qqy -o DPkg::Lock::Timeout=300 --no-remove --no-install-recommends install "$@"
    for p; do
      case $p in
        squid-openssl) service=squid ;; openssh-server) service=ssh ;;
        tinyproxy | containerd | krb5-kdc | krb5-admin-server | winbind | cntlm) service=$p ;; *) continue ;;
      esac
      [[ ! -e /etc/init.d/$service ]] || update-rc.d $service disable
      rm -f /etc/systemd/system/multi-user.target.wants/$service.service
    done
  ' install "$@" >&2
}
conda_install() { micromamba create -qy -r "$CACHE/mamba" -p "$1" --override-channels -c conda-forge "${@:2}" >&2; } # DIR PACKAGE...

cmd_install() {
  local missing
  mapfile -t missing < <(missing_packages)
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
  have_tools && return
  command -v micromamba >/dev/null || die "micromamba is needed to install Kubernetes, etcd and the clients"
  have_kube || conda_install "$TOOLS" "kubernetes-server=$KUBE_VERSION" "kubernetes-client=$KUBE_VERSION" etcd
  [[ -x $CLIENTS/bin/node ]] || conda_install "$CLIENTS" "${CLIENT_VERSIONS[@]}"
  [[ -x $EXTRAS/bin/helm ]] || conda_install "$EXTRAS" "${EXTRA_VERSIONS[@]}"
  [[ -x $KUBE_PYTHON/bin/python ]] || conda_install "$KUBE_PYTHON" "${KUBE_PYTHON_VERSIONS[@]}"
}
