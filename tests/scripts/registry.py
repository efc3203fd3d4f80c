"""Serve one small package, `triples`, to npm, pip, uv and Cargo, over TLS and only for a token.

Usage: registry.py PORT PEM TOKEN LOG
"""

import base64
import hashlib
import http.server
import io
import json
import ssl
import sys
import tarfile
import zipfile

PORT, PEM, TOKEN, LOG = sys.argv[1:]
ORIGIN = f"https://localhost:{PORT}"


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def wheel(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


MANIFEST = {"name": "triples", "version": "1.0.0"}
NPM = tarball("package", {"package.json": json.dumps(MANIFEST), "index.js": "module.exports = 3;"})
DIST = {
    "tarball": f"{ORIGIN}/triples/-/triples-1.0.0.tgz",
    "integrity": "sha512-" + base64.b64encode(hashlib.sha512(NPM).digest()).decode(),
}
WHEEL_NAME = "triples-1.0.0-py3-none-any.whl"
WHEEL = wheel(
    {
        "triples.py": "FACTOR = 3\n",
        "triples-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: triples\nVersion: 1.0.0\n",
        "triples-1.0.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "triples-1.0.0.dist-info/RECORD": "",
    }
)
CRATE = tarball(
    "triples-1.0.0",
    {"Cargo.toml": '[package]\nname = "triples"\nversion = "1.0.0"\n', "src/lib.rs": "pub const FACTOR: u32 = 3;"},
)
ENTRY = {"name": "triples", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(CRATE).hexdigest()}
PAGES = {
    "/triples": {**MANIFEST, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**MANIFEST, "dist": DIST}}},
    "/triples/-/triples-1.0.0.tgz": NPM,
    "/simple/triples/": f'<a href="{ORIGIN}/{WHEEL_NAME}#sha256={hashlib.sha256(WHEEL).hexdigest()}">{WHEEL_NAME}</a>',
    f"/{WHEEL_NAME}": WHEEL,
    "/config.json": {"dl": f"{ORIGIN}/crates"},
    "/tr/ip/triples": ENTRY,
    "/crates/triples/1.0.0/download": CRATE,
}
KINDS = {dict: "application/json", str: "text/html", bytes: "application/octet-stream"}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        page = PAGES.get(self.path, b"")
        body = page if isinstance(page, bytes) else (page if isinstance(page, str) else json.dumps(page)).encode()
        is_allowed = self.headers.get("authorization") == f"Bearer {TOKEN}"
        self.send_response(401 if not is_allowed else 200 if page else 404)
        self.send_header("content-type", KINDS[type(page)])
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        with open(LOG, "a") as log:
            print(self.path, file=log)
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(PORT)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(PEM)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
