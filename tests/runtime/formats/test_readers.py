"""The many ways to save one small table. transfers/test_reading.py goes through SQL."""

import gzip
import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pytest
import xlsxwriter

from snoweaver.project.models.files import Read
from snoweaver.runtime.column_types import ColumnHint, FieldColumns
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.formats import archives
from snoweaver.runtime.formats.records import read_records
from snoweaver.runtime.formats.sources import ReadContext, Source
from snoweaver.runtime.load.naming import column_name

CSV = 'id,name,zip,amount,paid\n1,"Okafor, A.",00123,10.50,true\n2,Zoë,94107,,false\n'
TABLE = [
    {"id": 1, "name": "Okafor, A.", "zip": "00123", "amount": 10.5, "paid": True},
    {"id": 2, "name": "Zoë", "zip": "94107", "amount": None, "paid": False},
]
ROWS = [list(TABLE[0]), *(list(record.values()) for record in TABLE)]
SEMICOLONS = CSV.replace(",", ";").replace("; A", ", A")


def batches(content, format="csv", types=None, **options):
    columns = FieldColumns()
    columns.hint = {name: ColumnHint(kind) for name, kind in (types or {}).items()}.get
    context = ReadContext(Read(format=format, **options).model_dump(), columns, print)
    content = content.encode() if isinstance(content, str) else content
    return read_records(Source.of("f", content), context)


def read(*arguments, **options):
    return [record for batch in batches(*arguments, **options) for record in batch.records]


def refusal(*arguments, **options):
    with pytest.raises(JobError) as raised:
        read(*arguments, **options)
    return str(raised.value)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(*sheets, corner=(0, 0), **options):
    options = {"default_date_format": "dd/mm/yyyy", **options}
    with xlsxwriter.Workbook(content := io.BytesIO(), options) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows, corner[0]):
                for column, value in enumerate(row, corner[1]):
                    if isinstance(value, tuple):
                        sheet.write_formula(number, column, value[0], None, value[1])
                    else:
                        sheet.write(number, column, value)
    return content.getvalue()


