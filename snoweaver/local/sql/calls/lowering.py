"""Replaces one SELECT's calls with columns of results, clause by clause.

Each call sees exactly the rows that reach it in SQL's order of evaluation: FROM, WHERE, grouping,
window functions, QUALIFY, ORDER BY with LIMIT, and last the selected columns. A call in a branch
of a conditional sees only the rows that take the branch.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeVar

from sqlglot import Expr, exp

from snoweaver.local.errors import INVALID_IDENTIFIER, EngineError, compilation_error
from snoweaver.local.sql import aliases, trees
from snoweaver.local.sql.calls import frames, invocations, marking
from snoweaver.local.sql.calls.marking import mark_of
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.sequences import is_next_value
from snoweaver.local.sql.trees import fresh_name
from snoweaver.local.syntax.names import Name

_VOLATILE = (exp.Rand, exp.Uuid, exp.Seq1, exp.Seq2, exp.Seq4, exp.Seq8, exp.Randstr, exp.Uniform)

E = TypeVar("E", bound=Expr)
Roots = Callable[[], Iterable[Expr | None]]


def lower(plan: StatementPlan, tree: E) -> E:
    """Plans every call, and changes the tree in place so that it reads their results."""
    if not marking.has_call(tree):
        return tree

    _drop_unused_ctes(tree)
    if any(trees.is_recursive(cte) and marking.has_call(cte) for cte in tree.find_all(exp.CTE)):
        raise marking.misplaced("a recursive CTE")
    for select in _selects_in_order(tree):
        if _has_own_call(select):
            Lowering(plan, select).run()
    if marking.has_call(tree):
        raise marking.misplaced("this part of a statement")
    return tree


class Lowering:
    def __init__(self, plan: StatementPlan, select: exp.Select) -> None:
        self._plan = plan
        self._select = select

    def run(self) -> None:
        try:
            self._run()
        except EngineError as error:
            if not self._may_be_correlated() or error.sql_error_code != INVALID_IDENTIFIER:
                raise
            place = f"a subquery that refers to the query around it ({error.raw_message})"
            raise marking.misplaced(place) from None

    def _run(self) -> None:
        select = self._select
        for node in trees.own_nodes(select):
            if marking.is_call(node) and node.find_ancestor(exp.Lambda, exp.Select) is not select:
                raise marking.misplaced("a lambda")
        frames.name_sources(select)
        self._lower_sources()
        if not _has_own_call(select):
            return
        for node in trees.own_nodes(select):
            # An alias or a condition is copied, and each copy must see the same value.
            nearest = node.find_ancestor(exp.From, exp.Join, exp.Uniform, exp.Randstr, exp.Select)
            if (isinstance(node, _VOLATILE) or is_next_value(node)) and nearest is select:
                marking.marked(node)
        columns = self._columns(exp.Star()) if self._count() else []
        aliases.inline(select, {name.upper() for name in columns}, self._columns)
        self._filter()
        if select.args.get("group") or select.args.get("having") or aliases.aggregates(select):
            self._evaluate(lambda: [*aliases.group_keys(select), *aliases.aggregates(select)])
            if not _has_own_call(select):
                return
            aliases.split_aggregation(select)
            self._filter()
        self._evaluate_windows()
        self._limit()
        self._evaluate(lambda: [*select.expressions, select.args.get("order")])

    def _may_be_correlated(self) -> bool:
        node: Expr = self._select
        while isinstance(node.parent, exp.Subquery | exp.SetOperation):
            node = node.parent
        inside = node.parent
        return inside is not None and not isinstance(inside, exp.From | exp.CTE | exp.DDL)

    def _count(self) -> int:
        return len(trees.sources_of(self._select))

    def _columns(self, star: Expr) -> list[str]:
        query = frames.over(self._select, self._count(), [star.copy()])
        return [column.name for column in self._plan.describe(query)]

    def _lower_sources(self) -> None:
        # Positions are counted from the end, since lowering adds sources at the front.
        for remaining in range(self._count(), 0, -1):
            source = trees.sources_of(self._select)[-remaining]
            if isinstance(source, exp.Values) and marking.has_call(source):
                raise marking.misplaced("VALUES")
            if isinstance(source, exp.Lateral | exp.TableFromRows):
                call = source.this.this if isinstance(source.this, exp.Window) else source.this
                if marking.is_call(call):
                    self._lower_table_function(source, call, remaining)
                    continue
                self._evaluate(call.iter_expressions, remaining)
            join = source.parent
            if isinstance(join, exp.Join) and (on := join.args.get("on")) and marking.has_call(on):
                try:
                    self._evaluate(partial(map, join.args.get, ["on"]), remaining)
                except EngineError as error:
                    if error.sql_error_code != INVALID_IDENTIFIER:
                        raise
                    raise marking.misplaced("ON, with columns of the joined table") from None

    def _lower_table_function(self, source: Expr, call: Expr, remaining: int) -> None:
        select, join = self._select, source.parent
        assert join
        on = join.args.get("on")
        is_filtered = (on and on != exp.true()) or join.args.get("using")
        if is_filtered or join.text("side").upper() not in ("", "LEFT"):
            if source.this.find(exp.Column):
                raise compilation_error(
                    "Unsupported feature 'lateral table function called with OUTER JOIN syntax "
                    "or a join predicate (ON clause)'."
                )
            alias = source.alias
            alone = trees.select([exp.Star()], source.copy())
            source.replace(trees.subquery(alone, alias))
            Lowering(self._plan, alone).run()
            return
        window = source.this if isinstance(source.this, exp.Window) else exp.Window()

        def inputs() -> list[Expr | None]:
            keys = window.args.get("partition_by") or ()
            return [*call.expressions, *keys, window.args.get("order")]

        self._evaluate(inputs, remaining)
        invocation = invocations.TableInvocation(self._plan, call, window)
        frame = self._freeze(remaining, invocation.inputs, {"order": invocation.order})
        invocation.join(frame, source, keep_unmatched=bool(join.text("side")))
        frames.install(select, frame, {})

    def _filter(self) -> None:
        """Each condition's calls see only the rows that passed the conditions before it."""

        def first_pending() -> list[Expr | None]:
            conditions = trees.conjuncts(self._select.args.get("where"))
            return [next(filter(_has_mark, conditions), None)]

        self._evaluate(first_pending)

    def _evaluate_windows(self) -> None:
        select = self._select

        def windows() -> list[Expr]:
            return [node for node in trees.own_nodes(select) if isinstance(node, exp.Window)]

        for window in windows():
            marking.marked(window)
        self._evaluate(windows)
        if qualify := select.args.pop("qualify", None):
            conditions = [*trees.conjuncts(select.args.get("where")), *trees.conjuncts(qualify)]
            trees.set_where(select, conditions)
            self._filter()

    def _limit(self) -> None:
        """Puts the rows in their final order, and keeps only those that LIMIT will."""
        select = self._select
        order, limit = select.args.get("order"), select.args.get("limit")
        if select.args.get("distinct") or not (order or limit):
            return
        self._evaluate(lambda: [select.args.get("order")])
        if _has_own_call(select):
            clauses = {key: select.args.pop(key, None) for key in ("limit", "offset")}
            self._compute([], 0, {**clauses, "order": order})

    def _evaluate(self, roots: Roots, remaining: int = 0) -> None:
        """Computes the marked calls under the roots, over all but the last `remaining` sources."""
        while ready := _ready(roots()):
            self._compute(ready, remaining, {})

    def _compute(
        self, nodes: list[Expr], remaining: int, clauses: Mapping[str, Expr | None]
    ) -> None:
        select = self._select
        if not remaining:
            # These expressions need the original sources, so compute them once all are joined.
            listed = set(map(id, nodes))
            nodes = [*nodes, *(node for node in self._needing_sources() if id(node) not in listed)]
        extras: dict[str, Expr] = {}
        plain: list[str] = []
        scalars = []
        names = {}
        for node in nodes:
            names[mark_of(node)] = name = fresh_name()
            if marking.is_call(node):
                guard = _short_circuit_and(_guards(node))
                scalars.append(invocations.ScalarInvocation(self._plan, node, guard, name))
                extras |= scalars[-1].inputs
            else:
                extras[name] = node.copy()
                plain.append(name)
        frame = self._freeze(remaining, extras, clauses)
        added: dict[Name, list[str]] = {frame.table: plain}
        added |= {scalar.plan_results(frame.table): [scalar.name] for scalar in scalars}
        for node in list(trees.own_nodes(select)):
            if (mark := mark_of(node)) in names:
                node.replace(trees.column(names[mark]))
        frames.install(select, frame, added)

    def _needing_sources(self) -> Iterator[Expr]:
        for node in trees.own_nodes(self._select):
            takes_star = isinstance(node, exp.Func) and not isinstance(node, exp.Count)
            if takes_star and any(isinstance(child, exp.Star) for child in node.iter_expressions()):
                if frames.has_added_columns(self._select):
                    raise marking.misplaced("FROM, beside a function of *")
                yield marking.marked(node)
            elif isinstance(node, exp.Column) and node.name == "rowid" and mark_of(node):
                yield node

    def _freeze(
        self, remaining: int, extras: Mapping[str, Expr], clauses: Mapping[str, Expr | None]
    ) -> frames.Frame:
        """Freezes the leading sources, applying every condition that can be applied to them."""
        select = self._select
        count = self._count() - remaining
        later_joins = (select.args.get("joins") or [])[max(count - 1, 0) :]
        may_filter = not any(join.side in ("RIGHT", "FULL") for join in later_joins)
        applied: list[Expr] = []
        kept: list[Expr] = []
        for condition in trees.conjuncts(select.args.get("where")):
            applies = may_filter and not _has_mark(condition)
            if applies and remaining:
                applies = frames.binds_to(self._plan, select, count, condition)
            (applied if applies else kept).append(condition)
        trees.set_where(select, kept)
        return frames.freeze(self._plan, select, count, extras, applied, clauses)


