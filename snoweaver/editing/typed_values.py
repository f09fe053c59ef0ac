"""Reads values for a job's keys as they are typed on a command line or at a prompt."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snoweaver.editing.forms import form_fields
from snoweaver.errors import UsageError
from snoweaver.project.bases import resolved_keys
from snoweaver.project.models.base import spelling
from snoweaver.project.report import Report
from snoweaver.project.shapes import job_model, model_at
from snoweaver.project.yaml.edits import parse_value, with_value
from snoweaver.project.yaml.source import read_yaml
from snoweaver.project.yaml.values import mapping_at
from snoweaver.project.yaml.writer import dump_yaml


def typed_value(settings: dict[str, Any], key: str, text: str) -> Any:
    """Brackets make a list or a mapping, except where the key holds text, as `output` does."""
    if not all(key.split(".")):
        raise UsageError("Write a key like timeout or retry.attempts.")
    *parents, last = key.split(".")
    job = job_model(settings)
    model = job and model_at(job, settings, parents)
    field = form_fields(model).get(last) if model else None
    if len(parents) == 2 and parents[0] == "variables" and last in ("default", "test_value"):
        is_text = spelling(mapping_at(settings, *parents).get("type")) == "text" and text != "null"
    else:
        is_text = key == "payload" and spelling(settings.get("payload_format")) == "text"
    if is_text or (parents == ["headers"] and text != "null"):
        return text
    return field.from_text(text) if field and text != "null" else parse_value(text)


def with_typed(
    text: str, values: Mapping[str, str], file: str = "YAML", root: Path | None = None
) -> str:
    """A job's YAML with dotted keys set. `root` is the project's, where its bases are."""
    for key, value in values.items():
        own = _settings(text)
        settings = resolved_keys(root, own) if root else own
        text = with_value(text, key, typed_value(settings, key, value), file)
    return text


def set_typed(settings: dict[str, Any], values: Mapping[str, str]) -> dict[str, Any]:
    """A job's settings with dotted keys set."""
    if not values:
        return settings
    # How a payload is read depends on its format.
    ordered = dict(sorted(values.items(), key=lambda item: item[0] == "payload"))
    return _settings(with_typed(dump_yaml(settings), ordered))


def _settings(text: str) -> dict[str, Any]:
    document = read_yaml("YAML", text, Report())
    return mapping_at(document and document.data)