SAME = {
    "clean": CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "BOM": "\ufeff" + CSV,
    "UTF-16 with a BOM": CSV.encode("utf-16"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace("10.50", "10,50"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "title": "Orders, January\n\n" + CSV,
    "padded title": "Orders,,,,\nMade:,today,,,\n" + CSV,
    "blank rows": "\n" + CSV.replace("true\n", "true\n\n  \n,,,,\n") + "\n\n",
    "spaces": CSV.replace(",", ", ").replace(",  A", ", A"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator on the data": CSV.replace("e\n", "e,\n"),
    "repeated header": CSV + CSV.splitlines()[0],
    "joined, with BOMs": "".join(
        f"\ufeff{CSV.split()[0]}\n{row}\n" for row in CSV.splitlines()[1:]
    ),
    "double spaced": f"Orders\n{CSV}".replace("\n", "\r\r\n"),
    "capital booleans": CSV.replace("true", "TRUE"),
    "Ctrl-Z": CSV + "\x1a",
    "gzip": gzip.compress(CSV.encode()),
    "zip from a Mac": zipped({"in/": "", "in/a.csv": CSV, "__MACOSX/in/._a.csv": "\0"}),
    "gzip in a zip in gzip": gzip.compress(zipped({"a.csv.gz": gzip.compress(CSV.encode())})),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_every_ordinary_csv_file_gives_the_clean_table(content):
    records = read(content)
    assert records == TABLE
    assert list(map(type, records[0].values()))[:3] == [int, str, str]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV.encode("cp1252"), {"encoding": "windows-1252"}),
        (CSV.partition("\n")[2], {"header": ROWS[0]}),
        ("a,b,c,d,e,f\n" + CSV, {"skip_lines": 1}),
        (CSV + "Total,,,10.50,\n2 rows\n", {"skip_footer": 2}),
        (SEMICOLONS.replace(";", "^"), {"delimiter": "^"}),
        (zipped({"a.csv": CSV, "notes.txt": "hello"}), {"member": "*.csv"}),
    ],
)
def test_options(content, options):
    assert read(content, **options) == TABLE


BAD = {
    "another encoding": (CSV.encode("cp1252"), "f, line 3: this is not UTF-8 text. Set `read.enc"),
    "UTF-16 without a BOM": ("a,b\n1,2\n".encode("utf-16-le"), "binary, or UTF-16"),
    "too many cells": (CSV.replace('"', ""), "f, line 2: it has too many cells"),
    "too many in every row": ("name,city\nLee,Ann,Rome\nWu,Bo,Oslo\n", "line 2: it has too many"),
    "cut in a row": (CSV[:-8], "f, line 3: it has 3 of the header's 5 cells"),
    "cut in a quote": (CSV[:30], "f, line 2: a quote is never closed"),
    "stray quote": ('a,b\n"5" disk,2\n', "f, line 2: text follows a closing quote"),
    "no header": (CSV.partition("\n")[2], "f, line 1: this is data"),
    "total": (CSV + "Total,,,10.50,\n", "f, line 4: this looks like a total"),
    "units": ("a,kg\n,t\nx,1\ny,\n", "f, line 2: this looks like units"),
    "a padded count": ("a,b\nx,y\nz,w\nTotal rows: 2,\n", "line 4: this looks like a total or"),
    "a count in two cells": ("a,b\nx,y\nRecord count,1\n", "line 3: this looks like a total"),
    "a closing phrase": (CSV + "Made by Ann,,,,\n", "line 4: this looks like a total or a clos"),
    "a second table": ("id,n\n1,2\n\nsku,left\n3,4\n", "line 4: this looks like the start of a"),
    "a titled second table": ("a,n\nx,2\n\nReturns,\na,n\ny,4\n", "`read.skip_footer` to 3"),
    "the header in another order": ("a,b\nx,y\nb,a\nz,w\n", "line 3: this looks like the start"),
    "a wide title, no blank line": ("Report,May\nid,name\n1,a\n", "0 for a header, or to 1"),
    "a wide title above dates": ("Report,May\n\na,day\nx,31/01/2026\n", "could be the header"),
    "a label above text": ("Report:,May\nname,city\nAnn,Rome\n", "could be the header"),
    "a value like its header": ("word\nsign\nword\n", "line 3: 'word' could be a value"),
    "two delimiters": ("id;amount, EUR\n1;2,5\n", "commas or semicolons"),
    "1.234 among semicolons": ("id;n\n1;1.234\n", "line 2, column 'n': '1.234' could be 1.234 or"),
    "cut gzip": (gzip.compress(CSV.encode())[:-9], "f: the archive is cut short"),
    "cut zip": (zipped({"a.csv": CSV})[:-30], "f: the archive is cut short"),
    "altered zip": (zipped({"a.csv": CSV}, 0).replace(b"Okafor", b"Okafur"), "f/a.csv: the arch"),
    "mixed zip": (zipped({"a.csv": CSV, "b.txt": "x"}), "Choose with `read.member`"),
    "a workbook": (workbook(ROWS), "Set `read: xlsx`"),
    "a web page": ("<!DOCTYPE html>\n<p>Sign in", "it is a web page"),
    "a JSON error": ('{"error": "denied"}', "it is JSON"),
    "an XML error": ('\ufeff<?xml version="1.0"?><Error/>', "it is XML"),
    "a title as wide as the table": ("Report,May\n\nid,name\n1,a\n", "to 0 for a header, or to 2"),
    "too many, double spaced": ("a,b\n\n" + "x,y,z\n\n" * 3, "line 3: it has too many"),
    "PGP": ("-----BEGIN PGP MESSAGE-----\n", "Add `decrypt`"),
}


@pytest.mark.parametrize(("content", "message"), BAD.values(), ids=BAD)
def test_a_bad_csv_file_gives_no_record_and_names_the_place(content, message):
    with pytest.raises(JobError) as raised:
        next(batches(content))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("word\nsign\nword\n", {"skip_lines": 0}, 2),
        ("id\n1\nid\n2\n", {}, 2),
        ("word\na\n\ufeffword\nb\n", {}, 2),
        ("name,sum\nAnn,n/a\nBo,1\nCy,2\n\nDi,NULL\n", {}, 4),
        ("code,name\nA1,Ann\n2,Bo\n3,Cy\n", {}, 3),
        ("name,mail\nAnn Lee,a\n\nBo Wu,b\n\nTotal Wine,\n", {}, 3),
        ('note,sum\nx,1\n"a\n\nb",2\ny,open\n', {}, 3),
        ("a,sum\n\nx,1\n\ny,2\n\nz,open\n", {}, 3),
        ("id,n\n1,2\n\nsku,left\n3,4\n", {"skip_footer": 2}, 1),
        ("id,n\n1,2\n\nsku,left\n3,4\n", {"skip_footer": 0}, 3),
    ],
)
def test_rows_that_only_resemble_a_header_or_a_footer_are_data(content, options, rows):
    assert len(read(content, **options)) == rows


