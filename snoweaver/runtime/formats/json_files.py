"""JSON Lines, and JSON documents of any size."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, islice, repeat
from operator import itemgetter
from typing import IO, Any

from ..errors import JobError
from ..values import MAX_DEPTH, loads
from .sources import BadFile, ReadContext, Source, shown

BATCH_RECORDS = 2000
_DEPTH_STEPS = {"start_array": 1, "start_map": 1, "end_array": -1, "end_map": -1}


def batched(records: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(records)
    # An empty array is a batch too, for `mode: replace`.
    yield list(islice(remaining, BATCH_RECORDS))
    while batch := list(islice(remaining, BATCH_RECORDS)):
        yield batch


def read_json_lines(source: Source, context: ReadContext) -> Iterator[list[Any]]:
    def records(lines: IO[str]) -> Iterator[Any]:
        for number, line in islice(enumerate(lines, 1), context.settings["skip_lines"], None):
            try:
                if not line.isspace():
                    yield loads(line.rstrip())
            except JobError as error:
                cause = error.cause.replace("line 1, ", "")
                remedy = "Each line must be one whole value. For one document, set `read: json`."
                raise BadFile(source.name, f"{cause}. {remedy}", f"line {number}") from None

    with source.text(context.settings["encoding"]) as text:
        # No empty batch: an empty file is more likely a failed export than a list of no records.
        yield from filter(None, batched(records(text)))


def read_json(source: Source, context: ReadContext) -> Iterator[list[Any]]:
    """An array's items are the records, and any other value is one record."""
    import ijson

    encoding, path = context.settings["encoding"], context.settings["element"] or ""
    count = 0

    def records(text: IO[str], prefix: str) -> Iterator[Any]:
        nonlocal count
        for record in ijson.items(_Utf8(text), prefix, multiple_values=True):
            count += 1
            yield record

    # Check the depth first, since ijson's paths take memory by the square of it. Other faults
    # are left to the pass below, which knows their place.
    with suppress(ijson.JSONError, ArithmeticError), source.text(encoding) as text:
        kinds = map(itemgetter(0), ijson.basic_parse(_Utf8(text), multiple_values=True))
        if any(map(MAX_DEPTH.__lt__, accumulate(map(_DEPTH_STEPS.get, kinds, repeat(0))))):
            raise BadFile(source.name, f"its values are nested more than {MAX_DEPTH} deep.")
    try:
        with source.text(encoding) as text:
            events = ijson.parse(_Utf8(text), multiple_values=True)
            first = next((event for prefix, event, _ in events if prefix == path), None)
        if first is None:
            raise BadFile(source.name, f"it has nothing at {shown(path)}. Check `read.element`.")
        if first != "null":
            prefix = f"{path}.item".lstrip(".") if first == "start_array" else path
            with source.text(encoding) as text:
                yield from batched(records(text, prefix))
    except (ijson.JSONError, ArithmeticError) as error:
        # The later lines of the library's message quote the text.
        reason = str(error).splitlines()[0].rpartition("error: ")[2].rstrip(".")
        cause = f"not valid JSON: {reason}. Ask its sender to correct it."
        raise BadFile(source.name, cause, f"record {count + 1}") from None


class _Utf8:
    """Text as UTF-8 bytes, which is all that ijson reads."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()
