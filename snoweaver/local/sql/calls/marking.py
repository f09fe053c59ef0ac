"""Finds the function calls in a statement, and marks each to be replaced by its results.

DuckDB is free to evaluate an expression twice or not at all, and translation repeats arguments.
A handler may send a POST, so it never runs inside DuckDB: see `lowering`.
"""

from dataclasses import dataclass
from typing import TypeVar

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import FUNCTIONS, TABLE_FUNCTIONS, Builtin
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError, compilation_error, unsupported
from snoweaver.local.sql import strictness, trees
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.parsing import NOT_BUILT_IN
from snoweaver.local.syntax.types import parse_type

E = TypeVar("E", bound=Expr)

_MARK = "once per row"


@dataclass(frozen=True, eq=False)
class OncePerRow:
    """Marks an expression that is computed once for each row. Copies of it share the value."""

    overloads: tuple[CatalogEntry, ...] = ()
    builtin: Builtin | None = None

    def __deepcopy__(self, memo: object) -> "OncePerRow":
        return self

    @property
    def is_call(self) -> bool:
        return bool(self.overloads or self.builtin)


def mark_of(node: Expr) -> OncePerRow | None:
    found = trees.note(node, _MARK)
    return found if isinstance(found, OncePerRow) else None


def marked(node: E) -> E:
    node.meta.setdefault(_MARK, OncePerRow())
    return node


def is_call(node: Expr) -> bool:
    return bool((mark := mark_of(node)) and mark.is_call)


def has_call(root: Expr) -> bool:
    return any(map(is_call, root.walk()))


def has_routine(root: Expr) -> bool:
    return any((mark := mark_of(node)) and mark.overloads for node in root.walk())


def arguments(call: Expr) -> list[tuple[str, Expr]]:
    """Each argument with its name, which is empty when it is given by position."""
    return [
        (node.this.name.upper(), node.expression) if isinstance(node, exp.Kwarg) else ("", node)
        for node in call.expressions
    ]


def misplaced(place: str) -> EngineError:
    return unsupported(
        f"calling a function in {place}, where it could not run exactly once for each row",
        "Compute the value in a subquery or a CTE first.",
    )


def mark_calls(plan: StatementPlan, context: Context, tree: Expr) -> None:
    """Marks the calls to compute once per row. Names resolve in the context's schema."""
    by_position: dict[object, OncePerRow] = {}
    for node in trees.leaves_first(tree):
        if isinstance(node, exp.CurrentUser | exp.CurrentRole):
            node = node.replace(exp.Anonymous(this=node.sql_name()))
        if isinstance(node, exp.Anonymous):
            _mark_call(plan, context, node)
            # The parser copies some arguments, and what was written once is one call.
            if (mark := mark_of(node)) and (start := trees.note(node, "start")):
                node.meta[_MARK] = by_position.setdefault(start, mark)
        if name := trees.note(node, NOT_BUILT_IN):
            _require_known(node, str(name))


def _require_known(call: Expr, name: str) -> None:
    if not (mark_of(call) or name in FUNCTIONS or name in TABLE_FUNCTIONS):
        source = call.parent.parent if isinstance(call.parent, exp.Dot) else call.parent
        raise strictness.unknown_function(
            name, in_from=isinstance(source, exp.TableFromRows | exp.Lateral | exp.Table)
        )


def _mark_call(plan: StatementPlan, context: Context, call: exp.Anonymous) -> None:
    is_qualified = isinstance(call.parent, exp.Dot) and call.arg_key == "expression"
    whole = call.parent if is_qualified and call.parent else call
    prefix = whole.this.find_all(exp.Identifier, bfs=False) if is_qualified else ()
    last = call.name if isinstance(call.this, exp.Identifier) else call.name.upper()
    parts = [*(part.name for part in prefix), last]
    if builtin := FUNCTIONS.get(".".join(parts)):
        call.meta.pop(NOT_BUILT_IN, None)
        whole.replace(call)
        if not _bind_constant(plan, call, builtin):
            call.meta[_MARK] = OncePerRow(builtin=builtin)
        return
    if len(parts) == 1 and not context.schema:
        return
    if parts[0] == "SNOWFLAKE" and len(parts) > 2:
        raise unsupported(f"the function {'.'.join(parts)}")
    name = context.resolve(parts)
    if overloads := context.catalog.overloads("FUNCTION", name):
        if any(isinstance(a, exp.Kwarg) and a.this.args.get("quoted") for a in call.expressions):
            raise compilation_error("The name of a named argument cannot be double-quoted.")
        call.meta[_MARK] = OncePerRow(tuple(overloads))
        whole.replace(call)
    elif context.catalog.overloads("PROCEDURE", name):
        if isinstance(whole.parent, exp.TableFromRows):
            raise unsupported("a procedure in FROM", "Use CALL, then RESULT_SCAN.")
        raise compilation_error(f"Unknown function {last}. It is a procedure: use CALL.", 2140)
    elif len(parts) > 1 and name.schema != "INFORMATION_SCHEMA":
        raise compilation_error(f"Unknown user-defined function {name}.", 2141)


def _bind_constant(plan: StatementPlan, call: exp.Anonymous, builtin: Builtin) -> bool:
    """A built-in with constant arguments runs once, and may then stand anywhere."""
    constant = all(a.is_string or isinstance(a, exp.Placeholder) for a in call.expressions)
    conditional = call.expressions and call.find_ancestor(exp.Case, exp.If, exp.Coalesce)
    if not constant or (conditional and call.parent_select):
        return False
    values = [a.name if a.is_string else plan.binds[a.name] for a in call.expressions]
    bind, returns = plan.bind(None), parse_type(builtin.returns)
    call.replace(trees.cast(exp.ParseJSON(this=bind) if returns.is_json else bind, returns))

    def run() -> None:
        plan.binds[bind.name] = builtin.call(plan.context, call.name, values)

    if values or call.name.upper().startswith("SYSTEM$"):
        plan.steps.append(run)
    else:
        run()  # It only reads the session, and a table function's argument may need it now.
    return True