def column(cells, kind=None, delimiter=",", **options):
    text = f"id{delimiter}x\n" + "".join(f'1{delimiter}"{cell}"\n' for cell in cells)
    return [record["x"] for record in read(text, types={"x": kind} if kind else {}, **options)]


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        (None, ["1", "2.5", "1.5E+3", ""], [1, 2.5, 1500, None]),
        (None, ["0.12345678901234567891"], [Decimal("0.12345678901234567891")]),
        (None, ["1,234.5", "25,000"], [1234.5, 25000]),
        (None, ["1.234"], [1.234]),
        (None, ["1.10", "TRUE", "12E3", "+49"], ["1.10", "TRUE", "12E3", "+49"]),
        (None, ["1,2", "3,4"], ["1,2", "3,4"]),
        (None, ["10.100.200.250"], ["10.100.200.250"]),
        (None, ["1,234"], ["1,234"]),
        ("VARCHAR", ["1.50", "TRUE"], ["1.50", "TRUE"]),
        ("NUMBER", ["1.234", "4,25", "1 000"], [1234, 4.25, 1000]),
        (
            "NUMBER",
            ["($1,000.50)", "3-", "\u22122", "007", ".5", "+1"],
            [-1000.5, -3, -2, 7, 0.5, 1],
        ),
        ("BOOLEAN", ["Yes", "0"], [True, False]),
        ("DATE", ["01/02/2026", "31/01/2026"], ["2026-02-01", "2026-01-31"]),
        ("DATE", ["01/02/2026", "1/31/2026 00:00"], ["2026-01-02", "2026-01-31"]),
        ("DATE", ["3 Feb 2026", "Feb 3, 2026", "2026/2/3", "20260203"], ["2026-02-03"] * 4),
        ("TIMESTAMP_NTZ", ["1/31/2026 12:05 AM"], ["2026-01-31T00:05:00"]),
        ("TIMESTAMP_NTZ", ["2026-01-31 10:00:00.5+01"], ["2026-01-31T10:00:00.5+01"]),
        ("TIMESTAMP_NTZ", ["2026-01-31 10:00:00 UTC"], ["2026-01-31T10:00:00Z"]),
        ("TIME", ["0:00", "9:05 PM", "09:05:01.5"], ["00:00:00", "21:05:00", "09:05:01.5"]),
    ],
)
def test_a_columns_values_settle_its_spelling(kind, cells, values):
    assert column(cells, kind) == values


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("DATE", ["01/02/2026"], "line 2, column 'x': '01/02/2026' could be 2026-02-01 or 2026-01"),
        ("DATE", ["31/01/2026", "01/31/2026"], "line 3, column 'x': '01/31/2026' is not written"),
        ("DATE", ["31/01/26"], "without a `format`"),
        ("DATE", ["2026-01-31 10:00"], "is not a date"),
        ("NUMBER", ["1,234"], "could be 1234 or 1.234. Set `read.decimal`"),
        ("NUMBER", ["1", "n/a"], "line 3, column 'x': 'n/a' is not a number"),
    ],
)
def test_what_the_values_do_not_settle_is_an_error(kind, cells, message):
    with pytest.raises(JobError) as raised:
        column(cells, kind)
    assert message in str(raised.value)


