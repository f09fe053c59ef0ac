"""EXECUTE TASK, and the functions that cancel a run."""

from datetime import datetime
from typing import Any

from snoweaver.local.core.context import BaseEngine, Context
from snoweaver.local.core.registry import function, statement
from snoweaver.local.errors import EngineError, unsupported
from snoweaver.local.result import Result
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader, parse_name
from snoweaver.local.tasks import settings
from snoweaver.local.tasks.config import merged
from snoweaver.local.tasks.graph_run import GraphRun
from snoweaver.local.tasks.graphs import GraphSnapshot, open_graphs
from snoweaver.local.tasks.journal import RETRY_WINDOW, Journal
from snoweaver.local.tasks.progress import kept_for_retry
from snoweaver.local.tasks.request import RunRequest, TaskOutcome
from snoweaver.local.tasks.runner import runner_of


@statement("EXECUTE TASK")
def execute_task(context: Context, reader: Reader) -> Result:
    name = context.resolve(reader.name())
    with open_graphs(context.engine) as graphs:
        root = graphs.require(name)
        if not root.is_root:
            raise EngineError(f"Cannot execute non-root task {name}. Execute its root.", 91457)
        graph = graphs.snapshot(root)
    runner = runner_of(context.engine)
    now, awaited = runner.clock.now(), None
    if reader.accept("RETRY"):
        group_id = None if reader.expect("LAST", "GRAPH RUN GROUP") == "LAST" else reader.string()
        request = _retry(runner.journal(), graph, group_id, now)
    else:
        config = root.settings.get("CONFIG")
        if reader.accept("USING CONFIG ="):
            config = merged(config, settings.checked("CONFIG", reader.string()))
        awaited = reader.accept("AWAIT")
        request = RunRequest(graph, "EXECUTE TASK", now, config)
    reader.end()
    run = runner.submit(request)
    if awaited:
        return _await(context, run)
    return Result.status(f"Task {name.name} is scheduled to run immediately.")


@function("SYSTEM$USER_TASK_CANCEL_ONGOING_EXECUTIONS")
def cancel_task(context: Context, name: str) -> str:
    with open_graphs(context.engine) as graphs:
        task = graphs.require(context.resolve(parse_name(str(name))))
    runner_of(context.engine).cancel_task(task)
    return f"Marked the runs of task {task.name.name} for cancellation."


@statement("SELECT SYSTEM$CANCEL_TASK_GRAPH", "CALL SYSTEM$CANCEL_TASK_GRAPH")
def cancel_graph(context: Context, reader: Reader) -> Result:
    def named_argument() -> tuple[str, Any]:
        key = reader.expect("ROOT_NAME", "CANCEL_FINALIZER", "GRAPH_NAME", "GRAPH_RUN_UUID")
        reader.expect("=>")
        return key, reader.value()

    given = dict(reader.items(named_argument))
    reader.end()
    if given.keys() != {"ROOT_NAME", "CANCEL_FINALIZER"}:
        remedy = "Give ROOT_NAME and CANCEL_FINALIZER."
        raise unsupported("this form of SYSTEM$CANCEL_TASK_GRAPH", remedy)
    with open_graphs(context.engine) as graphs:
        root = graphs.require(context.resolve(parse_name(str(given["ROOT_NAME"]))))
    if not root.is_root:
        raise EngineError(f"Task {root.name} is not a root task. Name its root.")
    runner_of(context.engine).cancel(root, finalize=not given["CANCEL_FINALIZER"])
    return Result.status(f"Marked the runs of graph {root.name.name} for cancellation.")


def is_unchanged_since(engine: BaseEngine, root: tuple[str, str, str], group_id: str) -> bool:
    """Whether a graph is still defined as it was for a run, which a retry requires."""
    with engine.hold():
        with open_graphs(engine) as graphs:
            graph = graphs.snapshot(graphs.require(Name(*root)))
        run = runner_of(engine).journal().latest(graph.root.id, "graph_run_group_id = ?", group_id)
    return run is not None and run["fingerprint"] == graph.fingerprint()


def _await(context: Context, run: GraphRun) -> Result:
    try:
        while not run.ended.wait(0.1):
            context.check_interrupt()
    except BaseException:
        run.cancel()
        raise
    if run.error:
        raise EngineError(f"The run of task {run.root.name} ended {run.state}. {run.error}")
    return Result.status(f"The run of task {run.root.name.name} ended {run.state}.")


def _retry(
    journal: Journal, graph: GraphSnapshot, group_id: str | None, now: datetime
) -> RunRequest:
    root = graph.root
    if group_id is None:
        last = journal.latest(root.id, "state <> 'SKIPPED'")
    else:
        last = journal.latest(root.id, "graph_run_group_id = ?", group_id)
    refusal = f"Cannot retry task {root.name}:"
    if last is None:
        raise EngineError(f"{refusal} there is no such run.")
    if last["state"] not in ("FAILED", "CANCELLED"):
        raise EngineError(f"{refusal} the run is {last['state']}, not FAILED or CANCELLED.")
    if last["fingerprint"] != graph.fingerprint():
        raise EngineError(f"{refusal} the graph has been modified since the run.")
    if now - last["original_time"] > RETRY_WINDOW:
        raise EngineError(f"{refusal} the run is more than {RETRY_WINDOW.days} days old.")
    group_id, finalizer = last["graph_run_group_id"], graph.finalizer and graph.finalizer.name.name
    outcomes = {
        run["name"]: TaskOutcome(run["state"], run["return_value"])
        for run in journal.task_runs(group_id)
        if run["name"] != finalizer
    }
    attempt, kept = last["attempt_number"] + 1, kept_for_retry(graph, outcomes)
    return RunRequest(
        graph, "MANUAL RETRY", last["original_time"], last["config"], group_id, attempt, kept
    )


@statement("EXECUTE DBT PROJECT")
def refuse_dbt(context: Context, reader: Reader) -> Result:
    raise unsupported("EXECUTE DBT PROJECT", "In a pipeline, give its task `targets`.")
