"""A project, read and resolved for one target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snoweaver.errors import Problem, ProjectError, UsageError
from snoweaver.project.models import Job, Secret, SftpJob, SshJob, Target, WebJob
from snoweaver.project.models.files import FileKeys
from snoweaver.project.models.ssh import LOGIN_SECRET_KEYS
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.settings.environment import secret_variables
from snoweaver.project.wording import describe, find_name, suggest


@dataclass(frozen=True)
class PythonFunction:
    source: str
    packages: list[str]


@dataclass(frozen=True)
class JobNeeds:
    """The hosts, jobs and files that a job depends on."""

    hosts: list[str]
    callees: list[str]
    ca_bundle: str | None
    # Armoured PGP keys, by the paths that the job gives.
    public_keys: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """`jobs`, `macros`, `functions` and `pipelines` hold only what has no errors.

    The `*_files` mappings list broken files too, so a name that is only there is a broken one.
    """

    root: Path
    name: str
    target: Target
    target_names: list[str]
    variables: dict[str, Any]
    secrets: dict[str, Secret]
    jobs: dict[str, Job]
    job_files: dict[str, Path]
    base_files: dict[str, Path]
    macros: dict[str, str]
    macro_files: dict[str, Path]
    functions: dict[str, PythonFunction]
    function_files: dict[str, Path]
    pipelines: dict[str, Pipeline]
    pipeline_files: dict[str, Path]
    assets: dict[str, Path]
    problems: list[Problem]
    warnings: list[Problem]
    # The problems in bases/ that break each job, by the job's file.
    inherited_problems: dict[str, list[Problem]] = field(repr=False)
    needs: dict[str, JobNeeds] = field(repr=False)
    environment: Mapping[str, str] = field(repr=False, compare=False)

    def job_name(self, name: str) -> str:
        """A job's name as its file spells it, even if that file is broken."""
        if name in self.job_files:
            return name
        if known := find_name(name.strip(), self.job_files):
            return known
        remedy = suggest(name, self.job_files, "`snoweaver job list` shows the jobs.")
        raise UsageError(f"There is no job {describe(name)}. {remedy}")

    def job(self, name: str) -> tuple[str, Job]:
        name = self.job_name(name)
        if name not in self.jobs:
            raise ProjectError(self.problems_in(self.job_files[name]) or self.problems)
        return name, self.jobs[name]

    def stored_name(self, name: str) -> str:
        """The name under which a job's data is kept. A name that is no job's is unchanged."""
        if not (known := find_name(name, self.job_files)):
            return name
        if known in self.jobs and (stored := self.jobs[known].stored_as):
            return stored
        for other, job in self.jobs.items():
            if (job.stored_as or "").lower() == name.lower():
                raise UsageError(
                    f"{known} saves nothing. What is kept under that name belongs to {other}."
                )
        return name

    def relative(self, path: Path) -> str:
        """A path as messages and overlays give it: from the root, with forward slashes."""
        return path.relative_to(self.root).as_posix()

    def problems_in(self, path: Path) -> list[Problem]:
        file = self.relative(path)
        own = [problem for problem in self.problems if problem.file == file]
        return own + self.inherited_problems.get(file, [])

    def hosts_of(self, job_name: str) -> list[str]:
        """Each `host:port` that a job may reach. Port 0 is any port."""
        return self.needs[self.job(job_name)[0]].hosts

    def callees_of(self, job_name: str) -> list[str]:
        """The procedures that a job may `call_proc`."""
        return self.needs[self.job(job_name)[0]].callees

    def secrets_of(self, job_name: str) -> list[str]:
        """The project secrets that a job's routine is bound to."""
        _, job = self.job(job_name)
        names = list(job.pgp_secrets().values()) if isinstance(job, FileKeys) else []
        if isinstance(job, WebJob):
            names += [*job.secrets.values(), *job.certificate_secrets]
        if isinstance(job, SshJob | SftpJob):
            names += (getattr(job, key) for key in LOGIN_SECRET_KEYS)
        return sorted({name for name in names if name})

    def secret_variables(self, name: str) -> list[str]:
        """The environment variables that hold a secret's value."""
        return secret_variables(name, self._secret(name))

    def secret_value(self, name: str) -> str | tuple[str, str] | None:
        """A secret's text, or its user name and password. None if it is not set."""
        first, *rest = (self.environment.get(key) for key in self.secret_variables(name))
        if not first:
            return None
        if not rest:
            return first
        # Some APIs take a key as the user name, with an empty password.
        return None if rest[0] is None else (first, rest[0])

    def _secret(self, name: str) -> Secret:
        if known := find_name(name, self.secrets):
            return self.secrets[known]
        remedy = suggest(name, self.secrets, "Declare it under `secrets` in snoweaver.yml.")
        raise UsageError(f"There is no secret {describe(name)}. {remedy}")
