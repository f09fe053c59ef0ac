"""Makes DuckDB's JSON behave as Snowflake's VARIANT.

To DuckDB, JSON is a kind of text. Left alone, it would keep a string's quotes in a cast or a
concatenation, and sort 10 before 9.
"""

from collections.abc import Callable

from sqlglot import Expr, exp

from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.functions import coercions, json_parsing, json_sql, library
from snoweaver.local.sql.functions.conversions import as_element, as_json, as_list, scalar, text
from snoweaver.local.sql.inference import Types
from snoweaver.local.sql.kinds import PASS_THROUGH, branches
from snoweaver.local.sql.trees import duck, duck_list, once, swap
from snoweaver.local.syntax.names import duck_literal

_CONTAINER = "container"

_TEXT = json_sql.scalar("<0>")
_SORT_KEY = json_sql.sort_key("<0>")
_KEYED = f"[row({json_sql.sort_key('_v')}, _v) FOR _v IN _x IF _v IS NOT NULL]"
_TO_ARRAY = """CASE WHEN json_type(<0>) = 'ARRAY' THEN <0>
    WHEN json_type(<0>) <> 'NULL' THEN json_array(<0>) END"""
_WOULD_ROUND = trees.failure(
    f"'The local engine would round ' || {_TEXT} || ' here. Cast the VARIANT to a NUMBER first.'",
    "DOUBLE",
)
_EXACT_DOUBLE = f"""CASE WHEN regexp_matches({_TEXT}, '^-?[0-9]{{16}}') THEN {_WOULD_ROUND}
    ELSE CAST({_TEXT} AS DOUBLE) END"""
_AS_NUMBER = f"""CASE CAST(_x AS VARCHAR) WHEN 'true' THEN '1' WHEN 'false' THEN '0'
    ELSE {json_sql.scalar("_x")} END"""

_EQUALITIES = (*coercions.EQUALITIES, exp.EqualNull, exp.Nullif)
_NUMERIC = (*coercions.TAKES_NUMBERS, exp.Greatest, exp.Least)
_LOGICAL = (exp.And, exp.Or, exp.Not, exp.Where, exp.Having, exp.Qualify, exp.CountIf)
_TEXTUAL = (exp.DPipe, exp.Like, exp.ILike, exp.RegexpLike)
_TAKES_VARIANT = (
    *PASS_THROUGH,
    *(exp.Count, exp.ArrayAgg, exp.ArrayUniqueAgg, exp.ObjectAgg, exp.ApproxDistinct),
    *(exp.IsNullValue, exp.StripNullValue, exp.Explode, exp.Lambda),
)


def prepare(nodes: list[Expr], types: Types) -> None:
    """Notes each cast's container type and fixes ORDER BY, before translation changes the tree."""
    for node in nodes:
        if isinstance(node, exp.Cast) and is_variant(node):
            node.meta[_CONTAINER] = node.to.this.name
    for order in [node for node in nodes if isinstance(node, exp.Order)]:
        _sort_by_value(order, types)


def translate(node: Expr, then: Callable[[Expr], Expr]) -> Expr:
    """Translates a node whose children are done. `then` gets those that need nothing special."""
    if (translated := swap(node, _special)) is not node:
        return translated
    _coerce_operands(node)
    translated = then(node)
    if isinstance(translated, exp.Split | exp.StrtokToArray):
        return swap(translated, lambda parts: duck("to_json(<0>)", parts))
    return translated


def is_variant(node: Expr | None) -> bool:
    return kinds.of(node) == kinds.VARIANT


def _special(node: Expr) -> Expr:
    this = node.this
    match node:
        case exp.JSONExtract() | exp.JSONExtractScalar():
            path = node.expression
            found = duck("json_extract(<0>, <1>)", this, json_path(path))
            if not (isinstance(path, exp.JSONPath) and isinstance(path.expressions[-1].this, str)):
                found = duck(json_sql.defined("<0>"), found)
            is_text = isinstance(node, exp.JSONExtractScalar)
            return text(kinds.noted(found, kinds.VARIANT)) if is_text else found
        case exp.Bracket() | exp.GetExtract():
            return _element(this, node.expression or node.expressions[0])
        case exp.ParseJSON():
            if node.expression and node.expression.name.lower() != "s":
                raise unsupported("repeated keys in JSON")
            return json_parsing.parsed(
                text(this) if is_variant(this) else this,
                safe=bool(node.args.get("safe")),
                in_default=bool(node.find_ancestor(exp.DefaultColumnConstraint)),
            )
        case exp.Cast() if is_variant(node):
            template = {"ARRAY": _TO_ARRAY, "OBJECT": library.TO_OBJECT}.get(node.meta[_CONTAINER])
            return trees.each_once(template or "<0>", as_json(this))
        case exp.Cast() | exp.ToNumber() if is_variant(this) and kinds.of(node) == kinds.INTEGER:
            node.set("this", kinds.noted(once(_AS_NUMBER, this), kinds.TEXT))
        case exp.ToArray():
            return trees.each_once(_TO_ARRAY, as_json(this))
        case exp.ToVariant():
            return duck("<0>", as_json(this))
        case exp.Array():
            return duck_list("json_array(", list(map(as_element, node.expressions)), ")")
        case exp.ArrayConstructCompact():
            items = duck_list("[", list(map(as_json, node.expressions)), "]")
            return duck("to_json(list_filter(<0>, lambda _v: _v IS NOT NULL))", items)
        case exp.Struct() | exp.JSONObject():
            return _object(node)
        case exp.Greatest() | exp.Least() if is_variant(node):
            best = f"list_{'max' if isinstance(node, exp.Greatest) else 'min'}({_KEYED})[2]"
            if not node.args.get("ignore_nulls"):
                best = f"if(list_count(_x) = len(_x), {best}, NULL)"
            return once(best, duck_list("[", [this, *node.expressions], "]"))
        case exp.ArraySize():
            size = "CASE WHEN json_type(<0>) = 'ARRAY' THEN json_array_length(<0>)::BIGINT END"
            return duck(size, this)
        case exp.ArrayFilter() | exp.Transform():
            return _for_each(node)
        case exp.Anonymous() if node.name.upper() in ("OBJECT_DELETE", "OBJECT_PICK"):
            return _with_keys(node.expressions, keep=node.name.upper() == "OBJECT_PICK")
    return node


