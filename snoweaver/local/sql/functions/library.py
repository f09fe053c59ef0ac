"""The built-in functions that the engine runs. A call of any other is refused.

Those in `TRANSLATED` go through sqlglot, which the neighbouring modules correct. Those in `DEFINED`
are written here as DuckDB's SQL, in which <0>, <1>... stand for the arguments.
"""

import re
from typing import NamedTuple

from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.functions import json_sql, zones
from snoweaver.local.sql.functions.json_sql import UNDEFINED, comparable
from snoweaver.local.syntax.names import duck_literal

# By the kind of the result, which for the last group depends on the arguments.
_TRANSLATED = {
    kinds.TEXT: """
        BASE64_DECODE_STRING CHAR CHR CURRENT_VERSION DAYNAME HEX_DECODE_STRING INSERT
        JSON_EXTRACT_PATH_TEXT LISTAGG LOWER LTRIM MD5 MD5_HEX MONTHNAME RANDSTR REPLACE RTRIM
        SHA1 SHA1_HEX SHA2 SHA2_HEX SPACE SPLIT_PART STRTOK TRANSLATE TRIM UPPER UUID_STRING""",
    kinds.INTEGER: """
        APPROX_COUNT_DISTINCT ARRAY_SIZE ASCII BITAND BITANDAGG BITAND_AGG BITMAP_BIT_POSITION
        BITMAP_BUCKET_NUMBER BITNOT BITOR BITORAGG BITOR_AGG BITSHIFTLEFT BITSHIFTRIGHT BITXOR
        BITXORAGG BITXOR_AGG BIT_AND BIT_ANDAGG BIT_AND_AGG BIT_NOT BIT_OR BIT_ORAGG BIT_OR_AGG
        BIT_SHIFTLEFT BIT_SHIFTRIGHT BIT_XOR BIT_XORAGG BIT_XOR_AGG CHARINDEX COUNT COUNT_IF
        DATEDIFF DATE_PART DAY DAYOFMONTH DAYOFWEEK DAYOFWEEKISO DAYOFYEAR DENSE_RANK
        EDITDISTANCE EXTRACT FACTORIAL GROUPING GROUPING_ID HASH HLL HOUR
        LEN LENGTH MINUTE MONTH NTILE POSITION QUARTER RANDOM RANK REGEXP_COUNT REGEXP_INSTR
        REGR_COUNT ROW_NUMBER RTRIMMED_LENGTH SECOND SEQ1 SEQ2 SEQ4 SEQ8 TIMEDIFF TIMESTAMPDIFF
        UNICODE WEEK WEEKISO WEEKOFYEAR YEAR YEAROFWEEK YEAROFWEEKISO""",
    kinds.fixed(6): "MONTHS_BETWEEN",
    kinds.FLOAT: """
        ACOS ACOSH APPROX_PERCENTILE ASIN ASINH ATAN ATAN2 ATANH CBRT CORR COS COSH COT COVAR_POP
        COVAR_SAMP CUME_DIST DEGREES EXP KURTOSIS LN LOG NORMAL PERCENT_RANK PI POW POWER RADIANS
        REGR_AVGX REGR_AVGY REGR_INTERCEPT REGR_R2 REGR_SLOPE REGR_SXX REGR_SXY REGR_SYY
        REGR_VALX REGR_VALY SIN SINH SKEW SQRT SQUARE STDDEV STDDEV_POP STDDEV_SAMP TAN TANH
        TO_DOUBLE TRY_TO_DOUBLE""",
    kinds.BOOLEAN: """
        BOOLAND BOOLAND_AGG BOOLNOT BOOLOR BOOLOR_AGG BOOLXOR BOOLXOR_AGG CONTAINS ENDSWITH
        EQUAL_NULL ILIKE IS_NULL_VALUE LIKE REGEXP_LIKE RLIKE STARTSWITH TO_BOOLEAN
        TRY_TO_BOOLEAN""",
    kinds.BINARY: "BASE64_DECODE_BINARY HEX_DECODE_BINARY MD5_BINARY SHA1_BINARY SHA2_BINARY",
    kinds.DATE: "DATEFROMPARTS DATE_FROM_PARTS LAST_DAY NEXT_DAY PREVIOUS_DAY",
    kinds.VARIANT: """
        ARRAYAGG ARRAY_AGG ARRAY_CONSTRUCT ARRAY_CONSTRUCT_COMPACT ARRAY_UNIQUE_AGG FILTER GET
        GET_PATH OBJECT_AGG OBJECT_CONSTRUCT OBJECT_CONSTRUCT_KEEP_NULL OBJECT_DELETE OBJECT_PICK
        PARSE_JSON SPLIT STRIP_NULL_VALUE STRTOK_TO_ARRAY TO_ARRAY TO_VARIANT TRANSFORM
        TRY_PARSE_JSON""",
    "": """
        ABS ADD_MONTHS ALL ANY ANY_VALUE AVG CASE CAST CEIL COALESCE CONCAT CONCAT_WS
        CONVERT_TIMEZONE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP DATEADD DATE_TRUNC DECODE
        DIV0 DIV0NULL EXISTS FIRST_VALUE FLATTEN FLOOR GENERATOR GETDATE GREATEST
        GREATEST_IGNORE_NULLS IDENTIFIER IFF IFNULL LAG LAST_VALUE LEAD LEAST LEAST_IGNORE_NULLS
        LEFT LOCALTIME LOCALTIMESTAMP LPAD MAX MAX_BY MEDIAN MIN MIN_BY MOD MODE NTH_VALUE NULLIF
        NULLIFZERO NVL NVL2 PERCENTILE_CONT PERCENTILE_DISC RATIO_TO_REPORT REPEAT REVERSE RIGHT
        ROUND RPAD SIGN SOME SPLIT_TO_TABLE SUBSTR SUBSTRING SUM SYSDATE SYSTIMESTAMP TABLE
        TIMEADD TIMESTAMPADD TIME_SLICE TO_DECIMAL TO_NUMBER TO_NUMERIC TRUNC TRUNCATE TRY_CAST
        TRY_TO_DECIMAL TRY_TO_NUMBER TRY_TO_NUMERIC UNIFORM VARIANCE VARIANCE_POP VARIANCE_SAMP
        VAR_POP VAR_SAMP ZEROIFNULL""",
}
TRANSLATED = {name: kind for kind, names in _TRANSLATED.items() for name in names.split()}
# These are built by a module of their own, from their arguments as written.
UNPARSED = {
    **kinds.CONVERTERS,
    **dict.fromkeys(("TO_CHAR", "TO_VARCHAR", "REGEXP_REPLACE", "REGEXP_SUBSTR"), kinds.TEXT),
    **dict.fromkeys(("REGEXP_SUBSTR_ALL", "REGEXP_EXTRACT_ALL"), kinds.VARIANT),
    **dict.fromkeys(("AS_DECIMAL", "AS_NUMBER"), ""),
}


