"""Calls of the functions in `library`, casts to text, and regular expressions."""

import re
from collections.abc import Callable
from functools import partial

from sqlglot import Expr, exp

from snoweaver.local.errors import compilation_error, mistake_or_gap, unsupported
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.functions import dates, json_sql, library
from snoweaver.local.sql.functions.conversions import as_element, as_json, as_list, scalar, text
from snoweaver.local.sql.trees import duck, once

_T = exp.DataType.Type
# The kinds whose types DuckDB spells another way, or without a size.
_DUCKDB_TYPES = {
    **{kinds.INTEGER: _T.INT128, kinds.FLOAT: _T.DOUBLE, kinds.VARIANT: _T.JSON},
    **{kinds.BINARY: _T.VARBINARY, kinds.TIME: _T.TIME, kinds.NTZ: _T.TIMESTAMP},
    **dict.fromkeys(kinds.WITH_ZONE, _T.TIMESTAMPTZ),
}
_TOO_LONG = trees.failure("'String ''' || _x || ''' is too long for its type'", "VARCHAR")
# Equal numbers have one hash, whatever their types.
_PLAIN_NUMBER = r"regexp_replace(CAST(<0> AS VARCHAR), '\.0+$|(\.\d*[1-9])0+$', '\1')"
_ENCODINGS = {"HEX": "hex(<0>)", "BASE64": "to_base64(<0>)", "UTF8": "decode(<0>)"}


def translate(node: Expr) -> Expr:
    """Translates one node whose children are done, or gives it back."""
    match node:
        case exp.DataType():
            sizes = [size.name for size in node.expressions]
            is_narrow = node.this is _T.DECIMAL and sizes and sizes[0] != "38"
            type_ = _DUCKDB_TYPES.get(kinds.of_type(node))
            return exp.DataType(this=type_) if type_ and not is_narrow else node
        case exp.Upper():
            return duck("replace(<0>, 'ẞ', 'SS')", node)
        case exp.CurrentVersion():
            return exp.Literal.string("0.0.0")
        case exp.Cast():
            return _cast(node)
        case exp.Length() if kinds.of(node.this) == kinds.BINARY:
            return duck("octet_length(<0>)", node.this)
        case exp.RegexpCount() | exp.RegexpInstr() if "c" in (letters := node.text("parameters")):
            # Of c and i, the last counts.
            node.set("parameters", exp.Literal.string(re.sub("c|i(?=.*c)", "", letters)))
        case exp.Anonymous() if not trees.note(node, trees.TEMPLATE):
            return _call(node.name.upper(), node)
    return node


def _call(name: str, node: exp.Anonymous) -> Expr:
    given = node.expressions
    if name in library.DEFINED:
        return _defined(name, given)
    if name.startswith("REGEXP_") and len(given) >= 2:
        return _replaced(given) if name == "REGEXP_REPLACE" else _matched(name, given)
    match name, given:
        case "TO_CHAR" | "TO_VARCHAR", [value]:
            return text(value)
        case "TO_CHAR" | "TO_VARCHAR", [value, form]:
            if kinds.of(value) != kinds.BINARY:
                return dates.formatted(value, form)
            if encoding := _ENCODINGS.get(form.name.upper().replace("-", "")):
                return duck(encoding, value)
        case "HASH", [_, *_]:
            for number in [value for value in given if kinds.is_number(kinds.of(value))]:
                trees.swap(number, partial(duck, _PLAIN_NUMBER))
            return duck("CAST(<0>::HUGEINT - 9223372036854775808 AS BIGINT)", node)
        case "AS_DECIMAL" | "AS_NUMBER", [value, *_]:
            number = f"CAST({json_sql.scalar('<0>')} AS {kinds.in_duckdb(kinds.of(node))})"
            test = library.has_type("INTEGER", "DECIMAL")
            return trees.each_once(f"if({test}, {number}, NULL)", as_json(value))
    if name in library.UNPARSED:
        raise compilation_error(f"invalid arguments for function {name}.", 939)
    return node