def _element(container: Expr, key: Expr) -> Expr:
    """An array's element or an object's value. A JSON pointer takes a key or an index alike."""
    kind, found = kinds.of(key), json_sql.defined("json_extract(<0>, '/' || <1>)")
    if kinds.is_number(kind):
        found, key = f"if(starts_with(<0>, '['), {found}, NULL)", duck("CAST(<0> AS BIGINT)", key)
    elif kind == kinds.TEXT:
        found = f"if(starts_with(<0>, '{{'), {found}, NULL)"
    step = "replace(replace(CAST(<0> AS VARCHAR), '~', '~0'), '/', '~1')"
    return trees.each_once(found, container, duck(step, text(key) if is_variant(key) else key))


def _for_each(node: Expr) -> Expr:
    """FILTER and TRANSFORM."""
    function = node.expression
    if not isinstance(function, exp.Lambda) or len(function.expressions) != 1:
        raise unsupported("FILTER or TRANSFORM without a lambda expression of one argument")
    if isinstance(node, exp.ArrayFilter):
        verb, body = "list_filter", duck("CAST(<0> AS BOOLEAN)", scalar(function.this))
    else:
        verb, body = "list_transform", as_element(function.this)
    template = f"to_json({verb}(<0>, lambda <1>: <2>))"
    return duck(template, as_list(node.this), function.expressions[0], body)


def _with_keys(arguments: list[Expr], *, keep: bool) -> Expr:
    if len(arguments) < 2:
        raise compilation_error("OBJECT_PICK and OBJECT_DELETE take an object and keys.", 938)
    whole, *keys = arguments
    # A key may be an array of keys.
    as_items = f"if(starts_with(_x, '['), {json_sql.items('_x')}, [_x])"
    items = duck_list("flatten([", [once(as_items, as_json(key)) for key in keys], "])")
    names = duck(f"[{json_sql.scalar('_k')} FOR _k IN <0>]", items)
    kept = f"list_filter({json_sql.entries('<0>')}, lambda _e: list_contains(<1>, _e[1]) = {keep})"
    return trees.each_once(f"to_json(map_from_entries({kept}))", as_json(whole), names)


def _object(node: Expr) -> Expr:
    entries = []
    for pair in node.expressions:
        key = pair.this
        if isinstance(key, exp.Identifier):
            key = exp.Literal.string(key.name)
        entries.append(duck("row(CAST(<0> AS VARCHAR), <1>)", text(key), as_json(pair.expression)))
    if not entries:
        return duck("json_object()")
    keep = "true" if isinstance(node, exp.JSONObject) else "_e[2] IS NOT NULL"
    kept = f"list_filter(<0>, lambda _e: _e[1] IS NOT NULL AND {keep})"
    made = json_sql.sorted_keys(f"to_json(map_from_entries({kept}))")
    return duck(made, duck_list("[", entries, "]"))


def json_path(path: Expr) -> Expr:
    if not isinstance(path, exp.JSONPath):
        return duck("('$' || CASE WHEN <0> LIKE '[%' THEN '' ELSE '.' END || <0>)", path)
    steps = "$"
    for step in path.expressions[1:]:
        if isinstance(step, exp.JSONPathSubscript) and isinstance(step.this, int):
            steps += f"[{step.this}]"
        elif isinstance(step.this, str):
            steps += '."' + step.this.replace("\\", "\\\\").replace('"', '\\"') + '"'
        else:
            raise unsupported("wildcards in a path")
    return exp.Var(this=duck_literal(steps))


