# shellcheck shell=bash
# An office's sign-on: a Kerberos KDC, a Squid for each of Kerberos and NTLM, and a PAC file.

readonly DOMAIN=$LAB_DIR/domain DOMAIN_SERVERS=(kdc squid-kerberos squid-ntlm pac)
readonly PRINCIPAL=alice@LAB.TEST KRB5_PASSWORD=kerberos-secret NTLM_USER='LAB\alice' NTLM_PASSWORD=ntlm-secret

use_realm() { # points MIT's programs at the lab's files, whatever the caller has set
  unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY "${!KRB5R@}" KRB5_CLIENT_KTNAME
  export KRB5_CONFIG=$DOMAIN/krb5.conf KRB5_KDC_PROFILE=$DOMAIN/kdc.conf KRB5CCNAME=FILE:$DOMAIN/lab.ccache
}
cmd_kadmin() { use_realm; kadmin.local -p admin "$@"; }
start_kdc() {
  printf '%s\n' '[libdefaults]' 'default_realm = LAB.TEST' 'dns_lookup_kdc = false' 'dns_lookup_realm = false' \
    'dns_canonicalize_hostname = false' 'rdns = false' '[realms]' 'LAB.TEST = {' 'kdc = 192.0.2.1:88' '}' \
    '[domain_realm]' '.test = LAB.TEST' >"$KRB5_CONFIG"
  printf '%s\n' '[realms]' 'LAB.TEST = {' 'kdc_listen = 192.0.2.1:88 192.0.2.1:750' 'kdc_tcp_listen = 192.0.2.1:88' \
    "database_name = $DOMAIN/principal" "key_stash_file = $DOMAIN/stash" 'default_principal_flags = +preauth' '}' \
    '[logging]' 'default = STDERR' >"$KRB5_KDC_PROFILE"
  {
    kdb5_util create -s -P "$(openssl rand -hex 16)" &&
      cmd_kadmin addprinc -pw $KRB5_PASSWORD $PRINCIPAL && cmd_kadmin ktadd -norandkey -k "$DOMAIN/user.keytab" $PRINCIPAL &&
      cmd_kadmin addprinc -randkey -requires_preauth HTTP/proxy.test &&
      cmd_kadmin ktadd -k "$DOMAIN/proxy.keytab" HTTP/proxy.test
  } >logs/kadmin.log 2>&1 || die "the realm was not made; see $LAB_DIR/logs/kadmin.log"
  serve proxy kdc krb5kdc -n
}

# A Squid offers all its schemes on every port, so each scheme has a Squid of its own.
start_domain_squid() { # NAME PORT SCHEME USERS HELPER
  printf '%s\n' "http_port 192.0.2.1:$2" "auth_param $3 program $5" "auth_param $3 children 64 startup=4 idle=2" \
    'acl cluster dst 10.0.0.0/8' "acl known proxy_auth $4" \
    'http_access deny cluster' 'http_access deny !known' 'http_access allow all' \
    'logformat lab %ts.%03tu %>lp %Ss/%03>Hs %rm %ru %[un' "access_log stdio:$PWD/domain-access.log lab" \
    "${SQUID_SETTINGS[@]}" 'max_filedescriptors 4096' >"$DOMAIN/$1.conf"
  serve proxy "squid-$1" unshare --map-user=65534 --map-group=65534 squid -N -d 1 -n "$1" -f "$DOMAIN/$1.conf"
}
start_squid_kerberos() {
  # The replay cache is on: as in an office, a token works once.
  KRB5_KTNAME=$DOMAIN/proxy.keytab KRB5RCACHEDIR=$DOMAIN start_domain_squid kerberos 3131 negotiate REQUIRED \
    '/usr/lib/squid/negotiate_kerberos_auth -s HTTP/proxy.test@LAB.TEST'
}
start_squid_ntlm() {
  # Given a password, ntlm_auth needs no domain controller, but takes any name (hence the ACL) and NTLMv1.
  cat >"$DOMAIN/v2-only.py" <<'END'
import base64, subprocess, sys
samba = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, bufsize=0)
for line in sys.stdin.buffer:  # bytes 20-21 of the last message are the NT response's length: 24 in NTLMv1
    if line.startswith(b"KK ") and int.from_bytes(base64.b64decode(line[3:])[20:22], "little") <= 24:
        print("NA NTLMv2 is required", flush=True)
    else:
        samba.stdin.write(line)
