"""Turns curl's data options into a job's payload, as a structure wherever that changes nothing."""

import json
import re
from decimal import Decimal
from itertools import groupby
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote_plus

from snoweaver.editing.curl.credentials import is_credential
from snoweaver.editing.curl.options import CurlOptions
from snoweaver.editing.curl.values import TemplateWriter
from snoweaver.editing.curl.words import SHELL_VARIABLE
from snoweaver.errors import UsageError

DATA_OPTIONS = ("data", "data-ascii", "data-binary", "data-raw", "data-urlencode", "json")
FORM = "application/x-www-form-urlencoded"

Fields = list[tuple[str, Any]]

_PART_HEAD = re.compile(
    r'Content-Disposition: form-data; name="([^"]*)"(?:; filename="([^"]*)")?'
    r"(?:\r?\nContent-Type: ([^\r\n]*))?\r?\n\r?\n",
    re.IGNORECASE,
)


def joined_data(options: CurlOptions) -> str:
    """The body as curl would put it together."""
    text = ""
    for name, value in options.all(*DATA_OPTIONS):
        if name != "data-raw" and value.startswith("@"):
            raise UsageError(
                f"--{name} reads a file here, beside other data. A job sends either one file "
                "or its payload, so paste the file's text in its place."
            )
        piece = url_encoded(value) if name == "data-urlencode" else value
        text += "&" * bool(text and name != "json") + piece
    return text


def url_encoded(field: str) -> str:
    name, equals, value = field.partition("=")
    if not equals and "@" in field:
        raise UsageError("A field is to be read from a file. Paste the file's text in its place.")
    encoded = quote(value if equals else field, "\0")
    return f"{name}={encoded}" if equals and name else encoded


def decoded_field(field: str) -> tuple[str, str] | None:
    """A query's or form's field, if it would mean the same when encoded again."""
    name, equals, value = field.partition("=")
    if not (name and equals) or re.search(r"%00|%(?![0-9A-Fa-f]{2})", field):
        return None
    try:
        return unquote_plus(name, errors="strict"), unquote_plus(value, errors="strict")
    except UnicodeDecodeError:
        return None


def keeps_order(fields: Fields) -> bool:
    """Whether a mapping keeps these fields' order. It does if repeats of a name are adjacent."""
    names = [name for name, _ in groupby(name for name, _ in fields)]
    return len(names) == len(set(names))


def as_mapping(fields: Fields) -> dict[str, Any]:
    grouped: dict[str, list[Any]] = {}
    for name, value in fields:
        grouped.setdefault(name, []).append(value)
    return {name: items[0] if len(items) == 1 else items for name, items in grouped.items()}


