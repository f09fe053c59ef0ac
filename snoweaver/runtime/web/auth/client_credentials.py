"""`oauth2_client_credentials`: a token for a client's id and secret (RFC 6749, section 4.4)."""

from .oauth import AccessToken, OAuth, TokenRequest


class ClientCredentials(OAuth):
    text_keys = ("client_id", "client_secret")

    def _fetch(self, grant: TokenRequest, stale: AccessToken | None) -> AccessToken:
        return self._token(self._ask(grant, {"grant_type": "client_credentials"}))
