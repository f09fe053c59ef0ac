"""Runs a project's test cases, and records those that ask for it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from snoweaver.compiler.routines.definitions import reached_from
from snoweaver.project import Project
from snoweaver.project.files import Files
from snoweaver.project.models import WebJob
from snoweaver.project.models.tests import Case
from snoweaver.project.report import Report
from snoweaver.testing.assertions import CaseResult, Failure, error_failures, judge
from snoweaver.testing.fakes import fake_secrets
from snoweaver.testing.recorder import Recorder
from snoweaver.testing.recordings import read_recording, refuse_foreign_file, write_recording
from snoweaver.testing.replay import REACHED_NETWORK, Replay
from snoweaver.testing.scratch_engine import Connect, ScratchEngine
from snoweaver.testing.scripts import CaseError, Script, canned_script


@dataclass(frozen=True)
class JobCase:
    job: str
    case: Case
    file: str
    line: int


def cases_of(project: Project, name: str) -> list[JobCase]:
    cases = project.jobs[name].tests
    file = project.relative(project.job_files[name])
    document = Files(project.root, {}).read_yaml(file, Report()) if cases else None
    return [
        JobCase(name, case, file, document.line(("tests", index)) if document else 1)
        for index, case in enumerate(cases)
    ]


def run_cases(
    project: Project, cases: Sequence[JobCase], connect: Connect, *, record: bool = False
) -> Iterator[CaseResult]:
    jobs = {each.job for each in cases}
    if record:
        jobs |= {callee for job in jobs for callee in reached_from(project, job)}
    with ScratchEngine(project, jobs, connect) as engine:
        runner = _Runner(project, engine)
        for each in cases:
            started, recorded = time.monotonic(), None
            try:
                failures = runner.record(each) if record and each.case.recording else []
                if not failures:
                    recorded = each.case.recording if record else None
                    failures = runner.test(each)
            except CaseError as error:
                failures = [Failure(str(error))]
            seconds = round(time.monotonic() - started, 3)
            place = (each.job, each.case.name, each.file, each.line)
            yield CaseResult(*place, not failures, seconds, failures, recorded)


class _Runner:
    def __init__(self, project: Project, engine: ScratchEngine) -> None:
        self._project, self._engine = project, engine

    def test(self, each: JobCase) -> list[Failure]:
        case, root = each.case, self._project.root
        path = case.recording
        script = read_recording(root, path) if path else canned_script(case, root)
        return judge(case.expect, self._replay(each, script).observed)

    def _replay(self, each: JobCase, script: Script, *, signs: bool = True) -> Replay:
        script = replace(script, now=each.case.now or script.now)
        replay = Replay(each.job, each.case, script, signs=signs)
        secrets = fake_secrets(self._project, each.job, each.case.secrets)
        self._engine.run(replay, secrets)
        auth = getattr(self._project.jobs[each.job], "auth", None)
        if signs and auth and auth.project_function and REACHED_NETWORK in replay.observed.faults:
            # The auth object fetches a token of its own, in a form that no case can answer.
            return self._replay(each, script, signs=False)
        replay.finish()
        return replay

    def record(self, each: JobCase) -> list[Failure]:
        """An unexpected failure leaves the earlier recording alone."""
        project, path = self._project, each.case.recording
        assert path
        refuse_foreign_file(project.root, path)
        for name in (each.job, *reached_from(project, each.job)):
            auth = getattr(project.jobs[name], "auth", None)
            if auth and auth.saves_login:
                raise CaseError(
                    f"Recording would spend the refresh token of {name}, and keep no new one. "
                    "Write the case's `replies` from a test call instead."
                )
        recorder = Recorder(each.job, each.case)
        self._engine.run(recorder, project.environment, stage=True)
        if failures := error_failures(each.case.expect, recorder.observed):
            return [*failures, Failure("Nothing was recorded.")]
        script = recorder.masked_script()
        self._restate_requests(each, script)
        job = project.jobs[each.job]
        parse_json = isinstance(job, WebJob) and job.response_format == "json" and not job.encoding
        write_recording(project.root, path, script, parse_json=parse_json)
        return []

    def _restate_requests(self, each: JobCase, script: Script) -> None:
        """Record the requests of a replay, whose secrets are made up, and not the real ones."""
        unchecked = [replace(answer, request=None) for answer in script.answers]
        replay = self._replay(each, replace(script, answers=unchecked))
        if len(replay.asked) != len(script.answers) or len(replay.called) != len(script.calls):
            cause = next(iter(replay.observed.faults), replay.observed.error)
            raise CaseError(f"Nothing was recorded, since a replay would go otherwise. {cause}")
        for answer, asked in zip(script.answers, replay.asked, strict=True):
            answer.request = asked
        for call, arguments in zip(script.calls, replay.called, strict=True):
            call.args = arguments
