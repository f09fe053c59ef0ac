"""Which tasks of a graph may run next."""

from collections.abc import Mapping

from snoweaver.local.syntax.names import Name
from snoweaver.local.tasks.graphs import GraphSnapshot
from snoweaver.local.tasks.request import TaskOutcome
from snoweaver.local.tasks.task import Task


class Progress:
    """A resumed child runs once all of its resumed parents have succeeded, if it has any.

    In a graph that branches on states, it is scheduled once they have ended in any way.
    """

    def __init__(self, graph: GraphSnapshot, outcomes: Mapping[str, TaskOutcome]) -> None:
        self._graph = graph
        self._outcomes = outcomes
        self._awaited = {
            name: sum(map(graph.is_enabled, task.after)) for name, task in graph.tasks.items()
        }

    def first(self) -> list[Task]:
        """The root or, in a retry, the tasks where the last attempt stopped."""
        ready, reached = [], [self._graph.root]
        for task in reached:
            if (outcome := self._outcomes.get(task.name.name)) is None:
                ready.append(task)
            else:
                reached += self.after(task.name, outcome)
        return ready

    def after(self, name: Name, outcome: TaskOutcome) -> list[Task]:
        if outcome.state != "SUCCEEDED" and not self._graph.branches_on_states:
            return []
        ready = []
        for child in self._graph.children[name]:
            self._awaited[child] -= 1
            if self._awaited[child] == 0 and self._graph.is_enabled(child):
                ready.append(self._graph.tasks[child])
        return ready


def kept_for_retry(
    graph: GraphSnapshot, outcomes: Mapping[str, TaskOutcome]
) -> dict[str, TaskOutcome]:
    """A retry runs the tasks that failed or were cancelled, and all that come after them."""
    kept = {key: each for key, each in outcomes.items() if each.state in ("SUCCEEDED", "SKIPPED")}
    again = [name for name in graph.tasks if name.name in outcomes and name.name not in kept]
    for name in again:
        again += [child for child in graph.children[name] if kept.pop(child.name, None)]
    return kept