class Overload(NamedTuple):
    # What each argument is converted to, and the SQL that stands for it when it is left out.
    parameters: list[tuple[str, str]]
    template: str


# A name has one result kind, and an overload for each range of argument counts.
DEFINED: dict[str, tuple[str, list[Overload]]] = {}


def _define(signature: str, returns: str, template: str) -> None:
    names, parameters = re.findall(r"(.*?)\((.*)\)", signature)[0]
    listed = re.findall(r"(\w+)=?(\S*?)(?:, |$)", parameters)
    for name in names.split():
        DEFINED.setdefault(name, (returns, []))[1].append(Overload(listed, template))


def _array(signature: str, items: str, *needed: int) -> None:
    """An array, or NULL if the first argument or any that is `needed` is."""
    present = " AND ".join(f"<{index}> IS NOT NULL" for index in (0, *needed))
    _define(signature, kinds.VARIANT, f"CASE WHEN {present} THEN to_json({items}) END")


def _keys(items: str) -> str:
    return f"[{comparable('_k')} FOR _k IN {items}]"


_POSITION = f"list_position({_keys('<1>')}, {comparable('<0>')})"
_KEYED = f"[row({json_sql.sort_key('_v')}, _v) FOR _v IN <0> IF _v <> {UNDEFINED}]"
_GAPS = f"[_v FOR _v IN <0> IF _v = {UNDEFINED}]"
_ORDERED = f"[_e[2] FOR _e IN if(<1>, list_sort({_KEYED}), list_reverse_sort({_KEYED}))]"
_FROM_START = "if(<{0}> < 0, greatest(0, len(<0>) + <{0}>), <{0}>)"
_AT = _FROM_START.format(1)
_PADDING = f"[{UNDEFINED} FOR _n IN range(greatest(0, {{}}))]"

