"""The names under which jobs keep rows, state and files. A renamed job keeps its old one."""

from collections.abc import Iterable

from snoweaver.project.job_files import JobFile
from snoweaver.project.models import Job, SftpJob, WebJob
from snoweaver.project.report import Report


def stores_data(job: Job) -> bool:
    """Whether a job writes to RESULTS, STATE or its folder on the stage."""
    return (
        job.save_results
        or bool(getattr(job, "for_each", None))
        or bool(job.load)
        or (isinstance(job, SftpJob) and job.operation != "list")
        or (isinstance(job, WebJob) and job.response_format == "file")
    )


def check_stored_names(files: Iterable[JobFile], report: Report) -> None:
    """Two jobs with one stored name would take each other's cursor and files."""
    owners: dict[str, JobFile] = {}
    for file in sorted(files, key=lambda file: not file.job.stored_as):
        if not stores_data(file.job):
            continue
        stored = file.job.stored_name(file.name)
        owner = owners.setdefault(stored.lower(), file)
        if owner is not file:
            cause = f"The job `{owner.name}` keeps its rows, state and files under `{stored}`."
            remedy = "Give this job another name, or a `stored_as` of its own."
            report.error(file.document.problem(("stored_as",), cause, remedy))
