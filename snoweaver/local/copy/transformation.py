"""The SELECT in COPY INTO table FROM (SELECT $1, ... FROM @stage)."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlglot import exp

from snoweaver.local.copy.records import Record
from snoweaver.local.copy.sources import METADATA_TYPES, ROW_NUMBER, file_metadata, read_records
from snoweaver.local.copy.variants import Variant, parse_variant
from snoweaver.local.core.context import Context
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.result import SEMI_STRUCTURED
from snoweaver.local.sql.parsing import parse
from snoweaver.local.stages.formats import FileFormat
from snoweaver.local.stages.storage import StoredFile
from snoweaver.local.syntax.names import quoted
from snoweaver.local.syntax.reader import Fragment, Reader
from snoweaver.local.syntax.tokens import Kind

_BATCH_ROWS = 20_000
_BATCH_CHARACTERS = 16 << 20


@dataclass(frozen=True)
class SelectList:
    expressions: Fragment
    location: str
    options: dict[str, Any]
    alias: str


def read_selection(reader: Reader) -> SelectList:
    """Reads from after `(SELECT` to the closing bracket."""
    if reader.at("DISTINCT") or reader.at("TOP") or reader.at("*"):
        raise _not_simple()
    expressions = reader.until("FROM")
    reader.expect("FROM")
    location = reader.location()
    options = dict(reader.items(lambda: _argument(reader))) if reader.at("(") else {}
    alias = "STAGED"
    if reader.accept("AS") or reader.peek(1)[:2] == (Kind.SYMBOL, ")"):
        alias = reader.identifier()
    if not reader.accept(")"):
        raise _not_simple()
    return SelectList(expressions, location, options, alias)


class Transformation:
    """Runs the expressions as ordinary SQL, over a batch of records at a time."""

    def __init__(
        self, context: Context, selection: SelectList, file_format: FileFormat, width: int
    ) -> None:
        self._context = context
        self._format = file_format
        self._params = selection.expressions.params
        names = {token.value for token in Reader(selection.expressions.text).tokens}
        # A user's function may send a request, so no row is evaluated twice to find a bad one.
        self._repeatable = names.isdisjoint(context.catalog.names("FUNCTION"))
        expressions, self._fields, self._metadata = _name_fields(selection.expressions.text)
        if file_format.type != "CSV" and set(self._fields) - {1}:
            raise compilation_error(f"A {file_format.type} file has one column, $1.")
        field = "{}::VARCHAR" if file_format.type == "CSV" else "PARSE_JSON({}::VARCHAR)"
        inputs = [(f"${number}", field) for number in self._fields]
        inputs += [(name, f"{{}}::VARCHAR::{METADATA_TYPES[name]}") for name in self._metadata]
        columns = "".join(
            f", {form.format(f'batch.value[{position}]')} AS {quoted(name)}"
            for position, (name, form) in enumerate(inputs)
        )
        self._query = (
            f'SELECT {expressions}, "$position" FROM (SELECT batch.index AS "$position"{columns} '
            f"FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) batch) {quoted(selection.alias)}"
        )
        _check_row_by_row(context, self._query, [*self._params, "[]"])
        with context.outside_transaction() as separate:
            *selected, _ = separate.execute(self._query, [*self._params, "[]"]).columns
        if len(selected) != width:
            raise compilation_error(
                f"Insert value list does not match column list expecting {width} but got "
                f"{len(selected)}.",
                2020,
            )
        self._variants = [column.type in SEMI_STRUCTURED for column in selected]

    def __call__(self, file: StoredFile) -> Iterator[Record]:
        # On a connection of its own, an expression that fails cannot abort an open transaction.
        with self._context.outside_transaction() as separate:
            for batch in self._batches(file):
                yield from self._evaluate(separate, batch)

    def _batches(self, file: StoredFile) -> Iterator[list[tuple[Record, str]]]:
        metadata = file_metadata(file)
        batch, size = [], 0
        for number, record in enumerate(read_records(file, self._format), 1):
            metadata[ROW_NUMBER], fields = number, record.fields
            values = [fields[n - 1] if n <= len(fields) else None for n in self._fields]
            inputs = json.dumps(list(map(_text, [*values, *map(metadata.get, self._metadata)])))
            batch.append((Record(record.line, [], record.error), inputs))
            size += len(inputs)
            if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        yield batch

    def _evaluate(self, separate: Context, batch: Sequence[tuple[Record, str]]) -> Iterator[Record]:
        readable = [inputs for record, inputs in batch if not record.error]
        try:
            params = [*self._params, f"[{','.join(readable)}]"]
            rows = separate.execute(self._query, params).rows if readable else []
        except EngineError as error:
            separate.check_interrupt()
            if not self._repeatable:
                raise
            if len(batch) == 1:
                yield batch[0][0]._replace(error=error.raw_message)
            else:
                # Halving finds the rows at fault, which ON_ERROR counts one by one.
                yield from self._evaluate(separate, batch[: len(batch) // 2])
                yield from self._evaluate(separate, batch[len(batch) // 2 :])
            return
        results = iter(sorted(rows, key=lambda row: row[-1]))
        for record, _ in batch:
            yield record if record.error else Record(record.line, self._values(next(results)))

    def _values(self, row: tuple[Any, ...]) -> list[Any]:
        return [
            parse_variant(value) if variant and value is not None else value
            for value, variant in zip(row, self._variants, strict=False)
        ]


def _name_fields(expressions: str) -> tuple[str, list[int], list[str]]:
    """The expressions with each $n as a quoted name, the numbers, and the METADATA$ columns."""
    reader = Reader(expressions)
    pieces, numbers, copied = [], set(), 0
    for sign, digits in zip(reader.tokens, reader.tokens[1:], strict=False):
        if sign[:2] == (Kind.SYMBOL, "$") and digits.value.isdigit() and int(digits.value):
            pieces += [expressions[copied : sign.start], f'"${int(digits.value)}"']
            numbers.add(int(digits.value))
            copied = digits.end
    metadata = sorted(METADATA_TYPES.keys() & set(reader.words()))
    return "".join([*pieces, expressions[copied:]]), sorted(numbers), metadata


def _check_row_by_row(context: Context, query: str, params: Sequence[Any]) -> None:
    for expression in parse(context, Reader(query, params), {}).expressions:
        if expression.find(exp.AggFunc, exp.Window, exp.Select):
            raise _not_simple()


def _text(value: Any) -> str | None:
    if isinstance(value, Variant):
        return value.text
    if isinstance(value, datetime):
        return value.isoformat()
    return None if value is None else str(value)


def _argument(reader: Reader) -> tuple[str, Any]:
    key = reader.expect("FILE_FORMAT", "PATTERN")
    reader.expect("=>")
    return key, reader.value()


def _not_simple() -> EngineError:
    return compilation_error(
        "COPY statement only supports simple SELECT from stage statements for import: a list of "
        "expressions on $1, $2 and so on, with no other clause, aggregate or window.",
        2098,
    )
