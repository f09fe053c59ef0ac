"""Looks into YAML values that no model has checked yet, and so may have any shape."""

from collections.abc import Callable
from typing import Any

from snoweaver.project.yaml.source import KeyPath


def mapping_at(data: Any, *path: str) -> dict[str, Any]:
    """The mapping under these keys, or an empty one if anything else is there."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def map_texts(value: Any, change: Callable[[str, KeyPath], Any], path: KeyPath = ()) -> Any:
    """A copy with `change` applied to each text in it. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: map_texts(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change, (*path, index)) for index, item in enumerate(value)]
    return change(value, path) if isinstance(value, str) else value
