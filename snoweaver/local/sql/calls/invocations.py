"""The steps that feed a frame's rows to a function and store what it gives back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import Expr, exp

from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error
from snoweaver.local.handlers import functions
from snoweaver.local.handlers.binding import Binding, bind
from snoweaver.local.handlers.loading import load
from snoweaver.local.result import Column
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.calls import marking
from snoweaver.local.sql.calls.frames import Frame
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.trees import fresh_name
from snoweaver.local.syntax.names import Name, quoted
from snoweaver.local.syntax.types import SqlType, from_duck, parse_type, result_from_duck


class _Invocation:
    def __init__(self, plan: StatementPlan, call: Expr, guard: Expr | None) -> None:
        mark = marking.mark_of(call)
        assert mark
        self._plan = plan
        self._mark = mark
        self._function = call.name
        self._arguments = [(name, fresh_name(), value) for name, value in marking.arguments(call)]
        # What the frame must compute. An argument is not evaluated where the guard is false.
        self.inputs: dict[str, Expr] = {
            column: exp.Case(ifs=[exp.If(this=guard.copy(), true=value.copy())])
            if guard
            else value.copy()
            for _, column, value in self._arguments
        }

    def _bind(self, table: Name, overloads: tuple[CatalogEntry, ...]) -> Binding:
        types = dict(self._plan.table_columns(table))
        given = [
            (name, SqlType("NULL") if self._is_null(value) else from_duck(types[column]))
            for name, column, value in self._arguments
        ]
        binding = bind(self._plan.context, overloads, given)
        load(self._plan.context, binding.routine)
        return binding

    def _is_null(self, value: Expr) -> bool:
        is_bind = isinstance(value, exp.Placeholder)
        return isinstance(value, exp.Null) or (is_bind and self._plan.binds[value.name] is None)

    def _reader(
        self, table: Name, binding: Binding, where: str = ""
    ) -> Callable[[], list[list[Any]]]:
        """Reads the handler's arguments. Those that need Snowflake's own casts get them first."""
        plan, types = self._plan, dict(self._plan.table_columns(table))
        given, casts = list(binding.given), []
        for name, wanted, _ in binding.routine.parameters:
            if (position := binding.positions.get(name)) is None:
                continue
            column, kind = self._arguments[position][1], kinds.of_duck_type(wanted.duck)
            found = kinds.of_duck_type(types[column])
            if found not in ("", kind) and (
                found == kinds.TZ or kind in (kinds.TEXT, kinds.VARIANT)
            ):
                casts.append(trees.aliased(kinds.cast(trees.column(column), kind), column))
                given[position] = wanted
        source = table.quoted
        if casts:
            converted = trees.select([exp.Star(replace=casts)], trees.table(table))
            source = f"({plan.translate(converted).sql})"
        read = replace(binding, given=given).read
        return partial(read, plan.context, self._columns(), f"FROM {source} {where}")

    def _columns(self) -> list[str]:
        return [quoted(column) for _, column, _ in self._arguments]


class ScalarInvocation(_Invocation):
    def __init__(self, plan: StatementPlan, call: Expr, guard: Expr | None, name: str) -> None:
        super().__init__(plan, call, guard)
        self.name = name
        self._guard = fresh_name()
        self.inputs[self._guard] = guard or exp.true()

    def plan_results(self, table: Name) -> Name:
        """A table that will hold one result for each row of `table`."""
        plan, context, builtin = self._plan, self._plan.context, self._mark.builtin
        where = f"WHERE {quoted(self._guard)}"
        if builtin:
            returns = parse_type(builtin.returns)

            def compute() -> list[Any]:
                columns = ", ".join(["1", *self._columns()])
                found = context.connection.run(f"SELECT {columns} FROM {table.quoted} {where}")
                rows = result_from_duck(found).rows
                return [builtin.call(context, self._function, row[1:]) for row in rows]
        else:
            binding = self._bind(table, self._mark.overloads)
            if binding.routine.columns is not None:
                raise compilation_error(
                    f"{self._function} is a table function. Use FROM TABLE({self._function}(...))."
                )
            returns, read = binding.routine.result_type, self._reader(table, binding, where)

            def compute() -> list[Any]:
                return functions.run_scalar(context, binding.routine, read())

        results = plan.scratch([Column(self.name, returns.duck)])
        if returns.base == "TIMESTAMP_TZ":
            plan.mark_offsets_dropped(results, [self.name])

        def run() -> None:
            values = iter(compute())
            wanted = context.duck(f"SELECT {quoted(self._guard)} FROM {table.quoted}")
            plan.insert(results, [returns], ([next(values) if ok else None] for (ok,) in wanted))

        plan.steps.append(run)
        return results


class TableInvocation(_Invocation):
    def __init__(self, plan: StatementPlan, call: Expr, window: exp.Window) -> None:
        super().__init__(plan, call, None)
        self._partition_by = window.args.get("partition_by") or []
        self._keys = [fresh_name() for _ in self._partition_by]
        self.inputs |= {k: e.copy() for k, e in zip(self._keys, self._partition_by, strict=True)}
        self.order: Expr | None = window.args.get("order")

    def join(self, frame: Frame, source: Expr, *, keep_unmatched: bool) -> None:
        """Grows the frame by the function's columns, with a row for each row that it yields."""
        plan, context, inputs = self._plan, self._plan.context, frame.table
        binding = None if self._mark.builtin else self._bind(inputs, self._mark.overloads)
        if binding is None or (declared := binding.routine.columns) is None:
            raise compilation_error(f"{self._function} is not a table function.")
        renamed = source.alias_column_names
        names = [*renamed, *(name for name, _ in declared[len(renamed) :])]
        outputs = {name: fresh_name() for name in names}
        types = [SqlType("NUMBER"), SqlType("BOOLEAN"), *(t for _, t in declared)]
        listed = zip(["_input", "_at_end", *outputs.values()], types, strict=False)
        results = plan.scratch([Column(name, type_.duck) for name, type_ in listed])
        read = self._reader(inputs, binding)

        def run() -> None:
            rows = read()
            keys = ", ".join(["''", *(f"{quoted(key)}::VARCHAR" for key in self._keys)])
            partitions: dict[object, list[int]] = {}
            for index, key in enumerate(context.duck(f"SELECT {keys} FROM {inputs.quoted}")):
                partitions.setdefault(key, []).append(index)
            yielded = functions.run_table(context, binding.routine, rows, partitions.values())
            plan.insert(results, types, yielded)

        plan.steps.append(run)
        # A row from end_partition belongs to no input row, and keeps only the partition's columns.
        shared = {key.name for key in self._partition_by if isinstance(key, exp.Column)}
        carried = [
            quoted(kept)
            if name in shared
            else f"if(_at_end, NULL, {quoted(kept)}) AS {quoted(kept)}"
            for columns in frame.sources.values()
            for name, kept in columns.items()
        ]
        frame.table = plan.materialize(
            trees.duck(
                f"SELECT {', '.join([*carried, *map(quoted, outputs.values())])} "
                f"FROM (SELECT *, row_number() OVER () - 1 AS _input FROM {inputs.quoted}) "
                f"{'LEFT' if keep_unmatched else ''} JOIN "
                f"(SELECT *, row_number() OVER () AS _output FROM {results.quoted}) USING (_input) "
                "ORDER BY _input, _output"
            )
        )
        typed = zip(outputs.values(), declared, strict=False)
        plan.mark_offsets_dropped(
            frame.table, [c for c, (_, t) in typed if t.base == "TIMESTAMP_TZ"]
        )
        frame.sources[source.alias] = outputs
        frame.count += 1
