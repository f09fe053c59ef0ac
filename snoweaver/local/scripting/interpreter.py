"""Runs a Snowflake Scripting block."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from snoweaver.local.core.context import Context
from snoweaver.local.core.task_output import current_output
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.scripting import syntax
from snoweaver.local.scripting.parser import at_task_definition
from snoweaver.local.scripting.variables import LoopRow, Scope, ScriptVariable, bind, variable
from snoweaver.local.syntax.reader import Reader

_COLUMN = "anonymous block"
_DML = ("INSERT", "UPDATE", "DELETE", "MERGE")
_BOOKKEEPING = ("CALL SYSTEM$SET_RETURN_VALUE", "COMMIT", "ROLLBACK")
NO_RETURN = Result([Column(_COLUMN)], [(None,)])


class _ExpressionError(EngineError):
    """What `WHEN EXPRESSION_ERROR` catches. Other failures are statement errors."""


class _Raised(EngineError):
    def __init__(self, declared: syntax.DeclareException) -> None:
        super().__init__(f"Uncaught exception of type '{declared.name}': {declared.message}")
        self.declared = declared


class _Returned(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


class _Jumped(Exception):
    def __init__(self, jump: syntax.BreakOrContinue) -> None:
        self.leaves_loop = jump.leaves_loop


def run_block(
    context: Context, block: syntax.Block, arguments: Mapping[str, ScriptVariable] | None = None
) -> Result:
    try:
        _Interpreter(context).run(block, arguments or {})
    except _Returned as returned:
        return returned.result
    return NO_RETURN


class _Interpreter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._counts = {
            name: ScriptVariable(WHOLE_NUMBER) for name in ("SQLROWCOUNT", "ACTIVITY_COUNT")
        }
        self._counts |= {name: ScriptVariable("BOOLEAN") for name in ("SQLFOUND", "SQLNOTFOUND")}
        self._handling: list[EngineError] = []

    def run(self, block: syntax.Block, arguments: Mapping[str, ScriptVariable]) -> None:
        self._block(block, ChainMap({**self._counts, **arguments}))

    def _statements(self, statements: list[syntax.Statement], scope: Scope) -> None:
        self._context.check_interrupt()
        for statement in statements:
            self._statement(statement, scope)

    def _statement(self, statement: syntax.Statement, scope: Scope) -> None:
        match statement:
            case syntax.SqlStatement():
                self._sql(statement, scope)
            case syntax.Block():
                self._block(statement, scope)
            case syntax.Declare(name, kind, expression):
                scope[name] = self._evaluate(expression, scope, kind)
            case syntax.DeclareQuery(name, query, is_cursor=False):
                scope[name] = self._query(query, scope) if query else Result([], [])
            case syntax.DeclareQuery(name) | syntax.DeclareException(name):
                scope[name] = statement
            case syntax.Assign(name, expression):
                self._assign(name, expression, scope)
            case syntax.If(branches, otherwise):
                chosen = next((b for test, b in branches if self._holds(test, scope)), otherwise)
                self._statements(chosen, scope.new_child())
            case syntax.Loop():
                self._loop(statement.body, self._while_rounds(statement, scope))
            case syntax.ForRange():
                self._loop(statement.body, self._counted_rounds(statement, scope))
            case syntax.ForRows():
                self._loop(statement.body, self._row_rounds(statement, scope))
            case syntax.BreakOrContinue():
                raise _Jumped(statement)
            case syntax.Return(expression):
                returned = self._evaluate(expression, scope)
                raise _Returned(Result([Column(_COLUMN, returned.type)], [(returned.value,)]))
            case syntax.ReturnTable(name):
                raise _Returned(self._rows(name, scope))
            case syntax.Raise(name):
                raise self._exception(name, scope)

    def _block(self, block: syntax.Block, outer: Scope) -> None:
        scope = outer.new_child()
        self._statements(block.declarations, scope)
        try:
            self._statements(block.body, scope)
        except EngineError as error:
            caught_by = {"OTHER", _exception_name(error)}
            body = next((body for names, body in block.handlers if caught_by & set(names)), None)
            if body is None:
                raise
            self._handling.append(error)
            try:
                self._statements(body, scope.new_child({**_error_variables(error)}))
            finally:
                self._handling.pop()

    def _exception(self, name: str | None, scope: Scope) -> EngineError:
        if name is None:
            if not self._handling:
                return compilation_error("RAISE needs an exception's name outside a handler.")
            return self._handling[-1]
        declared = scope.get(name)
        if not isinstance(declared, syntax.DeclareException):
            return compilation_error(f"invalid identifier '{name}': no such exception.", 904)
        return _Raised(declared)

    def _note_counts(self, changed: int | None, returned: int) -> None:
        """`changed` is None unless the statement was DML."""
        counts = self._counts
        counts["SQLROWCOUNT"].value = changed
        counts["SQLFOUND"].value = None if changed is None else changed > 0
        counts["SQLNOTFOUND"].value = None if changed is None else changed == 0
        counts["ACTIVITY_COUNT"].value = returned if changed is None else changed

    def _sql(self, statement: syntax.SqlStatement, scope: Scope) -> None:
        if statement.selects_subquery:
            raise compilation_error(
                "INTO clause is not allowed in this context: the select list has a subquery. "
                "Write `name := (SELECT ...)`."
            )
        targets = [variable(scope, name) for name in statement.into]
        result = self._execute(statement.text, scope)
        is_dml = statement.text.upper().startswith(_DML)
        counts = zip(result.columns, result.rows[0], strict=True) if is_dml else ()
        changed = [number for column, number in counts if "multi-joined" not in column.name]
        self._note_counts(sum(changed) if is_dml else None, len(result.rows))
        if not targets:
            if (output := current_output.get()) and not statement.text.upper().startswith(
                _BOOKKEEPING
            ):
                output.note_result(result)
            return
        if len(result.columns) != len(targets):
            raise compilation_error("INTO needs exactly one variable for each column.")
        if len(result.rows) > 1:
            raise EngineError(f"A SELECT INTO expects 1 row, but got {len(result.rows)}.")
        row = result.rows[0] if result.rows else [None] * len(targets)
        for target, column, value in zip(targets, result.columns, row, strict=True):
            if value is not None and column.type != target.type.upper():
                value = self._select(ScriptVariable(column.type, value).sql(), target.type).value
            target.value = value

    def _execute(self, sql: str, scope: Scope) -> Result:
        reader = Reader(sql)
        if reader.at("EXECUTE IMMEDIATE") and not reader.at("EXECUTE IMMEDIATE FROM"):
            reader.expect("EXECUTE IMMEDIATE")
            text = self._evaluate(reader.until("USING").text, scope, "VARCHAR").value
            names = reader.items(reader.identifier) if reader.accept("USING") else []
            reader.end()
            return self._context.execute(text or "", [variable(scope, n).value for n in names])
        # The variables in a task's body are that body's own.
        return self._context.execute(sql if at_task_definition(reader) else bind(sql, scope))

    def _query(self, text: str, scope: Scope) -> Result:
        reader = Reader(text)
        if reader.accept("(") and (inner := reader.until()) and reader.accept(")") and reader.done:
            text = inner.text
        return self._execute(text, scope)

    def _assign(self, name: str, expression: str, scope: Scope) -> None:
        if isinstance(scope.get(name), Result):
            next(level for level in scope.maps if name in level)[name] = self._query(
                expression, scope
            )
        else:
            target = variable(scope, name)
            target.value = self._evaluate(expression, scope, target.type).value

    def _evaluate(
        self, expression: str | None, scope: Scope, kind: str | None = None
    ) -> ScriptVariable:
        if expression is None:
            return ScriptVariable(kind or "VARCHAR")
        return self._select(bind(expression, scope, bare_names=True), kind)

    def _select(self, sql: str, kind: str | None) -> ScriptVariable:
        if kind and kind.upper() == "VARIANT":
            sql = f"TO_VARIANT({sql})"
        elif kind:
            sql = f"CAST(({sql}) AS {kind})"
        try:
            result = self._context.evaluate(f"SELECT {sql}")
        except EngineError as error:
            raise _ExpressionError(error.raw_message, error.sql_error_code) from None
        return ScriptVariable(kind or result.columns[0].type, result.scalar)

    def _holds(self, condition: str, scope: Scope) -> bool:
        return bool(self._evaluate(condition, scope, "BOOLEAN").value)

    def _rows(self, name: str, scope: Scope) -> Result:
        source = scope.get(name)
        if isinstance(source, Result):
            return source
        if not isinstance(source, syntax.DeclareQuery) or source.query is None:
            raise compilation_error(f"'{name}' is neither a cursor nor a RESULTSET.", 904)
        result_set = scope.get(source.query.upper())
        return result_set if isinstance(result_set, Result) else self._query(source.query, scope)

    def _loop(self, body: list[syntax.Statement], rounds: Iterable[Scope]) -> None:
        for scope in rounds:
            try:
                self._statements(body, scope)
            except _Jumped as jump:
                if jump.leaves_loop:
                    return

    def _while_rounds(self, loop: syntax.Loop, scope: Scope) -> Iterator[Scope]:
        for done in count():
            if done and loop.until_true and self._holds(loop.until_true, scope):
                return
            if loop.while_true and not self._holds(loop.while_true, scope):
                return
            yield scope.new_child()

    def _counted_rounds(self, loop: syntax.ForRange, scope: Scope) -> Iterator[Scope]:
        first, last = (
            self._evaluate(end, scope, WHOLE_NUMBER).value for end in (loop.first, loop.last)
        )
        if first is None or last is None:
            raise _ExpressionError("A FOR loop's bounds cannot be NULL.")
        numbers = range(int(first), int(last) + 1)
        for number in reversed(numbers) if loop.reverse else numbers:
            yield scope.new_child({loop.name: ScriptVariable(WHOLE_NUMBER, number)})

    def _row_rounds(self, loop: syntax.ForRows, scope: Scope) -> Iterator[Scope]:
        result = self._rows(loop.source, scope)
        for row in result.rows:
            cells = zip(result.columns, row, strict=True)
            fields = {column.name: ScriptVariable(column.type, value) for column, value in cells}
            yield scope.new_child({loop.name: LoopRow(fields)})


def _exception_name(error: EngineError) -> str:
    if isinstance(error, _Raised):
        return error.declared.name
    return "EXPRESSION_ERROR" if isinstance(error, _ExpressionError) else "STATEMENT_ERROR"


def _error_variables(error: EngineError) -> dict[str, ScriptVariable]:
    code, message = error.sql_error_code, error.raw_message
    if isinstance(error, _Raised):
        code, message = error.declared.code, error.declared.message
    return {
        "SQLCODE": ScriptVariable(WHOLE_NUMBER, code),
        "SQLERRM": ScriptVariable("VARCHAR", message),
        "SQLSTATE": ScriptVariable("VARCHAR", "P0001" if isinstance(error, _Raised) else "P0000"),
    }
