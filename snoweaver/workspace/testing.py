"""Tries jobs out: one template, one real call, or their test cases."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snoweaver.editing import changes
from snoweaver.editing.job_edits import free_recordings
from snoweaver.errors import UsageError
from snoweaver.project import Project, load_project
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.project.wording import describe, suggest
from snoweaver.session import Session
from snoweaver.testing import calls as test_calls
from snoweaver.testing.calls import TestCall
from snoweaver.testing.rendering import Renderer, Samples, fields_of, parsed
from snoweaver.workspace.arguments import job_arguments
from snoweaver.workspace.base import Area
from snoweaver.workspace.targets import local_session, open_engine

if TYPE_CHECKING:
    from snoweaver.testing.assertions import CaseResult
    from snoweaver.testing.runner import JobCase


class JobTesting(Area):
    def test_call(self, job: str, arguments: Mapping[str, Any] | None = None) -> TestCall:
        """Run a job for real, from its test values. Its failure is returned, not raised."""
        workspace, project = self._workspace, self._workspace.project
        name, model = project.job(job)
        values = job_arguments(name, model, arguments or {}, use_test_values=True)
        if workspace.is_local:
            test_calls.provide_surroundings(workspace.session, workspace.build)
        else:
            test_calls.require_surroundings(workspace.session, project, name)
        return test_calls.call_temporarily(
            workspace.session, project, workspace.build, name, values
        )

    def render(
        self,
        job: str | None = None,
        *,
        field: str | None = None,
        macro: str | None = None,
        function: str | None = None,
        template: str | None = None,
        values: Mapping[str, Any] | None = None,
        context: str = "text",
        reply: str | None = None,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        calls: Mapping[str, str] | None = None,
    ) -> Any:
        """Text or JSON data, with nothing sent. `context` says how a `template` escapes values.

        `values` are a macro's or a function's arguments, and otherwise the job's. A name that
        starts with an underscore, such as `_page`, is given to the template as it is.
        """
        project = self._workspace.project
        if sum(choice is not None for choice in (field, macro, function, template)) != 1:
            message = "Give one of: a job and its field, --macro, --function, --template."
            if job:
                message += f" The fields of {job} are: {', '.join(fields_of(project.job(job)[1]))}."
            raise UsageError(message)
        if field is not None and job is None:
            raise UsageError("Name the job whose field to render.")
        given = {key: value for key, value in (values or {}).items() if not key.startswith("_")}
        names = {key: parsed(value) for key, value in (values or {}).items() if key not in given}
        results = {project.job_name(callee): text for callee, text in (calls or {}).items()}
        untyped = {key: parsed(value) for key, value in given.items()}
        name, arguments = None, untyped
        if job is not None:
            name, model = project.job(job)
            own_values = {} if macro or function else given
            arguments = job_arguments(name, model, own_values, use_test_values=True)
        samples = Samples(reply, status, headers or {}, results, names)
        renderer = Renderer(project, name, arguments, samples)
        if field is not None:
            return renderer.field(field)
        if template is not None:
            return renderer.template(template, context)
        return renderer.call(
            "function" if macro is None else "macro", macro or function or "", untyped
        )

    def run_tests(
        self,
        job: str | None = None,
        *,
        case: str | None = None,
        record: bool = False,
        on_result: "Callable[[CaseResult], None] | None" = None,
    ) -> "list[CaseResult]":
        """Run cases on a scratch engine, with the variables of `local` whatever the target.

        `case` picks those whose name holds it. `record` runs only the cases that have a
        `recording`, against real servers; a job that is named and has none is given one.
        """
        from snoweaver.testing.runner import run_cases

        project = self._local_project()
        cases = _select_cases(project, job, case)
        if record:
            cases = [each for each in cases if each.case.recording]
            if not cases and job and case is None:
                project = self._add_recorded_case(project, project.job_name(job))
                cases = _select_cases(project, job, None)[-1:]
            if not cases:
                raise UsageError(
                    "No case has a `recording`. `test JOB --record` adds one to a job."
                )
        elif job and not cases:
            raise UsageError(f"{job} has no `tests`. Write some, or run `test {job} --record`.")
        results = []
        for result in run_cases(project, cases, _scratch_session, record=record) if cases else ():
            results.append(result)
            if on_result:
                on_result(result)
        return results

    def write_junit(self, path: Path, results: "list[CaseResult]") -> None:
        from snoweaver.testing.junit import write_junit

        write_junit(path, self._workspace.project.name, results)

    def _local_project(self) -> Project:
        workspace = self._workspace
        return workspace.project if workspace.is_local else load_project(workspace.root)

    def _add_recorded_case(self, project: Project, name: str) -> Project:
        path = project.job_files[name]
        case = {"name": "replays a recorded run", "recording": next(free_recordings(project, name))}
        if for_each_of(project.jobs[name]):
            raise UsageError(
                f"A case of {name} needs rows to send. Add one under `tests`, and record again: "
                f"- {{name: a real run, for_each: [{{id: 1}}], recording: {case['recording']}}}"
            )
        count = len(project.jobs[name].tests)
        key, value = (("tests", count), case) if count else (("tests",), [case])
        changes.set_values(project.root, path, {key: value})
        self._workspace.notify(
            f"Added a case to {path.relative_to(project.root)}. Give it an `expect`."
        )
        self._workspace.reload()
        return self._local_project()


def _select_cases(project: Project, job: str | None, words: str | None) -> "list[JobCase]":
    from snoweaver.testing.runner import cases_of

    names = [project.job(job)[0]] if job else sorted(project.jobs)
    cases = [each for name in names for each in cases_of(project, name)]
    if words is None:
        return cases
    if chosen := [each for each in cases if words.lower() in each.case.name.lower()]:
        return chosen
    remedy = suggest(words, [each.case.name for each in cases])
    raise UsageError(f"No case has {describe(words)} in its name. {remedy}".rstrip())


@contextmanager
def _scratch_session(scratch: Callable[[], Project]) -> Iterator[Session]:
    with open_engine(scratch, on_wait=lambda: None) as engine:
        yield local_session(engine, scratch())
