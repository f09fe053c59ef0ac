"""Checks a YAML document against a model, and words each failure for the person who wrote it."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from snoweaver.errors import Problem
from snoweaver.project.models import JOB_TYPES
from snoweaver.project.models.base import choices_of
from snoweaver.project.report import Report
from snoweaver.project.shapes import keys_of, model_at
from snoweaver.project.wording import choose_from, describe, listing, suggest
from snoweaver.project.yaml.source import Document, KeyPath, dotted

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string": ("text", "Put the value in quotes."),
    "bool": ("true or false", "Write `true` or `false`."),
    "int": ("a whole number", "Write digits only."),
    "float": ("a number", "Write it like 30 or 0.5, without a unit."),
    "finite": ("a number", "Write it like 30 or 0.5, without a unit."),
    "list": ("a list", "Write `[a, b]`, or a line with `- ` for each item."),
    "dict": ("a mapping", "Write `key: value` lines, without dashes."),
    "model": ("a mapping", "Write `key: value` lines, without dashes."),
}
_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
_MAX_REPORTED = 200


def validate(
    model: type[M], document: Document, data: Any, report: Report
) -> tuple[M | None, list[KeyPath]]:
    """`data` as `model`, or else None and the path of each failure, which is reported too.

    `data` is the document's, perhaps with some values filled in.
    """
    try:
        return model.model_validate(data), []
    except ValidationError as error:
        failures = error.errors(include_url=False)
    problems = [_explain(model, document, data, failure) for failure in failures[:_MAX_REPORTED]]
    # A misspelt key is one mistake, though it also leaves the right key missing.
    meant = {
        (failure["loc"][:-1], problem.remedy)
        for failure, problem in zip(failures, problems, strict=False)
        if failure["type"] == "extra_forbidden"
    }
    for failure, problem in zip(failures, problems, strict=False):
        at = failure["loc"]
        if not (failure["type"] == "missing" and (at[:-1], f"Did you mean `{at[-1]}`?") in meant):
            report.error(problem)
    return None, [failure["loc"] for failure in failures]


def _explain(
    model: type[BaseModel], document: Document, data: Any, failure: ErrorDetails
) -> Problem:
    # Pydantic's path also holds the tags of unions, and `[key]` if a key itself is wrong.
    path = tuple(part for part in failure["loc"] if not re.fullmatch(r"<\w+>|\[key\]", str(part)))
    kind, value, context = failure["type"], failure["input"], failure.get("ctx", {})
    subject = f"`{_printable(dotted(path))}`" if path else "The file"
    if failure["loc"][-1:] == ("[key]",):
        subject = "This key"
    if kind == "unknown_type":
        return unknown_type(document, path, value, failure["msg"].split())
    if kind in ("extra_forbidden", "missing", "literal_error"):
        owner = model_at(model, data, path[:-1])
        fields = keys_of(owner) if owner else {}
        field = fields.get(str(path[-1]))
        choices = choices_of(field.annotation) if field else ()
        if kind == "extra_forbidden":
            return document.problem(
                path, f"{subject} is not a known key.", _key_remedy(model, path, fields)
            )
        if kind == "missing":
            hint = f"Use {listing(choices, 'or')}." if choices else field and field.description
            state = "empty" if len(document.trail(path)) > len(path) else "missing"
            return document.problem(path, f"{subject} is {state}.", f"Add it. {hint or ''}".strip())
        remedy = choose_from(value, choices or re.findall(r"'([^']*)'", context["expected"]))
        return document.problem(path, f"{subject} cannot be {describe(value)}.", remedy)
    if kind == "snoweaver":
        return document.problem(path, f"{subject} {context['cause']}", context["remedy"])
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        what, remedy = expected
        if "{{" in str(value)[:1000] and isinstance(value, str):
            remedy = "This key cannot be a template."
        elif what == "a mapping" and (inner := model_at(model, data, path)):
            remedy = f"Write `key: value` lines with the keys {listing(keys_of(inner))}."
        return document.problem(path, f"{subject} must be {what}, not {describe(value)}.", remedy)
    if bound := next((name for name in _BOUNDS if name in context), None):
        remedy = f"Make it {_BOUNDS[bound]} {context[bound]:g}."
        return document.problem(path, f"{subject} cannot be {describe(value)}.", remedy)
    if kind == "too_short" and not value:
        return document.problem(path, f"{subject} is empty.", "Give at least one item.")
    message = failure["msg"].removeprefix("Value error, ").rstrip(".")
    return document.problem(path, f"{subject} is not valid: {message}.")


def unknown_type(document: Document, path: KeyPath, value: Any, choices: list[str]) -> Problem:
    """The problem with a mapping whose `type` should have picked one of several models."""
    key = (*path, "type")
    options = f"Add `type:` with {listing(choices, 'or')}."
    if not isinstance(value, dict):
        subject = f"`{dotted(path)}`" if path else "The file"
        state = "is empty" if value is None else f"must be a mapping, not {describe(value)}"
        return document.problem(path, f"{subject} {state}.", options)
    if value.get("type") is None:
        for written in value:
            if written != "type" and (remedy := suggest(written, ["type"])):
                cause = f"`{_printable(written)}` is not a known key."
                return document.problem((*path, written), cause, remedy)
        return document.problem(key, f"`{dotted(key)}` is missing.", options)
    cause = f"`{dotted(key)}` cannot be {describe(value['type'])}."
    return document.problem(key, cause, choose_from(value["type"], choices))


def _key_remedy(model: type[BaseModel], path: KeyPath, fields: dict[str, Any]) -> str:
    if re.match(r"\w+:\S", str(path[-1])):
        return "Put a space after the colon."
    if len(path) == 1 and model in JOB_TYPES.values():
        kinds = [kind for kind, other in JOB_TYPES.items() if path[0] in keys_of(other)]
        if kinds:
            return f"It belongs to {listing(kinds)} jobs."
    few = f"The keys here are {listing(fields)}." if 0 < len(fields) <= 12 else ""
    return suggest(path[-1], fields, few or "Remove it, or check its indentation.")


def _printable(text: str) -> str:
    return text[:200] if text.isprintable() else ascii(text[:200])[1:-1]
