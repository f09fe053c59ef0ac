"""What a table can be filtered by, and what its latest run did."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from snoweaver.console.context import PageContext
from snoweaver.errors import SnoweaverError
from snoweaver.project import Project
from snoweaver.value_text import counted
from snoweaver.workspace import Workspace
from snoweaver.workspace.browsing import (
    RESULTS,
    RUNS,
    RowFilter,
    TableBrowser,
    TableSource,
    table_sources,
)

_CHOICES = 1000
_RUNS_OFFERED = 100
_RUN_STATUSES = ("running", "succeeded", "failed")


@dataclass(frozen=True)
class FilterChoices:
    # For each filter, the label of each value.
    options: dict[str, dict[str, str]]
    # The latest run of the table's jobs, if it left no row there.
    run_without_rows: dict[str, Any] | None = None


def row_filter(browser: TableBrowser, query: Mapping[str, str]) -> RowFilter:
    values = {name: query[name] for name in browser.filters if query.get(name)}
    return RowFilter(values, query.get("search", ""))


def jobs_by_stored_name(project: Project, source: TableSource) -> dict[str, str]:
    """The table's jobs, by the name on their rows in lower case. A job whose file has broken or
    gone since the page was opened is left out."""
    jobs = project.jobs
    return {jobs[name].stored_name(name).lower(): name for name in source.jobs if name in jobs}


def latest_table(workspace: Workspace) -> str:
    """The table that was last given records, or else the first that a job writes."""
    written = [source for source in table_sources(workspace.project).values() if source.jobs]
    jobs = [job for source in written for job in source.jobs]
    runs = _latest_runs(workspace, jobs) if workspace.is_deployed() else []
    latest = next((run["JOB"].lower() for run in runs if run["RECORDS"]), "")
    written.sort(key=lambda source: latest not in map(str.lower, source.jobs))
    return written[0].name if written else RESULTS


def read_choices(
    context: PageContext,
    workspace: Workspace,
    source: TableSource,
    browser: TableBrowser,
    wanted: RowFilter,
) -> FilterChoices:
    project, job = context.project, wanted.values.get("job")
    if source.name == RUNS:
        procedures = (name for name, each in project.jobs.items() if each.instance == "procedure")
        return FilterChoices({"job": _as_options(procedures), "status": _as_options(_RUN_STATUSES)})
    of_job = RowFilter({"job": job})
    options = {
        name: _as_options(browser.choices(name, RowFilter() if name == "job" else of_job, _CHOICES))
        for name in browser.filters
        if name != "run"
    }
    stored = jobs_by_stored_name(project, source)
    for value in options.get("job", ()):
        if stored.get(value.lower(), value).lower() != value.lower():
            options["job"][value] = f"{stored[value.lower()]} (stored as {value})"
    if "run" not in browser.filters:
        return FilterChoices(options)
    writers = [stored.get(job.lower(), job)] if job else list(source.jobs)
    logged = _latest_runs(workspace, writers)
    outcomes = {run["RUN_ID"]: (run, run["STATUS"]) for run in logged}
    if source.name == RESULTS:
        # RESULTS can hold rows of runs that the run log has already dropped.
        of_scope = RowFilter({"job": job, "scope": wanted.values.get("scope")})
        runs = browser.count_by(("START_TIME", "RUN_ID", "JOB"), of_scope, _RUNS_OFFERED)
        for run in runs.records():
            outcomes[run["RUN_ID"]] = run, counted(run["ROW_COUNT"], "row")
    options["run"] = {
        key: f"{context.time(run['START_TIME'])} · {run['JOB']} · {outcome}"
        for key, (run, outcome) in outcomes.items()
    }
    is_empty = logged and not browser.count(RowFilter({"run": logged[0]["RUN_ID"]}))
    return FilterChoices(options, logged[0] if is_empty else None)


def _latest_runs(workspace: Workspace, jobs: list[str]) -> list[dict[str, Any]]:
    try:
        runs = workspace.monitor.runs(jobs[0] if len(jobs) == 1 else None, limit=_RUNS_OFFERED)
    except SnoweaverError:
        # Rows can be browsed without the log, as when their job is gone or a deploy is due.
        return []
    names = set(map(str.lower, jobs))
    return [run for run in runs.records() if run["JOB"].lower() in names]


def _as_options(values: Iterable[str]) -> dict[str, str]:
    return {value: value for value in values}