def test_other_columns_and_the_job_can_settle_a_decimal_mark():
    assert read("a;b\n1.234;4,5\n") == [{"a": 1234, "b": 4.5}]
    assert read('a,b\n1.234,"4,5"\n') == [{"a": "1.234", "b": "4,5"}]
    assert column(["1.234"], decimal=",") == [1234]


def test_commas_in_a_title_and_in_every_row_are_no_delimiter():
    rows = "Orders, May\nBy Lee, A.\n\nid;sum\n1;2,5\n2;3,5\n"
    assert read(rows) == [{"id": 1, "sum": 2.5}, {"id": 2, "sum": 3.5}]
    assert "line 7: it has too many cells" in refusal(rows + "3;4,5;x\n" * 2 + "4;1,5\n" * 3)


def test_a_column_is_typed_by_the_whole_file():
    assert set(column(["10"] * 25_000 + ["010"])) == {"10", "010"}


def test_no_column_is_lost_for_want_of_a_name():
    assert read(",a,A\n0,1,2\n") == [{"column_1": 0, "a": 1, "A_2": 2}]


def test_names_that_differ_only_in_signs_keep_their_columns_in_any_order():
    cells = {"Off": 1, "Off %": 2, "Price ($)": 3, "Price (€)": 4, "No.": 5, "No": 6}
    for order in (list(cells), list(reversed(cells))):
        [record] = read(",".join(order) + "\n" + ",".join(str(cells[name]) for name in order))
        columns = [column_name(name) for name in sorted(record, key=record.get)]
        assert columns == ["OFF", "OFF_PERCENT", "PRICE_DOLLAR", "PRICE_EURO", "NO_2", "NO"]


WORKBOOKS = {
    "plain": workbook(ROWS),
    "offset": workbook(ROWS, corner=(2, 1)),
    "title": workbook([["Orders"], [], *ROWS]),
    "notes first": workbook([["Read me"]], [], ROWS),
    "inline text": workbook(ROWS, constant_memory=True),
    "a formula": workbook([ROWS[0], [("=3-2", 1), *ROWS[1][1:]], ROWS[2]]),
    "zipped": zipped({"a.xlsx": workbook(ROWS)}),
}


@pytest.mark.parametrize("content", WORKBOOKS.values(), ids=WORKBOOKS)
def test_every_ordinary_workbook_gives_the_clean_table(content):
    assert read(content, "xlsx") == TABLE


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbooks_own_dates_and_numbers(date_1904):
    rows = [["a", "b", "n"], [date(2026, 2, 1), datetime(2026, 2, 1, 9, 30), 0.1 + 0.2]]
    rows += [[None, None, 1.234], [None, None, "1.000,5"]]
    first, *others = read(workbook(rows, date_1904=date_1904), "xlsx", {"n": "NUMBER"})
    assert first == {"a": "2026-02-01", "b": "2026-02-01T09:30:00", "n": 0.3}
    assert [record["n"] for record in others] == [1.234, 1000.5]


def test_bad_workbooks():
    error, uncalculated = (workbook([["a", "b"], [1, ("=1/0", v)]]) for v in ("#DIV/0!", ""))
    assert "sheet 'Sheet1', cell B2: it holds the error #DIV/0!" in refusal(error, "xlsx")
    assert "cell B2: a formula has no saved result" in refusal(uncalculated, "xlsx")
    assert "cell D3: it holds" in refusal(workbook([[1, ("=1/0", "#N/A")]], corner=(2, 2)), "xlsx")
    two = workbook([["a", "b"]], ROWS)
    assert "Set `read.sheet` to one of 'Sheet1', 'Sheet2'" in refusal(two, "xlsx")
    assert read(two, "xlsx", sheet="sheet2") == TABLE
    far = workbook([["a"], *[[]] * 9999, [None] * 16_000 + ["stray"]])
    assert "spans over 100 million cells" in refusal(far, "xlsx")
    assert "cannot be read as a workbook" in refusal(CSV, "xlsx")


