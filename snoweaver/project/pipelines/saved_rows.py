"""Warns of SQL that filters RESULTS by a job's name, when its rows carry its `stored_as`."""

from collections.abc import Iterator
from itertools import takewhile

from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.pipelines.pipeline_file import PipelineFile


def check_saved_rows(pipeline: Pipeline, file: PipelineFile) -> None:
    jobs = file.project.jobs
    in_use = {job.stored_name(name) for name, job in jobs.items() if job.save_results}
    carried = {"JOB": in_use, "SCOPE": in_use | {job.scope or "" for job in jobs.values()}}
    tables = {"RESULTS", *(stream.upper() for stream in pipeline.settings.streams)}
    for task, work in pipeline.tasks.items():
        for statement in work.user_sql:
            if tables.isdisjoint(statement.tokens):
                continue
            for column, name in _compared(statement.tokens):
                job = jobs.get(name)
                if job and job.stored_as and name not in carried[column]:
                    right = (column == "SCOPE" and job.scope) or job.stored_as
                    file.warn(
                        ("tasks", task),
                        f"No saved row has {column} = '{name}', as that job has `stored_as`.",
                        f"Write '{right}'.",
                    )


def _compared(tokens: list[str]) -> Iterator[tuple[str, str]]:
    """The column and the text of each `job = 'text'` and `scope IN ('text', ...)`."""
    for index, column in enumerate(tokens):
        if column in ("JOB", "SCOPE") and tokens[index + 1 : index + 2] in (["="], ["IN"]):
            listed = takewhile(lambda token: token[0] in "'(,", tokens[index + 2 :])
            yield from ((column, token.strip("'")) for token in listed if token[0] == "'")
