"""An OAuth server on loopback, whose tokens a real broker verifies."""

import base64
import contextlib
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

CLIENT_SECRET = "[oauth+s3cret:/ ü]"
AUDIENCE = "kafka"


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class TokenServer(contextlib.AbstractContextManager):
    """Writes its public key to `folder`, where it finds its certificate. `answer` overrides the next ones."""

    def __init__(self, folder):
        self.lifetime, self.answer, self.forms = 600, None, []
        self._key = rsa.generate_private_key(65537, 2048)
        modulus = encoded(self._key.public_key().public_numbers().n.to_bytes(256))
        public = {"kty": "RSA", "kid": "only", "use": "sig", "alg": "RS256", "n": modulus, "e": "AQAB"}
        (folder / "keys.json").write_text(json.dumps({"keys": [public]}))
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
                status, body = owner.answer or owner._grant(form, *map(unquote_plus, login.split(":")))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "broker.pem")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self._server.server_port}/token/"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _grant(self, form, client, secret):
        if secret != CLIENT_SECRET:
            return 401, {"error": "invalid_client", "error_description": f"{secret} is wrong"}
        self.forms.append(form)
        now = int(time.time())
        claims = {
            "sub": client,
            "aud": form.get("audience", AUDIENCE),
            "iat": now,
            "exp": now + self.lifetime + 1,
        }
        text = ".".join(
            encoded(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "only"}, claims)
        )
        signature = self._key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256())
        return 200, {"access_token": f"{text}.{encoded(signature)}", "expires_in": str(self.lifetime)}
