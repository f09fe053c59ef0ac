"""Reads one job's file. The valid keys of a broken file are kept, so that checks can go on."""

from dataclasses import dataclass

from snoweaver.project.models import JOB_TYPES, Job
from snoweaver.project.models.base import choices_of, spelling
from snoweaver.project.report import Report
from snoweaver.project.shapes import keys_of
from snoweaver.project.validation import unknown_type, validate
from snoweaver.project.wording import closest
from snoweaver.project.yaml.source import Document


@dataclass(frozen=True)
class JobFile:
    name: str
    document: Document
    # In a broken file, each key in `unsure` is at its default or holds a placeholder.
    job: Job
    # The top-level keys that are wrong, missing or misspelt. Checks that read them are skipped.
    unsure: frozenset[str] = frozenset()

    def names_in(self, key: str) -> list[str] | None:
        """A mapping's keys, even if its values are wrong. None if they are unknown."""
        written = self.document.data.get(key)
        if isinstance(written, dict):
            return list(written)
        return None if key in self.unsure else []


def read_job(name: str, document: Document, report: Report) -> JobFile | None:
    data = document.data
    kind = spelling(data.get("type")) if isinstance(data, dict) else None
    if kind not in JOB_TYPES:
        report.error(unknown_type(document, (), data, list(JOB_TYPES)))
        if not (kind := _likely_type(data)):
            return None
        data = data | {"type": kind}
    model = JOB_TYPES[kind]
    job, failures = validate(model, document, data, report)
    if job:
        return JobFile(name, document, job)

    wrong = {str(path[0]) for path in failures}
    fields = keys_of(model)
    valid = {key: value for key, value in data.items() if key not in wrong}
    for key in wrong & fields.keys():
        if fields[key].is_required():
            valid[key] = (*choices_of(fields[key].annotation), "?")[0]
    meant = {closest(key, fields) or key for key in wrong}
    return JobFile(name, document, model.model_validate(valid), frozenset(meant))


def _likely_type(data: object) -> str | None:
    """The one type that has all of a file's keys, so that the rest of it can be checked."""
    if not isinstance(data, dict):
        return None
    fitting = [kind for kind, model in JOB_TYPES.items() if data.keys() <= keys_of(model).keys()]
    return fitting[0] if len(fitting) == 1 else None
