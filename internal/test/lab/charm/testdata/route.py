"""Answers the JSON questions on standard input with what wayout.py makes of each."""

from __future__ import annotations

import json
import logging.handlers
import sys
import traceback

import wayout

assert not {"httpx", "requests"} & sys.modules.keys(), "wayout.py imports a client at module level"
log = logging.handlers.BufferingHandler(sys.maxsize)
logging.getLogger().addHandler(log)


def route(routes: wayout.Routes, url: str) -> str:
    try:
        return routes.proxy_for(url) or "direct"
    except ValueError:
        return "error"


def answer(env: dict[str, str], urls: list[str]) -> dict[str, object]:
    log.flush()
    try:
        routes = wayout.Routes(env)
    except ValueError as error:
        return {"Routes": ["error"] * len(urls), "Printed": repr(error) + traceback.format_exc()}
    return {
        "Routes": [route(routes, url) for url in urls],
        "Warnings": [record.getMessage() for record in log.buffer],
        "Workload": routes.workload_env(),
        "Printed": repr(routes),
    }


json.dump([answer(question["Env"], question["URLs"] or []) for question in json.load(sys.stdin)], sys.stdout)
