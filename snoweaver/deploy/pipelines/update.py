"""The statements that bring one deployed graph up to date, from whatever state it is in."""

from collections import Counter
from collections.abc import Collection, Mapping

from snoweaver.compiler.pipelines.graphs import TaskDefinition, TaskGraph
from snoweaver.compiler.pipelines.listing import ListedTask
from snoweaver.compiler.pipelines.names import root_of
from snoweaver.compiler.pipelines.records import (
    PriorState,
    create_record,
    read_prior_state,
    record_name,
)
from snoweaver.project.pipelines.graph import MAX_LINKS


class Update:
    """`tasks` are all of the schema's; `bundles` are the names of the project's own."""

    def __init__(
        self, graph: TaskGraph, tasks: Mapping[str, ListedTask], bundles: Collection[str]
    ) -> None:
        self.graph = graph
        root = graph.root.name
        self.deployed = {
            name: task
            for name, task in tasks.items()
            if root_of(name) == root and task.mark.belongs_to(graph.project)
        }
        self._record = self.deployed.pop(record_name(root), None)
        self._bundles = {name for name in bundles if root_of(name) == root}
        wanted = {task.name: task for task in graph.tasks}
        self.removed = sorted(self.deployed.keys() - wanted.keys())
        self.changed = [task for task in wanted.values() if self._differs(task)]

    @property
    def is_unfinished(self) -> bool:
        return self._record is not None

    @property
    def is_needed(self) -> bool:
        return bool(self.changed or self.removed or self.is_unfinished)

    @property
    def found(self) -> PriorState:
        if self._record:
            return read_prior_state(self._record.comment)
        root = self.deployed.get(self.graph.root.name)
        if root is None:
            return PriorState(started=False)
        listed = (self.deployed.get(member.name) for member in self.graph.members)
        # Snowflake itself suspends a task whose parent was dropped, so such a task is not held.
        held = [
            task.name
            for task, member in zip(listed, self.graph.members, strict=True)
            if task and not task.is_started and (task.parents or not member.parents)
        ]
        return PriorState(root.is_started, tuple(held))

    def statements(self) -> list[str]:
        """A crash after any of these leaves a state from which they can be worked out again."""
        graph, found, name = self.graph, self.found, self.graph.location.name
        statements = [create_record(graph, found)]
        # A root is defined by several statements, and a crash may have come between them.
        redone = [graph.root] * (self.is_unfinished and graph.root not in self.changed)
        touched = dict.fromkeys([graph.root.name, *(t.name for t in self.changed), *self.removed])
        suspended = filter(self._is_started, touched)
        statements += [f"ALTER TASK {name(task)} SUSPEND" for task in suspended]
        statements += self._bundle_statements()
        # Unlinking and dropping first keep a full graph within Snowflake's limits.
        statements += self._unlink_from_full_parents()
        statements += [f"DROP TASK IF EXISTS {name(task)}" for task in self.removed]
        # Parents come before children, so the graph never has a cycle in between.
        for task in (*redone, *self.changed):
            listed = self.deployed.get(task.name)
            if listed and (listed.is_serverless != task.is_serverless):
                statements.append(task.unset_other_compute)
            statements += task.statements
        statements += [
            f"ALTER TASK {name(member.name)} RESUME"
            for member in reversed(graph.members)
            if member.name not in found.held
            and (member.name in touched or not self._is_started(member.name))
        ]
        if found.started and graph.can_start:
            statements.append(f"ALTER TASK {name(graph.root.name)} RESUME")
        return [*statements, f"DROP TASK IF EXISTS {name(record_name(graph.pipeline))}"]

    def _differs(self, task: TaskDefinition) -> bool:
        listed = self.deployed.get(task.name)
        return (
            listed is None
            or listed.mark.digest != task.mark.digest
            or listed.parents != task.parents
            or any(bundle.name not in self._bundles for bundle in task.bundles)
        )

    def _is_started(self, task: str) -> bool:
        return task in self.deployed and self.deployed[task].is_started

    def _unlink_from_full_parents(self) -> list[str]:
        """Unlinks a parent's former children, if it would pass MAX_LINKS with the new ones."""
        wanted = {(parent, task.name) for task in self.graph.members for parent in task.parents}
        staying = [task for task in self.deployed.values() if task.name not in self.removed]
        present = {(parent, task.name) for task in staying for parent in task.parents}
        children = Counter(parent for parent, _ in wanted | present)
        name = self.graph.location.name
        return [
            f"ALTER TASK {name(child)} REMOVE AFTER {name(parent)}"
            for parent, child in sorted(present - wanted)
            if children[parent] > MAX_LINKS
        ]

    def _bundle_statements(self) -> list[str]:
        unused = self._bundles - {bundle.name for bundle in self.graph.bundles}
        name = self.graph.location.name
        statements = [f"DROP CODE BUNDLE IF EXISTS {name(bundle)}" for bundle in sorted(unused)]
        for task in self.graph.members:
            listed = self.deployed.get(task.name)
            # An unfinished deploy may have added a version that no comment records.
            notes = listed.comment if listed and not self.is_unfinished else ""
            for bundle in task.bundles:
                if bundle.name not in self._bundles:
                    statements.append(bundle.create)
                elif bundle.note not in notes:
                    statements.append(bundle.add_version)
        return statements
