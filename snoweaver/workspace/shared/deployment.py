"""How a target differs from the project's files, according to the deploy plan."""

from dataclasses import dataclass

from snoweaver.compiler.scripts.admin import admin_script
from snoweaver.deploy.changes import Leftover, Plan
from snoweaver.workspace.base import BaseWorkspace


@dataclass(frozen=True)
class Deployment:
    plan: Plan
    # What is deployed and has no file.
    leftovers: list[Leftover]
    # The files that a deploy would leave out: those with problems, and those that use one.
    left_out: list[str]

    @property
    def notes(self) -> list[str]:
        """The plan's notes, except those about leftover objects."""
        of_leftovers = {leftover.note for leftover in self.plan.leftovers}
        return [note for note in self.plan.notes if note not in of_leftovers]

    @property
    def matches_files(self) -> bool:
        return not (self.plan.changes or self.plan.blockers or self.leftovers or self.left_out)

    def pending(self, kind: str) -> set[str]:
        """The names, in lower case, of the jobs or pipelines that a deploy would change."""
        kinds = ("procedure", "function") if kind == "job" else (kind,)
        return {change.name.lower() for change in self.plan.changes if change.kind in kinds}


def read_deployment(
    workspace: BaseWorkspace,
    *,
    prune: bool = False,
    diffs: bool = False,
    check_access: bool = False,
) -> Deployment:
    project = workspace.project
    plan = workspace.plan(prune=prune, diffs=diffs, check_access=check_access)
    jobs = {name.lower() for name in project.job_files}
    pipelines = {name.lower() for name in project.pipeline_files}
    broken = [
        *(path for name, path in project.job_files.items() if name not in project.jobs),
        *(path for name, path in project.pipeline_files.items() if name not in project.pipelines),
    ]
    left_out = {project.relative(path) for path in broken}
    return Deployment(
        plan,
        [
            leftover
            for leftover in plan.leftovers
            if leftover.name.lower() not in (pipelines if leftover.kind == "pipeline" else jobs)
        ],
        sorted(left_out | {problem.file for problem in project.problems}),
    )


def admin_sql(workspace: BaseWorkspace) -> str:
    return admin_script(workspace.build)
