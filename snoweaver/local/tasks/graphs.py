"""Every task and the links between them, indexed so that no statement walks a whole graph."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from snoweaver.local.core.context import BaseEngine
from snoweaver.local.core.store import Catalog
from snoweaver.local.errors import EngineError, not_found
from snoweaver.local.syntax.names import Name
from snoweaver.local.tasks.task import KIND, Task

_CACHE_KEY = "tasks.graphs"


@dataclass(eq=False)
class Component:
    """Tasks that are linked in any direction. It can run only while it has exactly one root."""

    members: set[Name] = field(default_factory=set)
    roots: set[Name] = field(default_factory=set)


@dataclass(frozen=True)
class GraphSnapshot:
    """One graph as it stood when a run began. Later changes do not reach the run."""

    root: Task
    tasks: dict[Name, Task]
    children: dict[Name, list[Name]]
    finalizer: Task | None

    @cached_property
    def branches_on_states(self) -> bool:
        return any(task.branches_on_states for task in self.tasks.values())

    def is_enabled(self, name: Name) -> bool:
        return name == self.root.name or self.tasks[name].started

    def fingerprint(self) -> str:
        """Changes with any definition, but not when a task is suspended or resumed."""
        definitions = [
            (task.id, task.body, task.settings, sorted(task.links), task.user, task.condition)
            for _, task in sorted(self.tasks.items())
        ]
        return hashlib.sha256(json.dumps(definitions, sort_keys=True).encode()).hexdigest()


class Graphs:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.tasks = {entry.name: Task.from_entry(entry) for entry in catalog.all(KIND)}
        self._followers: defaultdict[Name, set[Name]] = defaultdict(set)
        self._components: dict[Name, Component] = {}
        for task in self.tasks.values():
            for link in task.links:
                self._followers[link].add(task.name)

    def require(self, name: Name) -> Task:
        if task := self.tasks.get(name):
            return task
        raise not_found(KIND, name)

    def followers(self, name: Name) -> list[Task]:
        """A task's children and its finalizer."""
        return [self.tasks[follower] for follower in sorted(self._followers[name])]

    def finalizer(self, name: Name) -> Task | None:
        return next((task for task in self.followers(name) if task.finalizes), None)

    def descendants(self, name: Name) -> list[Task]:
        """The task, then all that follow it, nearest first."""
        found, seen = [self.tasks[name]], {name}
        for task in found:
            new = [follower for follower in self.followers(task.name) if follower.name not in seen]
            seen.update(follower.name for follower in new)
            found += new
        return found

    def component(self, name: Name) -> Component:
        if name not in self._components:
            component, unvisited = Component(), [name]
            while unvisited:
                if (member := unvisited.pop()) not in component.members:
                    self._join(self.tasks[member], component)
                    unvisited += (*self.tasks[member].links, *self._followers[member])
        return self._components[name]

    def require_single_root(self, name: Name) -> None:
        if len(roots := self.component(name).roots) > 1:
            listed = ", ".join(map(str, sorted(roots)))
            raise EngineError(f"The graph has more than one root task: {listed}.")

    def snapshot(self, root: Task) -> GraphSnapshot:
        self.require_single_root(root.name)
        tasks = {task.name: task for task in self.descendants(root.name)}
        children = {
            name: [task.name for task in self.followers(name) if not task.finalizes]
            for name in tasks
        }
        return GraphSnapshot(root, tasks, children, self.finalizer(root.name))

    def put(self, task: Task) -> None:
        self._catalog.put(task.to_entry())
        old = self.tasks.get(task.name)
        self.tasks[task.name] = task
        if old and old.links == task.links:
            return
        for link in old.links if old else ():
            self._followers[link].discard(task.name)
        for link in task.links:
            self._followers[link].add(task.name)
        joined = {self._components.get(link) for link in task.links}
        if old is None and len(joined) == 1 and (component := joined.pop()):
            self._join(task, component)
        else:
            self._forget_components(task.name, *task.links)

    def unlink(self, name: Name) -> None:
        """Forgets a task that has left the catalog. A follower left with no link is suspended."""
        for follower in self.followers(name):
            after = tuple(parent for parent in follower.after if parent != name)
            started = follower.started and bool(after)
            self.put(replace(follower, after=after, finalizes=None, started=started))
        # An index that was built after the task left has only its followers' links to it.
        task = self.tasks.pop(name, None)
        for link in task.links if task else ():
            self._followers[link].discard(name)
        component = self._components.get(name)
        if component and len(component.roots) == 1:
            component.members.remove(name)
            del self._components[name]
        else:
            self._forget_components(name)

    def _join(self, task: Task, component: Component) -> None:
        component.members.add(task.name)
        if task.is_root:
            component.roots.add(task.name)
        self._components[task.name] = component

    def _forget_components(self, *names: Name) -> None:
        for name in names:
            if component := self._components.get(name):
                for member in component.members:
                    del self._components[member]


@contextmanager
def open_graphs(engine: BaseEngine) -> Iterator[Graphs]:
    """The tasks, for one thread at a time. What the block changes is stored whole or not at all."""
    catalog = Catalog(engine.store, {})
    with catalog.atomic():
        if _CACHE_KEY not in engine.cache:
            engine.cache[_CACHE_KEY] = Graphs(catalog)
        try:
            yield engine.cache[_CACHE_KEY]
        except BaseException:
            engine.cache.pop(_CACHE_KEY, None)
            raise
