import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from jinja2 import Environment

from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import OutputContext, Templates
from tests.runtime.templates.rendering import (
    MACROS,
    PROJECT,
    TEMPLATES,
    in_every_way,
    names,
    text,
    value,
)
from tests.runtime.templates.strategies import texts

STRING_OPERATIONS = """
{% set s %} <{{ x }}>
a{{ x }} {% endset %}
{{- [s | trim, s | upper, s.lower(), s[2:-2], s[::-1], s.lstrip(' <'), s.rstrip(),
     s.removeprefix(' '), s ~ x, s + x,
     s | replace('a', x), s | replace(' ', '_', 2), s.replace('<' ~ x, ''), s | title,
     '%s %5s%%' % (s, x), '{0} {0:>9}'.format(s), x.join([s, s])] | join('|') }}"""
OURS = TEMPLATES.text(STRING_OPERATIONS, "output")
JINJAS = Environment().from_string(STRING_OPERATIONS)


@given(texts())
def test_tracking_origins_does_not_change_what_strings_do(x):
    assert OURS({"x": x}) == JINJAS.render(x=x)


@pytest.mark.parametrize("options", ["", "2, true", "'> '", "blank=true"])
def test_indent_is_jinjas(options):
    source = "{% filter indent(" + options + ") %}a\n\n{{ x }}\nd{% endfilter %}"
    expected = Environment().from_string(source).render(x="b\nc")
    assert TEMPLATES.text(source, "output")({"x": "b\nc"}) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ true }} {{ [1, 'a', none] }} {{ {'a': false} }}", 'true [1,"a",null] {"a":false}'),
        ("{{ 'a' ~ true ~ [1] }} {{ [true, 1.5] | join(',') }}", "atrue[1] true,1.5"),
        ("{{ true | string }} {{ '%s' % false }} {{ '{}'.format([true]) }}", "true false [true]"),
        ("<{{ none }}{{ none | upper }}>", "<>"),
        ("{{ 1e-7 }} {{ 1.10 }}", "0.0000001 1.10"),
        ("{% set l = [] %}{{ l }}{% do l.append(1) %}{{ l }}\n", "[][1]"),
        (
            "{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}"
            "{% endif %}{{ i }}{{ loop.cycle('a', 'b') }}{% endfor %}",
            "0a2a",
        ),
        (
            "{% for i in [1, [2, [3]]] recursive %}"
            "{{ loop(i) if i is iterable else i }}{% endfor %}",
            "123",
        ),
        ("{% set n = namespace(a=1) %}{% set n.a = n.a + 1 %}{{ n.a }}", "2"),
        ("{{ {'b': 1, 'a': []} | tojson(indent=1, sort_keys=true) }}", '{\n "a": [],\n "b": 1\n}'),
    ],
)
def test_printing(source, expected):
    assert text(source) == expected


def test_a_request_keeps_its_line_ends():
    assert text("a\r\n{{ 1 }}\r\n", OutputContext.REQUEST) == "a\r\n1\r\n"


@pytest.mark.parametrize("context", sorted(set(OutputContext) - {OutputContext.PLAIN}, key=str))
def test_null_is_never_written_into_a_request(context):
    source = '"VALUE"' if context is OutputContext.JSON else "http://a.test/aVALUE"
    for render in in_every_way(source, context):
        with pytest.raises(JobError, match="NULL"):
            render(names(x=None))


@pytest.mark.parametrize(
    "expression",
    ["x | trim", "x | b64encode", "x | int", "('a' ~ x) | sha256", "same(x) | trim", "x | raw"],
)
def test_filters_do_not_hide_a_null(expression):
    with pytest.raises(JobError, match="NULL"):
        TEMPLATES.text("a{{ " + expression + " }}", "field", OutputContext.REQUEST)({"x": None})


def test_a_key_wins_over_a_method():
    data = {"items": [1], "get": 2, "_links": 3}
    assert value("{{ [_vars.x.items, _vars.x.get, _vars.x._links] }}", x=data) == [[1], 2, 3]
    assert value("{{ _vars.x.items() | length }}", x=data) == 3
    assert value("{{ _vars.x.get('nothing', 4) }}", x=data) == 4


