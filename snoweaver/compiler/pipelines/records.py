"""The record of how a deploy found a pipeline, kept until that state is restored.

Snowflake lets nothing be written on a started root, not even its comment. So the record is the
comment of a task of its own, which never runs and shows in the same SHOW TASKS as the graph.
"""

import json
from dataclasses import dataclass

from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.pipelines.graphs import IDLE_BODY, TaskGraph
from snoweaver.compiler.pipelines.names import DEPLOY_RECORD, member_name
from snoweaver.compiler.sql import string

STARTED = '"started": true'

_GAP = "<gap>"


@dataclass(frozen=True)
class PriorState:
    started: bool
    # Tasks that someone had suspended one by one.
    held: tuple[str, ...] = ()

    def comment(self, project: str) -> str:
        return _comment(project, json.dumps({"started": self.started, "held": self.held}))


def read_prior_state(comment: str) -> PriorState:
    state = json.loads(comment[comment.index("{") : comment.rindex("}") + 1])
    return PriorState(state["started"], tuple(state["held"]))


def record_name(pipeline: str) -> str:
    return member_name(pipeline, DEPLOY_RECORD)


def create_record(graph: TaskGraph, found: PriorState) -> str:
    """An existing record is kept, since it has the state from before the first attempt."""
    return _create(graph, found.comment(graph.project))


def create_record_from(graph: TaskGraph, *, started: str, held: str) -> str:
    """The same statement as a scripting expression, over two variables that hold JSON."""
    comment = _comment(graph.project, f'{{"started": {_GAP}, "held": [{_GAP}]}}')
    first, second, third = map(string, _create(graph, comment).rsplit(_GAP, 2))
    return " || ".join([first, started, second, held, third])


def _comment(project: str, state: str) -> str:
    return Mark(project, digest(state)).comment(f"A deploy is under way. It found: {state}")


def _create(graph: TaskGraph, comment: str) -> str:
    return (
        f"CREATE TASK IF NOT EXISTS {graph.location.name(record_name(graph.pipeline))} "
        f"{graph.compute} COMMENT = {string(comment)} AS {IDLE_BODY}"
    )
