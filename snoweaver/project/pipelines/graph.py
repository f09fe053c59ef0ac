"""The shape of a pipeline: its order, its cycles and Snowflake's limits on it."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from snoweaver.project.pipelines.models import HANDLERS, PipelineSettings
from snoweaver.project.pipelines.pipeline_file import PipelineFile
from snoweaver.project.wording import describe, suggest

MAX_TASKS = 1000
MAX_LINKS = 100
# Each "Did you mean" compares every name, so only a file's first mistakes get one.
_MAX_SUGGESTIONS = 20


class Graph:
    def __init__(self, settings: PipelineSettings, file: PipelineFile) -> None:
        self._file = file
        self._names: dict[str, str] = {}
        self._suggestions = 0
        for name in settings.tasks:
            self._add(name)
        self.parents = {
            name: self._find_parents(name, task.after) for name, task in settings.tasks.items()
        }
        self._check_links()
        self.order = self._sorted()
        # Each task's ancestors are a bit mask, which stays cheap in a graph of 1,000 tasks.
        self._bits = {name: 1 << index for index, name in enumerate(self.parents)}
        self._ancestors: dict[str, int] = {}
        for name in self.order:
            self._ancestors[name] = 0
            for parent in self.parents[name]:
                self._ancestors[name] |= self._ancestors[parent] | self._bits[parent]

    def find(self, name: str) -> str | None:
        """A task's name as its key spells it."""
        return self._names.get(name.strip().lower())

    def remedy_for(self, unknown: str) -> str:
        self._suggestions += 1
        known = list(self._names.values()) if self._suggestions <= _MAX_SUGGESTIONS else []
        return suggest(unknown, known, "Use the name of a task in this file.")

    def runs_before(self, earlier: str, later: str) -> bool:
        # A graph with a cycle has no order, and has been reported already.
        return not self.order or bool(self._ancestors[later] & self._bits[earlier])

    def _add(self, name: str) -> None:
        path = ("tasks", name)
        # The finalizer and its bundles take the handlers' names.
        if name.lower() in HANDLERS:
            remedy = f"Rename it, or move `{name.lower()}` out of `tasks`, to the top of the file."
            self._file.error(path, f"A task cannot be named `{name}`.", remedy)
        elif other := self.find(name):
            cause = f"The tasks `{other}` and `{name}` differ only in letter case."
            self._file.error(path, cause, "Rename one.")
        self._names.setdefault(name.lower(), name)

    def _find_parents(self, name: str, after: list[str]) -> list[str]:
        parents: dict[str, None] = {}
        for index, written in enumerate(after):
            if parent := self.find(written):
                parents[parent] = None
            else:
                cause = f"`{name}` runs after {describe(written)}, which is not a task."
                self._file.error(("tasks", name, "after", index), cause, self.remedy_for(written))
        return list(parents)

    def _check_links(self) -> None:
        limit = f"Snowflake allows {MAX_LINKS}"
        remedy = "Group them behind tasks that do nothing, such as `{sql: SELECT 1}`."
        children = Counter(parent for parents in self.parents.values() for parent in parents)
        for name, parents in self.parents.items():
            if len(parents) > MAX_LINKS:
                cause = f"`{name}` runs after {len(parents)} tasks; {limit}."
                self._file.error(("tasks", name, "after"), cause, remedy)
            if children[name] > MAX_LINKS:
                cause = f"{children[name]} tasks run straight after `{name}`; {limit}."
                self._file.error(("tasks", name), cause, remedy)
        first = [name for name, parents in self.parents.items() if not parents]
        if len(first) > MAX_LINKS:
            cause = f"{len(first)} tasks have no `after`, so all follow the root task; {limit}."
            self._file.error(("tasks", first[MAX_LINKS]), cause, remedy)

    def _sorted(self) -> list[str]:
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.parents, ()))
        for name, parents in self.parents.items():
            sorter.add(name, *parents)
        try:
            return list(sorter.static_order())
        except CycleError as error:
            cycle = error.args[1]
        shown = cycle if len(cycle) <= 12 else [*cycle[:5], "...", *cycle[-5:]]
        cause = f"These tasks wait for each other in a cycle: {' -> '.join(shown)}."
        self._file.error(("tasks", cycle[0], "after"), cause, "Remove one of these links.")
        return []


def fits_one_graph(settings: PipelineSettings, file: PipelineFile) -> bool:
    added = ["its root"] + ["its finalizer"] * bool(settings.handlers)
    count = len(settings.tasks) + len(added)
    if count > MAX_TASKS:
        cause = (
            f"With {' and '.join(added)}, this pipeline has {count:,} tasks; "
            f"Snowflake allows {MAX_TASKS:,}."
        )
        file.error(("tasks",), cause, "Split it, or merge SQL tasks into one file.")
    return count <= MAX_TASKS