@pytest.mark.parametrize(
    ("source", "x", "message"),
    [
        ("{{ _vars.x.items }}", {"data": "hush", "id": 1}, "no key 'items'; the keys are data, id"),
        ("{{ _vars.x['keys'] }}", {}, "no key 'keys'; the object is empty"),
        ("{{ _vars.x.title }}", "hush", "no key 'title' in text"),
        ("{{ _vars.x.count }}", [], "no key 'count' in an array"),
        ("{{ _vars.x.a.b }}", None, "no key 'a' in NULL"),
        ("{{ _vars.x[2] }}", ["hush"], "no item 2 in an array of 1"),
        ("{{ {'a': [nothing]} }}", 1, "'nothing' is undefined"),
        ("{{ nothing | tojson }}", 1, "'nothing' is undefined"),
        ("{{ _vars.y | int }}", 1, "no key 'y'"),
        ("{{ _vars.y + 1 }}", 1, "no key 'y'"),
        ("a\n{{ nothing }}", 1, r"undefined \(line 2\)"),
        ("{{ note(nothing) }}", 1, r"undefined \(macros/library.j2:6\)"),
        ("{{ now }}", 1, r"add \(\) to call it"),
        ("{{ _vars.x + 1 }}", "hush", "text and a number; join text with ~"),
        ("{{ _vars.x | int }}", "hush", "not a number"),
        ("{{ json_loads(_vars.x) }}", "hush", "not valid JSON"),
        ("{{ _vars.x | b64decode }}", "hush!", "not base64"),
        ("{{ 1 / _vars.x }}", 0, "division by zero"),
        ("{{ now('Mars/Base') }}", 1, "not a time zone"),
        ("{{ raise_exception('stop ' ~ _vars.x) }}", 1, "^field: stop 1$"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", 1, "call itself"),
        ("{{ range(10 ** 30) }}", 1, "limited to 1,000,000"),
        ("{{ 9 ** (9 ** 9) }}", 1, "too large"),
        ("{{ 9.5 ** 99999999 }}", 1, "too large"),
        ("{{ 'a' * 10 ** 10 }}", 1, "256 MB"),
        ("{{ 10 ** 10 * [0] }}", 1, "limited to"),
        ("{{ ''.__class__.__mro__ }}", 1, "unsafe"),
        ("{{ '{0.__class__}'.format(1) }}", 1, "unsafe"),
        ("{% include 'a' %}", 1, "not supported"),
        ("{% break %}", 1, "outside loop"),
        ("\n{{ 1 | nothing }} a", 1, "No filter named 'nothing'"),
    ],
)
def test_failures_name_the_cause_and_show_no_value(source, x, message):
    for render in (text, value):
        with pytest.raises(JobError, match=message) as error:
            render(source, x=x)
        assert error.value.step == "field"
        assert "hush" not in str(error.value)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2", "0.3"),
        ("price * 100", "1999"),
        ("price * 1.1", "21.989"),
        ("big + 0.01", "12345678901234567890123456789.9"),
        ("-big", "-12345678901234567890123456789.89"),
        ("(-big) | abs", "12345678901234567890123456789.89"),
        ("big | int", "12345678901234567890123456789"),
        ("'12345678901234567.89' | float", "12345678901234567.89"),
        ("'%.1f' | format(big)", "12345678901234567890123456789.9"),
        ("12345678901234567.89 + 0", "12345678901234567.89"),
        ("9007199254740993 / 1", "9007199254740993"),
        ("1 / 3", "0.3333333333333333"),
        ("1 / 3 * 3.3", "1.0999999999999999"),
        ("[-7.5 // 2, -7.5 % 2, 2 ** -1]", "[-4,0.5,0.5]"),
        ("[price, 0.01] | sum", "20"),
        ("[2.675 | round(2), 2.5 | round, price | round(1, 'floor')]", "[2.68,3,19.9]"),
        (
            "[price == 19.99, price >= 19.99, price in [19.99], price is eq 19.99]",
            "[true,true,true,true]",
        ),
        ("['-3.9' | int, 'x' | int(5), 'ff' | int(base=16), 2 | float]", "[-3,5,255,2.0]"),
    ],
)
def test_arithmetic_is_decimal(expression, expected):
    numbers = {"price": Decimal("19.99"), "big": Decimal("12345678901234567890123456789.89")}
    assert TEMPLATES.text("{{ " + expression + " }}", "output")(numbers) == expected


