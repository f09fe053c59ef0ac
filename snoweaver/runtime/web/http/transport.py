"""The one place where a web job touches the network: a request in, a reply out.

It uses urllib3 directly, so no proxy setting, .netrc file or cookie reaches a request unasked.
"""

import gzip
import http.client
import re
import ssl
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import certifi
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, exceptions

from ...errors import JobError
from .connections import Attempt, PlainPool, TlsPool
from .messages import CHUNK_BYTES, Reply, Request
from .urls import Origin

MAX_ORIGINS = 64
# Real files seldom shrink by more than 50 to 1. gzip's own limit is about 1,000 to 1.
MAX_FILE_INFLATION = 200

_CERTIFICATE_ALERT = re.compile(r"ALERT_(\w*CERTIFICATE|UNKNOWN_CA)")


class TlsError(JobError):
    """No secure connection came about, so the server has read nothing. A retry would not help."""


class NetworkError(JobError):
    """No whole reply came, and another try might bring one."""

    def __init__(self, cause: str, *, sent: bool) -> None:
        super().__init__(cause)
        self.sent = sent


class Transport:
    def __init__(self, connections: int, max_response_mb: int, ca_bundle: str | None) -> None:
        self._connections = connections
        self._max_mb = max_response_mb
        self._ca_bundle = ca_bundle
        self._pools: dict[tuple[Origin, str | None], HTTPConnectionPool] = {}
        self._lock = threading.Lock()

    def send(self, request: Request, timeout: float) -> Reply:
        """`timeout` limits the whole exchange or, if a file is sent or received, each silence."""
        origin = request.url.origin
        if request.certificate and origin.scheme == "http" and not request.asks_for_token:
            cause = f"a client certificate needs https://, and this request goes to {origin}."
            raise TlsError(cause, "client_cert_secret")
        pool, body = self._pool(origin, request.certificate), request.body
        headers = {name: _to_wire(value) for name, value in request.headers.items()}
        if body:
            headers["Content-Length"] = str(body.size())
        streams = bool(request.download or (body and body.has_files))
        with Attempt(request, timeout, idle_only=streams) as attempt:
            try:
                response = pool.urlopen(
                    request.method,
                    request.url.target,
                    body=body.chunks() if body else None,
                    headers=headers,
                    timeout=timeout,
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    preload_content=False,
                    decode_content=False,
                )
                return self._read(request, response)
            except (EOFError, gzip.BadGzipFile, zlib.error, exceptions.DecodeError):
                cause = "sent a compressed reply that is damaged or cut short"
                raise NetworkError(f"{request} {cause}", sent=True) from None
            except (exceptions.HTTPError, http.client.HTTPException, TimeoutError) as error:
                raise _failure(request, error, timeout, attempt.sent) from None

    def _read(self, request: Request, response: BaseHTTPResponse) -> Reply:
        headers = {name.lower(): _from_wire(v) for name, v in response.headers.itermerged()}
        cookies = [_from_wire(cookie) for cookie in response.headers.getlist("set-cookie")]
        reply = Reply(request, response.status, response.reason or "", headers, b"", cookies)
        try:
            if request.download and reply.successful:
                with request.download.open("wb") as file:
                    file.writelines(self._chunks(reply, response, is_file=True))
            else:
                reply.content = b"".join(self._chunks(reply, response, is_file=False))
        except BaseException:
            # With some of the body unread, the connection is of no use to the next request.
            response.close()
            raise
        finally:
            response.release_conn()
        return reply

    def _chunks(self, reply: Reply, response: BaseHTTPResponse, is_file: bool) -> Iterator[bytes]:
        coding = reply.headers.get("content-encoding", "").strip().lower()
        download = reply.request.download
        if coding not in ("gzip", "x-gzip"):
            if coding in ("br", "zstd") and coding not in response.CONTENT_DECODERS:
                raise JobError(f"the reply is compressed with {coding}. Accept only gzip.")
            read = partial(response.read, CHUNK_BYTES, decode_content=True)
        elif is_file and download and download.suffix.lower() == ".gz":
            # Object stores label a .gz file this way, and the job wants it as it is.
            read = partial(response.read, CHUNK_BYTES)
        else:
            # Unlike urllib3's own decoder, this notices a stream that stops early.
            read = partial(gzip.GzipFile(fileobj=response, mode="rb").read, CHUNK_BYTES)
        size, limit = 0, self._max_mb << 20
        while chunk := read():
            size += len(chunk)
            if size > limit and not is_file:
                raise JobError(
                    f"the reply to {reply.request} is larger than {self._max_mb} MB. "
                    "Page through it, use `response_format: file` or raise `max_response_mb`."
                )
            if size > limit and coding and size > response.tell() * MAX_FILE_INFLATION:
                raise JobError(
                    f"the reply to {reply.request} inflates over {MAX_FILE_INFLATION}-fold, to "
                    f"more than {self._max_mb} MB. If it should, raise `max_response_mb`."
                )
            yield chunk

    def _pool(self, origin: Origin, certificate: str | None) -> HTTPConnectionPool:
        key = origin, certificate
        if pool := self._pools.get(key):
            return pool
        with self._lock:
            if key not in self._pools:
                if len(self._pools) >= MAX_ORIGINS:
                    # Its connections close once the requests that use them have ended.
                    del self._pools[next(iter(self._pools))]
                self._pools[key] = self._new_pool(origin, certificate)
            return self._pools[key]

    def _new_pool(self, origin: Origin, certificate: str | None) -> HTTPConnectionPool:
        if origin.scheme == "http":
            return PlainPool(origin.host, origin.port, maxsize=self._connections)
        context = _tls_context(self._ca_bundle, certificate)
        return TlsPool(origin.host, origin.port, maxsize=self._connections, ssl_context=context)


