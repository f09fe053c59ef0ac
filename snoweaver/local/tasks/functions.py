"""The SYSTEM$ functions that a running task calls."""

import json
import re
import threading
from datetime import timedelta
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import function
from snoweaver.local.errors import EngineError
from snoweaver.local.syntax.names import Name
from snoweaver.local.tasks.config import at_path
from snoweaver.local.tasks.execution import SCOPE_KEY, TaskScope
from snoweaver.local.tasks.rules import check_state_functions
from snoweaver.local.tasks.runner import runner_of

MAX_RETURN_VALUE_BYTES = 10_000

_WAIT_UNITS = ("DAYS", "HOURS", "MINUTES", "SECONDS", "MILLISECONDS", "MICROSECONDS")


def _scope(context: Context, name: str) -> TaskScope:
    if SCOPE_KEY not in context.values:
        raise EngineError(f"Function {name} must be called from within a task.")
    scope: TaskScope = context.values[SCOPE_KEY]
    return scope


@function("SYSTEM$SET_RETURN_VALUE")
def set_return_value(context: Context, value: Any) -> str:
    scope = _scope(context, "SYSTEM$SET_RETURN_VALUE")
    if context.owner_rights:
        raise EngineError(
            "Query called from a stored procedure contains a function with side effects "
            "[SYSTEM$SET_RETURN_VALUE].",
            90237,
        )
    if value is None:
        raise EngineError("SYSTEM$SET_RETURN_VALUE needs a string, not NULL.")
    text = json.dumps(value) if isinstance(value, bool | dict | list) else str(value)
    if (size := len(text.encode())) > MAX_RETURN_VALUE_BYTES:
        raise EngineError(f"A task's return value is at most 10 kB, but this has {size:,} bytes.")
    scope.return_value = text
    return text


@function("SYSTEM$GET_PREDECESSOR_RETURN_VALUE")
def predecessor_return_value(context: Context, name: str | None = None) -> str | None:
    scope = _scope(context, "SYSTEM$GET_PREDECESSOR_RETURN_VALUE")
    task, graph = scope.task, scope.request.graph
    if name is None:
        parents = list(filter(graph.is_enabled, task.after))
        if len(parents) != 1:
            raise EngineError(f"Task {task.name} has {len(parents)} predecessors, so name one.")
        name = parents[0].name
    predecessor = task.name._replace(name=name)
    if not _is_ancestor(scope, predecessor):
        raise EngineError(
            f"'{name}' is not a predecessor of task {task.name}. "
            "Give the name without its schema, in the letter case in which it is stored."
        )
    if not graph.is_enabled(predecessor):
        raise EngineError(f"Predecessor {predecessor} is suspended, so it has no return value.")
    outcome = scope.request.outcomes.get(name)
    return outcome.return_value if outcome and outcome.state == "SUCCEEDED" else None


def _is_ancestor(scope: TaskScope, wanted: Name) -> bool:
    found, seen = list(scope.task.after), set(scope.task.after)
    for name in found:
        if wanted in seen:
            return True
        new = set(scope.request.graph.tasks[name].after) - seen
        seen |= new
        found += new
    return False


@function("SYSTEM$PREDECESSORS_STATE", returns="BOOLEAN")
def predecessors_state(context: Context, condition: str) -> bool:
    scope = _scope(context, "SYSTEM$PREDECESSORS_STATE")
    check_state_functions(scope.task)
    states = set(scope.parent_states())
    answers = {
        "ALL_SUCCEEDED": states == {"SUCCEEDED"},
        "ALL_FAILED": states == {"FAILED"},
        "ALL_SKIPPED": states == {"SKIPPED"},
        "ALL_DONE": True,
        "AT_LEAST_ONE_FAILED": "FAILED" in states,
        "AT_LEAST_ONE_SUCCEEDED": "SUCCEEDED" in states,
        "NONE_FAILED": states <= {"SUCCEEDED", "SKIPPED"},
        "NONE_FAILED_MIN_ONE_SUCCEEDED": states - {"SKIPPED"} == {"SUCCEEDED"},
        "NONE_SKIPPED": states <= {"SUCCEEDED", "FAILED"},
    }
    if condition not in answers:
        raise EngineError(f"SYSTEM$PREDECESSORS_STATE takes one of {', '.join(answers)}.")
    return answers[condition]


@function("SYSTEM$TASK_COMPLETION_STATE")
def completion_state(context: Context, name: str) -> str:
    scope = _scope(context, "SYSTEM$TASK_COMPLETION_STATE")
    check_state_functions(scope.task)
    if scope.task.name._replace(name=name) not in scope.request.graph.tasks:
        raise EngineError(f"'{name}' is not a task of this graph. Give its name as it is stored.")
    outcome = scope.request.outcomes.get(name)
    return outcome.state if outcome else "NOT_EXECUTED"


@function("SYSTEM$GET_TASK_GRAPH_CONFIG")
def graph_config(context: Context, path: str | None = None) -> str | None:
    config = _scope(context, "SYSTEM$GET_TASK_GRAPH_CONFIG").request.config
    return config if config is None or path is None else at_path(config, str(path))


@function("SYSTEM$CURRENT_USER_TASK_NAME")
def current_task_name(context: Context) -> str:
    return str(_scope(context, "SYSTEM$CURRENT_USER_TASK_NAME").task.name)


@function("SYSTEM$TASK_RUNTIME_INFO")
def runtime_info(context: Context, key: str) -> str | None:
    scope = _scope(context, "SYSTEM$TASK_RUNTIME_INFO")
    request, root = scope.request, scope.request.graph.root
    last = runner_of(context.engine).journal().latest(root.id, "state = 'SUCCEEDED'")
    known: dict[str, Any] = {
        "CURRENT_TASK_NAME": scope.task.name,
        "CURRENT_ROOT_TASK_NAME": root.name,
        "CURRENT_ROOT_TASK_UUID": root.id,
        "CURRENT_TASK_GRAPH_RUN_GROUP_ID": request.group_id,
        "CURRENT_TASK_GRAPH_ORIGINAL_SCHEDULED_TIMESTAMP": request.original_time,
        "LAST_SUCCESSFUL_TASK_GRAPH_RUN_GROUP_ID": last and last["graph_run_group_id"],
        "LAST_SUCCESSFUL_TASK_GRAPH_ORIGINAL_SCHEDULED_TIMESTAMP": last and last["original_time"],
    }
    if (key := str(key).upper()) not in known:
        raise EngineError(f"SYSTEM$TASK_RUNTIME_INFO takes one of {', '.join(known)}.")
    return None if known[key] is None else str(known[key])


@function("SYSTEM$WAIT")
def wait(context: Context, amount: Any, unit: str = "SECONDS") -> str:
    if str(unit).upper() not in _WAIT_UNITS or not re.fullmatch("[0-9]{1,6}", str(amount)):
        raise EngineError(f"SYSTEM$WAIT takes 0 to 999999 {', '.join(_WAIT_UNITS)}.")
    clock = runner_of(context.engine).clock
    until = clock.now() + timedelta(**{unit.lower(): int(amount)})
    while clock.now() < until:
        context.check_interrupt()
        clock.wait(threading.Event(), until)
    return f"waited {amount} {unit.lower()}"
