"""From a pipeline's YAML to its settings: fills in `_proj`, then validates."""

from typing import Any

from pydantic import ValidationError

from snoweaver.project.pipelines.models import HANDLERS, PipelineSettings
from snoweaver.project.pipelines.pipeline_file import PipelineFile
from snoweaver.project.pipelines.sql_templates import has_lookup
from snoweaver.project.validation import validate
from snoweaver.project.wording import is_template
from snoweaver.project.yaml.scalars import as_written
from snoweaver.project.yaml.source import KeyPath, dotted
from snoweaver.project.yaml.values import map_texts
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import CHECK_SECONDS, Templates

# SQL has its own rules for templates, and a description is only ever text.
_LEFT_AS_WRITTEN = ("sql", "bind", "when", "description")


def read_settings(file: PipelineFile) -> tuple[PipelineSettings | None, set[KeyPath]]:
    """The settings without the keys that are wrong, so that the rest can still be checked.

    Also returns the tasks, handlers and top-level keys that held a wrong key.
    """
    templates = Templates(seconds=CHECK_SECONDS)
    damaged: set[KeyPath] = set()

    def fill(text: str, path: KeyPath) -> Any:
        if not is_template(text) or _is_left_as_written(text, path):
            return text
        try:
            render = templates.value(text, dotted(path))
            return as_written(render({"_proj": file.project.variables}))
        except JobError as error:
            remedy = "Templates here can use _proj.NAME."
            if "args" in path:
                remedy = "`args` are fixed at deploy time; for a value from the run, use `bind`."
            cause = f"`{dotted(path)}` cannot be rendered: {error.cause.rstrip('.')}."
            file.error(path, cause, remedy)
            damaged.add(_owner(path))
            return None

    data = map_texts(file.document.data, fill)
    settings, failures = validate(PipelineSettings, file.document, data, file.report)
    for path in failures:
        damaged.add(_owner(path))
        _clear(data, path[:3] if path[:1] == ("tasks",) else path[:1])
    try:
        return settings or PipelineSettings.model_validate(data), damaged
    except ValidationError:
        return None, damaged


def _is_left_as_written(text: str, path: KeyPath) -> bool:
    if path and path[0] in ("tasks", *HANDLERS):
        path = path[len(_owner(path)) :]
    key = path[0] if path else None
    return key in _LEFT_AS_WRITTEN or (key == "arguments" and has_lookup(text))


def _owner(path: KeyPath) -> KeyPath:
    """The task, handler or top-level key that a path leads into."""
    return path[:2] if path[:1] == ("tasks",) else path[:1]


def _clear(data: Any, path: KeyPath) -> None:
    for part in path[:-1]:
        data = data.get(part) if isinstance(data, dict) else None
    if path and isinstance(data, dict):
        data.pop(path[-1], None)
        if len(path) == 2:
            # The task stays, as others may name it.
            data[path[-1]] = {}
