"""Refuses what DuckDB would run and Snowflake would not, and what DuckDB would run wrongly."""

from sqlglot import Expr, exp

from snoweaver.local.errors import EngineError, compilation_error, mistake_or_gap, unsupported
from snoweaver.local.sql import kinds
from snoweaver.local.syntax.types import from_duck

# Functions of other databases, which people often try.
_FOREIGN_FUNCTIONS = (
    *("STRING_AGG", "GROUP_CONCAT", "BOOL_AND", "BOOL_OR", "IF", "ISNULL", "UNNEST", "STRPOS"),
    *("STRFTIME", "STRPTIME", "DATE_FORMAT", "DATE_SUB", "TODAY", "EPOCH", "EPOCH_MS"),
    *("JSON_EXTRACT", "JSON_EXTRACT_STRING", "JSON_ARRAY_LENGTH", "JSON_VALID", "ARRAY_LENGTH"),
    *("GENERATE_SERIES", "REGEXP_MATCHES", "STRING_SPLIT"),
)
_RANKINGS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile, exp.Lag, exp.Lead)
_GAPS: dict[type[Expr], tuple[str, str]] = {
    **dict.fromkeys(
        (exp.Collate, exp.CollateColumnConstraint), ("collations", "Compare with LOWER or ILIKE.")
    ),
    exp.Connect: ("CONNECT BY", "Use a recursive CTE."),
    exp.MatchRecognize: ("MATCH_RECOGNIZE", ""),
    exp.IntervalSpan: ("interval types", "Write a constant such as INTERVAL '1 year, 2 months'."),
    exp.MaskingPolicyColumnConstraint: ("masking policies", ""),
    exp.ProjectionPolicyColumnConstraint: ("projection policies", ""),
    exp.MultitableInserts: ("INSERT ALL and INSERT FIRST", "Use one INSERT for each table."),
    exp.HistoricalData: ("time travel", ""),
    exp.Changes: ("time travel", ""),
    exp.Tags: ("tags", ""),
    exp.UsingTemplateProperty: ("USING TEMPLATE", "List the columns."),
    exp.RowAccessProperty: ("row access policies", ""),
}
# The syntax of other databases, which sqlglot reads in every dialect.
_FOREIGN_SYNTAX: dict[type[Expr], str] = {
    exp.Filter: "'FILTER'. Use IFF or COUNT_IF",
    exp.AtTimeZone: "'AT TIME ZONE'. Use CONVERT_TIMEZONE",
    exp.SimilarTo: "'SIMILAR TO'. Use RLIKE",
    exp.OnConflict: "'ON CONFLICT'. Use MERGE",
    exp.Returning: "'RETURNING'",
    exp.Comprehension: "'FOR'. Use TRANSFORM",
}
_BITWISE = (exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor)
# Snowflake does not convert text for the first argument of these.
_WANTS_VARIANT = ("ARRAY_CONTAINS", "ARRAY_POSITION", "TO_JSON", "OBJECT_KEYS")


def unknown_function(name: str, *, in_from: bool = False) -> EngineError:
    if name in _FOREIGN_FUNCTIONS:
        return compilation_error(f"Unknown function {name}", 2140)
    return compilation_error(
        f"Unknown {'table ' * in_from}function {name}. "
        f"If it is built into Snowflake, the local engine does not support {name}.",
        2143 if in_from else 2140,
    )


def check_syntax(node: Expr) -> None:
    """Checks a node as it was parsed."""
    if gap := _GAPS.get(type(node)):
        raise unsupported(*gap)
    if foreign := _FOREIGN_SYNTAX.get(type(node)):
        raise _unexpected(foreign)
    match node:
        case exp.DataTypeParam() if not node.this.is_int:
            raise _unexpected(f"'{node.name}'")
        case exp.DataType() if not kinds.of_type(node) or node.is_type("JSON"):
            raise mistake_or_gap(f"Unsupported data type '{node.sql('snowflake')[:60]}'.", 2040)
        case exp.DataType() if node.expressions and kinds.of_type(node) == kinds.VARIANT:
            raise unsupported("structured types")
        case exp.Pivot() if node.args.get("default_on_null"):
            raise unsupported("DEFAULT ON NULL in a PIVOT", "Use COALESCE.")
        case exp.Pivot() if any(f.find(exp.PivotAny, exp.Query) for f in node.fields):
            raise unsupported("a PIVOT whose values are ANY or a subquery", "List the values.")
        case exp.Join() if node.method == "ASOF":
            raise unsupported("ASOF JOIN", "Use a join with QUALIFY.")
        case exp.Generator() if node.args.get("timelimit"):
            raise unsupported("GENERATOR's TIMELIMIT")
        case exp.RegexpInstr() if node.args.get("group") or "e" in node.text("parameters"):
            raise unsupported("groups in REGEXP_INSTR")
        case exp.RegexpInstr() if (option := node.args.get("option")) and not option.is_int:
            raise unsupported("an option of REGEXP_INSTR that is not a constant")
        case exp.Window() if isinstance(node.this, _RANKINGS):
            if not node.args.get("order") and not node.args.get("alias"):
                raise compilation_error(
                    f"Window function type [{node.this.sql_name()}] requires ORDER BY in window "
                    "specification.",
                    2061,
                )
        case exp.Distinct() if node.args.get("on"):
            raise _unexpected("'ON'. Use QUALIFY")
        case exp.Join() if node.kind in ("SEMI", "ANTI"):
            raise _unexpected(f"'{node.kind}'. Use EXISTS")
        case exp.Except() | exp.Intersect() if not node.args.get("distinct"):
            raise mistake_or_gap(f"Unsupported feature '{node.key.upper()} ALL'.", 2)
        case exp.Limit() if isinstance(node.expression, exp.Binary | exp.Func | exp.Subquery):
            raise mistake_or_gap("LIMIT takes a constant.", 1003)
        case exp.If() if node.arg_key != "ifs" and not node.args.get("false"):
            raise compilation_error("not enough arguments for function IFF.", 938)
        case exp.Select() if node.args.get("distinct") and not node.is_star:
            _check_distinct_order(node)
        case exp.Extract() if kinds.date_part(node.name) in ("MILLISECOND", "MICROSECOND"):
            raise mistake_or_gap(f"'{node.name}' cannot be extracted. Use NANOSECOND.", 2151)
        case exp.Whens():
            _check_merge_cases(node.expressions)
        case exp.Create(this=exp.Table(), expression=exp.Select() as query):
            named = exp.Alias | exp.Column | exp.Star | exp.Parameter | exp.DynamicIdentifier
            if not all(isinstance(item.unnest(), named) for item in query.expressions):
                raise compilation_error("Missing column specification. Name each column.", 2022)
        case exp.ColumnDef() if isinstance(node.parent, exp.Alter):
            if (default := node.find(exp.DefaultColumnConstraint)) and default.this.find(exp.Func):
                raise compilation_error(
                    "Invalid column default expression. An added column takes a constant.", 2263
                )
        case exp.AlterColumn() if node.args.get("default"):
            raise mistake_or_gap("Unsupported feature 'Alter Column Set Default'.", 2)