def _has_own_call(select: exp.Select) -> bool:
    return any(map(marking.is_call, trees.own_nodes(select)))


def _has_mark(root: Expr) -> bool:
    return any(map(mark_of, trees.own_nodes(root)))


def _ready(roots: Iterable[Expr | None]) -> list[Expr]:
    """The marked nodes whose inputs are all computed. Copies of one call give one node."""
    ready: dict[object, Expr] = {}
    for root in roots:
        for node in trees.own_nodes(root) if root and not isinstance(root, exp.Query) else ():
            if (mark := mark_of(node)) and mark not in ready:
                inputs = [*node.iter_expressions(), *(_guards(node) if mark.is_call else ())]
                if not any(map(_has_mark, inputs)):
                    ready[mark] = node
    return list(ready.values())


def _short_circuit_and(conditions: list[Expr]) -> Expr | None:
    """Like AND, but a condition is tried only where those before it hold."""
    joined: Expr | None = None
    for condition in reversed(conditions):
        joined = exp.Case(ifs=[exp.If(this=condition, true=joined or exp.true())])
    return joined


def _guards(call: Expr) -> list[Expr]:
    """The conditions under which the conditionals around a call need its value."""
    guards: list[Expr] = []
    node = call
    while (parent := node.parent) and not trees.note(node, aliases.UNCONDITIONAL):
        if isinstance(parent, exp.Select | exp.AggFunc | exp.Window | exp.WithinGroup):
            break
        guards[:0] = _branch_conditions(parent, node)
        node = parent
    return guards


