"""Compares what a job did with what its case expects."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

from snoweaver.project.models.tests import Expectation, ExpectedRequest
from snoweaver.project.yaml.scalars import Unquoted
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.values import loads
from snoweaver.testing.environments import Observed
from snoweaver.testing.matching import ANY, difference, fits
from snoweaver.testing.remote import absolute
from snoweaver.testing.tables import comparable_columns, comparable_rows, same_instant

_NAMES_LISTED = 10


@dataclass(frozen=True)
class Failure:
    message: str
    # Lines that start with `-` were expected, and those with `+` are what happened.
    diff: str = ""


@dataclass(frozen=True)
class CaseResult:
    job: str
    name: str
    # Where the case is written, from the project's root.
    file: str
    line: int
    passed: bool
    seconds: float
    failures: list[Failure]
    # The recording that this run wrote.
    recorded: str | None = None


def error_failures(expect: Expectation, observed: Observed) -> list[Failure]:
    """Failures of the run itself. If there is one, other differences just follow from it."""
    if observed.faults:
        return list(map(Failure, observed.faults))
    if observed.error and not expect.error:
        return [Failure(f"The job failed: {observed.error}")]
    if expect.error and not observed.error:
        return [Failure(f"The job succeeded, but should fail with: {expect.error}")]
    if expect.error and not fits(f"{ANY}{expect.error}{ANY}", observed.error):
        return list(_compare("The error", expect.error, observed.error))
    return []


def judge(expect: Expectation, observed: Observed) -> list[Failure]:
    if failures := error_failures(expect, observed):
        return failures
    given = expect.model_fields_set
    if expect.requests is not None:
        failures += _requests(expect.requests, observed.requests)
    if "output" in given:
        failures += _compare("The output", expect.output, observed.output)
    if "output_includes" in given:
        failures += _compare("The output", expect.output_includes, observed.output, more_keys=True)
    if "rows" in given:
        failures += _listed_or_counted("What was saved in RESULTS", expect.rows, observed.rows)
    failures += _table(expect, observed)
    if expect.each is not None:
        failures += _compare("The status of the rows", expect.each, observed.each)
    if "cursor" in given and not same_instant(expect.cursor, observed.cursor):
        failures += _compare("The saved cursor", expect.cursor, observed.cursor)
    staged = {path.lstrip("/"): text for path, text in expect.files.items()}
    failures += _files("the stage", staged, observed.files)
    remote = {path: file.content for path, file in observed.remote_files.items()}
    wanted = {absolute(path): text for path, text in expect.remote_files.items()}
    return [*failures, *_files("the server", wanted, remote)]


def _listed_or_counted(
    what: str, expected: int | list[Any], actual: list[Any]
) -> Iterator[Failure]:
    return _compare(what, expected, len(actual) if isinstance(expected, int) else actual)


def _table(expect: Expectation, observed: Observed) -> Iterator[Failure]:
    yield from _compare("A column", *comparable_columns(expect.columns, observed.columns))
    if isinstance(expect.table, int):
        yield from _compare("The table's count of rows", expect.table, len(observed.table))
    elif expect.table is not None:
        yield from _compare("The table", *comparable_rows(expect.table, observed.table))
    if expect.rejects is not None:
        yield from _listed_or_counted("What was rejected", expect.rejects, observed.rejects)


def _compare(
    what: str, expected: Any, actual: Any, *, more_keys: bool = False
) -> Iterator[Failure]:
    if diff := difference(expected, actual, more_keys=more_keys):
        yield Failure(f"{what} differs.", diff)


def _requests(expected: list[ExpectedRequest], sent: list[dict[str, Any]]) -> Iterator[Failure]:
    if len(expected) != len(sent):
        lines = [each.get("command") or f"{each['method']} {each['url']}" for each in sent]
        yield Failure(
            f"The job made {len(sent)} request{'s' * (len(sent) != 1)}, "
            f"and the case expects {len(expected)}.",
            "\n".join(f" {line}" for line in lines[:_NAMES_LISTED]),
        )
        return
    for number, (wanted, request) in enumerate(zip(expected, sent, strict=True), 1):
        for key in ExpectedRequest.model_fields:
            if key in wanted.model_fields_set:
                pair = _comparable(key, getattr(wanted, key), request)
                yield from _compare(f"`{key}` of request {number}", *pair)


def _comparable(key: str, expected: Any, request: Mapping[str, Any]) -> tuple[Any, Any]:
    if key == "path":
        return expected, urlsplit(request["url"]).path
    if key == "params":
        return _as_fields(expected), _fields(urlsplit(request["url"]).query)
    headers = {name.lower(): value for name, value in request.get("headers", {}).items()}
    if key == "headers":
        named = (name for name in expected if expected[name] is None or name.lower() in headers)
        return expected, {name: headers.get(name.lower()) for name in named}
    if key == "body" and isinstance(expected, dict | list) and request["body"]:
        if "x-www-form-urlencoded" in headers.get("content-type", ""):
            return _as_fields(expected), _fields(request["body"])
        with suppress(JobError):
            return expected, loads(request["body"])
    return expected, request[key]


def _fields(query: str) -> dict[str, Any]:
    fields = parse_qs(query, keep_blank_values=True)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def _as_fields(expected: Any) -> Any:
    """In a query or a form every value is text, a null is left out, and a list repeats."""
    if isinstance(expected, dict):
        return {name: _as_fields(v) for name, v in expected.items() if v not in (None, [])}
    if isinstance(expected, list):
        return _as_fields(expected[0]) if len(expected) == 1 else list(map(_as_fields, expected))
    if isinstance(expected, Unquoted) and expected.lower() in ("true", "false"):
        return expected.lower()
    return str(expected)


def _files(
    place: str, expected: Mapping[str, str | None], actual: Mapping[str, bytes | None]
) -> Iterator[Failure]:
    for path, text in expected.items():
        if text is None:
            if path in actual:
                yield Failure(f"{path} is on {place}, and should not be.")
        elif path not in actual:
            there = ", ".join(sorted(actual)[:_NAMES_LISTED]) or "no files"
            yield Failure(f"{path} is not on {place}, which has {there}.")
        else:
            content = (actual[path] or b"").decode(errors="replace")
            yield from _compare(f"{path} on {place}", text, content)
