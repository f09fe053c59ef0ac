"""The rules of a job's test cases."""

from collections.abc import Collection

from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.models import Job, OAuthModel, SftpJob, WebJob
from snoweaver.project.models.base import Model
from snoweaver.project.models.tests import Case
from snoweaver.project.models.variables import to_variable_type
from snoweaver.project.wording import describe, suggest
from snoweaver.project.yaml.source import KeyPath

_WEB_REPLY = ("status", "headers", "body", "file", "fails")
_SSH_REPLY = ("stdout", "stderr", "exit_code")
_WEB_REQUEST = ("method", "url", "path", "params", "headers", "body")
_RECORDED = ("replies", "calls", "remote_files", "token")


class CaseRules(Rules):
    def check(self) -> None:
        # What a case may hold depends on the job's other keys, so those must be right first.
        if self.file.unsure:
            return
        names: set[str] = set()
        recordings: set[str] = set()
        for index, case in enumerate(self.file.job.tests):
            at = ("tests", index)
            if case.name.lower() in names:
                self.refuse(
                    (*at, "name"), f"Two cases are named {describe(case.name)}.", "Rename one."
                )
            names.add(case.name.lower())
            if case.recording:
                if case.recording.lower() in recordings:
                    cause = f"Two cases would record to {case.recording}."
                    self.refuse((*at, "recording"), cause, "Give each a file of its own.")
                recordings.add(case.recording.lower())
                self._forbid(at, case, _RECORDED, "cannot stand beside `recording`")
            self._check_arguments(at, case)
            self._check_keys(at, case)
            self._check_names(at, case)

    def _check_arguments(self, at: KeyPath, case: Case) -> None:
        variables = {name.lower(): each for name, each in self.file.job.variables.items()}
        for name, value in case.args.items():
            if (variable := variables.get(name.lower())) is None:
                remedy = suggest(name, self.file.job.variables, "Add it to `variables`.")
                self.refuse(
                    (*at, "args", name), f"The job has no variable {describe(name)}.", remedy
                )
                continue
            try:
                to_variable_type(value, variable.type, variable.scale)
            except ValueError as error:
                self.refuse((*at, "args", name), f"`{name}` {error}", "Change the value.")
        given = {name.lower() for name in case.args}
        for name, variable in variables.items():
            if not (name in given or variable.has_default or variable.has_test_value):
                remedy = "Add it to `args`, or give the variable a `test_value`."
                self.refuse(at, f"This case has no value for `{name}`.", remedy)

    def _check_keys(self, at: KeyPath, case: Case) -> None:
        job = self.file.job
        for key, (fits, needs) in _needs(job).items():
            if not fits:
                self._forbid(at, case, [key], f"needs {needs}")
                self._forbid((*at, "expect"), case.expect, [key], f"needs {needs}")
        if for_each_of(job) and not case.for_each:
            self.refuse(at, "This case has no rows.", "Give some, as in `for_each: [{id: 1}]`.")
        is_web, reason = job.type == "web", f"is not for a job of type {job.type}"
        for index, reply in enumerate(case.replies):
            here = (*at, "replies", index)
            self._forbid(here, reply, _SSH_REPLY if is_web else _WEB_REPLY, reason)
            if reply.file:
                self._forbid(here, reply, ["body"], "cannot stand beside `file`")
            if reply.fails:
                self._forbid(here, reply, _WEB_REPLY[:-1], "cannot stand beside `fails`")
        for index, request in enumerate(case.expect.requests or []):
            here = (*at, "expect", "requests", index)
            self._forbid(here, request, ["command"] if is_web else _WEB_REQUEST, reason)
        for key in ("files", "remote_files"):
            for path, file in getattr(case, key).items():
                if file.file:
                    self._forbid((*at, key, path), file, ["text"], "cannot stand beside `file`")

    def _check_names(self, at: KeyPath, case: Case) -> None:
        for name in case.secrets:
            self.secret_type((*at, "secrets"), name)
        for index, call in enumerate(case.calls):
            if not self.catalog.job_name(call.job):
                remedy = suggest(call.job, self.catalog.jobs, "Name a job of this project.")
                cause = f"There is no job {describe(call.job)}."
                self.refuse((*at, "calls", index, "job"), cause, remedy)
            if call.error:
                self._forbid((*at, "calls", index), call, ["result"], "cannot stand beside `error`")

    def _forbid(self, at: KeyPath, model: Model, keys: Collection[str], reason: str) -> None:
        for key in model.model_fields_set.intersection(keys):
            self.refuse((*at, key), f"`{key}` {reason}.", "Remove it.")


def _needs(job: Job) -> dict[str, tuple[bool, str]]:
    """For each key that suits only some jobs: whether it suits this one, and what it needs."""
    web = job if isinstance(job, WebJob) else None
    asks = (job.type in ("web", "ssh"), "a web or SSH job")
    incremental = (bool(web and web.incremental), "`incremental`")
    procedure = (job.instance == "procedure", "a procedure")
    return {
        "replies": asks,
        "requests": asks,
        "token": (bool(web and isinstance(web.auth, OAuthModel)), "an OAuth `auth`"),
        "calls": procedure,
        "files": procedure,
        "remote_files": (isinstance(job, SftpJob), "an SFTP job"),
        "since": incremental,
        "cursor": incremental,
        "rows": (job.save_results, "`save_results`"),
        "for_each": (bool(for_each_of(job)), "`for_each` in the job"),
        "each": (bool(for_each_of(job)), "`for_each` in the job"),
        "table": (bool(job.load), "`load`"),
        "columns": (bool(job.load), "`load`"),
        "rejects": (bool(job.load and job.load.bad_values == "reject"), "`bad_values: reject`"),
    }
