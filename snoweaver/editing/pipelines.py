"""Changes to a pipeline's graph, made on its YAML values whether or not they are valid yet."""

import posixpath
import re
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from snoweaver.editing.changes import change_files, read_file
from snoweaver.editing.drafts import Draft
from snoweaver.errors import UsageError
from snoweaver.project.files import Files
from snoweaver.project.models.base import to_list
from snoweaver.project.pipelines.models import HANDLERS, NAME_PATTERN, NAME_RULE
from snoweaver.project.pipelines.outline import Step, read_step
from snoweaver.project.project import Project
from snoweaver.project.sql_names import numbered_names
from snoweaver.project.wording import find_name
from snoweaver.project.yaml.values import map_texts, mapping_at
from snoweaver.schedule import optional_schedule, run_times


class GraphEditor:
    """Changes `values` in place."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    @property
    def tasks(self) -> dict[str, Any]:
        return mapping_at(self._values, "tasks")

    def steps(self) -> list[Step]:
        parents = self._parents()
        return [read_step(name, task, parents[name]) for name, task in self.tasks.items()]

    def handlers(self) -> list[Step]:
        given = [key for key in HANDLERS if self._values.get(key) is not None]
        return [read_step(key, self._values[key], []) for key in given]

    def settings_of(self, name: str) -> dict[str, Any]:
        """A task's or a handler's own values."""
        owner = self.tasks if name in self.tasks else self._values
        if not isinstance(owner.get(name), dict):
            owner[name] = {}
        settings: dict[str, Any] = owner[name]
        return settings

    def free_name(self, wanted: str) -> str:
        wanted = wanted if re.fullmatch(NAME_PATTERN, wanted) else "task"
        return next(name for name in numbered_names(wanted) if not self._is_taken(name))

    def add(self, name: str, work: dict[str, Any]) -> str:
        name = self.usable_name(name)
        self._values["tasks"] = self.tasks | {name: work}
        return name

    def bypass(self, name: str) -> None:
        """Make the task's children wait for its parents instead."""
        parents = self._parents()
        for child in self.tasks:
            if name in parents[child]:
                inherited = [parent for parent in parents[name] if parent not in parents[child]]
                self._set_after(child, [*self._after_without(child, name), *inherited])

    def redirect(self, old: str, new: str) -> None:
        """Point each `after` and `output_of` that names the task `old` at `new`."""
        output = re.compile(rf"""(\boutput_of\(\s*['"])\s*{re.escape(old)}\s*(?=['"])""", re.I)

        for settings in (*self.tasks.values(), *map(self._values.get, HANDLERS)):
            if not isinstance(settings, dict):
                continue
            for key in settings.keys() & {"sql", "when", "bind", "arguments"}:
                settings[key] = map_texts(
                    settings[key], lambda sql, _: output.sub(rf"\g<1>{new}", sql)
                )
            if after := [new if _key(name) == old.lower() else name for name in _after(settings)]:
                settings["after"] = after if isinstance(settings["after"], list) else after[0]

    def link(self, parent: str, child: str) -> None:
        """Make `child` wait for `parent`."""
        self._require(parent, child)
        if cycle := self._path(child, parent):
            shown = " → ".join([*cycle, child])
            raise UsageError(f"That link would make a cycle, which could never start: {shown}.")
        if parent not in self._parents()[child]:
            self._set_after(child, [*_after(self.tasks[child]), parent])

    def unlink(self, parent: str, child: str) -> None:
        self._require(parent, child)
        self._set_after(child, self._after_without(child, parent))

    def _parents(self) -> dict[str, list[str]]:
        names = {name.lower(): name for name in self.tasks}
        return {
            name: [names[key] for key in dict.fromkeys(map(_key, _after(task))) if key in names]
            for name, task in self.tasks.items()
        }

    def _path(self, first: str, last: str) -> list[str]:
        """The tasks that lead from `first` to `last`, if any do."""
        parents, paths, waiting = self._parents(), {last: [last]}, deque([last])
        while waiting and first not in paths:
            name = waiting.popleft()
            for parent in parents[name]:
                if parent not in paths:
                    paths[parent] = [parent, *paths[name]]
                    waiting.append(parent)
        return paths.get(first, [])

    def _after_without(self, child: str, parent: str) -> list[Any]:
        return [name for name in _after(self.tasks[child]) if _key(name) != parent.lower()]

    def _set_after(self, name: str, after: list[Any]) -> None:
        self.settings_of(name)["after"] = after
        if not after:
            del self.tasks[name]["after"]

    def _is_taken(self, name: str) -> bool:
        return name.lower() in map(str.lower, (*self.tasks, *HANDLERS))

    def usable_name(self, name: str, own: str = "") -> str:
        name = name.strip()
        if not re.fullmatch(NAME_PATTERN, name):
            raise UsageError(f"That cannot name a task. {NAME_RULE}")
        if self._is_taken(name) and name.lower() != own.lower():
            raise UsageError(f"The name {name} is taken. Choose another.")
        return name

    def _require(self, *names: str) -> None:
        for name in names:
            if name not in self.tasks:
                raise UsageError(f"Only tasks can be linked, and {name} is not one.")


