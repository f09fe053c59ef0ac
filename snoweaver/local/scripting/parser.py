"""Reads Snowflake Scripting."""

from collections.abc import Callable

from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.scripting import syntax
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.tokens import Kind

MAX_NESTING = 50


def at_block(reader: Reader) -> bool:
    """Whether a block comes next. BEGIN opens a transaction instead when no statement follows."""
    if reader.at("BEGIN"):
        following = reader.peek(1)
        return not (
            following.kind is Kind.END
            or any(reader.at(f"BEGIN {word}") for word in (";", "TRANSACTION", "WORK", "NAME"))
        )
    return reader.at("DECLARE")


def at_task_definition(reader: Reader) -> bool:
    """Whether the next statement may end in a task's body."""
    verbs = ("CREATE", "CREATE OR REPLACE", "CREATE OR ALTER", "ALTER")
    return any(reader.at(f"{verb} TASK") for verb in verbs)


def read_block(reader: Reader) -> syntax.Block:
    return _BlockParser(reader).block()


def read_statement(reader: Reader) -> str:
    """The text of the next statement, which may be or hold a block, up to its semicolon."""
    return _BlockParser(reader).whole_statement()


class _BlockParser:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.depth = 0
        self.loops = 0

    def whole_statement(self) -> str:
        reader, first = self.reader, self.reader.position
        if at_task_definition(reader):
            while not (reader.done or reader.at(";") or reader.accept("AS")):
                reader.until(";", "AS")
                reader.accept("AS USER")
        if at_block(reader):
            self.block()
        elif not (reader.done or reader.at(";")):
            reader.until(";")
        return reader.since(first).text

    def block(self) -> syntax.Block:
        reader = self.reader
        declarations = []
        if reader.accept("DECLARE"):
            while not reader.at("BEGIN"):
                declarations.append(self._declaration())
                reader.expect(";")
        reader.expect("BEGIN")
        body = self._statements("EXCEPTION", "END")
        handlers = []
        if reader.accept("EXCEPTION"):
            while reader.accept("WHEN"):
                names = [reader.identifier()]
                while reader.accept("OR"):
                    names.append(reader.identifier())
                if reader.at("CONTINUE"):
                    raise unsupported("CONTINUE handlers in Snowflake Scripting")
                reader.expect("THEN", "EXIT THEN")
                handlers.append((names, self._statements("WHEN", "END")))
        reader.expect("END")
        return syntax.Block(body, declarations, handlers)

    def _statements(self, *stops: str) -> list[syntax.Statement]:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise unsupported(f"blocks nested more than {MAX_NESTING} deep")
        if any(map(self.reader.at, stops)):
            raise self.reader.unexpected("a statement")
        statements = []
        while not any(map(self.reader.at, stops)):
            if self.reader.done:
                raise self.reader.unexpected(stops[-1])
            if not self.reader.accept("NULL"):
                statements.append(self._statement())
            self.reader.expect(";")
        self.depth -= 1
        return statements

    def _statement(self) -> syntax.Statement:
        reader = self.reader
        if at_block(reader):
            return self.block()
        if reader.peek(1)[:2] == (Kind.SYMBOL, ":="):
            name = reader.identifier()
            reader.next()
            return syntax.Assign(name, reader.until(";").text)
        if word := reader.accept("OPEN", "FETCH", "CLOSE", "ASYNC", "AWAIT", "CANCEL"):
            raise unsupported(f"{word} in Snowflake Scripting", "A FOR loop can read a cursor.")
        if word := reader.accept("BREAK", "EXIT", "CONTINUE", "ITERATE"):
            if not self.loops:
                raise compilation_error(f"{word} stands outside a loop.")
            if not reader.at(";"):
                raise unsupported("loop labels in Snowflake Scripting")
            return syntax.BreakOrContinue(leaves_loop=word in ("BREAK", "EXIT"))
        readers: dict[str, Callable[[], syntax.Statement]] = {
            "LET": self._declaration,
            "IF": self._if,
            "CASE": self._case,
            "FOR": self._for,
            "WHILE": self._while,
            "REPEAT": self._repeat,
            "LOOP": lambda: syntax.Loop(self._loop_body("LOOP")),
            "RETURN": self._return,
            "RAISE": lambda: syntax.Raise(None if reader.at(";") else reader.identifier()),
        }
        word = reader.accept(*readers)
        return readers[word]() if word else self._sql()

    def _declaration(self) -> syntax.Statement:
        reader = self.reader
        name = reader.identifier()
        if reader.accept("CURSOR FOR"):
            return syntax.DeclareQuery(name, reader.until(";").text, is_cursor=True)
        if reader.accept("RESULTSET"):
            query = reader.until(";").text if reader.accept(":=", "DEFAULT") else None
            return syntax.DeclareQuery(name, query, is_cursor=False)
        if reader.accept("EXCEPTION"):
            code, message = -20000, ""
            if reader.accept("("):
                reader.expect("-")
                code = -reader.integer()
                reader.expect(",")
                message = reader.string()
                reader.expect(")")
                if not -20999 <= code <= -20001:
                    raise compilation_error("An exception's number is -20999 to -20001.")
            return syntax.DeclareException(name, code, message)
        inferred = reader.at(":=") or reader.at("DEFAULT")
        kind = None if inferred else reader.until(";", ":=", "DEFAULT").text
        expression = reader.until(";").text if reader.accept(":=", "DEFAULT") else None
        return syntax.Declare(name, kind, expression)

    def _condition(self) -> str:
        self.reader.expect("(")
        text = self.reader.until().text
        self.reader.expect(")")
        return text

    def _if(self) -> syntax.If:
        branches: list[tuple[str, list[syntax.Statement]]] = []
        while not branches or self.reader.accept("ELSEIF"):
            condition = self._condition()
            self.reader.expect("THEN")
            branches.append((condition, self._statements("ELSEIF", "ELSE", "END")))
        otherwise = self._statements("END") if self.reader.accept("ELSE") else []
        self.reader.expect("END IF")
        return syntax.If(branches, otherwise)

    def _case(self) -> syntax.Statement:
        reader = self.reader
        # The subject is worked out once, into a variable that no script would name.
        subject = [] if reader.at("WHEN") else [reader.until("WHEN").text]
        branches = []
        while reader.accept("WHEN"):
            test = reader.until("THEN").text
            reader.expect("THEN")
            condition = f'"case subject" = ({test})' if subject else test
            branches.append((condition, self._statements("WHEN", "ELSE", "END")))
        otherwise = self._statements("END") if reader.accept("ELSE") else []
        reader.expect("END CASE", "END")
        declarations: list[syntax.Statement]
        declarations = [syntax.Declare("case subject", None, text) for text in subject]
        return syntax.Block([syntax.If(branches, otherwise)], declarations, [])

    def _for(self) -> syntax.Statement:
        reader = self.reader
        name = reader.identifier()
        reader.expect("IN")
        if reader.peek(1)[:2] == (Kind.WORD, "DO"):
            source = reader.identifier()
            reader.next()
            return syntax.ForRows(name, source, self._loop_body("FOR"))
        reverse = bool(reader.accept("REVERSE"))
        first = reader.until("TO").text
        reader.expect("TO")
        last = reader.until("DO", "LOOP").text
        closing = "FOR" if reader.expect("DO", "LOOP") == "DO" else "LOOP"
        return syntax.ForRange(name, first, last, reverse, self._loop_body(closing))

    def _while(self) -> syntax.Loop:
        condition = self._condition()
        closing = "WHILE" if self.reader.expect("DO", "LOOP") == "DO" else "LOOP"
        return syntax.Loop(self._loop_body(closing), while_true=condition)

    def _repeat(self) -> syntax.Loop:
        body = self._in_loop("UNTIL")
        condition = self._condition()
        self.reader.expect("END REPEAT")
        return syntax.Loop(body, until_true=condition)

    def _loop_body(self, closing: str) -> list[syntax.Statement]:
        body = self._in_loop("END")
        self.reader.expect(closing)
        return body

    def _in_loop(self, stop: str) -> list[syntax.Statement]:
        self.loops += 1
        body = self._statements(stop)
        self.loops -= 1
        self.reader.expect(stop)
        return body

    def _return(self) -> syntax.Statement:
        if self.reader.accept("TABLE ("):
            name = self.reader.identifier()
            self.reader.expect(")")
            return syntax.ReturnTable(name)
        return syntax.Return(self.reader.until(";").text)

    def _sql(self) -> syntax.SqlStatement:
        reader = self.reader
        if not any(map(reader.at, ("SELECT", "WITH", "CALL", "EXECUTE CODE BUNDLE"))):
            return syntax.SqlStatement(self.whole_statement())
        first, is_query = reader.position, reader.at("SELECT") or reader.at("WITH")
        if reader.at("WITH"):
            reader.until(";", "SELECT", "CALL")
        select_list = reader.position
        reader.until(";", "INTO")
        text, later_tokens = (
            reader.since(first).text,
            reader.tokens[select_list + 1 : reader.position],
        )
        has_subquery = is_query and any(each[:2] == (Kind.WORD, "SELECT") for each in later_tokens)
        if not reader.accept("INTO"):
            return syntax.SqlStatement(text)
        names: list[str] = []
        while not names or reader.accept(","):
            reader.accept(":")
            names.append(reader.identifier())
        if not reader.at(";"):
            text = f"{text} {reader.until(';').text}"
        return syntax.SqlStatement(text, tuple(names), has_subquery)