END
  printf '%s\n' '[global]' 'workgroup = LAB' 'netbios name = PROXY' >"$DOMAIN/smb.conf"
  start_domain_squid ntlm 3132 ntlm "-i $NTLM_USER" "/usr/bin/python3 $DOMAIN/v2-only.py /usr/bin/ntlm_auth \
    --configfile=$DOMAIN/smb.conf --helper-protocol=squid-2.5-ntlmssp --password=$NTLM_PASSWORD"
}
fetch_as_client() { inside client curl -qfsm 5 --noproxy '' --cacert lab-ca.crt "$@"; }
await_squid_kerberos() {
  await kdc inside client kinit -kt "$DOMAIN/user.keytab" $PRINCIPAL
  await squid-kerberos fetch_as_client -x http://proxy.test:3131 --proxy-negotiate -U : https://outside.test/
}
await_squid_ntlm() {
  await squid-ntlm fetch_as_client -x http://proxy.test:3132 --proxy-ntlm -U "$NTLM_USER:$NTLM_PASSWORD" https://outside.test/
}

start_pac() {
  cat >"$DOMAIN/www/proxy.pac" <<'END'
function FindProxyForURL(url, host) {
  host = host.toLowerCase();
  // Intranet names
  if (isPlainHostName(host) || dnsDomainIs(host, ".cluster.test")) return "DIRECT";
  // The internal network; addresses only, so that no name waits for DNS
  if (shExpMatch(host, "10.*") && isInNet(host, "10.0.0.0", "255.0.0.0")) return "DIRECT";
  // The main proxy, then the standby
  return "PROXY proxy.test:9; PROXY proxy.test:8888";
}
END
  serve proxy pac /usr/bin/python3 -m http.server -b 192.0.2.1 -d "$DOMAIN/www" 8080
}

domain_is_up() {
  [[ -e $DOMAIN/ready ]] || return
  for name in "${DOMAIN_SERVERS[@]}"; do pid_of "$name" >/dev/null || return; done
}
cmd_domain() (
  domain_is_up && exit
  is_up || die "not up; run: $0 up"
  lock; cd "$LAB_DIR"; umask 077
  domain_is_up && exit # another caller held the lock, and started it
  stop "${DOMAIN_SERVERS[@]}"; rm -rf "$DOMAIN"; mkdir -p "$DOMAIN/www"
  sed -Ei '/^LAB_(SQUID_KERBEROS|SQUID_NTLM|NTLM_|KRB5_|PAC)/d' ./env
  trap 'stop "${DOMAIN_SERVERS[@]}" 2>/dev/null' EXIT
  use_realm; start_kdc; start_squid_kerberos; start_squid_ntlm; start_pac
  await_squid_kerberos; await_squid_ntlm; await pac fetch_as_client http://proxy.test:8080/proxy.pac
  printf 'LAB_%s=%q\n' SQUID_KERBEROS http://proxy.test:3131 SQUID_NTLM http://proxy.test:3132 \
    NTLM_USER "$NTLM_USER" NTLM_PASSWORD $NTLM_PASSWORD KRB5_CONFIG "$KRB5_CONFIG" KRB5_PRINCIPAL $PRINCIPAL \
    KRB5_PASSWORD $KRB5_PASSWORD KRB5_KEYTAB "$DOMAIN/user.keytab" PAC http://proxy.test:8080/proxy.pac >>./env
  touch "$DOMAIN/ready"; trap - EXIT; say "domain up in ${SECONDS}s"
)
