"""Puts the assets together into one HTML document, with a policy that allows just those."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

HEADING = b"<!doctype html>\n<!-- Written by streamdetect -->\n"

_ASSETS = files(__package__) / "assets"
_SHARED_SCRIPTS = ("text", "dom", "plot", "chart", "alert", "lists", "series", "incident", "app")


def plotly() -> bytes:
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


def page() -> bytes:
    """It fetches plotly and its data from the daemon."""
    return _document(plotly(), [_script("page")], "", "'self'")


def report(data: bytes) -> bytes:
    """It holds plotly and the JSON in `data`, and may fetch nothing."""
    inert = data.decode().replace("<", "\\u003c")
    block = f'<script type="application/json" id="data">{inert}</script>'
    library = plotly()
    return _document(library, [library.decode(), _script("report")], block, "")


def _document(library: bytes, scripts: list[str], data: str, origin: str) -> bytes:
    style = _asset("style.css")
    # plotly fills an empty style sheet of its own, and adds one for maps unless it finds that one's id.
    unwanted = set(re.findall(rb'getElementById\("([0-9a-f]{64})"\)', library))
    policy = (
        f"default-src 'none'; script-src {' '.join([*map(_hash, scripts), origin]).strip()}; "
        f"style-src {_hash(style)} {_hash('')}; connect-src {origin or repr('none')}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    html = Template(_asset("frame.html")).substitute(
        policy=policy,
        style=style,
        placeholders="".join(f'<template id="{each.decode()}"></template>' for each in sorted(unwanted)),
        data=data,
        scripts="".join(f"<script>{script}</script>" for script in scripts),
    )
    return HEADING + html.encode()


def _script(last: str) -> str:
    return '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, last))


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _hash(source: str) -> str:
    as_parsed = source.replace("\r\n", "\n")
    return f"'sha256-{b64encode(sha256(as_parsed.encode()).digest()).decode()}'"