def test_digests_match_published_vectors():
    assert text("{{ 'abc' | sha256 }}").startswith("ba7816bf8f01cfea414140de5dae2223")
    message = "'what do ya want for nothing?'"  # RFC 4231 and RFC 2202, case 2
    assert text("{{ " + message + " | hmac('Jefe') }}").startswith("5bdcc146bf60754e6a042426089575")
    assert text("{{ " + message + " | hmac('Jefe', 'sha1') }}").startswith("effcdf6ae5eb2fa2d274")
    assert text("{{ 'a' | hmac_sha256('/w' | b64decode, 'base64') }}") == text(
        "{{ 'a' | hmac(_vars.key, output='bytes') | b64encode }}", key=b"\xff"
    )
    assert text("{{ 'é?>' | b64encode }} {{ 'w6k_Pg' | b64decode }}") == "w6k/Pg== é?>"


def test_clock_and_uuid():
    moment = datetime.fromisoformat(text("{{ now('Asia/Tokyo') - timedelta(days=1.5) }}"))
    assert moment.utcoffset() == timedelta(hours=9)
    assert abs(datetime.now(UTC) - timedelta(hours=36) - moment) < timedelta(minutes=5)
    first, second = text("{{ uuid() }} {{ uuid() }}").split()
    assert re.fullmatch("[0-9a-f-]{36}", first) and first != second


@pytest.mark.parametrize(
    "change",
    [
        "_proj.update(a=1)",
        "_proj.tags.append(1)",
        "_proj.regions.pop('eu')",
        "_vars.clear()",
        "_sys.update(job='b')",
        "_secrets.login.clear()",
    ],
)
def test_shared_data_cannot_be_changed(change):
    shared = {"_sys": {"job": "a"}, "_secrets": {"login": {"username": "a"}}}
    with pytest.raises(JobError, match="make a copy"):
        TEMPLATES.text("{% do " + change + " %}", "output")(names() | shared)


def test_a_copy_can_be_changed():
    assert value("{% set t = _proj.tags.copy() %}{% do t.append('b') %}{{ t }}") == ["a", "b"]
    assert PROJECT["tags"] == ["a"]


def test_macros_see_the_run_and_each_other():
    templates = Templates(
        {
            "first": "{% set mark = '!' %}{% macro a() %}{{ b() }}{{ mark }}{% endmacro %}",
            "second": "{% macro b() %}{{ twice(_vars.x) }} {{ call_proc('j') }}{% endmacro %}",
        },
        {"twice": "def twice(x):\n    return x * 2"},
    )
    render = templates.text("{{ a() }}", "output")
    with ThreadPoolExecutor(8) as pool:
        rows = [{"_vars": {"x": x}, "call_proc": str.upper} for x in range(300)]
        assert list(pool.map(render, rows)) == [f"{x * 2} J!" for x in range(300)]


def test_the_project_wins_over_built_ins():
    templates = Templates(
        {"own": "{% macro now() %}macro{% endmacro %}"},
        {"log": "def log(): return 'log'", "sha256": "def sha256(x): return 'filter'"},
    )
    render = templates.text("{{ now() }} {{ log() }} {{ 1 | sha256 }}", "output")
    assert render({"log": print}) == "macro log filter"