class PayloadReader:
    def __init__(self, options: CurlOptions, values: TemplateWriter) -> None:
        self._options, self._values = options, values

    def read(self, content_type: str | None) -> tuple[dict[str, Any], str | None]:
        """The payload's keys, and the Content-Type header if the job must set it."""
        options = self._options
        data = [] if options.has("get") else options.all(*DATA_OPTIONS)
        form, upload = options.all("form", "form-string"), options.last("upload-file")
        if bool(data) + bool(form) + bool(upload) > 1:
            raise UsageError("curl takes only one of --data, --form and --upload-file at a time.")
        if form:
            # Postman keeps the type, or the boundary, of a body that it no longer sends.
            kind = (content_type or "").partition(";")[0].strip().lower()
            is_special = kind.startswith("multipart/") and kind != "multipart/form-data"
            parts = self._multipart([self._form_field(*field) for field in form])
            return parts, kind if is_special else None
        if upload:
            return self._file(upload), content_type
        if not data:
            return {}, content_type
        if content_type is None:
            content_type = "application/json" if options.has("json") else FORM
        [(name, first), *more] = data
        if first.startswith("@") and not more and name not in ("data-raw", "data-urlencode"):
            return self._file(first[1:]), content_type
        return self._inline(joined_data(options), content_type)

    def _inline(self, text: str, content_type: str) -> tuple[dict[str, Any], str | None]:
        values, media_type = self._values, content_type.partition(";")[0].strip().lower()
        if media_type == "multipart/form-data" and (parts := self._parts(text, content_type)):
            return self._multipart(parts), None
        may_be_json = media_type.endswith("json") or media_type == FORM
        if may_be_json and (structure := _json_structure(text)) is not None:
            needed = None if content_type == "application/json" else content_type
            return {"payload": self._templated(structure)}, needed
        if media_type == FORM:
            decoded = list(map(decoded_field, text.split("&")))
            fields = [field for field in decoded if field]
            if fields == decoded and keeps_order(fields):
                payload = [(values.text(k), values.named(k, v, in_body=True)) for k, v in fields]
                needed = None if content_type == FORM else content_type
                return {"payload_format": "form", "payload": as_mapping(payload)}, needed
        return {"payload_format": "text", "payload": values.text(text, is_body=True)}, content_type

    def _templated(self, data: Any, name: str = "", parent: str = "") -> Any:
        values = self._values
        if isinstance(data, dict):
            # As in {"name": "password", "value": "..."}.
            label = data.get("name", data.get("key"))
            holder = label if isinstance(label, str) and "value" in data else name
            return {
                values.text(key): self._templated(item, key, holder if key == "value" else name)
                for key, item in data.items()
            }
        if isinstance(data, list):
            return [self._templated(item, name, parent) for item in data]
        if isinstance(data, str):
            return values.named(name, data, in_body=True, parent=parent)
        if type(data) is int and data > 99 and is_credential(name, str(data), in_body=True):
            return values.secret(name, str(data), " | int")
        return data

    def _form_field(self, option: str, field: str) -> tuple[str, Any]:
        name, equals, value = field.partition("=")
        if not equals:
            raise UsageError(f"--{option} takes name=value.")
        if option == "form-string":
            return self._part(name, value)
        if value.startswith("<"):
            raise UsageError("--form reads a field from a file with <. Paste its text instead.")
        value, *notes = re.split(r";\s*(?=(?:type|filename|headers|encoder)=)", value)
        given = {key: _unquoted(text) for key, _, text in (note.partition("=") for note in notes)}
        if value.startswith("@") and given.keys() <= {"type", "filename"}:
            return self._file_part(name, _unquoted(value[1:]), given)
        if given.keys() - {"type"}:
            raise UsageError(f"--form's ;{max(given)}= cannot be carried over to a job. Remove it.")
        if given.get("type") == "application/json" and isinstance(_json_structure(value), dict):
            return self._values.text(name), self._templated(_json_structure(value))
        if given:
            self._values.draft.notes.append(f"The part {name} is sent without its own type.")
        return self._part(name, _unquoted(value))

    def _parts(self, text: str, content_type: str) -> Fields | None:
        """The fields of a multipart body that a browser wrote out. It leaves files' content out."""
        boundary = content_type.partition("boundary=")[2].strip('"')
        fields = []
        for part in re.split(rf"(?:\A|\r?\n)--{re.escape(boundary)}(?:\r?\n|--)", text)[1:-1]:
            if not (head := _PART_HEAD.match(part)):
                return None
            name, filename, kind = head.groups()
            if filename:
                fields.append(self._file_part(name, filename, {"type": kind}))
            else:
                fields.append(self._part(name, part[head.end() :]))
        return fields

    def _part(self, name: str, value: str) -> tuple[str, Any]:
        return self._values.text(name), self._values.named(name, value, in_body=True)

    def _file_part(self, name: str, path: str, given: dict[str, str]) -> tuple[str, Any]:
        notes = {"filename": given.get("filename"), "content_type": given.get("type")}
        part = {key: self._values.plain(value) for key, value in notes.items() if value}
        return self._values.text(name), {"file": self._staged(path), **part}

    def _multipart(self, fields: Fields) -> dict[str, Any]:
        return {"payload_format": "multipart", "payload": as_mapping(fields)}

    def _file(self, path: str) -> dict[str, Any]:
        return {"payload_format": "file", "filepath": self._staged(path)}

    def _staged(self, path: str) -> str:
        if path in ("-", ".", ""):
            raise UsageError("The body comes from standard input. Put it in --data-raw '...'.")
        name = PureWindowsPath(path).name
        path, shown = (SHELL_VARIABLE.sub(r"$\1", text) for text in (path, name))
        self._values.draft.notes.append(
            f"The job reads {shown} from the DATA stage: snoweaver stage put {path} {shown}"
        )
        return self._values.plain(name)


def _json_structure(text: str) -> Any:
    """An object or array that YAML can hold exactly, or None."""

    def without_repeats(pairs: Fields) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    def refuse(constant: str) -> None:
        raise ValueError

    if "\\u0000" in text:
        return None
    try:
        data = json.loads(
            text,
            strict="\0" not in text,
            parse_float=Decimal,
            parse_constant=refuse,
            object_pairs_hook=without_repeats,
        )
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict | list) and _fits_yaml(data, 50) else None


def _fits_yaml(data: Any, depth: int) -> bool:
    if isinstance(data, dict | list):
        items = [*data, *data.values()] if isinstance(data, dict) else data
        return depth > 0 and all(_fits_yaml(item, depth - 1) for item in items)
    if isinstance(data, Decimal):
        return abs(data.adjusted()) < 100
    return not (isinstance(data, str) and re.search(r"[\ud800-\udfff]", data))


def _unquoted(text: str) -> str:
    found = re.fullmatch(r'"(.*)"', text, re.DOTALL)
    return re.sub(r'\\(["\\])', r"\1", found[1]) if found else text