_array("ARRAY_APPEND(array, element)", "list_append(<0>, <1>)")
_array("ARRAY_PREPEND(array, element)", "list_prepend(<1>, <0>)")
_array("ARRAY_CAT(array, array)", "<0> || <1>", 1)
_array("ARRAY_COMPACT(array)", f"[_v FOR _v IN <0> IF _v <> {UNDEFINED} AND _v <> 'null']")
_array("ARRAY_REVERSE(array)", "list_reverse(<0>)")
_array("ARRAY_SLICE(array, int, int)", f"<0>[{_AT} + 1 : {_FROM_START.format(2)}]", 1, 2)
_array(
    "ARRAY_REMOVE(array, variant)",
    f"[_v FOR _v IN <0> IF {comparable('_v')} <> {comparable('<1>')}]",
    1,
)
_array(
    "ARRAY_REMOVE_AT(array, int)",
    "list_filter(<0>, lambda _v, _n: _n - 1 <> if(<1> < 0, len(<0>) + <1>, <1>))",
    1,
)
_array(
    "ARRAY_INSERT(array, int, element)",
    f"""<0>[:{_AT}] || {_PADDING.format("<1> - len(<0>)")} || [<2>]
        || {_PADDING.format("-<1> - len(<0>)")} || <0>[{_AT} + 1:]""",
    1,
)
_array(
    "ARRAY_DISTINCT(array)",
    f"""list_transform([{_keys("<0>")}], lambda _all:
        list_filter(<0>, lambda _v, _n: list_position(_all, _all[_n]) = _n))[1]""",
)
# Duplicates count: an element that the second array has twice matches two copies in the first.
for _name, _test in (("EXCEPT", ">"), ("INTERSECTION", "<=")):
    _array(
        f"ARRAY_{_name}(array, array)",
        f"""list_transform([row({_keys("<0>")}, {_keys("<1>")})], lambda _all:
            list_filter(<0>, lambda _v, _n: len([1 FOR _k IN _all[1][:_n] IF _k = _all[1][_n]])
                {_test} len([1 FOR _k IN _all[2] IF _k = _all[1][_n]])))[1]""",
        1,
    )