@lru_cache(maxsize=8)
def _tls_context(ca_bundle: str | None, certificate: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certifi.where())
    if certificate:
        _load_certificate(context, certificate)
    if ca_bundle:
        try:
            # Bundles name their certificates in comments, in any language.
            context.load_verify_locations(cadata=ca_bundle.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError):
            raise TlsError("it holds no certificate in PEM form.", "ca_bundle") from None
    return context


def _load_certificate(context: ssl.SSLContext, pem: str) -> None:
    # A secret may have `\\n` or spaces for its line breaks, and text around its blocks.
    blocks = re.findall(r"-----BEGIN ([A-Z ]+)-----([^-]+)-----END", pem.replace("\\n", "\n"))
    text = "".join(
        "\n".join([f"-----BEGIN {label}-----", *data.split(), f"-----END {label}-----\n"])
        for label, data in blocks
    )
    # OpenSSL reads a key only from a file. This folder is the process's own, and goes at once.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "client.pem")
        path.write_bytes(text.encode())
        try:
            context.load_cert_chain(path, password="")
        except ssl.SSLError as error:
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise TlsError("this is not the certificate's key.", "client_key_secret") from None
            raise TlsError(
                "expected a certificate and its unencrypted key in PEM form. "
                "Give the key in `client_key_secret`, or after the certificate.",
                "client_cert_secret",
            ) from None


def _failure(request: Request, error: Exception, timeout: float, sent: bool) -> JobError:
    # urllib3's own messages are full of reprs, so report the fault beneath them.
    fault = next((arg for arg in error.args if isinstance(arg, Exception)), error)
    if isinstance(fault, ssl.SSLCertVerificationError):
        return TlsError(
            f"the certificate of {request.url.origin} is not trusted: {fault.verify_message}. "
            "If a private authority signed it, name that authority's file in `ca_bundle`."
        )
    if isinstance(fault, ssl.SSLError) and _CERTIFICATE_ALERT.search(str(fault)):
        # Under TLS 1.3 this comes after the request was sent, which the server never read.
        verb = "refused the" if request.certificate else "wants a"
        return TlsError(
            f"{request.url.origin} {verb} client certificate ({fault.reason}). "
            "`client_cert_secret` gives one to the job's own origin."
        )
    if isinstance(fault, ssl.SSLError) and not sent and not isinstance(fault, ssl.SSLEOFError):
        return TlsError(f"TLS with {request.url.origin} failed: {fault.reason or fault}.")
    if isinstance(error, exceptions.NewConnectionError):
        cause = f"could not connect: {getattr(error.__cause__, 'strerror', None) or error}"
    elif isinstance(fault, exceptions.TimeoutError | TimeoutError):
        cause = f"timed out after {round(timeout, 1):g} s" + ("" if sent else " while connecting")
    elif isinstance(fault, http.client.IncompleteRead):
        cause = "lost its connection before the end of the reply"
    elif isinstance(fault, OSError):
        cause = f"lost its connection: {fault.strerror or fault}"
    else:
        cause = f"got a reply that is not valid HTTP ({type(fault).__name__})"
    return NetworkError(f"{request} {cause}", sent=sent)


def _to_wire(value: str) -> str:
    """http.client speaks Latin-1, so this makes it send UTF-8."""
    return value if value.isascii() else value.encode().decode("latin-1")


def _from_wire(value: str) -> str:
    if not value.isascii():
        with suppress(UnicodeError):
            return value.encode("latin-1").decode()
    return value