def rename_task(draft: Draft, old: str, new: str) -> None:
    """Changes nothing if it is refused. Files under `sql_file` are left as they are."""
    graph = GraphEditor(draft.settings)
    new = graph.usable_name(new, own=old)
    draft.rename_key(("tasks",), old, new)
    graph.redirect(old, new)


def remove_task(draft: Draft, name: str) -> None:
    """Its children then wait for its parents, so that none of them starts too soon."""
    graph = GraphEditor(draft.settings)
    if name in graph.tasks:
        graph.bypass(name)
    draft.remove_key(("tasks", name) if name in graph.tasks else (name,))


def create_pipeline(project: Project, name: str, *, copy_of: str | None = None) -> None:
    source = project.pipeline_files[copy_of] if copy_of else None
    text = read_file(project.root, source) if source else "tasks: {}\n"
    _write_pipeline(project, name, text, source, {})


def rename_pipeline(project: Project, old: str, new: str) -> None:
    source = project.pipeline_files[old]
    _write_pipeline(project, new, read_file(project.root, source), source, {source: None})


def _write_pipeline(
    project: Project, name: str, text: str, source: Path | None, removed: dict[Any, str | None]
) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError(f"That cannot name a pipeline. {NAME_RULE}")
    if find_name(name, project.pipeline_files):
        raise UsageError(f"The name {name} is taken. Choose another.")
    origin = source.relative_to(project.root) if source else Path("pipelines/new.yml")
    file = origin.with_stem(name).as_posix()
    origins = {file: origin.as_posix()} if source else {}
    change_files(project.root, {file: text} | removed, expected={file: None}, origins=origins)


def sql_files(project: Project) -> dict[str, list[str]]:
    """Each file that a `sql_file` names, and the pipelines that name it, broken ones included."""
    files, users = Files(project.root), dict[str, list[str]]()
    for name, path in project.pipeline_files.items():
        graph = GraphEditor(files.read_keys(project.relative(path)))
        steps = (*graph.steps(), *graph.handlers())
        for file in {plain_path(step.subject) for step in steps if step.kind == "sql_file"}:
            if files.is_inside(file) and files.exists(file) and not file.startswith(("/", ".env")):
                users.setdefault(file, []).append(name)
    return dict(sorted(users.items()))


def plain_path(written: str) -> str:
    return posixpath.normpath(written.strip().replace("\\", "/"))


def coming_runs(schedule: Any, how_many: int = 5) -> tuple[str, list[datetime]]:
    """A schedule in plain words, and the runs that it would have if resumed now."""
    try:
        parsed = optional_schedule(schedule.strip()) if isinstance(schedule, str) else None
    except ValueError as error:
        raise UsageError(str(error)) from None
    now = datetime.now(UTC)
    return (parsed.describe(), list(run_times(parsed, how_many, now, now))) if parsed else ("", [])


def _after(settings: Any) -> list[Any]:
    return list(to_list(mapping_at(settings).get("after") or []))


def _key(name: Any) -> str:
    return str(name).strip().lower()
