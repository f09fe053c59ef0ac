"""The entry to `read`: any supported file in, batches of records out."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any, NamedTuple

from .archives import InflationLimit, is_zip, unpacked
from .sources import BadFile, ReadContext, Source

_NOT_CSV = {
    "a web page": rb"(?i)<!doctype html|<html",
    "XML": rb"<\?xml",
    "JSON": rb'(\[\s*)?\{\s*"',
}


class RecordBatch(NamedTuple):
    # A zip's member is named `archive.zip/member.csv`.
    file: str
    records: list[Any]


def read_records(source: Source, context: ReadContext) -> Iterator[RecordBatch]:
    limit = InflationLimit(source.name, source.size())
    for plain in unpacked(source, context.settings["member"], limit):
        _refuse_other_content(plain, context.settings["format"])
        records = None
        for records in _read(plain, context):
            yield RecordBatch(plain.name, records)
        if records is None:
            context.on_empty(plain.name)


def _read(source: Source, context: ReadContext) -> Iterator[list[Any]]:
    # A format's library is among a routine's packages only when the job reads that format.
    match context.settings["format"]:
        case "csv":
            from .csv_files import read_csv as read
        case "xlsx":
            from .workbooks import read_workbook as read
        case "xml":
            from .xml_files import read_xml as read
        case "json":
            from .json_files import read_json as read
        case "jsonl":
            from .json_files import read_json_lines as read
    return read(source, context)


def _refuse_other_content(source: Source, wanted: str) -> None:
    start = source.start()
    if not start and wanted in ("json", "xml", "xlsx"):
        raise BadFile(source.name, "it is empty. Ask its sender for it again.")
    is_binary_pgp = start[:1] in (b"\x84", b"\x85", b"\xc1") and start[2:4].count(3)
    if is_binary_pgp or start.lstrip().startswith(b"-----BEGIN PGP"):
        raise BadFile(source.name, "it is a PGP message. Add `decrypt`.")
    if wanted != "xlsx" and is_zip(source):
        raise BadFile(source.name, "it is a workbook. Set `read: xlsx`.")
    # Such a reply would pass for a header with no rows, which empties a table under `replace`.
    text = start.removeprefix(BOM_UTF8).lstrip()
    for kind, pattern in _NOT_CSV.items():
        if wanted == "csv" and re.match(pattern, text):
            raise BadFile(
                source.name, f"it is {kind}, not CSV. Check `read`, the address and the login."
            )
