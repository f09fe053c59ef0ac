"""FLATTEN, with its PATH, OUTER, RECURSIVE and MODE, and SPLIT_TO_TABLE."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sqlglot import Expr, exp

from snoweaver.local.errors import compilation_error
from snoweaver.local.sql import laterals, strictness, trees
from snoweaver.local.sql.functions import json_sql
from snoweaver.local.sql.functions.variants import is_variant, json_path
from snoweaver.local.sql.inference import FLATTEN_COLUMNS, SPLIT_COLUMNS
from snoweaver.local.sql.trees import duck
from snoweaver.local.syntax.variant_tags import TAG

# The name under which DuckDB knows `descendants`.
DESCENDANTS = "_local_descendants"

_PARAMETERS = ("INPUT", "PATH", "OUTER", "RECURSIVE", "MODE")
_PLAIN_KEY = r"[A-Za-z_]\w*"

# Each gives a list of the parts of <0>: key, index, path and value.
_OF_ARRAY = f"""list_filter(list_transform({json_sql.items("<0>")}, lambda _v, _n:
    struct_pack(k := NULL::VARCHAR, i := _n - 1, p := '[' || (_n - 1) || ']', v := _v)),
    lambda _e: _e.v <> {json_sql.UNDEFINED})"""
_OF_OBJECT = f"""list_transform(list_sort({json_sql.entries("<0>")}), lambda _e: struct_pack(
    k := _e[1], i := NULL::BIGINT,
    p := if(regexp_full_match(_e[1], '{_PLAIN_KEY}'), '.' || _e[1], '[''' || _e[1] || ''']'),
    v := _e[2]))"""
_BY_MODE = {
    "ARRAY": _OF_ARRAY,
    "OBJECT": _OF_OBJECT,
    "BOTH": f"CASE WHEN starts_with(ltrim(<0>), '[') THEN {_OF_ARRAY} ELSE {_OF_OBJECT} END",
}
_DESCENDANT = '[{"k": "VARCHAR", "i": "BIGINT", "p": "VARCHAR", "v": "VARCHAR", "t": "VARCHAR"}]'


def translate(source: Expr) -> None:
    given = _arguments(source.this)
    whole, path = given["INPUT"], given.get("PATH") or exp.Literal.string("")
    strictness.require_variant(whole, "FLATTEN")
    if not is_variant(whole):
        whole = duck("COALESCE(to_json(<0>), 'null'::JSON)", whole)
    if not (path.is_string and not path.name):
        whole = duck("json_extract(<0>, <1>)", whole, json_path(path))
    if (mode := _constant(given, "MODE", "BOTH")) not in _BY_MODE:
        raise compilation_error(f"invalid value '{mode}' for FLATTEN's MODE.")
    names = source.alias_column_names or list(FLATTEN_COLUMNS)
    recursive = _constant(given, "RECURSIVE", "FALSE") == "TRUE"
    parts = _BY_MODE[mode]
    if recursive:
        with_this = len(names) == len(FLATTEN_COLUMNS) and _may_read(source, names[-1])
        parts = f"from_json({DESCENDANTS}(<0>, '{mode}', {with_this}), '{_DESCENDANT}')"
    if _constant(given, "OUTER", "FALSE") == "TRUE":
        parts = f"CASE WHEN len({parts}) > 0 THEN {parts} ELSE [NULL] END"
    values = [
        duck("_seq"),
        duck("_part.k"),
        duck("ltrim(<0> || COALESCE(_part.p, ''), '.')", path),
        duck("_part.i"),
        duck("_part.v::JSON"),
        duck("_part.t::JSON" if recursive else "_whole"),
    ]
    laterals.unnest(source, whole, parts, list(map(trees.aliased, values, names)))


def split_to_table(source: Expr) -> None:
    parts = "list_transform(<0>, lambda _v, _n: struct_pack(i := _n, v := _v))"
    pieces = duck("string_split(<0>, <1>)", source.this.this, source.this.expression)
    values = map(duck, ("_seq", "_part.i", "_part.v"))
    laterals.unnest(source, pieces, parts, list(map(trees.aliased, values, SPLIT_COLUMNS)))


def descendants(document: str, mode: str, with_this: bool) -> str:
    """A recursive FLATTEN's parts. DuckDB's json_tree copies the document for each of them."""

    def text(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    def walk(value: Any, path: str) -> Iterator[dict[str, Any]]:
        children: list[tuple[str | None, int | None, str, Any]] = []
        if isinstance(value, dict) and mode != "ARRAY":
            children = [(key, None, _step(key), value[key]) for key in sorted(value)]
        elif isinstance(value, list) and mode != "OBJECT":
            children = [
                (None, index, f"[{index}]", item) for index, item in enumerate(value) if item != TAG
            ]
        this = text(value) if with_this and children else None
        for key, index, step, child in children:
            yield {"k": key, "i": index, "p": path + step, "v": text(child), "t": this}
            yield from walk(child, path + step)

    return text(list(walk(json.loads(document), "")))


def _step(key: str) -> str:
    return f".{key}" if re.fullmatch(_PLAIN_KEY, key) else f"['{key}']"


def _arguments(call: Expr) -> dict[str, Expr]:
    given = {}
    for position, argument in zip(_PARAMETERS, [call.this, *call.expressions], strict=False):
        named = isinstance(argument, exp.Kwarg)
        key = argument.this.name.upper() if named else position
        if key not in _PARAMETERS:
            raise compilation_error(f"invalid argument for function [FLATTEN]: {key}.")
        given[key] = argument.expression if named else argument
    if "INPUT" not in given:
        raise compilation_error("missing required argument [INPUT] for function [FLATTEN].")
    return given


def _constant(given: dict[str, Expr], key: str, default: str) -> str:
    node = given.get(key)
    if node is not None and not isinstance(node, exp.Literal | exp.Boolean):
        raise compilation_error(f"FLATTEN's {key} needs to be constant.")
    return str(node.this).upper() if node else default


def _may_read(source: Expr, name: str) -> bool:
    return any(
        not isinstance(node.parent, exp.Count) if isinstance(node, exp.Star) else node.name == name
        for node in (source.parent_select or source).find_all(exp.Star, exp.Column)
    )