_array(
    "ARRAY_SORT(array, boolean=true)", f"if(<1>, {_ORDERED} || {_GAPS}, {_GAPS} || {_ORDERED})", 1
)
_array(
    "ARRAY_SORT(array, boolean, boolean)",
    f"if(<2>, {_GAPS} || {_ORDERED}, {_ORDERED} || {_GAPS})",
    *(1, 2),
)
_NOT_NESTED = trees.failure("'Not an array: ARRAY_FLATTEN takes an array of arrays.'", "JSON")
_define(
    "ARRAY_FLATTEN(array)",
    kinds.VARIANT,
    f"""CASE WHEN <0> IS NULL OR list_contains(<0>, {UNDEFINED}) THEN NULL
        WHEN list_bool_or([json_type(_v) <> 'ARRAY' FOR _v IN <0>]) THEN {_NOT_NESTED}
        ELSE to_json(flatten([{json_sql.items("_v")} FOR _v IN <0>])) END""",
)
_define("ARRAY_GENERATE_RANGE(int, int, int=1)", kinds.VARIANT, "to_json(range(<0>, <1>, <2>))")
_define("ARRAY_MIN(array)", kinds.VARIANT, f"list_min({_KEYED})[2]")
_define("ARRAY_MAX(array)", kinds.VARIANT, f"list_max({_KEYED})[2]")
_define("ARRAY_POSITION(element, array)", kinds.INTEGER, f"({_POSITION} - 1)")
_define(
    "ARRAY_CONTAINS(element, array)",
    kinds.BOOLEAN,
    f"""CASE WHEN {_POSITION} > 0 THEN true
        WHEN <0> <> {UNDEFINED} AND <1> IS NOT NULL THEN false END""",
)
_define(
    "ARRAYS_OVERLAP(array, array)", kinds.BOOLEAN, f"list_has_any({_keys('<0>')}, {_keys('<1>')})"
)
_define(
    "ARRAY_TO_STRING(array, text)",
    kinds.TEXT,
    f"""CASE WHEN <0> IS NOT NULL AND <1> IS NOT NULL THEN substring(COALESCE(list_aggregate(
        [<1> || COALESCE({json_sql.shown("_v")}, '') FOR _v IN <0>], 'string_agg', ''), ''),
        length(<1>) + 1) END""",
)

_ENTRIES = json_sql.entries("<0>")
_NO_OBJECT = trees.failure(
    "'Failed to cast variant value ' || left(<0>, 100) || ' to OBJECT'", "JSON"
)
TO_OBJECT = f"""CASE WHEN json_type(<0>) = 'OBJECT' THEN <0> WHEN json_type(<0>) <> 'NULL'
    THEN {_NO_OBJECT} END"""
_define("TO_OBJECT(variant)", kinds.VARIANT, TO_OBJECT)
_define("TO_JSON(variant)", kinds.TEXT, json_sql.written("<0>"))
_define("TYPEOF(variant)", kinds.TEXT, json_sql.type_name("<0>"))
_define("OBJECT_KEYS(variant)", kinds.VARIANT, "to_json(list_sort(json_keys(<0>)))")
_define(
    "GET_IGNORE_CASE(variant, text)",
    kinds.VARIANT,
    f"""COALESCE([_e[2] FOR _e IN {_ENTRIES} IF _e[1] = <1>][1],
        [_e[2] FOR _e IN {_ENTRIES} IF lower(_e[1]) = lower(<1>)][-1])""",
)
_INSERTED = f"""list_filter({_ENTRIES}, lambda _e: NOT (<3> AND _e[1] IS NOT DISTINCT FROM <1>))
    || list_filter([row(<1>, <2>)], lambda _e: _e[1] IS NOT NULL AND _e[2] IS NOT NULL)"""
_define(
    "OBJECT_INSERT(variant, text, variant, boolean=false)",
    kinds.VARIANT,
    f"""CASE WHEN <0> IS NOT NULL
        THEN {json_sql.sorted_keys(f"to_json(map_from_entries({_INSERTED}))")} END""",
)


def has_type(*names: str) -> str:
    return f"({json_sql.type_name('<0>')} IN ({', '.join(map(repr, names))}))"


for _spellings, _kind, _types in (
    ("ARRAY", kinds.VARIANT, ["ARRAY"]),
    ("OBJECT", kinds.VARIANT, ["OBJECT"]),
    ("BOOLEAN", kinds.BOOLEAN, ["BOOLEAN"]),
    ("CHAR VARCHAR", kinds.TEXT, ["VARCHAR"]),
    ("BINARY", kinds.BINARY, ["BINARY"]),
    ("INTEGER", "", ["INTEGER"]),
    ("DOUBLE REAL", kinds.FLOAT, ["INTEGER", "DECIMAL", "DOUBLE"]),
    ("DATE DATE_VALUE", kinds.DATE, ["DATE"]),
    ("TIME", kinds.TIME, ["TIME"]),
    ("TIMESTAMP_NTZ", kinds.NTZ, ["TIMESTAMP_NTZ"]),
    ("DECIMAL", "", ["INTEGER", "DECIMAL"]),
    ("TIMESTAMP_LTZ", "", ["TIMESTAMP_LTZ"]),
    ("TIMESTAMP_TZ", "", ["TIMESTAMP_TZ"]),
):
    _value = {kinds.VARIANT: "<0>", kinds.BINARY: f"from_hex({json_sql.scalar('<0>')})"}.get(
        _kind, f"CAST({json_sql.scalar('<0>')} AS {kinds.in_duckdb(_kind)})"
    )
    for _name in _spellings.split():
        _define(f"IS_{_name}(variant)", kinds.BOOLEAN, has_type(*_types))
        if _kind:
            _define(f"AS_{_name}(variant)", _kind, f"if({has_type(*_types)}, {_value}, NULL)")

