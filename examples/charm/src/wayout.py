"""Routes a charm's requests as wayout does. Copy this file beside charm.py; it needs Python 3.8 or later.

    routes = wayout.Routes()  # reads https_proxy and the like, or else JUJU_CHARM_*
    client = httpx.Client(transport=routes.httpx_transport())
    session = routes.requests_session()
    environment = routes.workload_env()  # for a Pebble layer; holds the password, and the list as it is

httpx and lightkube ignore a client's verify and cert once it has a transport, so give those to httpx_transport.
For lightkube, that is verify=ssl.create_default_context(cafile=...) with the service account's ca.crt.
There is no transport for httpx.AsyncClient, and SOCKS5 needs the client's own socks extra.

NO_PROXY is read in Go's syntax. Any other entry, such as 10.*, is logged and matches nothing; "wayout explain"
rewrites such a list. No name is looked up, so list .svc, .cluster.local and the short names of peers.

Use this file or "wayout exec", not both: under exec it sees the relay, which must not reach a workload.
"""

from __future__ import annotations

import logging
import os
import re
from contextlib import suppress
from encodings.idna import nameprep
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, Mapping
from unicodedata import ucd_3_2_0 as unicode
from urllib.parse import quote, unquote, unquote_to_bytes

_PORTS = {"http": "80", "ws": "80", "https": "443", "wss": "443", "socks5": "1080", "socks5h": "1080"}
_URL = re.compile(r"(?i)([a-z][a-z0-9+.-]*)://(?:[^/?#]*@)?(\[[^]/]+\]|[^][:/?#@]+)(?::([0-9]*))?(?:[/?#]|$)")
_PROXY = re.compile(r"(?i)(?!\w*proxy=)(?:([a-z][a-z0-9+.-]*)://)?(?:(\S*)@)?(\[\S+\]|[^:/]+)(:[1-9][0-9]{0,4})?/?")
# Commas separate entries, except in a JSON array, a URL's password, a comment or a block such as 172.16.0.0/1,2.
_ENTRY = re.compile(r'(?s)\A\s*\[\s*".*|(?://(?:(?!://)\S){0,512}@|#[^\r\n]*|/[123][\s,\\]+\d(?![\w.])|[^,])+')


def _unquoted(value: str) -> str:
    value = value.lstrip("\ufeff").strip()
    return _unquoted(value[1:-1]) if re.fullmatch(r"""(?s)(["']).*\1""", value) else value


def _ascii(name: str) -> str:
    """Returns a name in lower-case punycode, or unconverted where Go may refuse it. The idna codec turns ß into ss."""
    dotted = re.sub("[\u3002\uff0e\uff61]", ".", name)
    if len(name) < 256 and all(c in ".-" or re.match("[LM]|Nd", unicode.category(c)) for c in dotted):
        labels = unicode.normalize("NFKC", "".join(map(str.lower, dotted))).split(".")
        right_to_left = any(unicode.bidirectional(c) in ("R", "AL", "AN") for c in name)
        refused = any(re.search("^-|-$|^..--|i\u0307", x) or (right_to_left and x[:1].isdigit()) for x in labels)
        with suppress(UnicodeError):
            if not refused and all(nameprep(x) == x.casefold() and x[0].isalnum() for x in labels if x):
                return ".".join(x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in labels)
    return name.lower()


def _block(text: str) -> IPv4Network | IPv6Network | None:
    """Reads an address or a CIDR, but no zone, netmask or leading zero. An IPv4-mapped one is IPv4."""
    if re.fullmatch(r"[0-9a-fA-F:.]+(/[0-9]+)?", text) and not re.search(r"[./]0\d|\b0\d+\.", text):
        with suppress(ValueError):
            block = ip_network(text, strict=False)
            mapped = getattr(block.network_address, "ipv4_mapped", None)
            return IPv4Network((mapped, block.prefixlen - 96)) if mapped else block
    return None


def _rules(entry: str) -> list[tuple[str | IPv4Network | IPv6Network, str]]:
    """Returns what an entry covers, each with its port: a block, one "name", every ".subdomain", or "*"."""
    split = re.fullmatch(r"(\[[^][/]+\]|[^][:/]+):([1-9][0-9]{0,4}|)", entry)
    host, port = (split[1].strip("[]"), split[2]) if split else (entry, "")
    prefix, name = ("", host) if not host.startswith((".", "*.")) else (".", host.partition(".")[2])
    name = _ascii(name[:-1] if name.endswith(".") else name)
    if int(port or 0) > 65535:
        return []
    if target := "*" if entry == "*" else _block(host):
        return [(target, port)]
    if re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", name) and not re.fullmatch(r"[0-9.-]+(\.x)?", name):
        return [(prefix + name, port), ("." + name, port)]
    return []


