"""A cloud on loopback: it keeps each request as it arrived, and plays the model and the sign-in service."""

import base64
import datetime
import hashlib
import hmac
import ipaddress
import json
import re
import ssl
import struct
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from markethall.results.records import Usage
from support.endpoint import FORMATS, Asked, Message, Says
from support.endpoint_streams import EVENTS, framed

SAYS = Says("Zwölf.", [("add", {"n": 12})])
USAGE = Usage(100, 900, 0, 50)
_FORMAT_OF_PATH = {
    "anthropic": r"/messages|/invoke|awPredict",
    "google": r"enerateContent",
    "responses": r"/responses",
    "chat": r"/chat/completions",
}


@dataclass
class Received:
    path: str
    headers: dict
    content: bytes

    @property
    def body(self):
        """Google takes a field under either spelling, and its library uses both."""
        return json.loads(self.content.replace(b"parameters_json_schema", b"parametersJsonSchema"))


class Cloud(ThreadingHTTPServer):
    """With a `certificate` it speaks TLS. A token that it issues lasts for `token_seconds`."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.tokens, self.token_seconds = [], 0, 3600
        self.edit_stream = lambda frames: frames
        self.refusal = None
        """A function of the request that returns the body of a 403."""
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        """Return the type and the content of the response."""
        if "openid-configuration" in request.path:
            places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "issuer": "v2.0"}
            return _as_json({name: f"{self.url}/tenant/{place}" for name, place in places.items()})
        if request.path.partition("?")[0].endswith("/token"):
            self.tokens += 1
            token = {"access_token": f"issued-token-{self.tokens}", "token_type": "Bearer"}
            return _as_json(token | {"expires_in": self.token_seconds})
        self.received.append(request)
        format = next(name for name, path in _FORMAT_OF_PATH.items() if re.search(path, request.path))
        body = FORMATS[format].write(
            Asked(format, "m", "", {}, [Message("user", "Hi.")], 99, {}, {}), SAYS, USAGE
        )
        if request.path.endswith("response-stream"):
            frames = [amazon_frame(event) for event in EVENTS[format](body, request.body)]
            return "application/vnd.amazon.eventstream", b"".join(self.edit_stream(frames))
        if request.body.get("stream") or "alt=sse" in request.path:
            return "text/event-stream", b"".join(
                framed(format, one) for one in EVENTS[format](body, request.body)
            )
        return _as_json(body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, content)
        refusal = self.server.refusal
        kind, content = _as_json(refusal(request)) if refusal else self.server.answer(request)
        self.send_response(403 if refusal else 200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def _as_json(data):
    return "application/json", json.dumps(data).encode()


def amazon_frame(event, exception=None):
    """Wrap an event as Bedrock does, or with `exception` an error."""
    named = {":message-type": "event", ":event-type": "chunk"}
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    if exception:
        named, payload = {":message-type": "exception", ":exception-type": exception}, event
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    content = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(content) + 16, len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def amazon_signer(request, secret):
    """Check a Signature Version 4 as Amazon does, and return the key's id, the region and the service."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    key_id, scope, names, signature = re.fullmatch(pattern, request.headers["authorization"]).groups()
    path, _, query = request.path.partition("?")
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = ["POST", quote(path), query, headers, names, hashlib.sha256(request.content).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature
    return key_id, *scope.split("/")[1:3]


def key_and_certificate():
    """Return a new private key, and a certificate for loopback that it signs, both as PEM."""
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "loopback")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), certificate.public_bytes(pem).decode()
