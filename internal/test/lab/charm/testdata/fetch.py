"""Usage: fetch.py CLIENT CA URL. Prints the body of the last response."""

import os
import ssl
import subprocess
import sys

import httpx
import wayout

client, ca, url = sys.argv[1:]
routes = wayout.Routes()
if client == "httpx":
    with httpx.Client(transport=routes.httpx_transport(verify=ssl.create_default_context(cafile=ca))) as session:
        print(session.get(url, follow_redirects=True, timeout=30).text)
elif client == "requests":
    with routes.requests_session() as session:
        print(session.get(url, verify=ca, timeout=30).text)
else:
    curl = ["curl", "-qsSL", "-m30", "--cacert", ca, url]
    subprocess.run(curl, env={**os.environ, **routes.workload_env()}, check=True)
