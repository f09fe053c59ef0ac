"""`oauth2_jwt`: a token for a signed assertion (RFC 7523)."""

import time
from typing import Any

from ...errors import JobError
from ...templates import Names
from ...values import to_text, to_variant
from ..http.urls import Url
from ..payloads import compile_fields
from .base import AuthContext
from .oauth import AccessToken, OAuth, OAuthSettings, TokenRequest

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"
# Salesforce refuses an assertion that lasts more than three minutes.
ASSERTION_SECONDS = 180

_CHANGING_CLAIMS = ("iat", "exp", "nbf", "jti")


class JwtSettings(OAuthSettings):
    claims: dict[str, Any]
    headers: dict[str, Any]


class JwtBearer(OAuth):
    text_keys = ("private_key",)

    def __init__(self, settings: JwtSettings, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._claims = compile_fields(settings["claims"], "auth.claims", context.templates)
        self._headers = compile_fields(settings["headers"], "auth.headers", context.templates)

    def _subject(self, names: Names) -> Any:
        return {k: v for k, v in self._claims(names).items() if k not in _CHANGING_CLAIMS}

    def _fetch(self, grant: TokenRequest, stale: AccessToken | None) -> AccessToken:
        claims, headers = self._claims(grant.names), self._headers(grant.names)
        assertion = _sign(claims, headers, grant.texts["private_key"], grant.url)
        self._context.masker.add(assertion)
        return self._token(self._ask(grant, {"grant_type": GRANT_TYPE, "assertion": assertion}))


def _sign(claims: Names, headers: Names, private_key: str, audience: Url) -> str:
    import jwt
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        # A key copied out of a service account's JSON file still has its `\n` escapes.
        key = load_pem_private_key(private_key.replace("\\n", "\n").strip().encode(), None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, rsa.RSAPrivateKey):
        algorithm = "RS256"
    elif isinstance(key, ec.EllipticCurvePrivateKey):
        algorithm = f"ES{min(key.key_size, 512)}"
    elif isinstance(key, ed25519.Ed25519PrivateKey):
        algorithm = "EdDSA"
    else:
        raise JobError("private_key must be an unencrypted RSA, EC or Ed25519 key in PEM form.")
    now = int(time.time())
    payload = {"aud": str(audience), "iat": now, "exp": now + ASSERTION_SECONDS, **claims}
    # YAML reads a key id of digits as a number.
    fields = {k: to_text(v) if k == "kid" else v for k, v in headers.items() if v is not None}
    claims = {k: v for k, v in payload.items() if v is not None}
    return jwt.encode(to_variant(claims), key, algorithm, to_variant(fields))
