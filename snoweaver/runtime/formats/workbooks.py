"""Excel workbooks: picks the sheet, and gives its cells as text."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

from .archives import is_zip
from .sources import BadFile, ReadContext, Source, shown
from .spellings import StoredNumber
from .tables import SAMPLE_ROWS, CellGrid, Row, read_table

# Programs other than Excel write a formula with no result, which would read as an empty cell.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f(?: [^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_LONGEST_FORMULA = 16 << 10


def read_workbook(source: Source, context: ReadContext) -> Iterator[list[Any]]:
    sheet = _open_sheet(source, context.settings["sheet"])
    name = f"{source.name}, sheet {shown(sheet.name)}"
    if cell := _uncalculated_cell(source, sheet.name):
        cause = "a formula has no saved result. Open the workbook in Excel and save it."
        raise BadFile(name, cause, f"cell {cell}")

    def rows() -> Iterator[Row]:
        cells: Any = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
        for number, values in islice(enumerate(cells, 1), context.settings["skip_lines"], None):
            for index, value in enumerate(values):
                if isinstance(value, calamine.CellError):
                    cause = f"it holds the error {value.value}. Correct its formula, or clear it."
                    # The library leaves out empty columns on the left, but not empty rows on top.
                    letters = _column_letters(index + (sheet.start or (0, 0))[1])
                    raise BadFile(name, cause, f"cell {letters}{number}")
            yield number, list(map(_text, values))

    return read_table(CellGrid(name, "row", rows, is_sheet=True), context)


def _open_sheet(source: Source, wanted: str | None) -> calamine.CalamineSheet:
    try:
        with source.open() as stream:
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
        if wanted:
            names = [n for n in workbook.sheet_names if n.strip().lower() == wanted.strip().lower()]
        else:
            names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except calamine.PasswordError:
        raise BadFile(source.name, "it has a password. Ask its sender for PGP instead.") from None
    except calamine.CalamineError as error:
        cause = f"it cannot be read as a workbook ({error}). Check `read`, or ask for it again."
        if "Cell limit" in str(error):
            cause = "a sheet spans over 100 million cells. Clear the stray ones far from its table."
        raise BadFile(source.name, cause) from None
    # A sheet of notes, or an empty one, leaves no doubt about which is meant.
    candidates = (
        [s for s in sheets if _is_table(s)] or [s for s in sheets if s.height] or sheets[:1]
    )
    if len(candidates) != 1:
        cause = f"it has no sheet {shown(wanted)}" if wanted else "several sheets hold tables"
        listing = ", ".join(map(shown, workbook.sheet_names[:10]))
        raise BadFile(source.name, f"{cause}. Set `read.sheet` to one of {listing}.")
    return candidates[0]


def _is_table(sheet: calamine.CalamineSheet) -> bool:
    rows = sheet.to_python(nrows=SAMPLE_ROWS)
    return any(len(row) - row.count("") > 1 for row in rows)


def _uncalculated_cell(source: Source, sheet_name: str) -> str | None:
    if not is_zip(source):
        return None
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        if part := _part_of(archive, sheet_name):
            with archive.open(part) as xml:
                text = b""
                while chunk := xml.read(1 << 20):
                    text = text[-_LONGEST_FORMULA:] + chunk
                    if b"<f" in text and (found := _UNCALCULATED.search(text)):
                        return found[1].decode()
    return None


def _part_of(archive: zipfile.ZipFile, sheet_name: str) -> str | None:
    """The archive's member that holds a sheet."""
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return None
    ids = [s.attrib[key] for s in sheets if s.get("name") == sheet_name for key in s.attrib]
    targets = tuple(link.get("Target", "").lstrip("/") for link in links if link.get("Id") in ids)
    return next((name for name in archive.namelist() if name.endswith(targets)), None)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        # Excel keeps 15 digits. The rest is noise from binary arithmetic, as in 0.1 + 0.2.
        digits = 17 if float(value).is_integer() and abs(value) < 2**53 else 15
        number = Decimal(f"{value:.{digits}g}")
        return StoredNumber(f"{number:f}" if abs(number.adjusted()) < 30 else f"{number:e}")
    if isinstance(value, date | time):
        return value.isoformat()
    assert isinstance(value, timedelta)
    minutes, rest = divmod(abs(value), timedelta(minutes=1))
    seconds = f"{rest.seconds:02}" + f".{rest.microseconds:06}".rstrip(".0")
    return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"


def _column_letters(index: int) -> str:
    return (_column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)
