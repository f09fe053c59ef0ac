"""What `check` says of `load`."""

import pytest

from snoweaver.project import inspect_project

JOB = "type: generic\noutput: x\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("load: t\ninstance: function", "procedure"),
        ("load: results", "one of Snoweaver's own tables"),
        ("load: 'a b'", "is not a Snowflake name"),
        ("load: '{{ _proj.nothing }}'", "nothing"),
        ("load: {table: t, mode: merge}", "needs a `key`"),
        ("load: {table: taken, mode: replace}", "would delete the rows that `other` loads"),
        ("load: {table: t, delete_when: '{{ _record.gone }}'}", "`mode: append` never does"),
        ("load: {table: t, key: 'a, b'}", "takes names of columns"),
        ("load: {table: t, columns: {aB: INT, a_b: INT}}", "A_B is named twice"),
        ("load: {table: t, columns: {_run_id: TEXT}}", "one that Snoweaver fills"),
        ("load: {table: t, columns: {a: 'NUMBER(39)'}}", "is not a column type"),
        ("load: {table: t, columns: {a: NUMBER(12,2)}}", "put it in quotes"),
        ("load: {table: t, columns: {a: {type: INT, format: YYYY}}}", "a date or a time"),
        ("load: {table: t, columns: {a: {type: DATE, format: '%d/%m'}}}", "is not a format"),
        ("load: {table: t, columns: {a: {value: '{{ _secrets.a }}'}}}", "_secrets"),
    ],
)
def test_check_names_the_mistake(project, keys, message):
    project.job("other", JOB + "load: taken")
    project.job("loading", JOB + keys)
    assert message in "\n".join(map(str, inspect_project(project.root).problems))


def test_a_mistake_in_the_project_file_is_not_blamed_on_a_tables_name(project, only_error):
    project.write("snoweaver.yml", "name: p\nbogus: 1\nvariables: {table: orders}\n")
    project.job("j", "type: generic\noutput: x\nload: '{{ _proj.table }}'\n")
    only_error("snoweaver.yml:2", "bogus")


@pytest.mark.parametrize("prefix", ["", "T.", 'snoweaver."T".', "{{ _proj.schema }}."])
def test_a_table_is_guarded_however_its_name_is_qualified(project, check, prefix):
    project.write("snoweaver.yml", "name: t\nvariables: {schema: t}\n")
    project.job("a", JOB + "load: ta")
    project.job("b", JOB + f"load: {{table: '{prefix}ta', mode: replace}}")
    project.job("c", JOB + f"load: '{prefix}results'")
    project.job(
        "d",
        "type: web\nendpoint: https://a.example.com/{{ _row.id }}\nload: td\n"
        f"for_each: {{table: '{prefix}td', key: id}}",
    )
    replaced, own, read = check()
    assert "would delete the rows that `a` loads into SNOWEAVER.T.TA." in replaced
    assert "RESULTS is one of Snoweaver's own tables" in own
    assert "loads the table that it reads" in read


def test_a_table_in_another_schema_or_database_is_another_table(project, check):
    project.write("snoweaver.yml", "name: t\n")
    for index, table in enumerate(["ta", "raw.ta", "other.t.ta", '"t.ta"', "raw.results"]):
        project.job(f"j{index}", JOB + f"load: {{table: '{table}', mode: replace}}")
    assert check() == []