def check_operator(symbol: str) -> None:
    if symbol == "->>":
        raise unsupported("the pipe operator ->>", "Use RESULT_SCAN.")
    if symbol == "**":
        raise unsupported("the spread operator **")
    if symbol in ("^", "&", "|", "<<", ">>"):
        raise _unexpected(f"'{symbol}'. Use POWER or the BIT functions")


def _unexpected(what: str) -> EngineError:
    return compilation_error(f"syntax error: unexpected {what}.", 1003)


def _check_merge_cases(cases: list[exp.When]) -> None:
    exhausted = set()
    for case in cases:
        if case.args.get("source"):
            raise _unexpected("'BY SOURCE'. Use a separate UPDATE or DELETE")
        if (matched := bool(case.args["matched"])) in exhausted:
            raise compilation_error("Unreachable merge case.", 2045)
        if not case.args.get("condition"):
            exhausted.add(matched)


def _check_distinct_order(select: exp.Select) -> None:
    listed = {n.name.upper() for item in select.expressions for n in item.find_all(exp.Identifier)}
    for item in select.args["order"].expressions if select.args.get("order") else ():
        is_named = isinstance(item.this, exp.Column) and isinstance(item.this.this, exp.Identifier)
        if is_named and item.this.name.upper() not in listed:
            raise compilation_error(f"[{item.this.name}] is not a valid order by expression", 2024)


def check(node: Expr) -> None:
    """Checks a node whose operands' kinds are noted."""
    match node:
        case exp.Sub() if kinds.of(node.expression) in (kinds.NTZ, *kinds.WITH_ZONE):
            raise unsupported("subtracting one timestamp from another", "Use DATEDIFF.")
        case exp.TryCast():
            _check_try(node.this, node)
        case exp.ToNumber() | exp.ToDouble() if node.args.get("safe"):
            _check_try(node.this, node)
        case exp.Anonymous(expressions=[value, *_]):
            name = node.name.upper()
            if name in kinds.CONVERTERS and name.startswith("TRY_"):
                _check_try(value, node)
            elif name in _WANTS_VARIANT:
                require_variant(value, name)
        case exp.JSONExtract() | exp.Bracket() | exp.GetExtract():
            require_variant(node.this, "GET")
        case exp.ObjectAgg():
            require_variant(node.expression, "OBJECT_AGG")
        case exp.Sum() | exp.Avg() if kinds.of(node.this) == kinds.BOOLEAN:
            raise mistake_or_gap(f"Invalid argument types for {node.key.upper()}: (BOOLEAN).", 1044)
        case _ if isinstance(node, _BITWISE) and kinds.of(node.this) == kinds.BINARY:
            raise unsupported("the BIT functions on BINARY")


def require_variant(value: Expr, function: str) -> None:
    if kinds.of(value) == kinds.TEXT:
        raise compilation_error(
            f"Invalid argument types for function '{function}': it takes a VARIANT, not VARCHAR. "
            "Use PARSE_JSON for JSON text, or ::VARIANT for a value.",
            1044,
        )


def _check_try(value: Expr, conversion: Expr) -> None:
    if (kind := kinds.of(value)) not in ("", kinds.TEXT, kinds.of(conversion)):
        raise compilation_error(
            "Function TRY_CAST cannot be used with an argument of type "
            f"{from_duck(kinds.in_duckdb(kind)).base}. Cast it to VARCHAR first.",
            1065,
        )
