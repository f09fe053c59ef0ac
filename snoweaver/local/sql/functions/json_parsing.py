"""PARSE_JSON, which reads more than JSON and must lose no digit."""

import json
import re

from sqlglot import Expr, exp

from snoweaver.local.errors import unsupported
from snoweaver.local.sql import trees
from snoweaver.local.sql.functions import json_sql
from snoweaver.local.sql.trees import duck, once
from snoweaver.local.syntax.names import duck_literal
from snoweaver.local.syntax.variant_tags import UNDEFINED

_TOO_LONG = unsupported("a fraction of more than 17 digits in JSON", "Put it in quotes.")
TOO_LONG = trees.failure(duck_literal(_TOO_LONG.message), "JSON")
_FRACTIONS = r"""regexp_extract_all(regexp_replace(_x, '"([^"\\]|\\.)*"', '', 'g'), '\d+\.\d+')"""
_SORTED = json_sql.sorted_keys("{0}")
_PARSED = f"""CASE WHEN NOT regexp_matches(_x, '[0-9.]{{{{19}}}}') THEN {_SORTED}
    WHEN list_bool_or([length(trim(replace(_n, '.', ''), '0')) > 17 FOR _n IN {_FRACTIONS}])
    THEN {TOO_LONG} ELSE {_SORTED} END"""

_TOKEN = duck_literal(r""""([^"\\]|\\.)*"|'([^'\\]|\\.)*'|-?\d[\w.+-]*|-?\w+(\s*:)?|\S""")
_TOKENS = f"regexp_extract_all(_x, {_TOKEN})"
# DuckDB accepts these, and would drop an array's last gap or make a FLOAT a fraction.
_MISREAD = r",\s*\]|\d[eE][+-]?\d+\s*([,\]}]|$)"
# To Snowflake, 1.0 is the integer 1.
_WHOLE_NUMBERS = r"""if(regexp_matches(_x, '\.0+\s*([,\]}]|$)'),
    regexp_replace(_x, '("(?:[^"\\]|\\.)*")|\.0+\b', '\1', 'g'), _x)"""
# Snowflake also reads single quotes, bare keys, capitals and gaps in arrays.
_STRICT = rf"""CASE WHEN _x IS NULL
        OR json_valid(_x) AND NOT regexp_matches(_x, '{_MISREAD}') THEN {_WHOLE_NUMBERS}
    ELSE array_to_string(list_transform(
        list_zip({_TOKENS}, list_prepend('', {_TOKENS}), true), lambda _t: CASE
        WHEN _t[1] LIKE '''%''' THEN '"' || replace(replace(replace(
            _t[1][2:-2], '\"', '"'), '"', '\"'), '\''', '''') || '"'
        WHEN _t[2] || _t[1] IN ('[,', ',,', ',]') THEN '{UNDEFINED}' || _t[1]
        WHEN lower(_t[1]) = 'undefined' AND _t[2] IN ('[', ',') THEN '{UNDEFINED}'
        WHEN lower(_t[1]) IN ('true', 'false', 'null') THEN lower(_t[1])
        WHEN regexp_full_match(_t[1], '-?\d+\.0+') THEN split_part(_t[1], '.', 1)
        WHEN regexp_full_match(_t[1], '-?\d[\d.]*[eE][+-]?\d+')
            THEN CAST({json_sql.tagged_float("TRY_CAST(_t[1] AS DOUBLE)")} AS VARCHAR)
        ELSE regexp_replace(_t[1], '^([A-Za-z_]\w*)\s*:$', '"\1":') END), ' ') END"""


def parsed(source: Expr, *, safe: bool, in_default: bool = False) -> Expr:
    text = duck("NULLIF(ltrim(CAST(<0> AS VARCHAR), E' \\t\\r\\n'), '')", source)
    if in_default:  # DuckDB allows no lambda there.
        return duck(_SORTED.format("<0>"), text)
    # What a program binds is strict, and may be too long to read twice.
    if safe or not (isinstance(source, exp.Placeholder) or _is_strict_constant(source)):
        text = once(_STRICT, text)
    return once(_PARSED.format("TRY_CAST(_x AS JSON)" if safe else "_x"), text)


def parsed_sql(text: str) -> str:
    """As `parsed`, in DuckDB's own SQL, for strict JSON in which each FLOAT is tagged."""
    return f"[{_PARSED.format('_x')} FOR _x IN [{_WHOLE_NUMBERS} FOR _x IN [{text}]]][1]"


def _is_strict_constant(source: Expr) -> bool:
    """`_STRICT` would leave it as it is, and takes DuckDB milliseconds to compile."""
    if not source.is_string or re.search(rf"{_MISREAD}|\.0+\b", source.name):
        return False
    try:
        json.loads(source.name)
    except (ValueError, RecursionError):
        return False
    return True
