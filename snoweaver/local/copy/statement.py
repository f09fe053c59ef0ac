"""Reads a COPY INTO statement, and hands it to the loader or the unloader."""

from snoweaver.local.copy.loading import TableLoad
from snoweaver.local.copy.options import LoadOptions
from snoweaver.local.copy.transformation import read_selection
from snoweaver.local.copy.unloading import Unload
from snoweaver.local.core.context import Context
from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.result import Result
from snoweaver.local.stages.locations import locate
from snoweaver.local.stages.named_formats import resolve_format
from snoweaver.local.syntax.reader import Fragment, Reader
from snoweaver.local.syntax.tokens import Kind


def copy_into(context: Context, reader: Reader) -> Result:
    into_stage = reader.peek().kind in (Kind.LOCATION, Kind.STRING, Kind.BIND)
    return (_unload if into_stage else _load)(context, reader)


def _load(context: Context, reader: Reader) -> Result:
    table = context.resolve(reader.name())
    columns = reader.items(reader.identifier) if reader.at("(") else []
    if not reader.accept("FROM"):
        raise unsupported("table stages", "Give COPY INTO a FROM with a named stage.")
    selection = read_selection(reader) if reader.accept("( SELECT") else None
    place = locate(context, selection.location if selection else reader.location())
    given = (selection.options if selection else {}) | reader.options()
    reader.end()
    file_format = resolve_format(context, given.pop("FILE_FORMAT", place.file_format))
    options = LoadOptions(given, file_format)
    if options.by_name and (selection or columns):
        raise compilation_error("MATCH_BY_COLUMN_NAME takes no column list and no transformation.")
    return TableLoad(context, table, columns, place, selection, options).run()


def _unload(context: Context, reader: Reader) -> Result:
    place = locate(context, reader.location())
    reader.expect("FROM")
    if reader.accept("("):
        query = reader.until()
        reader.expect(")")
    else:
        query = Fragment(f"SELECT * FROM {context.resolve(reader.name()).quoted}")
    given = reader.options()
    if reader.accept("HEADER"):
        given |= {"HEADER": True} | reader.options()
    if reader.at("PARTITION BY"):
        raise unsupported("PARTITION BY in COPY INTO")
    reader.end()
    file_format = resolve_format(context, given.pop("FILE_FORMAT", place.file_format))
    return Unload(place, file_format, given).run(context, query)