def _coerce_operands(node: Expr) -> None:
    """Converts each VARIANT operand to what the node works on."""
    if isinstance(node, exp.If) and is_variant(node.this) and not _is_simple_case(node.parent):
        _cast(node.this, "BOOLEAN")
    if choices := branches(node):
        _align(choices)
        if _is_simple_case(node):
            _align([node.this, *(when.this for when in node.args["ifs"])])
        elif isinstance(node, exp.DecodeCase):
            _align([node.expressions[0], *node.expressions[1:-1:2]])
        return
    if isinstance(node, exp.In) and node.args.get("query"):
        _align_with_query(node)
        return
    if isinstance(node, exp.ArgMax | exp.ArgMin) and is_variant(node.expression):
        swap(node.expression, lambda key: duck(_SORT_KEY, key))
    children = list(node.iter_expressions())
    if isinstance(node, exp.Func):
        children = [operand for child in children for operand in trees.operands(child)]
    variants = [child for child in children if is_variant(child)]
    if not variants or isinstance(node, exp.If):
        return
    if isinstance(node, _EQUALITIES):
        if not trees.is_assignment(node):
            _align(children, keep=node.this if isinstance(node, exp.Nullif) else None)
            if len(variants) == len(children) and not isinstance(node, exp.Nullif):
                for child in variants:
                    swap(child, lambda value: duck(json_sql.comparable("<0>"), value))
    elif isinstance(node, coercions.ORDERINGS):
        _align(children)
        for child in variants if len(variants) == len(children) else ():
            swap(child, lambda value: duck(_SORT_KEY, value))
    elif isinstance(node, _NUMERIC + _LOGICAL):
        for child in variants:
            _cast(child, "DOUBLE" if isinstance(node, _NUMERIC) else "BOOLEAN")
    elif isinstance(node, (exp.Func, *_TEXTUAL)) and not isinstance(node, _TAKES_VARIANT):
        converts_them = trees.note(node, trees.TEMPLATE) or (
            isinstance(node, exp.Anonymous)
            and node.name.upper() in (*library.DEFINED, "AS_DECIMAL", "AS_NUMBER")
        )
        for child in () if converts_them else variants:
            swap(child, text if kinds.of(node) == kinds.TEXT else scalar)


def _is_simple_case(node: Expr | None) -> bool:
    return isinstance(node, exp.Case) and node.this is not None


def _cast(node: Expr, duck_type: str) -> None:
    kind = kinds.of_duck_type(duck_type)
    swap(node, lambda value: kinds.noted(duck(f"CAST({_TEXT} AS {duck_type})", value), kind))


def _align(operands: list[Expr], keep: Expr | None = None) -> None:
    """Where VARIANT meets another type, it takes that type."""
    plain = [o for o in operands if not is_variant(o) and not isinstance(o, exp.Null)]
    variants = [operand for operand in operands if is_variant(operand)]
    if not plain or not variants:
        return
    if keep is not None and is_variant(keep):
        swap(plain[0], as_json)
        return
    model = plain[0]
    for variant in variants:
        if model.is_number and model.is_int and len(model.name or model.this.name) > 15:
            _cast(variant, "HUGEINT")
        elif model.is_number and any(variant is b for b in branches(variant.parent or model)):
            swap(variant, lambda value: kinds.noted(duck(_EXACT_DOUBLE, value), kinds.FLOAT))
        elif model.is_number:
            _cast(variant, "DOUBLE")
        elif kinds.of(model) in (kinds.TEXT, *kinds.DATETIMES):
            swap(variant, scalar)
        elif kinds.is_fixed(kinds.of(model)) and not branches(variant.parent or model):
            _cast(variant, kinds.fixed(12))  # In the other's own type, 1.4 would equal 1.
        else:
            swap(variant, lambda value: duck(f"cast_to_type({_TEXT}, <1>)", value, model.copy()))


def _align_with_query(node: exp.In) -> None:
    query = node.args["query"]
    if is_variant(node.this) and not is_variant(query):
        _align([node.this, query])
    elif is_variant(query) and not is_variant(node.this):
        value = duck(f"cast_to_type({_TEXT}, <1>)", trees.column("_value"), node.this.copy())
        query.set("this", trees.select([value], trees.subquery(query.this, "_listed", ["_value"])))


def _sort_by_value(order: exp.Order, types: Types) -> None:
    query = order.parent
    for item in order.expressions:
        key = item.this
        if key.is_int and isinstance(query, exp.Query):
            name, kind = ([*types.shape(query)[int(key.name) - 1 :], ("", "")])[0]
            if kind != kinds.VARIANT:
                continue
            key = trees.column(name)
        elif not is_variant(key):
            continue
        if isinstance(query, exp.SetOperation):
            raise unsupported("sorting a UNION by a VARIANT", "Cast the column, or use a subquery.")
        if isinstance(query, exp.Select) and isinstance(key, exp.Column) and not key.table:
            # Inside an expression, a column would hide the alias that is meant.
            named = (selected for selected in query.expressions if isinstance(selected, exp.Alias))
            meant = [alias for alias in named if alias.alias == key.name]
            key = meant[0].this.copy() if meant else key
        item.set("this", duck(_SORT_KEY, key))
