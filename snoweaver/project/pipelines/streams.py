"""Checks that a pipeline's streams exist, and that a task consumes them."""

from collections.abc import Iterator

from snoweaver.project.pipelines.models import PipelineSettings
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.pipelines.pipeline_file import PipelineFile
from snoweaver.project.pipelines.sql_text import Sql
from snoweaver.project.pipelines.work import Work
from snoweaver.project.sql_names import OUR_TABLES
from snoweaver.project.wording import describe, listing, suggest
from snoweaver.project.yaml.source import KeyPath

_CHANGES_ROWS = {"INSERT", "MERGE", "UPDATE", "DELETE", "COPY", "CREATE"}
# These run code that cannot be read here, which may consume any stream.
_RUNS_MORE = {"CALL", "EXECUTE", "IDENTIFIER"}


def claim_streams(settings: PipelineSettings, file: PipelineFile, taken: dict[str, str]) -> None:
    """Checks the streams' names. `taken` gains each, with the file that declares it."""
    for name, stream in settings.streams.items():
        if stream.table.upper() == "JOB_RUNS":
            cause = "JOB_RUNS is a view, and a stream here watches a table."
            file.error(("streams", name, "table"), cause, "Watch JOB_RUN_EVENTS, which it reads.")
        if name.upper() in OUR_TABLES:
            cause = f"A stream cannot be named `{name}`, like one of the project's tables."
            file.error(("streams", name), cause, f"Call it new_{name}, say.")
        elif other := taken.get(name.lower()):
            cause = f"The stream `{name}` is declared in {other} too."
            remedy = "Rename one: a row that one reader consumes is gone for the other."
            file.error(("streams", name), cause, remedy)
        taken[name.lower()] = file.document.file


def check_streams(pipeline: Pipeline, file: PipelineFile) -> None:
    declared = {name.upper() for name in pipeline.settings.streams}
    consumers = _consumers(pipeline)
    for stream in pipeline.settings.streams:
        if len(tasks := consumers.get(stream.upper(), [])) > 1:
            cause = f"The tasks {listing(tasks)} all consume `{stream}`; only one gets each row."
            file.warn(("streams", stream), cause, "Give each task a stream of its own.")
    is_certain = not any(map(_runs_other_code, _works(pipeline).values()))
    for path, written in _polls(pipeline):
        name = _unqualified(written)
        if "." not in written and name not in declared:
            otherwise = "Declare it under `streams`, or give the full name of one that exists."
            remedy = suggest(written, pipeline.settings.streams, otherwise)
            file.warn(path, f"This pipeline declares no stream {describe(written)}.", remedy)
        elif is_certain and name not in consumers:
            file.warn(
                path,
                f"No task consumes the stream {describe(written)}, so once it has data, "
                "this condition stays true for ever.",
                "Read it in an INSERT or a MERGE; a SELECT alone does not consume it.",
            )


def _polls(pipeline: Pipeline) -> Iterator[tuple[KeyPath, str]]:
    conditions: dict[KeyPath, Sql | None] = {("when",): pipeline.when}
    conditions |= {("tasks", name, "when"): pipeline.conditions[name] for name in pipeline.tasks}
    for path, condition in conditions.items():
        for stream in condition.polled_streams() if condition else ():
            yield path, stream


def _consumers(pipeline: Pipeline) -> dict[str, list[str]]:
    """For each name in a statement that changes rows, the tasks that have such a statement."""
    consumers: dict[str, list[str]] = {}
    for task, work in _works(pipeline).items():
        writes = [each for each in work.user_sql if _CHANGES_ROWS.intersection(each.tokens)]
        for name in {_unqualified(t) for each in writes for t in each.tokens if t[0] != "'"}:
            consumers.setdefault(name, []).append(task)
    return consumers


def _works(pipeline: Pipeline) -> dict[str, Work]:
    return {name: work for name, work in pipeline.works.items() if name != "on_failure"}


def _runs_other_code(work: Work) -> bool:
    return bool(work.bundle) or any(_RUNS_MORE.intersection(sql.tokens) for sql in work.user_sql)


def _unqualified(written: str) -> str:
    name = written.rpartition(".")[2].strip()
    return name.strip('"') if name.startswith('"') else name.upper()