def _branch_conditions(parent: Expr, child: Expr) -> list[Expr]:
    def fails(condition: Expr) -> Expr:
        return exp.Not(this=exp.Coalesce(this=holds(condition), expressions=[exp.false()]))

    def holds(condition: Expr) -> Expr:
        when = condition.parent
        case = when.parent if when and when.arg_key == "ifs" else None
        if case and case.this:
            return exp.EQ(this=operand(case.this), expression=operand(condition))
        return trees.cast(condition.copy(), "BOOLEAN")

    def operand(value: Expr) -> Expr:
        return exp.Paren(this=value.copy())

    def is_null(value: Expr) -> Expr:
        return exp.Is(this=operand(value), expression=exp.Null())

    key, index = child.arg_key, child.index or 0
    match parent:
        case exp.If() if key != "this":
            return [holds(parent.this) if key == "true" else fails(parent.this)]
        case exp.Nvl2() if key != "this":
            return [is_null(parent.this) if key == "false" else exp.Not(this=is_null(parent.this))]
        case exp.Case() if key != "this":
            whens = parent.args["ifs"]
            return [fails(when.this) for when in (whens[:index] if key == "ifs" else whens)]
        case exp.Coalesce() if key != "this":
            return [is_null(value) for value in [parent.this, *parent.expressions[:index]]]
        case exp.DecodeCase() if index > 1:
            subject, *rest = parent.expressions
            tests: list[Expr] = [
                exp.NullSafeEQ(this=operand(subject), expression=operand(search))
                for search in rest[: index - 1 : 2]
            ]
            taken = [tests.pop()] if index % 2 == 0 else []
            return [*(exp.Not(this=exp.Paren(this=test)) for test in tests), *taken]
    return []


def _selects_in_order(node: Expr) -> list[exp.Select]:
    """Each SELECT after those that it reads."""
    children = sorted(node.iter_expressions(), key=lambda child: not isinstance(child, exp.With))
    found = [select for child in children for select in _selects_in_order(child)]
    return [*found, node] if isinstance(node, exp.Select) else found


def _drop_unused_ctes(tree: Expr) -> None:
    while True:
        tables = [table for table in tree.find_all(exp.Table) if not table.db]
        used = {id(trees.visible_ctes(table).get(table.name)) for table in tables}
        unused = [cte for cte in tree.find_all(exp.CTE) if id(cte) not in used]
        if not unused:
            return
        for cte in unused:
            with_ = cte.parent
            cte.pop()
            if with_ and not with_.expressions:
                with_.pop()
