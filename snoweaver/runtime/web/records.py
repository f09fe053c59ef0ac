"""Finds the records in a reply, and says which of them the job keeps."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..definition import Definition
from ..errors import JobError
from ..load.spec import LoadSpec
from ..run import Run
from ..settings import WebSettings
from ..templates import Names, Templates
from .runner import ResponsePage


class RecordReader:
    def __init__(self, definition: Definition, job: WebSettings, templates: Templates) -> None:
        self.many = bool(job["records"] or job["paginate"])
        self._records = templates.value(job["records"], "records") if job["records"] else None
        self._filter = templates.condition(job["filter"], "filter") if job["filter"] else None
        self._replace = job["replace_response"]
        as_json = self._replace and job["response_format"] in ("json", "xml")
        self._is_xml = job["response_format"] == "xml"
        compile_hook = templates.json if as_json else templates.text
        self._posthook = compile_hook(job["posthook"], "posthook") if job["posthook"] else None
        self._key: Callable[[Names], Any] | None = None
        if job["incremental"] and job["incremental"]["key"]:
            self._key = templates.value(job["incremental"]["key"], "incremental.key")
        elif job["load"] and job["load"]["key"]:
            key_of = LoadSpec(definition, templates).key_of
            self._key = lambda names: key_of(names["_record"], names)
        self.has_key = self._key is not None

    def read(self, run: Run, page: ResponsePage) -> ResponsePage:
        """The same page, with its records filled in."""
        reply, names = page.reply, page.names
        sent = value = names["_response"]
        if self._posthook:
            output = self._posthook(names)
            run.record("posthook", output=output)
            if self._replace:
                value = output
                if isinstance(sent, Mapping) and isinstance(value, Mapping):
                    # Paging goes by what the server sent, and may use what the hook added.
                    names = page.names = names | {"_response": {**value, **sent}}
        if not self._records:
            page.records = [] if reply.is_blank else _as_list(sent)
            page.values = [] if self.many and page.records == [] else [value]
            return page
        records = None if reply.is_blank else self._records(names | {"_response": value})
        if records is None:
            records = []
        # XML does not tell a list of one from a single element.
        if self._is_xml and not isinstance(records, list | tuple):
            records = [records]
        if not isinstance(records, list | tuple):
            found = "text" if isinstance(records, str) else "a single value"
            if isinstance(records, Mapping):
                found = f"an object with the keys {', '.join(map(str, list(records)[:20]))}"
            raise JobError(f"must give a list, but gave {found}.", "records")
        page.values, page.records = list(records), list(records)
        return page

    def kept(self, records: list[Any], names: Names) -> list[bool]:
        """What `filter` says of each."""
        if not self._filter:
            return [True] * len(records)
        return list(map(self._filter, _with_each(records, names)))

    def keys(self, records: list[Any], names: Names) -> list[Any]:
        """None for a record that has no key."""
        if not self._key:
            return [None] * len(records)
        return self.values_of(self._key, records, names)

    def identities(self, records: list[Any], names: Names) -> list[Any]:
        """Each record's key, or else all of it. Keys are safer: a signed URL varies by reply."""
        if not self._key:
            return records
        pairs = zip(self.keys(records, names), records, strict=True)
        return [record if key is None else [key] for key, record in pairs]

    def values_of(
        self, template: Callable[[Names], Any], records: list[Any], names: Names
    ) -> list[Any]:
        """The template's value for each record: None if empty, or if it fails on a filtered one."""
        values = []
        for scope in _with_each(records, names):
            try:
                value = template(scope)
            except JobError:
                if not self._filter or self._filter(scope):
                    raise
                value = None
            values.append(None if value == "" else value)
        return values


def _with_each(records: list[Any], names: Names) -> Iterator[Names]:
    scope = dict(names)
    for scope["_record"] in records:
        yield scope


def _as_list(response: Any) -> list[Any] | None:
    if response in (None, ""):
        return []
    return response if isinstance(response, list) else None
