"""Reads each place in a pipeline that holds SQL, and checks what it refers to."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from snoweaver.errors import Problem
from snoweaver.project.pipelines.graph import Graph
from snoweaver.project.pipelines.models import HANDLERS, PipelineSettings
from snoweaver.project.pipelines.pipeline_file import PipelineFile
from snoweaver.project.pipelines.sql_templates import has_lookup, read_sql, read_text
from snoweaver.project.pipelines.sql_text import UNKNOWN, Lookup, Sql, SqlMistake
from snoweaver.project.sql_names import RESERVED_WORDS
from snoweaver.project.wording import describe, suggest
from snoweaver.project.yaml.source import KeyPath, dotted

_CONFIG_PATH = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[\d+\])*", re.ASCII)
_KEYWORDS = RESERVED_WORDS | {"CASE", "WHEN", "ESCAPE", "LIMIT", "OFFSET", "COLLATE"}
_VALUE_WORDS = ("TRUE", "FALSE", "LOCALTIME", "LOCALTIMESTAMP")
_ALLOWED_IN_WHEN = re.compile(
    r"SYSTEM\$(STREAM_HAS_DATA|GET_PREDECESSOR_RETURN_VALUE)|AND|OR|NOT|IN|BETWEEN|(TRY_)?CAST"
    r"|NUMBER|NUMERIC|DECIMAL|VARCHAR|TO_(NUMBER|NUMERIC|DECIMAL|DOUBLE|BOOLEAN|VARCHAR|CHAR)"
)
_STATE_FUNCTIONS = ("SYSTEM$PREDECESSORS_STATE", "SYSTEM$TASK_COMPLETION_STATE")

# Gives a mistake in SQL the file and line where that SQL is written.
Locate = Callable[[SqlMistake], Problem]
Parse = Callable[[str, dict[str, Any]], list[Sql]]


class SqlReader:
    """Each method takes the key's path, which says what the SQL there may refer to."""

    def __init__(self, file: PipelineFile, settings: PipelineSettings, graph: Graph) -> None:
        self.file, self.settings, self._graph = file, settings, graph
        # Each task whose output is read, with a key that reads it.
        self.producers: dict[str, KeyPath] = {}

    def statements(self, path: KeyPath, text: str) -> list[Sql]:
        return self._read(path, text, partial(self._in_yaml, path))

    def sql_file(self, path: KeyPath, written: str) -> list[Sql]:
        file = self.file.existing_file(path, written)
        text = self.file.files.read_text(file, self.file.report) if file else None
        if file is None or text is None:
            return []
        return self._read(path, text, lambda at: Problem(file, at.line, at.cause, at.remedy))

    def expression(self, path: KeyPath, text: str) -> Sql | None:
        statements = self.statements(path, text)
        if len(statements) > 1:
            cause = f"`{dotted(path)}` must be one SQL expression."
            self.file.error(path, cause, "Remove the semicolon.")
        return statements[0] if statements else None

    def argument(self, path: KeyPath, text: str) -> Sql | None:
        expression = self.expression(path, text)
        if expression and _mixes_in_words(expression):
            cause = f"`{dotted(path)}` is SQL, so its own words need quotes."
            self.file.error(path, cause, "Write it like \"'Failed: ' || {{ error() }}\".")
        return expression

    def text(self, path: KeyPath, text: str) -> str | Sql:
        """The text itself, or an expression for it if it uses a value from the run."""
        if not has_lookup(text):
            return text
        locate = partial(self._in_yaml, path)
        found = self._read(path, text, locate, lambda *given: [read_text(*given)])
        return found[0] if found else text

    def condition(self, path: KeyPath, text: str | None) -> Sql | None:
        condition = self.expression(path, text) if text else None
        if condition is None:
            return None
        functions = condition.called_functions()
        refused = [f"{name}()" for name in functions if not _ALLOWED_IN_WHEN.fullmatch(name)]
        refused += ["a query"] * ("SELECT" in condition.tokens)
        refused += ["config()" for lookup in condition.lookups if lookup.function == "config"]
        if called := [name for name in _STATE_FUNCTIONS if name in condition.tokens]:
            cause = f"{called[0]}() is a preview of Snowflake's that `when` does not take."
            self.file.error(path, cause, "Use `run_if`, which writes it for you.")
        elif refused:
            self.file.error(
                path,
                f"Snowflake does not allow {refused[0]} in `when`.",
                "Work the answer out in an earlier task, and compare its output_of() here.",
            )
        return condition

    def _read(self, path: KeyPath, text: str, locate: Locate, parse: Parse = read_sql) -> list[Sql]:
        try:
            statements = parse(text, self.file.project.variables)
        except SqlMistake as mistake:
            self.file.report.error(locate(mistake))
            return []
        if not statements:
            self.file.error(path, f"`{dotted(path)}` holds no SQL.", "Write some, or remove it.")
        for lookup in (lookup for statement in statements for lookup in statement.lookups):
            if fault := self._fault_of(lookup, path):
                self.file.report.error(locate(SqlMistake(lookup.line, *fault)))
        return statements

    def _in_yaml(self, path: KeyPath, mistake: SqlMistake) -> Problem:
        document = self.file.document
        return document.problem(path, mistake.cause, mistake.remedy, text_line=mistake.line)

    def _fault_of(self, lookup: Lookup, path: KeyPath) -> tuple[str, str] | None:
        if lookup.function == "config":
            return self._config_fault(lookup.key)
        if lookup.function == "output_of":
            return self._output_fault(lookup.key, path)
        if path[0] not in HANDLERS:
            return "error() is known only in `on_failure` and `finally`.", "Move this there."
        return None

    def _config_fault(self, key: str) -> tuple[str, str] | None:
        if not _CONFIG_PATH.fullmatch(key):
            return f"{describe(key)} is not a path into `config`.", "Write it like a.b[0]."
        value: Any = self.settings.config
        for step in re.findall(r"\w+", key):
            try:
                value = value[int(step) if isinstance(value, list) else step]
            except (LookupError, TypeError, ValueError):
                known = value if isinstance(value, dict) else ()
                return f"`config` has no `{key}`.", suggest(step, known, "Add it under `config`.")
        return None

    def _output_fault(self, written: str, path: KeyPath) -> tuple[str, str] | None:
        if path[0] != "tasks":
            cause = f"output_of() cannot be used in `{path[0]}`, which follows no task."
            return cause, "Use it in a task, or pass the value through a table."
        task, producer = str(path[1]), self._graph.find(written)
        if producer is None:
            return f"There is no task {describe(written)}.", self._graph.remedy_for(written)
        if not self._graph.runs_before(producer, task):
            cause = f"`{task}` reads the output of `{producer}`, which does not run before it."
            return cause, "Add it to `after`."
        # A task's condition is evaluated on every target, even where its work is left out.
        reader, source = self.settings.tasks[task], self.settings.tasks[producer]
        for target in self.file.project.target_names:
            if (path[2] == "when" or reader.runs_on(target)) and not source.runs_on(target):
                cause = (
                    f"`{task}` reads the output of `{producer}`, which does nothing on {target}."
                )
                if path[2] == "when":
                    return cause, f"Add {target} to its `targets`: `when` is read on every target."
                return cause, "Give both tasks the same `targets`."
        self.producers.setdefault(producer, path)
        return None


def _mixes_in_words(expression: Sql) -> bool:
    """Whether it looks like unquoted prose, as in `Failed: {{ error() }}`."""
    opening = expression.tokens[:2]
    if opening != [UNKNOWN] and all(token == UNKNOWN or _is_plain(token) for token in opening):
        return True
    return any(
        token == UNKNOWN and _is_plain(before)
        for before, token in pairwise(token for token in expression.tokens if token != ":")
    )


def _is_plain(token: str) -> bool:
    return token.isalpha() and token not in _KEYWORDS and token not in _VALUE_WORDS
