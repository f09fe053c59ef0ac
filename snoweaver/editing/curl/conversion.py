"""Puts a job together from curl's options."""

import re
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote, unquote_plus

from snoweaver.editing.curl.bodies import (
    PayloadReader,
    as_mapping,
    decoded_field,
    joined_data,
    keeps_order,
    url_encoded,
)
from snoweaver.editing.curl.credentials import is_credential
from snoweaver.editing.curl.options import CurlOptions, read_options
from snoweaver.editing.curl.values import TemplateWriter
from snoweaver.editing.curl.words import SHELL_VARIABLE, split_command
from snoweaver.editing.drafts import Draft
from snoweaver.errors import UsageError
from snoweaver.project.models import WebJob
from snoweaver.project.models.base import choices_of
from snoweaver.project.shapes import keys_of
from snoweaver.project.wording import listing
from snoweaver.project.yaml.scalars import read_unquoted

_URL = re.compile(
    r"(?:(?P<scheme>[A-Za-z][\w+.-]*)://)?(?:(?P<login>[^/?#]*)@)?"
    r"(?P<host>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?(?:#.*)?",
    re.DOTALL,
)
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?")
_HEADER = re.compile(r"\s*([!#$%&'*+.^_`|~0-9A-Za-z-]+)\s*(?::(.*)|;\s*)", re.DOTALL)
# The job's own client sets these. A browser asks for encodings that it cannot read.
_TRANSPORT_HEADERS = ("accept-encoding", "connection", "content-length", "te", "transfer-encoding")
_HEADER_OPTIONS = {"user-agent": "User-Agent", "referer": "Referer", "range": "Range"}

# Each header's name and value, by its name in lower case. A value of None leaves it out.
Headers = dict[str, tuple[str, str | None]]


def fill_from_curl(draft: Draft, command: str) -> None:
    """The draft's settings will hold no credential: those go to its secrets."""
    options = read_options(split_command(command))
    # The first pass finds the credentials, so that the second knows them under any other name.
    first = TemplateWriter(Draft(draft.project, draft.file), {})
    _Conversion(options, first).fill()
    _Conversion(options, TemplateWriter(draft, first.found)).fill()