def test_json():
    lines = "\r\n\r\n".join(map(json.dumps, TABLE))
    assert read("\ufeff" + lines, "jsonl") == read(json.dumps(TABLE), "json") == TABLE
    assert read(json.dumps({"data": {"all": TABLE}}), "json", element="data.all") == TABLE
    assert read('{"n": 123456789012345678901234}', "json") == [{"n": 123456789012345678901234}]
    assert "f, line 3: not valid JSON" in refusal(lines[:-5], "jsonl")
    assert "f, record 2: not valid JSON" in refusal(json.dumps(TABLE)[:-9], "json")
    assert "nested more than 256 deep" in refusal("[" * 100_000, "json")
    assert "f: it is empty" in refusal("", "json")
    assert "nothing at 'data'" in refusal("{}", "json", element="data")


XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<x:export xmlns:x="urn:x"><made>today</made><x:orders>
  <x:order id="1"><name>Zoë &amp; Co</name><line>a</line><line>b</line></x:order>
  <x:order id="2"><name xsi:nil="true"/><sum unit="EUR">5</sum></x:order>
</x:orders></x:export>"""


def test_xml():
    assert read(XML.encode("latin-1"), "xml", element="order") == [
        {"@id": "1", "name": "Zoë & Co", "line": ["a", "b"]},
        {"@id": "2", "name": None, "sum": {"@unit": "EUR", "#text": "5"}},
    ]
    assert read("<all><a><b>1</b></a></all>", "xml") == [{"b": "1"}]
    assert "Set `read.element`; the commonest are <order>" in refusal(XML, "xml")
    assert "it has no <Order>" in refusal(XML, "xml", element="Order")
    assert "it has no <A>" in refusal("<all><a><b>1</b></a></all>", "xml", element="A")
    assert "f, line 5: not valid XML" in refusal("\r\n\n " + XML[:130], "xml", element="order")
    assert "f, line 3: not valid XML" in refusal(XML[:130], "xml", element="order")
    assert "nested more than 100 deep" in refusal("<a>" * 101, "xml")


def test_xml_with_no_records_is_told_from_a_misspelt_element():
    one, bare = "<all><order><id>1</id><note/></order></all>", "<all><made>today</made></all>"
    for content, element in [(one, "ordr"), (one, "all/ordr"), (one, "al/order"), (bare, "order")]:
        assert "Check `read.element`" in refusal(content, "xml", element=element)
    assert "it has no <record>" in refusal("<error>Down</error>", "xml")
    for empty in (
        "<a><b/></a>",
        '<orders count="0"/>',
        "<a><made>today</made><Orders> </Orders></a>",
    ):
        assert read(empty, "xml", element="order") == []
    assert read(bare, "xml", element="all/order") == read('<a n="0"/>', "xml") == []
    assert read(one, "xml", element="all/order") == [{"id": "1", "note": None}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_entity_in_an_attribute_is_not_dropped(encoding):
    page = '<!DOCTYPE a SYSTEM "a.dtd"><a><!-- &c; -->\n<b n="{}"><![CDATA[&d;]]></b></a>'
    fine = page.format("&amp;e;&#65;").encode(encoding)
    assert read(fine, "xml") == [{"@n": "&e;A", "#text": "&d;"}]
    for padding in (0, 1016):
        content = page.format("x" * padding + "&euro;").encode(encoding)
        assert "line 2: it uses the entity &euro;" in refusal(content, "xml")


def test_xml_entities_are_never_expanded_or_fetched(tmp_path):
    (private := tmp_path / "private.dtd").write_text('<!ENTITY e "private">')
    for doctype in (
        '[<!ENTITY e "x">]',
        f'[<!ENTITY e SYSTEM "{private}">]',
        f'SYSTEM "{private}"',
    ):
        assert "never expanded" in refusal(f"<!DOCTYPE a {doctype}><a><b>&e;</b></a>", "xml")


def test_archives_that_inflate_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(archives, "INFLATED_BYTES", 1 << 20)
    zeros = bytes(2 << 20)
    halves = zipped({f"{n}.gz": gzip.compress(b"a\n" + b" " * 700_000) for n in range(2)})
    for packed in (gzip.compress(zeros), zipped({"a": zeros}, zipfile.ZIP_BZIP2), halves):
        assert "unpacks to more than 1 MB" in refusal(packed)
    nested = CSV.encode()
    for _ in range(4):
        nested = gzip.compress(nested)
    assert "packed more than 3 times" in refusal(nested)
