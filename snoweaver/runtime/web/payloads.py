"""Turns a job's `payload` into a request's body."""

import mimetypes
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import JobError
from ..settings import WebSettings
from ..templates import Names, OutputContext, Templates
from ..values import dumps, to_text
from .http.messages import Body, charset, header_value
from .http.urls import encode_fields, pairs

FORM = "application/x-www-form-urlencoded"

# Takes a staged file's path, and gives the name to send it under and its content.
FetchFile = Callable[[str], tuple[str, bytes | Path]]
# Takes the names, and the Content-Type among the job's headers if there is one.
RenderBody = Callable[[Names, str | None, FetchFile], Body | None]


def compile_payload(job: WebSettings, templates: Templates) -> RenderBody:
    if job["payload"] is None and job["payload_format"] != "file":
        return lambda names, content_type, fetch_file: None
    kinds = {"json": _json, "text": _text, "form": _form, "file": _file, "multipart": _multipart}
    return kinds[job["payload_format"]](job, templates)


def compile_fields(source: Any, field: str, templates: Templates) -> Callable[[Names], Names]:
    """A template of names and values, such as `params`."""
    if not source:
        return lambda names: {}
    render = templates.json(source, field, in_request=True)

    def fields(names: Names) -> Names:
        value = render(names)
        if not isinstance(value, Mapping | None):
            raise JobError("must give a JSON object of names and values.", field)
        return value or {}

    return fields


def _json(job: WebSettings, templates: Templates) -> RenderBody:
    render = templates.json(job["payload"], "payload", in_request=True)

    def body(names: Names, content_type: str | None, fetch_file: FetchFile) -> Body | None:
        value = render(names)
        if value is None:
            return None
        text = dumps(_without_nulls(value) if job["omit_nulls"] else value)
        return _encoded(text, content_type or "application/json")

    return body


def _text(job: WebSettings, templates: Templates) -> RenderBody:
    renderers = {
        context: templates.text(job["payload"], "payload", context)
        for context in (OutputContext.REQUEST, OutputContext.XML, OutputContext.JSON)
    }

    def body(names: Names, content_type: str | None, fetch_file: FetchFile) -> Body:
        content_type = content_type or "text/plain; charset=utf-8"
        return _encoded(renderers[_escaping_for(content_type)](names), content_type)

    return body


def _escaping_for(content_type: str) -> OutputContext:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith(("/xml", "+xml")):
        return OutputContext.XML
    if media_type.endswith(("json", "jsonl", "jsonlines")):
        return OutputContext.JSON
    return OutputContext.REQUEST


def _form(job: WebSettings, templates: Templates) -> RenderBody:
    render = compile_fields(job["payload"], "payload", templates)

    def body(names: Names, content_type: str | None, fetch_file: FetchFile) -> Body:
        return _encoded(encode_fields(pairs(render(names))), content_type or FORM)

    return body


def _file(job: WebSettings, templates: Templates) -> RenderBody:
    filepath = templates.text(job["filepath"] or "", "filepath", OutputContext.PATH)

    def body(names: Names, content_type: str | None, fetch_file: FetchFile) -> Body:
        filename, content = fetch_file(filepath(names))
        return Body((content,), content_type or _type_of(filename))

    return body


def _multipart(job: WebSettings, templates: Templates) -> RenderBody:
    """Only the job's own YAML can name a file, so an argument shaped like one stays data."""
    parts = [
        _file_part(name, source, templates)
        if isinstance(source, dict) and "file" in source
        else _field_part(name, source, templates)
        for name, given in job["payload"].items()
        for source in (given if isinstance(given, list) else [given])
    ]

    def body(names: Names, content_type: str | None, fetch_file: FetchFile) -> Body:
        boundary = uuid.uuid4().hex
        pieces: list[bytes | Path] = []
        for part in parts:
            for head, content in part(names, fetch_file):
                start = f"--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n"
                pieces += [start.encode(), content, b"\r\n"]
        kind = (content_type or "multipart/form-data").partition(";")[0]
        return Body((*pieces, f"--{boundary}--\r\n".encode()), f"{kind}; boundary={boundary}")

    return body


# Gives each part's headers, from `name=` on, and its content.
_Part = Callable[[Names, FetchFile], list[tuple[str, bytes | Path]]]


def _field_part(name: str, source: Any, templates: Templates) -> _Part:
    render = compile_fields({name: source}, "payload", templates)

    def part(names: Names, fetch_file: FetchFile) -> list[tuple[str, bytes | Path]]:
        return [
            (_field_head(key, value), to_text(value).encode())
            for key, value in pairs(render(names))
        ]

    return part


def _field_head(name: str, value: Any) -> str:
    json_type = "\r\nContent-Type: application/json" if isinstance(value, Mapping) else ""
    return f"name={_quoted(name)}{json_type}"


def _file_part(name: str, source: dict[str, Any], templates: Templates) -> _Part:
    path = templates.text(to_text(source["file"]), "payload", OutputContext.PATH)
    options = {key: value for key, value in source.items() if key != "file"}
    render_options = compile_fields(options, "payload", templates)

    def part(names: Names, fetch_file: FetchFile) -> list[tuple[str, bytes | Path]]:
        filename, content = fetch_file(path(names))
        given = render_options(names)
        filename = to_text(given.get("filename") or filename)
        content_type = header_value("Content-Type", given.get("content_type") or _type_of(filename))
        head = f"name={_quoted(name)}; filename={_quoted(filename)}\r\nContent-Type: {content_type}"
        return [(head, content)]

    return part


def _quoted(text: str) -> str:
    """Quoted as a browser does it. A backslash is doubled, or it could escape the closing quote."""
    return '"' + text.translate({10: "%0A", 13: "%0D", 34: "%22", 92: "\\\\"}) + '"'


def _type_of(filename: str) -> str:
    content_type, compression = mimetypes.guess_type(filename)
    if compression == "gzip":
        return "application/gzip"
    return content_type if content_type and not compression else "application/octet-stream"


def _encoded(text: str, content_type: str) -> Body:
    try:
        return Body((text.encode(charset(content_type)),), content_type)
    except (LookupError, ValueError):
        raise JobError(f"cannot be written as {charset(content_type)}.", "payload") from None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_without_nulls(item) for item in value]
    return value
