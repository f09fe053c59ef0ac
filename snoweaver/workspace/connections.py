"""Works out a target's connection settings as the Snowflake CLI does."""

import os
import stat
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snoweaver.errors import TargetError
from snoweaver.project import Project
from snoweaver.project.settings.environment import env_file
from snoweaver.project.wording import listing

# The settings that a bare SNOWFLAKE_<KEY> variable can give.
_GENERIC_KEYS = (
    *("account", "user", "password", "host", "port", "protocol", "role", "warehouse"),
    *("authenticator", "workload_identity_provider", "token", "token_file_path"),
    *("private_key_file", "private_key_path", "private_key_raw", "private_key_passphrase"),
    *("oauth_client_id", "oauth_client_secret", "oauth_authorization_url", "oauth_scope"),
    *("oauth_token_request_url", "oauth_redirect_uri", "client_store_temporary_credential"),
)
_ALIASES = {
    "private_key_path": "private_key_file",
    "private_key_file_pwd": "private_key_passphrase",
}
_UNSET = (None, "")
_KEY_AUTHENTICATORS = ("SNOWFLAKE", "SNOWFLAKE_JWT")
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def connection_settings(project: Project) -> dict[str, Any]:
    """The connector's arguments. In order of precedence, they come from the target, the
    connection's own variables, the connection's file and the bare SNOWFLAKE_* variables.
    """
    target = project.target
    # CI systems turn a secret that is not set into empty text.
    environment = {name: value for name, value in project.environment.items() if value.strip()}
    generic = {key: environment.get(f"SNOWFLAKE_{key.upper()}") for key in _GENERIC_KEYS}
    name = target.connection or environment.get("SNOWFLAKE_DEFAULT_CONNECTION_NAME")
    # A default connection from a file must not redirect a run whose variables name an account.
    named = {} if generic["account"] and not name else _named_connection(project, name, environment)
    layers = (
        generic,
        named,
        {"private_key_passphrase": environment.get("PRIVATE_KEY_PASSPHRASE")},
        {"role": target.role, "warehouse": target.warehouse},
        {"database": target.database, "schema": target.schema_name},
    )
    settings: dict[str, Any] = {}
    for layer in layers:
        given = {
            _ALIASES.get(key, key): value for key, value in layer.items() if value not in _UNSET
        }
        if given.keys() & {"private_key_file", "private_key_raw"}:
            settings.pop("private_key_file", None)
            settings.pop("private_key_raw", None)
        settings |= given
    if not isinstance(settings.get("session_parameters", {}), dict):
        raise TargetError("The connection's `session_parameters` must be a table in its TOML file.")
    return _with_key({key: _typed(key, value) for key, value in settings.items()})


def _named_connection(
    project: Project, name: str | None, environment: Mapping[str, str]
) -> dict[str, Any]:
    from snowflake.connector.connection import DEFAULT_CONFIGURATION
    from snowflake.connector.constants import CONFIG_FILE

    directory = Path(environment.get("SNOWFLAKE_HOME", "~/.snowflake")).expanduser()
    directory = directory if directory.exists() else CONFIG_FILE.parent
    config, file = _read(directory / "config.toml"), directory / "connections.toml"
    connections = _read(file)
    if not file.exists() and isinstance(config.get("connections"), dict):
        connections, file = config["connections"], directory / "config.toml"
    known = {key: value for key, value in connections.items() if isinstance(value, dict)}
    name = (name or str(config.get("default_connection_name", "default"))).strip()
    prefix = f"SNOWFLAKE_CONNECTIONS_{name.upper()}_"
    overrides = {
        key: environment[prefix + key.upper()]
        for key in (*DEFAULT_CONFIGURATION, *_GENERIC_KEYS)
        if prefix + key.upper() in environment
    }
    if name in known or "account" in overrides:
        return known.get(name, {}) | overrides
    target = project.target
    others = f" It has {listing(list(known))}." if known else ""
    variables = f"{prefix}ACCOUNT, {prefix}USER"
    if not target.connection:
        variables = "SNOWFLAKE_ACCOUNT, SNOWFLAKE_USER"
    raise TargetError(
        f"There is no connection `{name}` in {file}.{others} Add it there, give the target "
        f"{target.name} another `connection`, or set {variables} and a key or password in the "
        f"environment or in {env_file(target.name)}."
    )


def _read(file: Path) -> dict[str, Any]:
    if not file.exists():
        return {}
    if os.name == "posix" and file.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise TargetError(f"Others can change {file}, so it is not used. Run: chmod 600 {file}")
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise TargetError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        # Only the place is shown, as the rest may quote a password.
        place = str(error).rpartition("(")[2].rstrip(")")
        raise TargetError(f"{file} is not valid TOML, {place}.") from None


def _typed(key: str, value: Any) -> Any:
    """Variables are text, and the connector would take "false" for true."""
    from snowflake.connector.connection import DEFAULT_CONFIGURATION

    if not isinstance(value, str) or key not in DEFAULT_CONFIGURATION:
        return value
    types = DEFAULT_CONFIGURATION[key][1]
    types = types if isinstance(types, tuple) else (types,)
    text = value.strip()
    if bool in types and text.lower() in (*_TRUE, *_FALSE):
        return text.lower() in _TRUE
    if int in types and text.isdecimal():
        return int(text)
    return value if key in ("password", "private_key_passphrase") else text


def _with_key(settings: dict[str, Any]) -> dict[str, Any]:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

    file, raw = settings.pop("private_key_file", None), settings.pop("private_key_raw", None)
    passphrase = settings.pop("private_key_passphrase", None)
    authenticator = str(settings.get("authenticator", "SNOWFLAKE")).upper()
    if not (file or raw) or authenticator not in _KEY_AUTHENTICATORS:
        return settings
    # One-line variables often hold a key's line breaks as \n.
    pem = str(raw).replace("\\n", "\n").encode() if raw else _key_file(str(file))
    is_encrypted = b"ENCRYPTED" in pem
    if is_encrypted and not passphrase:
        raise TargetError("The private key is encrypted. Set PRIVATE_KEY_PASSPHRASE.")
    try:
        password = str(passphrase).encode() if is_encrypted else None
        key = serialization.load_pem_private_key(pem, password)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        other_cause = ", or its passphrase is wrong" * is_encrypted
        raise TargetError(f"The private key is not an RSA key in PEM form{other_cause}.")
    return settings | {"private_key": key, "authenticator": "SNOWFLAKE_JWT"}


def _key_file(path: str) -> bytes:
    # Neither message shows the path, in case it is the key itself.
    if "PRIVATE KEY" in path:
        raise TargetError("`private_key_file` holds a key, not a path. Use `private_key_raw`.")
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise TargetError(f"Cannot read the `private_key_file`: {error.strerror}.") from None
