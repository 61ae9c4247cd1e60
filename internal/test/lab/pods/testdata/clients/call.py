"""Python's three clients; all.sh describes the output."""

import os
import ssl
import sys
import urllib.request

import httpx
import requests


def by_requests(url, ca):
    return requests.get(url, timeout=10, verify=ca).status_code


def by_httpx(url, ca):
    verify = ssl.create_default_context(cafile=ca) if ca else True
    return httpx.get(url, timeout=10, verify=verify).status_code


def by_urllib(url, ca):
    context = ssl.create_default_context(cafile=ca) if ca else None
    return urllib.request.urlopen(url, timeout=10, context=context).status


for name, get in {"requests": by_requests, "httpx": by_httpx, "urllib": by_urllib}.items():
    for url in sys.argv[1:]:
        try:
            status = get(url, os.environ["CLUSTER_CA"] if "/readyz" in url else None)
        except Exception as error:
            status = repr(error)
        os.write(1, f"{name} {url} {'ok' if status == 200 else status}\n".encode())
