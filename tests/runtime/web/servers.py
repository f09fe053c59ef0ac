"""A loopback server that records what it is sent, and misbehaves on request."""

import json
import ssl
import sys
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support import JsonHandler


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes
    at: float
    client_port: int
    # The name in the client's certificate.
    client: str | None = None

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


class Raw:
    """Bytes to send as they are, `pause` seconds apart, before hanging up."""

    def __init__(self, chunks=(), pause=0):
        self.chunks = chunks
        self.pause = pause


HANG_UP = Raw()


class Server(ThreadingHTTPServer):
    """`answer(seen)` gives data for a 200, `(status, data[, headers])` or a `Raw`."""

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.lock = threading.Lock()
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.seen = []
        self.answer = lambda seen: {"ok": True}

    def replies(self, *replies):
        """Give these in turn, and the last one from then on."""
        waiting = list(replies)
        self.answer = lambda seen: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class Handler(JsonHandler):
    def serve(self):
        target = self.requestline.split(" ")[1]
        port = self.client_address[1]
        seen = Seen(self.command, target, self.headers, self.body, time.monotonic(), port)
        if certificate := getattr(self.connection, "getpeercert", dict)():
            seen.client = certificate["subject"][0][0][1]
        self.server.seen.append(seen)
        reply = self.server.answer(seen)
        if isinstance(reply, Raw):
            self.close_connection = True
            for chunk in reply.chunks:
                self.wfile.write(chunk)
                time.sleep(reply.pause)
            return
        self.send_reply(*(reply if isinstance(reply, tuple) else (200, reply)))


def redirect(location, status=302, **headers):
    return status, b"", {"Location": location, **headers}


def busy(status=503, wait="0"):
    return status, {"error": "busy"}, {"Retry-After": wait}


def tls_server(chain, verify_mode=ssl.CERT_NONE):
    """`chain` holds a certificate and its key. Clients are checked against that certificate."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain)
    tls.load_verify_locations(chain)
    tls.verify_mode = verify_mode
    return Server(tls)