def _proxy_url(variable: str, value: str) -> str:
    """Returns a proxy's URL with a scheme and escaped credentials. The error never quotes it."""
    scheme, login, host, port = m.groups("") if value.isprintable() and (m := _PROXY.fullmatch(value)) else [""] * 4
    scheme, host = scheme.lower() or "http", _ascii(host)
    valid = ":" in host and _block(host[1:-1]) if host.startswith("[") else re.fullmatch(r"(?a)([\w-]+(\.|$))+", host)
    mistyped = re.search(r"(?i)^(https?|socks5h?):?/|(https?|socks5h?)://", login)
    if not valid or mistyped or scheme not in ("http", "https", "socks5", "socks5h") or int(port[1:] or 0) > 65535:
        raise ValueError(f"{variable} is not a proxy URL; write http://user:password@host:port, or https or socks5")
    user, _, password = (quote(unquote_to_bytes(part), safe="") for part in login.partition(":"))
    return f"{scheme}://{user}:{password}@{host}{port}" if login else f"{scheme}://{host}{port}"


class Routes:
    """The proxy settings of an environment. A broken proxy URL is a ValueError, and an unread entry is logged."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        env = {name: value for name, value in environ.items() if _unquoted(value)}
        names = [n if n in env else n.upper() for n in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")]
        if not env.keys() & names[:3] and env.keys() & {"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY"}:
            names = ["JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "ALL_PROXY", "JUJU_CHARM_NO_PROXY"]
        http, https, fallback = (_proxy_url(n, _unquoted(env[n])) if n in env else "" for n in names[:3])
        self._http, self._https, self._cgi = http or fallback, https or fallback, bool(http) and "REQUEST_METHOD" in env
        self._list, self._api = env.get(names[3], ""), env.get("KUBERNETES_SERVICE_HOST", "").strip("[]")
        api = _rules(f"[{self._api}]:{env.get('KUBERNETES_SERVICE_PORT', '443')}") if self._api[:1] not in ".*" else []
        self._rules = [*api[:1], ("localhost", ""), *_rules("127.0.0.0/8"), *_rules("::1")]
        understood = True
        for entry in filter(None, (text.strip(" \t\r\n\v\f\xa0") for text in _ENTRY.findall(self._list))):
            # After an unread entry, a star or a number may be the rest of it, as in "10,*".
            rules = _rules(entry) if understood or not re.match(r"\*$|\d{1,3}:", entry) else []
            self._rules += rules
            if not (understood := bool(rules)):
                shown = re.sub(r"(?s)\A.*@", "...@", entry)
                logging.getLogger(__name__).warning("%s: %r matches nothing, so it takes the proxy", names[3], shown)

    def proxy_for(self, url: str) -> str | None:
        """Returns the proxy's URL, with its password, or None if url goes direct."""
        if not (parts := _URL.match(url)):
            raise ValueError("the URL to route does not start with scheme://host")
        scheme, host = parts[1].lower(), _ascii(parts[2].strip("[]"))
        if self._cgi and scheme in ("http", "ws"):
            raise ValueError("refusing to use HTTP_PROXY under CGI, where a request's Proxy header can set it")
        address = _block(host.partition("%")[0] if ":" in host else host)
        name = "" if address or ":" in host else re.sub(r"\.$", "", host)
        covered = [target for target, port in self._rules if port in ("", parts[3] or _PORTS.get(scheme))]
        by_name = any(t in ("*", name) or (t[0] == "." and name.endswith(t)) for t in covered if isinstance(t, str))
        by_address = address and any(address.network_address in t for t in covered if not isinstance(t, str))
        return None if by_name or by_address else (self._http if scheme in ("http", "ws") else self._https) or None

    def workload_env(self) -> dict[str, str]:
        """Returns the variables for a Pebble layer or a subprocess. They hold the proxy's password."""
        listed = ",".join(filter(None, ["localhost,127.0.0.1,::1", self._api, _unquoted(self._list)]))
        env = {"http_proxy": self._http, "https_proxy": self._https}
        env["no_proxy"] = "*" if ("*", "") in self._rules else listed  # most clients know the star only on its own
        return {n: v for name, v in env.items() for n in (name, name.upper()) if v and (self._http or self._https)}

    def httpx_transport(self, **options: Any) -> Any:
        """Returns a transport for httpx.Client. Options such as verify are those of httpx.HTTPTransport."""
        import httpx

        proxies = {url: httpx.Proxy(url) if url else None for url in ("", self._http, self._https)}
        pools = {url: httpx.HTTPTransport(proxy=proxy, **options) for url, proxy in proxies.items()}

        class Transport(httpx.BaseTransport):
            def handle_request(_, request: httpx.Request) -> httpx.Response:
                return pools[self.proxy_for(str(request.url)) or ""].handle_request(request)

            def close(_) -> None:
                for pool in pools.values():
                    pool.close()

        return Transport()

    def requests_session(self) -> Any:
        """Returns a requests.Session that routes each request, and each redirect."""
        import requests

        class Session(requests.Session):
            def send(_, request: Any, **options: Any) -> requests.Response:
                proxy = self.proxy_for(request.url) or ""
                proxy = re.sub("%[89A-F].", lambda m: quote(unquote(m[0], "latin-1")), proxy)  # logins go as Latin-1
                return super().send(request, **{**options, "proxies": {"all": proxy} if proxy else {}})

            def rebuild_proxies(_, *args: Any, **options: Any) -> dict[str, str]:
                return {}  # the inherited method would send the proxy's password to a redirect's direct host

        return Session()
