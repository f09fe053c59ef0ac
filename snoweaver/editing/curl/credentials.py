"""Tells credentials from other values, by their names and by their form."""

import re
from collections.abc import Iterator

from snoweaver.runtime.secrets.credential_names import POSITIONS, is_credential_name, words

# A random value under one of these names is an id. Made a secret, it would be masked in replies.
_LABELS = {
    "account", "after", "baggage", "before", "checksum", "commit", "company", "customer", "digest",
    "etag", "guid", "hash", "id", "ids", "match", "md", "nonce", "org", "organization", "project",
    "sha", "team", "tenant", "trace", "traceparent", "uuid", "version", "workspace", *POSITIONS,
}  # fmt: skip
_OPAQUE = re.compile(r"(?a)(?=(?:\D*\d){2})(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{12})[\w~+/=-]{20,}")

_KNOWN_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
      | (?:[sr]k[_-]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|shpat_|hf_|ya29\.|AIza|AKIA)
        (?=[\w.-]{0,200}[A-Z0-9])[\w.-]{16,}
    )|-----BEGIN\ [A-Z ]*PRIVATE\ KEY-----[^-]+-----END\ [A-Z ]*PRIVATE\ KEY-----""",
    re.VERBOSE | re.ASCII,
)
_NAME = r"(?<![\w.-])(?P<name>[A-Za-z_][\w.-]{0,60})"
_NAMED_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        rf"""{_NAME}\\?["']?\s*[:=]\s*(?P<quote>\\?["'])(?P<value>(?:[^\\\n]|\\.)*?)(?P=quote)""",
        rf"""{_NAME}=(?P<value>[^\s&;"'<>]+)""",
        rf"<(?:\w+:)?{_NAME}(?:\s[^<>]*)?>(?:<!\[CDATA\[)?(?P<value>[^<]+?)(?:\]\]>)?</",
        rf"(?m)^[ \t]*{_NAME}: +(?P<value>[^\s\"'].*?)\r?$",
        r"(?P<name>Bearer) (?P<value>[\w.~+/=-]{12,})",
        r"(?P<name>)://[^/\s:@]*:(?P<value>[^/\s@]+)@",
    )
]
_SECRET_PATHS = re.compile(
    r"hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/|api\.telegram\.org/"
    r"|webhook\.office\.com/\w+/|hooks\.zapier\.com/hooks/\w+/",
    re.IGNORECASE,
)

_PLACEHOLDER = re.compile(
    r"<[^<>]*>|\{+[\w .-]*\}+|\[[\w .-]*\]|%\w+%|.*(?:[xX]{4}|[*\u2022]{3}|\.{3}|\u2026)"
    r"|(?i:(?:[a-z]+[_-])*(?:your|insert|replace|paste)(?:[ _-][a-z]+)+)"
    r"|(?i:your[_ -]\w+|(?:access|api|auth|bearer|refresh)[_-]?(?:token|key)|client_secret)"
    r"|(?:[A-Z]+[_-])*(?:TOKEN|KEY|APIKEY|SECRET|PASSWORD|USERNAME)"
)


def is_placeholder(value: str) -> bool:
    """Whether it only marks where a credential goes, as `<YOUR_TOKEN>` does in an API's docs."""
    return bool(_PLACEHOLDER.fullmatch(value.strip()))


def is_credential(name: str, value: str, *, in_body: bool = False, parent: str = "") -> bool:
    """Whether the whole value is a credential. In a body, a plain `key` is usually data."""
    parts = words(name)
    if not parts or POSITIONS.intersection(parts[-2:-1]):
        return False
    if value.strip().lower() in ("", "true", "false", "null", "none"):
        return False
    if is_credential_name(name, in_body=in_body):
        return True
    if parts[-1] in ("key", "value") and is_credential_name(parent, in_body=True):
        return True
    # The name only hints at it, as `wskey` and `token_a` do, so the value decides.
    is_key = parts[-1].endswith("key") and parts[-1].removesuffix("key") not in POSITIONS
    is_near = is_key or parts[-1] == "code" or any(map(is_credential_name, parts))
    return is_near and parts[-1] not in ("url", "uri") and _looks_random(value)


def may_be_credential(name: str, value: str) -> bool:
    """Whether a value is as long and as random as a key, under a name that does not explain it."""
    return bool(_OPAQUE.fullmatch(value)) and _LABELS.isdisjoint(words(name))


def credentials_in(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each credential inside other text, such as XML or a link."""
    for pattern in _NAMED_IN_TEXT:
        for found in pattern.finditer(text):
            name = found["name"] or "password"
            if is_credential(name, found["value"], in_body="=" not in found[0]):
                yield *found.span("value"), name
    for found in _KNOWN_SHAPES.finditer(text):
        yield *found.span(), "token"


def secret_path_start(url: str) -> int | None:
    """Where the secret part of a webhook's URL starts."""
    found = _SECRET_PATHS.search(url)
    return found.end() if found and url[found.end() :] else None


def _looks_random(value: str) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=%-]{16,}", value))
