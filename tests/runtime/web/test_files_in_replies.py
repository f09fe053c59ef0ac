"""`read`, `unzip` and `response_format: xml` on web jobs."""

import gzip
from urllib.parse import parse_qs, urlsplit

import pytest

from snoweaver.errors import JobFailure
from tests.runtime.formats.test_readers import CSV, TABLE, zipped
from tests.support import Scratch, serving

SOAP = '<{0}:Envelope xmlns:{0}="urn:soap"><{0}:Body>{1}</{0}:Body></{0}:Envelope>'
SOAP_PAGES = {
    "": SOAP.format("s", '<List next="b"><Item id="1">Zoë</Item><Item id="2"/></List>'),
    "b": SOAP.format("soap", '<List next="c"><Item id="3"/></List>'),
    "c": SOAP.format("s", "<List/>"),
}
JOBS = {
    "whole": "read: csv\nload: whole",
    "paged": """
        read: csv
        params: {at: "{{ _page }}"}
        paginate: {type: cursor, next: "{{ _headers['X-Next'] }}"}
        instance: table_function
    """,
    "slow": "read: csv\npoll: {until: '{{ _status_code == 200 }}', every: 0.01}",
    "bad": "read: csv\nsave_results: true",
    "cut": "read: jsonl\nload: cut\ncheckpoint: 0.001",
    "bundle": "response_format: file\nfilepath: in/bundle.zip\nunzip: true",
    "soap": """
        response_format: xml
        params: {at: "{{ _page }}"}
        records: "{{ _response.Envelope.Body.List.Item | default([]) }}"
        paginate: {type: cursor, next: "{{ _response.Envelope.Body.List['@next'] }}"}
    """,
    "entity": "response_format: xml",
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    waits = [(202, {"state": "running"})] * 2
    endings = [b'{"id": 2}', b'{"id":']

    def answer(request):
        url = urlsplit(request.path)
        at = parse_qs(url.query).get("at", [""])[0]
        match url.path[1:]:
            case "whole":
                return 200, gzip.compress(b"id,name\n" + b"1,a\n" * 30_000)
            case "paged":
                return 200, f"id\n{at or 1}\n".encode(), {} if at else {"X-Next": "2"}
            case "slow":
                return waits.pop() if waits else (200, CSV.encode())
            case "bad":
                return 200, CSV.encode("cp1252")
            case "cut":
                return 200, b'{"id": 1}\n' * 6001 + endings.pop()
            case "bundle":
                return 200, zipped({"a.csv": "a", "more/b.csv": "b"})
            case "soap":
                latin = {"Content-Type": "text/xml; charset=ISO-8859-1"}
                return 200, SOAP_PAGES[at].encode("latin-1"), latin
        return 200, b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>'

    project = Scratch(tmp_path_factory.mktemp("files"))
    with serving(answer) as url:
        for name, keys in JOBS.items():
            lines = [f"type: web\nendpoint: {url}/{name}", *map(str.strip, keys.splitlines())]
            project.job(name, "\n".join(lines))
        with project.open() as opened:
            yield opened


def test_a_reply_streams_into_a_table(workspace):
    assert workspace.call("whole")["inserted"] == 30_000
    assert workspace.sql("SELECT SUM(id) AS n FROM whole").records() == [{"N": 30_000}]


def test_a_reply_that_is_bad_near_its_end_loads_nothing(workspace):
    with pytest.raises(JobFailure, match="cut, line 6002: not valid JSON"):
        workspace.call("cut")
    workspace.call("cut")
    assert workspace.sql("SELECT COUNT(*) AS n FROM cut").records() == [{"N": 6002}]


def test_paging_by_header(workspace):
    rows = workspace.sql("SELECT OUTPUT:id::INT AS id FROM TABLE(paged())").records()
    assert rows == [{"ID": 1}, {"ID": 2}]


def test_a_reply_that_says_not_yet_is_no_file(workspace):
    assert workspace.call("slow") == TABLE


def test_unzip(workspace):
    paths = ["bundle/in/a.csv", "bundle/in/more/b.csv"]
    assert workspace.call("bundle") == paths == [file.path for file in workspace.stage.ls()]
    with pytest.raises(JobFailure, match="already on the stage"):
        workspace.call("bundle")


def test_soap_pages_of_many_one_and_no_records(workspace):
    assert workspace.call("soap") == [{"@id": "1", "#text": "Zoë"}, {"@id": "2"}, {"@id": "3"}]


@pytest.mark.parametrize(
    ("job", "cause"), [("bad", "bad, line 3: this is not UTF-8"), ("entity", "never expanded")]
)
def test_bad_replies(workspace, job, cause):
    with pytest.raises(JobFailure, match=cause):
        workspace.call(job)


ONE_ROW = """
    params: {k: "{{ _row.k }}"}
    for_each: {query: "SELECT 1 AS k", key: k, repeat: always}
"""
WINDOWS = """
    params: {from: "{{ _since }}", to: "{{ _until }}"}
    incremental: {cursor: "{{ _record.day }}", initial: "2020-01-01", window: 1000 days}
"""


@pytest.mark.parametrize(("table", "units"), [("by_row", ONE_ROW), ("by_window", WINDOWS)])
def test_a_unit_of_work_reads_a_file_by_the_tables_types(lab, api, table, units):
    api.replies(b'id,code,flag,day\n1,"1,000.50",TRUE,31/01/2026\n2,1.5e+3,False,01/02/2026\n')
    columns = "{code: VARCHAR, flag: VARCHAR, day: DATE}"
    lab.job("read: csv", units, f"load: {{table: {table}, key: id, columns: {columns}}}").call()
    rows = lab.rows(f"SELECT code, flag, day::VARCHAR FROM {table} ORDER BY id")
    assert [list(row.values()) for row in rows] == [
        ["1,000.50", "TRUE", "2026-01-31"],
        ["1.5e+3", "False", "2026-02-01"],
    ]


def test_an_error_page_for_a_row_does_not_replace_a_table(lab, api):
    api.replies(b"id\n1\n", b"Service unavailable\n")
    lab.job("read: csv", ONE_ROW, "load: {table: kept, mode: replace}").call()
    assert "names no column of the table" in lab.error()
    assert lab.rows("SELECT id FROM kept") == [{"ID": 1}]