def test_a_function_gets_plain_values_and_cannot_change_the_project():
    source = "def grow(tags, text):\n    tags.append(type(text).__name__)\n    return tags"
    render = Templates({}, {"grow": source}).value("{{ grow(_proj.tags, 'a') }}", "output")
    assert render(names()) == render(names()) == ["a", "str"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f():\n    raise ValueError('no')", "f failed at functions/f.py:2: ValueError: no"),
        ("import not_installed", "functions/f.py:1: ModuleNotFoundError"),
        ("def g(): pass", "must define a function named f"),
        ("def f(): raise SystemExit", "tried to exit"),
        ("def f(): return object()", "cannot be written"),
    ],
)
def test_a_function_that_fails(source, message):
    with pytest.raises(JobError, match=message):
        Templates({}, {"f": source}).text("{{ f() }}", "output")({})


def test_a_library_saved_on_windows():
    saved = "\ufeff" + MACROS.replace("\n", "\r\n")
    render = Templates({"library": saved}, {}).text("{{ show(1) }}", "command", OutputContext.SHELL)
    assert render({}) == "\nprintf '%s|' 1 end\n"


@pytest.mark.parametrize(
    "expression", ["_response.meta.next", "_response.data[-1].id", "(_response.data | last).id"]
)
def test_missing_ok_forgives_keys(expression):
    render = TEMPLATES.value("{{ " + expression + " }}", "next", missing_ok=True)
    assert render({"_response": {"data": []}}) is None
    with pytest.raises(JobError, match="'_response' is undefined"):
        render({})


def test_a_value_keeps_its_type_through_an_if():
    source = (
        "{% if _vars.x %}\n {{ _vars.x }}{{ _vars.blank }}\n{% else %}{{ 1 }}:{{ 2 }}{% endif %}"
    )
    assert value(source, x=[1], blank="") == [1]
    assert value(source, x=[]) == "1:2"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ _vars.x }}", False),
        ("{{ not _vars.x }}\n", True),
        ("{{ _vars.a.b | default(false) }}", False),
        ("{% if _vars.x %}true{% endif %}", False),
        ("{% if not _vars.x %} True {% endif %}", True),
        ("{{ same(false) }}", False),
        ("false", False),
        ("{{ {'last': 'False'}.last }}", False),
    ],
)
def test_conditions(source, expected):
    assert TEMPLATES.condition(source, "stop")(names(x=[])) is expected


@pytest.mark.parametrize("root", ["_record", "_response", "_vars", "_row"])
def test_a_field_that_holds_a_false_word_is_false(root):
    is_gone = TEMPLATES.condition(f"{{{{ {root}.gone }}}}", "delete_when", ("false", "no"))
    flags = ["false", "No", "", 0, "yes", True]
    assert [flag for flag in flags if is_gone({root: {"gone": flag}})] == ["yes", True]


@pytest.mark.parametrize("source", ["not _vars.x", "{{ _vars.x }} == 1"])
def test_a_test_outside_the_braces_is_not_taken_for_true(source):
    with pytest.raises(JobError, match="inside one"):
        TEMPLATES.condition(source, "stop")(names(x=2))


def test_a_prehook_passes_on_its_names_and_their_origins():
    prehook = TEMPLATES.prehook(
        '{% set n = 2 %}{% set _vars = _vars %}{% set body %}["{{ _vars.x }}"]{% endset %}\n'
        '{"a": "{{ _vars.x }}"}\n'
    )
    added = prehook(names(x='";'))
    assert added.keys() == {"n", "body", "_prehook"}
    assert added["_prehook"] == '{"a": "";"}'
    payload = TEMPLATES.json("[{{ n }}, {{ body }}, {{ _prehook }}]", "payload")
    assert payload(added) == [2, ['";'], {"a": '";'}]
    command = TEMPLATES.text("echo {{ _prehook }}", "command", OutputContext.SHELL)
    assert command(added) == """echo '{"a": "";"}'"""


@pytest.mark.parametrize("test", ["now() > 'text'", "_vars.x <= now()", "now() is gt(_vars.x)"])
def test_comparing_a_time_with_text_names_the_remedy(test):
    with pytest.raises(JobError, match=r"make a time with `\| to_datetime`"):
        value("{{ " + test + " }}", x="2026-01-31")