_define(
    "AS_INTEGER(variant)",
    kinds.INTEGER,
    f"if({has_type('INTEGER', 'DECIMAL')}, CAST({json_sql.scalar('<0>')} AS HUGEINT), NULL)",
)
_define(
    "JAROWINKLER_SIMILARITY(text, text)",
    kinds.INTEGER,
    "CAST(floor(jaro_winkler_similarity(lower(<0>), lower(<1>)) * 100) AS INTEGER)",
)
_INITCAP = """CASE WHEN <0> IS NOT NULL AND <1> IS NOT NULL THEN array_to_string(list_transform(
    string_split(<0>, ''), lambda _c, _n:
        if(_n = 1 OR contains(<1>, <0>[_n - 1]), upper(_c), lower(_c))), '') END"""
_WORD_BREAKS = duck_literal(' \t\n\r\f\v!?@"^#$&~_,.:;+-*%/|\\[](){}<>')
_define("INITCAP(text)", kinds.TEXT, _INITCAP.replace("<1>", _WORD_BREAKS))
_define("INITCAP(text, text)", kinds.TEXT, _INITCAP)
_define("OCTET_LENGTH(binary)", kinds.INTEGER, "octet_length(<0>)")
_define("BIT_LENGTH(binary)", kinds.INTEGER, "(octet_length(<0>) * 8)")
_define("HEX_ENCODE(binary, int=1)", kinds.TEXT, "if(<1> = 0, lower(hex(<0>)), hex(<0>))")
# DuckDB would pad an odd number of digits.
_FROM_HEX = "from_hex(<0> || if(length(<0>) % 2 = 1, '?', ''))"
_define("TRY_HEX_DECODE_STRING(text)", kinds.TEXT, f"try(decode({_FROM_HEX}))")
_define("TRY_HEX_DECODE_BINARY(text)", kinds.BINARY, f"try({_FROM_HEX})")
_define("TRY_BASE64_DECODE_STRING(text)", kinds.TEXT, "try(decode(from_base64(<0>)))")
_define("TRY_BASE64_DECODE_BINARY(text)", kinds.BINARY, "try(from_base64(<0>))")
_BASE64 = "translate(to_base64(<0>), left('+/=', length(<2>)), <2>)"
_define(
    "BASE64_ENCODE(binary, int=0, text='')",
    kinds.TEXT,
    f"""if(<1> = 0, {_BASE64},
        array_to_string(regexp_extract_all({_BASE64},
            '.{{1,' || greatest(<1>, 1) || '}}'), chr(10)))""",
)
_BYTES = f"""CASE replace(upper(<1>), '-', '') WHEN 'HEX' THEN {_FROM_HEX}
    WHEN 'BASE64' THEN from_base64(<0>) WHEN 'UTF8' THEN encode(<0>) END"""
_define("TO_BINARY(text, text='HEX')", kinds.BINARY, _BYTES)
_define("TRY_TO_BINARY(text, text='HEX')", kinds.BINARY, f"try({_BYTES})")
_define("GETBIT(int, int)", kinds.INTEGER, "((<0> >> <1>) & 1)")
_define(
    "HAVERSINE(float, float, float, float)",
    kinds.FLOAT,
    """(2 * 6371 * asin(sqrt(sin(radians(<2> - <0>) / 2) ** 2
        + cos(radians(<0>)) * cos(radians(<2>)) * sin(radians(<3> - <1>) / 2) ** 2)))""",
)

