"""A graph's part of deploy.sql. It has no plan, so the script itself looks up what exists."""

from snoweaver.compiler.pipelines.graphs import TaskGraph
from snoweaver.compiler.pipelines.names import FINALIZER, member_name
from snoweaver.compiler.pipelines.records import STARTED, create_record_from, record_name
from snoweaver.compiler.pipelines.scripting import TEXT_VARIABLE, block, if_then, lines
from snoweaver.compiler.sql import string

_LISTED = "FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))"


def offline_statements(graph: TaskGraph) -> list[str]:
    """Safe to run again, also after a failure. Each task ends in the state that it had."""
    statements = [each for stream in graph.streams for each in stream.statements]
    statements += [
        _record_state(graph),
        f"ALTER TASK IF EXISTS {graph.root.full_name} SUSPEND",
        _drop_removed(graph),
        graph.root.unset_other_compute,
        *graph.root.statements,
    ]
    for bundle in graph.bundles:
        statements += [bundle.create, bundle.add_version]
    for member in graph.members:
        statements += [
            f"ALTER TASK IF EXISTS {member.full_name} SUSPEND",
            member.unset_other_compute,
            *member.statements,
        ]
    record = graph.location.name(record_name(graph.pipeline))
    return [*statements, _restore_state(graph), f"DROP TASK IF EXISTS {record}"]


def _show(graph: TaskGraph) -> str:
    return f"SHOW TASKS LIKE {string(f'{graph.root.name}%')} IN SCHEMA {graph.location}"


def _record_state(graph: TaskGraph) -> str:
    root, finalizer = string(graph.root.name), string(member_name(graph.pipeline, FINALIZER))
    # Snowflake itself suspends a task whose parent was dropped, so such a task is not held.
    read = f"""\
SELECT IFF(COUNT_IF("name" = {root} AND "state" = 'started') > 0, 'true', 'false'),
      COALESCE(LISTAGG(IFF(
        "state" = 'suspended' AND ("name" = {finalizer} OR CONTAINS("predecessors"::VARCHAR, '.')),
        '"' || "name" || '"', NULL), ', '), '')
    INTO :was_started, :held_tasks {_LISTED}
    WHERE "name" IN ({_names(graph)})"""
    create = create_record_from(graph, started="was_started", held="held_tasks")
    steps = [_show(graph), read, f"EXECUTE IMMEDIATE {create}"]
    return block({"was_started": TEXT_VARIABLE, "held_tasks": TEXT_VARIABLE}, steps)


def _drop_removed(graph: TaskGraph) -> str:
    removed = f"""\
LET removed CURSOR FOR SELECT "name" AS task_name {_LISTED}
    WHERE STARTSWITH("name", {string(member_name(graph.pipeline, ""))})
    AND CONTAINS("comment", {string(f"[snoweaver {graph.project.lower()} ")})
    AND "name" NOT IN ({_names(graph)}, {string(record_name(graph.pipeline))})"""
    drop = f"{string(f'DROP TASK IF EXISTS {graph.location}.')} || leftover.task_name"
    loop = f"FOR leftover IN removed DO\n{lines([f'EXECUTE IMMEDIATE {drop}'], 2)}  END FOR"
    return block({}, [_show(graph), removed, loop])


def _restore_state(graph: TaskGraph) -> str:
    record = string(record_name(graph.pipeline))
    steps = [_show(graph), f'SELECT "comment" INTO :noted {_LISTED} WHERE "name" = {record}']
    conditions = {
        member.name: f"""NOT CONTAINS(noted, '"{member.name}"')""" for member in graph.members[::-1]
    }
    if graph.can_start:
        conditions[graph.root.name] = f"CONTAINS(noted, {string(STARTED)})"
    steps += [
        if_then(condition, [f"ALTER TASK {graph.location.name(task)} RESUME"])
        for task, condition in conditions.items()
    ]
    return block({"noted": TEXT_VARIABLE}, steps)


def _names(graph: TaskGraph) -> str:
    return ", ".join(string(task.name) for task in graph.tasks)
