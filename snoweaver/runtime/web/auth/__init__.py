"""The ways to sign in. A new one is a module here, a line in this table and a model."""

from collections.abc import Callable
from typing import Any

from .aws_sigv4 import AwsSigV4
from .base import AuthContext, Scheme
from .client_credentials import ClientCredentials
from .function import RequestsAuth
from .header import Basic, Bearer
from .jwt_bearer import JwtBearer
from .refresh_token import RefreshToken
from .url_path import UrlPath

SCHEMES: dict[str, Callable[[Any, AuthContext], Scheme]] = {
    "bearer": Bearer,
    "basic": Basic,
    "oauth2_client_credentials": ClientCredentials,
    "oauth2_jwt": JwtBearer,
    "oauth2_refresh_token": RefreshToken,
    "aws_sigv4": AwsSigV4,
    "function": RequestsAuth,
    "url_path": UrlPath,
}
