"""Tables that jobs load, read without a browser."""

import json

import pytest

from snoweaver.workspace.browsing import RowFilter, export_text

JOB = """
type: generic
output_format: json
output: >-
  [{"Größe %": "=1+1", "select": {"deep": "50%_off"} }, {"select": {"deep": "500 off"} }]
"""


def test_any_column_can_be_searched_and_exported(project):
    project.job("fill", JOB + "load: '\"Odd one\"'")
    project.call("fill")
    with project.open() as workspace:
        browser = workspace.table('"Odd one"')
        page = browser.page(RowFilter(search="%_OFF"), 1)
        exported = "".join(export_text(browser.batches(RowFilter()), "csv", lambda rows: rows))
    assert [row["SELECT"] for row in page.rows] == [{"deep": "50%_off"}]
    assert "'=1+1" in exported


def test_a_table_without_our_columns_has_no_run_filter(project):
    project.sql("CREATE TABLE mine AS SELECT 1 AS id")
    project.job("fill", JOB + "load: {table: mine, new_fields: ignore}")
    with project.open() as workspace:
        browser = workspace.table("MINE")
        assert browser.filters == {}
        assert browser.page(RowFilter({"run": "any"}), 1).rows == [{"ID": 1}]


def test_rejects_are_in_the_order_of_their_records(project):
    records = [{"n": "many"}] * 11
    load = {"table": "counts", "bad_values": "reject", "columns": {"n": "NUMBER(3)"}}
    job = {"type": "generic", "output_format": "json", "output": json.dumps(records), "load": load}
    project.job("fill", json.dumps(job))
    project.call("fill")
    with project.open() as workspace:
        browser = workspace.table("JOB_REJECTS")
        reasons = [row["REASON"] for row in browser.page(RowFilter(), 1).rows]
    assert [int(reason.split()[1]) for reason in reasons] == list(range(1, 12))


@pytest.mark.parametrize("value", ["ARRAY_CONSTRUCT(1, NULL)", "'NaN'::FLOAT::VARIANT"])
def test_a_variant_that_is_not_json_is_read_as_sql_reads_it(project, value):
    project.sql(f"CREATE TABLE mine AS SELECT 1 AS id, {value} AS v")
    project.job("fill", JOB + "load: mine")
    with project.open() as workspace:
        browser = workspace.table("MINE")
        expected = workspace.sql("SELECT * FROM mine").records()
        assert browser.page(RowFilter(), 1).rows == expected
        assert [batch.records() for batch in browser.batches(RowFilter())] == [expected]


def test_values_that_json_lacks_are_exported_as_in_csv(project):
    columns = "'NaN'::FLOAT AS a, '-inf'::FLOAT AS b, 1.5::FLOAT AS c, TO_BINARY('FF00') AS d"
    with project.open() as workspace:
        table = workspace.sql(f"SELECT {columns}")
    [line] = export_text(iter([table]), "jsonl", lambda rows: rows)
    assert json.loads(line) == {"A": "nan", "B": "-inf", "C": 1.5, "D": "FF00"}