class _Conversion:
    def __init__(self, options: CurlOptions, values: TemplateWriter) -> None:
        self._options, self._values, self._url = options, values, _only_url(options)

    def fill(self) -> None:
        options, values = self._options, self._values
        headers = self._given_headers()
        endpoint, secret_path = self._endpoint()
        auth = self._auth(headers, secret_path)
        params, query = self._query()
        type_name, content_type = headers.pop("content-type", ("Content-Type", None))
        body, content_type = PayloadReader(options, values).read(content_type)
        if content_type:
            headers["content-type"] = type_name, content_type
        method = self._method(bool(body))
        if method == "GET":
            self._drop_cache_headers(headers)
        rendered = {name: text and values.header(name, text) for name, text in headers.values()}
        settings = {
            "type": "web",
            "variables": values.variables,
            "method": None if method == "GET" else method,
            "endpoint": endpoint + f"?{query}" * bool(query),
            "secrets": values.aliases,
            "auth": auth,
            "params": params,
            "headers": rendered,
        }
        given = {key: value for key, value in settings.items() if value}
        values.draft.settings = given | body | self._reply(headers, body) | self._limits()
        if options.has("insecure"):
            values.draft.notes.append(
                "--insecure was left out, as a job always verifies TLS. "
                "For a private authority, set `ca_bundle`."
            )

    def _method(self, has_body: bool) -> str:
        options = self._options
        implied = "PUT" if options.has("upload-file") else "POST" if has_body else "GET"
        method = (options.last("request") or ("HEAD" if options.has("head") else implied)).upper()
        methods = choices_of(keys_of(WebJob)["method"].annotation)
        if method not in methods:
            option = "-X (--request)" if options.has("request") else "-I (--head)"
            shown = method if re.fullmatch(r"[A-Z]{1,10}", method) else "another method"
            raise UsageError(f"{option} asks for {shown}. A job sends {listing(methods, 'or')}.")
        return method

    def _endpoint(self) -> tuple[str, str | None]:
        """The URL up to its query, and the end of its path if that holds a credential."""
        url, values = self._url, self._values
        origin, path = f"{(url['scheme'] or 'http').lower()}://{url['host']}", url["path"]
        if (upload := self._options.last("upload-file")) and (not path or path.endswith("/")):
            path = (path or "/") + quote(PureWindowsPath(upload).name)
        whole = origin + path
        if webhook := values.webhook(whole):
            return webhook
        if spans := values.spans(path):
            start = path.rindex("/", 0, spans[0][0] + 1)
            return values.plain(origin + path[:start]), values.text(path[start + 1 :])
        return values.plain(whole), None

    def _query(self) -> tuple[dict[str, Any], str]:
        """`params`, and the fields that stay in the endpoint since `params` would alter them."""
        options, values = self._options, self._values
        pieces = [self._url["query"] or ""]
        for _, field in options.all("url-query"):
            pieces.append(field[1:] if field.startswith("+") else url_encoded(field))
        if options.has("get"):
            pieces.append(joined_data(options))
        written = [field for field in "&".join(pieces).split("&") if field]
        decoded = list(map(decoded_field, written))
        fits = all(decoded) and keeps_order([field for field in decoded if field])
        params, kept = [], []
        for field, pair in zip(written, decoded, strict=True):
            name, _, value = (
                unquote_plus(part.replace("%00", "")) for part in field.partition("=")
            )
            name, value = pair or (name, value)
            if fits or is_credential(name, value) or values.spans(value) or values.spans(name):
                params.append((values.text(name), values.named(name, value)))
            else:
                kept.append(values.plain(field))
        return as_mapping(params), "&".join(kept)

    def _given_headers(self) -> Headers:
        options = self._options
        headers: Headers = {}
        for _, line in options.all("header"):
            if not (found := _HEADER.fullmatch(line)):
                raise UsageError("Each -H (--header) must be one header, written 'Name: value'.")
            name, value = found[1], "" if found[2] is None else found[2].strip() or None
            name, earlier = headers.get(name.lower(), (name, None))
            if earlier and value and earlier != value and name.lower() != "content-type":
                value = earlier + ("; " if name.lower() == "cookie" else ", ") + value
            headers[name.lower()] = name, value
        for option, name in _HEADER_OPTIONS.items():
            if (text := options.last(option)) is not None:
                text = "bytes=" * (option == "range") + text.removesuffix(";auto")
                headers.setdefault(option, (name, text or None))
        if cookies := [text for _, text in options.all("cookie") if text]:
            if not all("=" in text for text in cookies):
                raise UsageError("-b (--cookie) names a file. Give the cookies as 'name=value'.")
            headers.setdefault("cookie", ("Cookie", "; ".join(cookies)))
        if options.has("json"):
            headers.setdefault("accept", ("Accept", "application/json"))
        if headers.get("host", ("", ""))[1] == self._url["host"]:
            del headers["host"]
        return {key: header for key, header in headers.items() if key not in _TRANSPORT_HEADERS}

    def _drop_cache_headers(self, headers: Headers) -> None:
        for key in ("if-none-match", "if-modified-since"):
            if key in headers and not SHELL_VARIABLE.search(headers[key][1] or ""):
                self._values.draft.notes.append(
                    f"{headers.pop(key)[0]} was left out, as it would get a 304 with no body."
                )

    def _auth(self, headers: Headers, secret_path: str | None) -> dict[str, str] | None:
        values = self._values
        if token := self._options.last("oauth2-bearer"):
            headers.setdefault("authorization", ("Authorization", f"Bearer {token}"))
        login = None if "authorization" in headers else self._login()
        if secret_path:
            if login:
                raise UsageError(
                    "The command has both a login and a credential in its path, and a job's `auth` "
                    "takes one. Give the login as -H 'Authorization: Basic ...'."
                )
            return {"type": "url_path", "path": secret_path}
        given = headers.get("authorization", ("", None))[1] or ""
        if bearer := re.fullmatch(r"Bearer +(.+)", given):
            del headers["authorization"]
            return {"type": "bearer", "token": values.secret("token", bearer[1])}
        return login

    def _login(self) -> dict[str, str] | None:
        if user := self._options.last("user"):
            username, colon, password = user.partition(":")
            return self._values.login(username, password if colon else None)
        if self._url["login"]:
            username, _, password = self._url["login"].partition(":")
            return self._values.login(unquote(username), unquote(password))
        return None

    def _reply(self, headers: Headers, body: dict[str, Any]) -> dict[str, Any]:
        output = self._options.last("output")
        if self._options.has("remote-name") and not self._values.spans(self._url["path"]):
            output = self._url["path"].rpartition("/")[2]
        if output and output not in ("-", "/dev/null", "NUL") and "filepath" not in body:
            name = self._values.plain(PureWindowsPath(output).name)
            return {"response_format": "file", "filepath": name, "overwrite": True}
        accepted = (headers.get("accept", ("", None))[1] or "*/*").lower()
        sends_xml = "xml" in (headers.get("content-type", ("", None))[1] or "")
        may_be_json = "json" in accepted or (accepted.startswith("*/*") and not sends_xml)
        return {} if may_be_json else {"response_format": "text"}

    def _limits(self) -> dict[str, Any]:
        limits: dict[str, Any] = {}
        if (seconds := self._options.last("max-time")) not in (None, "0"):
            limits["timeout"] = read_unquoted(seconds or "")
        if retries := self._options.last("retry"):
            if not re.fullmatch(r"[0-9]{1,9}", retries):
                raise UsageError("--retry takes a whole number.")
            limits["retry"] = {"attempts": min(int(retries) + 1, 100)}
        return limits


def _only_url(options: CurlOptions) -> re.Match[str]:
    urls = [url.strip() for _, url in options.all("url")]
    if len(urls) != 1:
        raise UsageError(
            "The curl command has no URL."
            if not urls
            else f"The curl command has {len(urls)} URLs, or words outside their quotes. "
            "A job sends one request: check the quotes, and give one command for each job."
        )
    url = urls[0]
    if not options.has("globoff"):
        if re.search(r"(?<!\\)\[\d+-\d+(:\d+)?\]", url):
            raise UsageError("The URL has a range such as [1-9]. Give one URL, and add `paginate`.")
        url = re.sub(r"\\([][{}])", r"\1", url)
    found = _URL.fullmatch(url)
    assert found
    if (found["scheme"] or "http").lower() not in ("http", "https"):
        raise UsageError("The URL must start with https:// or http://.")
    if not _HOST.fullmatch(found["host"]):
        raise UsageError(
            "The URL has no plain host. Write the real one in place of a variable or a placeholder."
        )
    return found
