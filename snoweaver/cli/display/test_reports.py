"""Prints a test call's steps, and the results of test cases."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.text import Text

from snoweaver.cli.display.output import Format, print_styled, print_value, safe, say
from snoweaver.cli.display.requests import request_lines
from snoweaver.value_text import counted, to_json

if TYPE_CHECKING:
    from snoweaver.testing.assertions import CaseResult
    from snoweaver.testing.calls import TablePreview, TestCall

_LINES_OF_A_STEP = 30
_LINE_LENGTH = 600
_RECORDS_SHOWN = 5
_UNTESTED_NAMED = 10
_TITLES = {"prehook": "pre-hook", "posthook": "post-hook", "result": "call_proc's result"}
_DIFF_STYLES = {"-": "red", "+": "green"}


def print_test_call(call: "TestCall") -> None:
    for step in call.steps:
        _heading(step["seconds"], _TITLES.get(step["step"], step["step"]))
        lines = "\n".join(_step_lines(step)).splitlines()
        for line in lines[:_LINES_OF_A_STEP]:
            _line(_shortened(line))
        if len(lines) > _LINES_OF_A_STEP:
            _line(f"  [... {counted(len(lines) - _LINES_OF_A_STEP, 'more line')}]", "dim")
    if call.error:
        _heading(call.seconds, "failed")
    elif call.rows is None:
        _heading(call.seconds, "output")
        print_value(call.output, Format.TABLE)
    else:
        _heading(call.seconds, f"output: {counted(call.rows, 'row')}")
        # Records that are too large arrive as the start of their text.
        records = call.output[:_RECORDS_SHOWN] if isinstance(call.output, list) else [call.output]
        for record in records:
            _line(_shortened(to_json(record, None)))
        if call.rows > len(records):
            _line(f"  [... {counted(call.rows - len(records), 'more row')}]", "dim")
    if call.table:
        _print_table(call.table, call.seconds)


def _print_table(table: "TablePreview", seconds: float) -> None:
    _heading(seconds, f"would {'load' if table['exists'] else 'create'} {table['name']}")
    width = max((len(column["name"]) for column in table["columns"]), default=0)
    for column in table["columns"]:
        was, note = column["was"], ""
        if table["exists"] and was != column["type"]:
            note = f"  (now {was})" if was else "  (new)"
        _line(f"  {column['name']:{width}}  {column['type']}{note}")
    if table["rejected"]:
        _heading(seconds, f"would reject {counted(table['rejected'], 'record')}")
        for reason in table["reasons"][:_RECORDS_SHOWN]:
            _line(f"  {reason}")


def _step_lines(step: Mapping[str, Any]) -> list[str]:
    details = {key: value for key, value in step.items() if key not in ("step", "seconds")}
    match step["step"]:
        case "skipped":
            return [f"[... {counted(step['count'], 'step')}]"]
        case "log":
            return [step["message"]]
        case "reply" if "stdout" in step:
            streams = (f"{key}:\n{step[key]}" for key in ("stdout", "stderr") if step[key])
            return [f"exit code {step['exit_code']}", *streams]
    return request_lines(details)


def _shortened(line: str) -> str:
    return f"  {line[:_LINE_LENGTH]}{' [...]' * (len(line) > _LINE_LENGTH)}"


def _heading(seconds: float, title: str) -> None:
    print_styled(Text.assemble((f"{seconds:.3f} s  ", "dim"), (safe(title), "bold cyan")))


def _line(text: str, style: str = "") -> None:
    print_styled(Text(safe(text).rstrip(), style))


def print_case(result: "CaseResult") -> None:
    outcome = ("ok    ", "green") if result.passed else ("FAILED", "bold red")
    note = f"  (recorded in {result.recorded})" if result.recorded else ""
    line = Text.assemble(outcome, safe(f"  {result.job}: {result.name}"), (safe(note), "dim"))
    print_styled(line)
    for failure in result.failures:
        _line(f"  {result.file}:{result.line}: {failure.message}")
        for text in failure.diff.split("\n") if failure.diff else ():
            _line(f"    {text}", _DIFF_STYLES.get(text[:1], ""))


def print_totals(results: Sequence["CaseResult"], untested: Sequence[str]) -> None:
    sys.stdout.flush()
    if untested:
        more = len(untested) - _UNTESTED_NAMED
        names = ", ".join(untested[:_UNTESTED_NAMED]) + (f" and {more:,} more" * (more > 0))
        say(f"Without tests: {names}.", "yellow")
    if failed := sum(not result.passed for result in results):
        say(f"{failed:,} of {counted(len(results), 'case')} failed.", "red")
    else:
        say(f"{counted(len(results), 'case')} passed.", "green")
