"""Converts a job's variables."""

from typing import Any

from snoweaver.importer.export import ExportedKeys
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.values import loads

_KEYS = {"name": (), "type": (), "test_value": ("debug_value",)}
_TYPES = {
    "text": "text",
    "dict": "object",
    "json": "object",
    "variant(json)": "object",
    "array": "array",
}


def convert_variables(job: ExportedKeys) -> dict[str, dict[str, Any]]:
    variables: dict[str, dict[str, Any]] = {}
    for keys in job.items("variables", _KEYS):
        keys.require("name", "type")
        name = keys.text("name").strip()
        if name in variables:
            keys.refuse("name", f"The variable `{name}` is listed twice.")
        if name:
            variables[name] = _variable(name, keys)
    return variables


def _variable(name: str, keys: ExportedKeys) -> dict[str, Any]:
    kind, text = keys.choice("type", _TYPES, "text"), keys.text("test_value")
    if kind == "text":
        return {"type": kind, "test_value": text}
    if not text.strip():
        return {"type": kind}
    try:
        value = loads(text)
    except JobError:
        value = None
    if kind == "object" and isinstance(value, list):
        kind = "array"
        keys.note("type", f"`{name}` is now an ARRAY, like its test value.")
    if isinstance(value, dict if kind == "object" else list):
        return {"type": kind, "test_value": value}
    keys.note("test_value", f"The test value of `{name}` is not a JSON {kind}, and is dropped.")
    return {"type": kind}
