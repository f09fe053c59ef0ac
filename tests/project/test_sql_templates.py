import pytest

from snoweaver.project.pipelines.sql_templates import read_sql
from snoweaver.project.pipelines.sql_text import Lookup, SqlMistake


@pytest.mark.parametrize(
    "expression",
    [
        "output_of('t').x",
        "output_of('t').key",
        "output_of('t')['x']",
        "config('n') | int",
        "config('n') | tojson",
        "config('n') + 1",
        "1 if config('n') else 2",
        "config('n') == 'a'",
        "config('n') != 'a'",
        "0 < config('n')",
        "error() is none",
        "_vars.day.month",
        "config('n')()",
        "[config('n')] | string",
    ],
)
def test_a_template_cannot_compute_with_a_value_from_the_run(expression):
    with pytest.raises(SqlMistake) as raised:
        read_sql(f"SELECT {{{{ {expression} }}}}", {}, ["day"])
    assert "is SQL, so it must stand alone" in raised.value.cause


@pytest.mark.parametrize(
    "expression", ["name.x", "name['x']", "-name", "name | length", "name | int", "[name] | string"]
)
def test_a_template_cannot_compute_with_an_identifier(expression):
    with pytest.raises(SqlMistake) as raised:
        read_sql(f"{{% set name = 'a' | identifier %}}SELECT {{{{ {expression} }}}}", {})
    assert "`identifier` must come last" in raised.value.cause


def test_a_template_can_test_an_identifier():
    text = "{% set name = 'a' | identifier %}SELECT {{ name if name and name is not none }}"
    assert read_sql(text, {})[0].tokens == ["SELECT", "A"]


@pytest.mark.parametrize(
    "text",
    [
        "{% set n = config('n') %}{{ n }}",
        "{{ _proj.absent | default(config('n')) }}",
        "{{ _proj.empty or config('n') }}",
        "{{ config('n') if _vars.day is defined }}",
        "{% for n in [config('n')] %}{{ n }}{% endfor %}",
    ],
)
def test_a_template_can_pass_a_value_from_the_run_along(text):
    [statement] = read_sql(f"SELECT {text}", {"empty": None}, ["day"])
    assert statement.lookups == [Lookup("config", "n")]
