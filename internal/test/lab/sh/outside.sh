# shellcheck shell=bash
# The servers that only a proxy can reach: the web origin and Keystone.

make_repository() ( # one commit, as files that git can fetch by its dumb protocol
  unset "${!GIT_@}"; export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
  git init -q -b main conf/repo; cd conf/repo
  echo 'Hello from outside.' >README; git add README
  git -c user.name=Lab -c user.email=lab@outside.test commit -qm 'Say hello'
  git update-server-info; mkdir ../www; mv .git ../www/repo.git
)
start_origin() {
  make_repository
  serve outside origin /usr/bin/python3 -c '
import http.server as h, json, ssl, threading
class Echo(h.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def __init__(self, *args): super().__init__(*args, directory="conf/www")
    def do_GET(self):
        if self.path.startswith("/repo.git/"): return super().do_GET()
        body = json.dumps({"peer": self.client_address[0], "path": self.path, "headers": dict(self.headers)}) + "\n"
        self.send_response(200); self.send_header("Content-Length", len(body)); self.end_headers()
        self.wfile.write(body.encode())
plain, secure = (h.ThreadingHTTPServer(("203.0.113.10", port), Echo) for port in (80, 443))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); tls.load_cert_chain("conf/origin.crt", "conf/origin.key")
secure.socket = tls.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=plain.serve_forever).start(); secure.serve_forever()'
  await origin inside outside curl -qfsm 2 --noproxy '*' http://outside.test/
}
start_keystone() { # returns at once: few tests need it, and its database is slow to fill
  mkdir keystone
  printf '%s\n' '[DEFAULT]' 'use_stderr = true' '[database]' "connection = sqlite:///$PWD/keystone/db" 'sqlite_synchronous = false' \
    '[identity]' 'password_hash_rounds = 4' '[fernet_tokens]' "key_repository = $PWD/keystone/keys" \
    '[fernet_receipts]' "key_repository = $PWD/keystone/keys" >keystone/keystone.conf
  # Keystone leaves cursors open, which would lock a writer out in the default journal mode.
  /usr/bin/python3 -c 'import sqlite3; sqlite3.connect("keystone/db").execute("pragma journal_mode=wal")'
  # keystone-wsgi-public has no TLS. One request runs at a time, as SQLite has one writer.
  serve outside keystone env OS_KEYSTONE_CONFIG_DIR="$PWD/keystone" sh -ec '
    manage() { keystone-manage --config-file keystone/keystone.conf "$@"; }
    manage db_sync
    manage fernet_setup --keystone-user root --keystone-group root
    manage bootstrap --bootstrap-password "$1" --bootstrap-region-id RegionOne --bootstrap-public-url "$0"
    exec /usr/bin/python3 -c "$2"' "$KEYSTONE" "$KEYSTONE_PASSWORD" '
import socketserver, ssl, threading, wsgiref.simple_server as w
from keystone.server.wsgi import initialize_public_application
keystone, turn = initialize_public_application(), threading.Lock()
def application(environ, respond):
    with turn: return keystone(environ, respond)
class Server(socketserver.ThreadingMixIn, w.WSGIServer): request_queue_size = 64
server = w.make_server("203.0.113.10", 5000, application, Server); server.base_environ["HTTPS"] = "on"
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); tls.load_cert_chain("conf/keystone.crt", "conf/keystone.key")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
open("keystone/ready", "w").close(); server.serve_forever()'
}