def _defined(name: str, given: list[Expr]) -> Expr:
    if any(isinstance(argument, exp.Kwarg) for argument in given):
        raise unsupported(f"named arguments of {name}")
    for parameters, template in library.DEFINED[name][1]:
        if len(given) <= len(parameters) and all(d for _, d in parameters[len(given) :]):
            values = [*given, *(duck(default) for _, default in parameters[len(given) :])]
            wanted = (_CONVERTERS[word] for word, _ in parameters)
            return trees.each_once(template, *(f(v) for f, v in zip(wanted, values, strict=True)))
    raise mistake_or_gap(f"wrong number of arguments for function {name}.", 939)


def _as(type_: str, value: Expr) -> Expr:
    return duck(f"CAST(<0> AS {type_})", scalar(value))


_CONVERTERS: dict[str, Callable[[Expr], Expr]] = {
    "text": text,
    "int": partial(_as, "BIGINT"),
    "float": partial(_as, "DOUBLE"),
    "boolean": partial(_as, "BOOLEAN"),
    "date": lambda value: dates.convert(scalar(value), kinds.DATE),
    "time": lambda value: dates.convert(scalar(value), kinds.TIME),
    "binary": lambda v: v if kinds.of(v) == kinds.BINARY else duck("encode(<0>)", text(v)),
    "variant": as_json,
    "element": as_element,
    "array": as_list,
}


def _cast(node: exp.Cast) -> Expr:
    safe, kind = isinstance(node, exp.TryCast), kinds.of(node)
    if kind == kinds.BOOLEAN and (safe or kinds.of(node.this) == kinds.TEXT):
        return exp.ToBoolean(this=node.this, safe=safe)
    if kind == kinds.BINARY and kinds.of(node.this) == kinds.TEXT:
        return _defined("TRY_TO_BINARY" if safe else "TO_BINARY", [node.this])
    if kind != kinds.TEXT:
        return node
    shown = duck("CAST(<0> AS VARCHAR)", text(node.this))
    if not (limit := kinds.length_of(node.to)):
        return shown
    failure = "NULL" if safe else _TOO_LONG
    return once(f"CASE WHEN length(_x) > {limit} THEN {failure} ELSE _x END", shown)


def _optional(given: list[Expr], index: int, default: str) -> Expr:
    return _as("INTEGER", given[index] if index < len(given) else duck(default))


def _pattern(given: list[Expr], index: int) -> tuple[Expr, str]:
    """The pattern with its parameters written into it, and the parameters."""
    if index < len(given) and not given[index].is_string:
        raise unsupported("parameters of a regular expression that are not a constant")
    letters = given[index].name if index < len(given) else ""
    # Of c and i, the last counts.
    modes = "i" * (letters.rfind("i") > letters.rfind("c"))
    modes += "".join(sorted(set(letters) & set("ms")))
    return duck(f"('(?{modes})' || <0>)" if modes else "<0>", text(given[1])), letters


def _matched(name: str, given: list[Expr]) -> Expr:
    """REGEXP_SUBSTR and REGEXP_SUBSTR_ALL."""
    pattern, letters = _pattern(given, 4)
    source = re.sub(r"\\.|\[.*?\]|\(\?", "", given[1].name) if given[1].is_string else "("
    group = _optional(given, 5, str(int("e" in letters and "(" in source)))
    found = "regexp_extract_all(substring(<0>, <2>), <1>, <4>)"
    template = f"{found}[<3>]" if name == "REGEXP_SUBSTR" else f"to_json({found}[<3>:])"
    position, occurrence = _optional(given, 2, "1"), _optional(given, 3, "1")
    return duck(template, text(given[0]), pattern, position, occurrence, group)


def _replaced(given: list[Expr]) -> Expr:
    pattern, _ = _pattern(given, 5)
    new = text(given[2]) if len(given) > 2 else duck("''")
    occurrence = given[4].sql() if len(given) > 4 else "0"
    if occurrence not in ("0", "1"):
        raise unsupported("REGEXP_REPLACE of a later occurrence than the first")
    flags = ", 'g'" if occurrence == "0" else ""
    template = f"regexp_replace(<0>, <1>, <2>{flags})"
    if len(given) > 3:
        template = f"(left(<0>, <3> - 1) || regexp_replace(substring(<0>, <3>), <1>, <2>{flags}))"
    return duck(template, text(given[0]), pattern, new, _optional(given, 3, "1"))
