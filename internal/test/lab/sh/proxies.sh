# shellcheck shell=bash
# Squid, tinyproxy and microsocks.

# What every Squid has. Squid 5 drops an upload that fills its buffer for requests (its bug 5405), so that outsizes any test's.
SQUID_SETTINGS=('cache deny all' 'cache_log /dev/null' 'pid_filename none' 'netdb_filename none' 'pinger_enable off'
  'visible_hostname proxy.test' 'client_request_buffer_max_size 64 MB')

start_proxies() {
  printf '%s\n' 'http_port 192.0.2.1:3128' \
    "https_port 192.0.2.1:3129 tls-cert=$PWD/conf/proxy.crt tls-key=$PWD/conf/proxy.key" \
    "http_port 192.0.2.1:"{3130,3133,3134}" ssl-bump tls-cert=$PWD/bump-ca.crt tls-key=$PWD/bump-ca.key" \
    'acl open localport 3133 3134' 'acl mimic localport 3134' 'acl greeting at_step SslBump1 SslBump2' \
    'sslcrtd_program /usr/lib/squid/security_file_certgen' 'sslcrtd_children 1' 'ssl_bump stare mimic greeting' 'ssl_bump bump all' \
    "tls_outgoing_options cafile=$PWD/lab-ca.crt cafile=$PWD/cluster-ca.crt" \
    "auth_param basic program /usr/lib/squid/basic_ncsa_auth $PWD/conf/passwords" \
    'acl cluster dst 10.0.0.0/8' 'acl known proxy_auth REQUIRED' \
    'http_access deny cluster' 'http_access allow open' 'http_access allow known' 'http_access deny all' \
    'logformat lab %ts.%03tu %>lp %Ss/%03>Hs %rm %ru %[un' "access_log stdio:$PWD/access.log lab" \
    "${SQUID_SETTINGS[@]}" 'max_filedescriptors 1024' >conf/squid.conf
  printf '%s\n' '^10\.[0-9.]+$' '^api\.cluster\.test$' >conf/tinyproxy.deny
  printf '%s\n' 'Listen 192.0.2.1' 'Port 8888' 'Timeout 600' 'LogLevel Connect' \
    'FilterType ere' "Filter \"$PWD/conf/tinyproxy.deny\"" >conf/tinyproxy.conf
  start_squid
  serve proxy tinyproxy tinyproxy -d -c conf/tinyproxy.conf
  serve proxy microsocks microsocks -i 192.0.2.1 -p 1080
}
start_squid() {
  # As root, Squid would switch to an account that cannot read LAB_DIR, so it is shown another uid.
  serve proxy squid unshare --map-user=65534 --map-group=65534 squid -N -d 1 -f "$PWD/conf/squid.conf"
}
await_squid() { await squid inside client curl -qfsm 5 --noproxy '' -x "http://lab:$PASSWORD@proxy.test:3128" http://outside.test/; }
await_proxy() { # NAME VARIABLE URL CA; adds the proxy to the env file once it carries a request
  await "$1" inside client curl -qfsm 5 --noproxy '' -x "$3" --proxy-cacert lab-ca.crt --cacert "$4.crt" https://outside.test/
  echo "$2=$3" >>./env
}
