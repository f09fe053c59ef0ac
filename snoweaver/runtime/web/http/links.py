"""Follows a server's redirects and next-page links, and lets no secret leave its origin."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote_plus

from ...errors import JobError
from ...secrets.credential_names import is_credential_name
from ...secrets.masking import Masker
from ...secrets.reading import could_be_token, json_parts
from .messages import Reply, Request
from .secret_flow import SecretFlow
from .urls import Url

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^"<])*+)')
_PARAMETER = re.compile(rf";\s*+([^\s=;,]++)\s*+=\s*+({_QUOTED}|[^\s,;]*+)")


def is_redirect(reply: Reply) -> bool:
    return reply.status in (301, 302, 303, 307, 308) and "location" in reply.headers


def next_link(header: str) -> str | None:
    """The target of `rel="next"` in a Link header. Targets may hold commas and semicolons."""
    for target, parameters in _LINK.findall(header):
        relations = [v for name, v in _PARAMETER.findall(parameters) if name.lower() == "rel"]
        if relations and "next" in relations[0].strip("\"'").lower().split():
            return str(target)
    return None


def _value(field: str) -> str:
    return unquote_plus(field.partition("=")[2])


class Links:
    def __init__(self, job: Mapping[str, Any], macros: Mapping[str, str]) -> None:
        self._job = job
        self._macros = macros
        self._reads_secret = lru_cache(self._find_secret)

    def redirected(self, reply: Reply, masker: Masker) -> Request:
        request = reply.request
        url = request.url.resolve(reply.headers["location"])
        if reply.status == 303 or (reply.status == 302 and request.method == "POST"):
            # The work is done and its result is elsewhere. Any other redirect moves the request
            # itself, and dropping the body there would report a write that never happened.
            headers = {k: v for k, v in request.headers.items() if k.lower() != "content-type"}
            request = replace(request, method="GET", headers=headers, body=None)
        if url.origin == request.url.origin:
            return replace(request, url=url)
        return self._cross_origin(request, url, masker)

    def next_page(self, request: Request, url: Url, masker: Masker) -> Request:
        """`request` with the link as its URL, plus any secret parameter that the link lacks."""
        if url.origin != request.url.origin:
            return self._cross_origin(request, url, masker)
        present = {name for name, _ in url.fields()}
        keys = [
            field
            for name, field in request.url.fields()
            if name not in present
            and (masker.holds_secret(field) or self._is_derived("params", name, _value(field)))
        ]
        return replace(request, url=url.with_query(*keys))

    def mask_derived(self, request: Request, masker: Masker) -> None:
        """Mask, in errors and logs, values that were computed from a secret, such as a hash."""
        for value in self._derived(request):
            # If the secret shows as it is, the text around it may stay.
            if not masker.holds_secret(value):
                masker.add(value, in_output=False)

    def _derived(self, request: Request) -> Iterator[str]:
        url, body = request.url, request.body.text if request.body else ""
        fields = [("params", name, _value(field)) for name, field in url.fields()]
        fields += [("headers", name, value) for name, value in request.headers.items()]
        yield from (field[2] for field in fields if self._is_derived(*field))
        if body and self._reads_secret("payload", None):
            form = [(_value(f), is_credential_name(f.partition("=")[0])) for f in body.split("&")]
            named = json_parts(body) or form
            yield from (
                text for text, is_credential in named if is_credential and could_be_token(text)
            )

    def _is_derived(self, key: str, name: str, value: str) -> bool:
        """Whether a field comes from a secret. If one template gives all fields, go by its name."""
        return (
            self._reads_secret(key, name)
            and could_be_token(value)
            and (self._is_written_out(key, name) or is_credential_name(name))
        )

    def _cross_origin(self, request: Request, url: Url, masker: Masker) -> Request:
        refusal = f"the server pointed to another origin, {url.origin}, which was not followed: "
        if masker.holds_secret(f"{url.origin}{url.path}"):
            raise JobError(f"{refusal}the link holds a secret.")
        if request.body and (
            masker.holds_secret(request.body.text) or self._reads_secret("payload", None)
        ):
            raise JobError(f"{refusal}the payload may hold a secret.")
        ours = {field for _, field in request.url.fields()}
        dropped = set()
        for name, field in url.fields():
            if masker.holds_secret(field) or (field in ours and is_credential_name(name)):
                dropped.add(field)
            elif field in ours and self._reads_secret("params", name):
                if not self._is_written_out("params", name):
                    raise JobError(
                        f"{refusal}{name} may be a secret or a filter. "
                        "Write `params` as `name: value` lines, so that each can be told apart."
                    )
                dropped.add(field)
        if dropped and request.method != "GET":
            raise JobError(
                f"{refusal}the query holds a secret, and a {request.method} without it could "
                "change other data. Put the new address in `endpoint` if you trust it."
            )
        query = "&".join(field for field in url.query.split("&") if field not in dropped)
        headers = {
            name: value
            for name, value in request.headers.items()
            if not self._is_private(name) and not masker.holds_secret(value)
        }
        return replace(request, url=url._replace(query=query), headers=headers)

    def _is_private(self, header: str) -> bool:
        if header.lower() in ("accept", "accept-encoding", "content-type", "user-agent"):
            return False
        return (
            header.lower() == "host"
            or is_credential_name(header)
            or self._reads_secret("headers", header)
        )

    def _is_written_out(self, key: str, name: str | None) -> bool:
        """Whether the field has a template of its own, as a `name: value` line under `key`."""
        return isinstance(self._job[key], dict) and name in self._job[key]

    def _find_secret(self, key: str, name: str | None) -> bool:
        """Whether a secret can reach one field of the job's `key`, or with no name, any of it."""
        source = self._job[key]
        if self._is_written_out(key, name):
            source = source[name]
        elif name is not None and isinstance(source, dict):
            source = {k: v for k, v in source.items() if "{{" in k or "{%" in k}
        return self._flow.reaches(source)

    @cached_property
    def _flow(self) -> SecretFlow:
        return SecretFlow(self._job["prehook"], self._macros.values())