_URL = r"""regexp_extract(<0>,
    '(?s)^([A-Za-z][A-Za-z0-9+.-]*):(//([^/?#]*?)(?::(\d+))?(?:/|$|([?#].*)))?(.*)$',
    ['scheme', 'authority', 'host', 'port', 'tail', 'rest'])"""
_URL_PARTS = rf"""list_transform([{_URL}], lambda _u: list_transform(
    [regexp_extract(_u.tail || _u.rest, '(?s)^([^?#]*)(\?[^#]*)?(#.*)?$',
        ['path', 'query', 'mark'])],
    lambda _p: json_object(
        'fragment', NULLIF(_p.mark, '')[2:],
        'host', if(_u.authority = '', NULL, _u.host),
        'parameters', if(_p.query = '', NULL, list_reduce([json_object(
            split_part(_q, '=', 1), if(contains(_q, '='), _q[strpos(_q, '=') + 1:], NULL)
            ) FOR _q IN string_split(_p.query[2:], '&') IF _q <> ''],
            lambda _a, _b: CAST(map_concat(CAST(_a AS MAP(VARCHAR, JSON)),
                CAST(_b AS MAP(VARCHAR, JSON))) AS JSON), '{{}}'::JSON)),
        'path', _p.path, 'port', NULLIF(_u.port, ''), 'query', NULLIF(_p.query, '')[2:],
        'scheme', _u.scheme))[1])[1]"""
_NO_SCHEME = trees.failure("'Error parsing URL: scheme not specified'", "JSON")
_define(
    "PARSE_URL(text, int=0)",
    kinds.VARIANT,
    f"""CASE WHEN <0> IS NULL OR <1> IS NULL THEN NULL
        WHEN regexp_matches(<0>, '^[A-Za-z][A-Za-z0-9+.-]*:')
        THEN {json_sql.sorted_keys(_URL_PARTS)}
        WHEN <1> = 1 THEN json_object('error', 'scheme not specified') ELSE {_NO_SCHEME} END""",
)

# A part that is out of range carries over into the next.
_SINCE_MIDNIGHT = "to_microseconds(((<{}> * 60 + <{}>) * 60 + <{}>) * 1000000 + <{}> // 1000)"
_FROM_PARTS = f"""(make_date(<0>, 1, 1) + to_months(CAST(<1> - 1 AS INTEGER))
    + to_days(CAST(<2> - 1 AS INTEGER)) + {_SINCE_MIDNIGHT.format(3, 4, 5, 6)})"""
_PARTS = "int, int, int, int, int, int, int=0"
_NTZ = "TIMESTAMP_FROM_PARTS TIMESTAMPFROMPARTS TIMESTAMP_NTZ_FROM_PARTS TIMESTAMPNTZFROMPARTS"
_define(f"{_NTZ}({_PARTS})", kinds.NTZ, _FROM_PARTS)
_define(f"{_NTZ}(date, time)", kinds.NTZ, "(<0> + <1>)")
_define(
    f"TIMESTAMP_LTZ_FROM_PARTS TIMESTAMPLTZFROMPARTS({_PARTS})",
    kinds.LTZ,
    f"CAST({_FROM_PARTS} AS TIMESTAMPTZ)",
)
_define(
    f"TIMESTAMP_TZ_FROM_PARTS TIMESTAMPTZFROMPARTS({_PARTS}, text=current_setting('TimeZone'))",
    kinds.TZ,
    zones.pair(f"timezone(<7>, {_FROM_PARTS})", _FROM_PARTS),
)
_define(
    "TIME_FROM_PARTS TIMEFROMPARTS(int, int, int, int=0)",
    kinds.TIME,
    f"(TIME '00:00' + {_SINCE_MIDNIGHT.format(0, 1, 2, 3)})",
)

RETURNS = TRANSLATED | UNPARSED | {name: kind for name, (kind, _) in DEFINED.items()}
