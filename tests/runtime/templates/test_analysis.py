import pytest

from snoweaver.runtime.templates import Key, Use, analyse
from snoweaver.runtime.templates.usage import names_used


def free_names(source):
    return [use.name for use in analyse(source).names]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ a }}{% set a = b %}{{ a }}", ["a", "b"]),
        ("{% if a %}{% set x = 1 %}{% else %}{% set x = 2 %}{% endif %}{{ x }}", ["a"]),
        ("{% for k, v in a if v %}{{ loop.index }}{% set x = k %}{% endfor %}{{ x }}", ["a", "x"]),
        ("{% macro m(p, q=p) %}{{ later(caller(), a) }}{% endmacro %}{% set later = 1 %}", ["a"]),
        (
            "{% call(row) m() %}{{ row }}{% endcall %}{% with a = b %}{{ a }}{% endwith %}",
            ["m", "b"],
        ),
        (
            "{% set ns.a = 1 %}{% set x | replace(a, 1) %}{{ b }}{% endset %}{{ x }}",
            ["ns", "b", "a"],
        ),
    ],
)
def test_free_names_follow_scopes(source, expected):
    assert free_names(source) == expected


def test_keys_come_with_their_lines():
    source = "{{ _vars.a }}{{ _vars.items() }}\n{{ _secrets['b'].password }}{{ _proj.c | default }}"
    assert analyse(source).keys == [
        Key("_vars", "a", 1),
        Key("_secrets", "b", 2, attribute="password"),
        Key("_proj", "c", 2, guarded=True),
    ]


@pytest.mark.parametrize(
    "library",
    [
        "{% macro login() %}{{ user() }}{% endmacro %}{% macro user() %}{{ _row }}{% endmacro %}",
        "{% set user = _row %}{% macro login() %}{{ user }}{% endmacro %}",
    ],
)
def test_a_name_is_used_however_a_macro_reaches_it(library):
    macros = {"users": library + "{% macro other() %}{{ _page }}{% endmacro %}"}
    assert names_used({"token": "{{ login() }}"}, macros) & {"_row", "_page"} == {"_row"}
    assert names_used("{{ _vars.a }}", macros) == {"_vars"}


def test_definitions_and_calls():
    analysis = analyse(
        "{% set a = call_proc('first') %}\n"
        "{% macro m(job) %}{{ call_proc(job) | shout }}{{ job is loud }}{% endmacro %}"
    )
    assert (analysis.sets, analysis.macros) == ({"a"}, {"m": 2})
    assert analysis.calls == [Use("first", 1)]
    assert analysis.computed_calls == [Use("call_proc", 2, "m")]
    assert analysis.unknown_filters == [Use("shout", 2, "m")]
    assert analysis.unknown_tests == [Use("loud", 2, "m")]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\n{{ a b }}", "expected token"),
        ("\n{% import 'a' as a %}", "call its macros by name"),
        ("\n{% break %}", "outside a loop"),
    ],
)
def test_errors_come_with_their_lines(source, cause):
    [(line, message)] = analyse(source).errors
    assert line == 2
    assert cause in message


def test_absurd_nesting_is_an_error():
    [(_, message)] = analyse("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}").errors
    assert "too deeply" in message
