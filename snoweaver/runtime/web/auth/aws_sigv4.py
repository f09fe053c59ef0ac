"""`aws_sigv4`: AWS Signature Version 4, made by botocore for each try."""

import hashlib
import logging
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from ...run import Run
from ...secrets.masking import MASK
from ...templates import Names
from ..http.exposure import mask_credential
from ..http.messages import Request, header_value
from ..http.urls import Url
from .base import Login, Scheme
from .rendered import RenderedLogin

# These sign the path as it is sent. Other services tidy it and encode it once more.
_S3_SERVICES = ("s3", "s3-object-lambda", "s3-outposts", "s3express")
# OpenSearch Serverless also wants the body's hash in a header.
_HASH_HEADER_SERVICES = (*_S3_SERVICES, "aoss")


class _Identity(NamedTuple):
    access_key_id: str
    secret_access_key: str
    session_token: str
    region: str
    service: str


class AwsSigV4(Scheme):
    text_keys = _Identity._fields
    is_rendered = True

    def login(self, run: Run, names: Names) -> Login:
        def render() -> _Identity:
            identity = _Identity._make(
                self._texts[key](names).strip()
                if key == "session_token"
                else self._required(key, names)
                for key in self.text_keys
            )
            mask_credential(identity.secret_access_key, run.masker)
            mask_credential(identity.session_token, run.masker)
            return identity

        return _AwsLogin(run, render)


class _AwsLogin(RenderedLogin[_Identity]):
    def sign(self, request: Request) -> Request:
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        key, secret, token, region, service = self._current
        url = _canonical(request.url, is_s3=service in _S3_SERVICES)
        digest = hashlib.sha256()
        for chunk in request.body.chunks() if request.body else ():
            digest.update(chunk)
        message = AWSRequest(request.method, str(url), request.headers)
        if service in _HASH_HEADER_SERVICES:
            del message.headers["X-Amz-Content-SHA256"]
            message.headers["X-Amz-Content-SHA256"] = digest.hexdigest()
        message.context["body_sha256"] = digest.hexdigest()
        signer = _signer(is_s3=service in _S3_SERVICES)
        signer(Credentials(key, secret, token or None), service, region).add_auth(message)
        headers = {name: header_value(name, value) for name, value in message.headers.items()}
        signature = headers["Authorization"].rpartition("=")[2]
        return replace(request, url=url, headers=headers).carrying(signature)

    def preview(self, request: Request) -> Request:
        return request.authorized(f"AWS4-HMAC-SHA256 {MASK}")

    def _has_signed(self, request: Request) -> bool:
        return f"Credential={self._current.access_key_id}/" in request.headers["Authorization"]


def _canonical(url: Url, *, is_s3: bool) -> Url:
    """botocore signs a URL as it is spelt, while AWS checks it with all punctuation encoded."""
    fields = (field.replace("+", " ").partition("=") for _, field in url.fields())
    query = "&".join(f"{_encoded(name)}{equals}{_encoded(value)}" for name, equals, value in fields)
    return Url(url.origin, _encoded(url.path, "/") if is_s3 else url.path, query)


def _encoded(text: str, safe: str = "") -> str:
    return quote(unquote_to_bytes(text), safe)


@cache
def _signer(*, is_s3: bool) -> Any:
    from botocore.auth import S3SigV4Auth, SigV4Auth

    # At DEBUG it logs all that it signs, unmasked, and Snowflake would keep that.
    logging.getLogger("botocore.auth").setLevel(logging.INFO)
    # The body may be a large file, so its hash is made from chunks and handed in.
    hashed = {"payload": lambda _, message: message.context["body_sha256"]}
    return type("Signer", (S3SigV4Auth if is_s3 else SigV4Auth,), hashed)
