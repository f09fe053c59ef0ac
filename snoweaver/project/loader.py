"""Reads a project's folder, checks all of it, and resolves it for one target."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from snoweaver.errors import Problem, ProjectError
from snoweaver.project.bases import Bases
from snoweaver.project.checks.case_rules import CaseRules
from snoweaver.project.checks.catalog import Library, ProjectCatalog
from snoweaver.project.checks.file_rules import read_public_keys
from snoweaver.project.checks.for_each_rules import ForEachRules
from snoweaver.project.checks.hosts import HostFinder
from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.checks.job_templates import TemplateRules
from snoweaver.project.checks.load_rules import LoadRules
from snoweaver.project.checks.ssh_rules import SshRules
from snoweaver.project.checks.stored_names import check_stored_names
from snoweaver.project.checks.web_rules import WebRules, read_ca_bundle
from snoweaver.project.files import YAML_SUFFIXES, Files, Overlay
from snoweaver.project.functions import read_function
from snoweaver.project.job_files import JobFile, read_job
from snoweaver.project.models import Job, Target
from snoweaver.project.pipelines.loader import load_pipelines
from snoweaver.project.pipelines.pipeline import Pipeline
from snoweaver.project.pipelines.pipeline_file import ProjectParts
from snoweaver.project.project import JobNeeds, Project, PythonFunction
from snoweaver.project.report import Report
from snoweaver.project.settings.targets import LOCAL, LOCAL_DATABASE, Settings, read_settings
from snoweaver.project.sql_names import refuse_job_name
from snoweaver.project.uploads import uploadable_files
from snoweaver.runtime.templates import analyse

_RULES = {"generic": Rules, "web": WebRules, "ssh": SshRules, "sftp": SshRules}


def load_project(root: Path, target: str = LOCAL, *, overlay: Overlay | None = None) -> Project:
    """The project, or a ProjectError with every problem in it."""
    project = inspect_project(root, target, overlay=overlay)
    if project.problems:
        raise ProjectError(project.problems)
    return project


def inspect_project(
    root: Path,
    target: str = LOCAL,
    *,
    overlay: Overlay | None = None,
    require_host_keys: bool = True,
) -> Project:
    """The project without its broken files, which are in `problems`.

    Only a broken project file raises. `overlay` stands in for files on disk.
    """
    loader = _Loader(Files(root.resolve(), overlay or {}), target, require_host_keys)
    project = loader.read()
    if loader.has_broken_settings:
        raise ProjectError(project.problems)
    return project


def find_problems(root: Path, *, overlay: Overlay | None = None) -> list[Problem]:
    return _Loader(Files(root.resolve(), overlay or {}), LOCAL, True).read().problems


class _Loader:
    def __init__(self, files: Files, target: str, require_host_keys: bool) -> None:
        self._files, self._require_host_keys = files, require_host_keys
        self._report = Report()
        self._settings: Settings = read_settings(files, target, self._report)
        self.has_broken_settings = bool(self._report.problems)
        # With a broken project file, the other files are still checked as far as they can be.
        self._target = self._settings.target or Target.model_validate(
            {"name": LOCAL, "database": LOCAL_DATABASE, "schema_name": self._settings.name}
        )
        self._catalog = ProjectCatalog(files, self._settings, self._target)
        self._bases = Bases(files, self._report)
        self._hosts = {
            name: HostFinder(self._settings, name) for name in self._settings.target_names
        }

    def read(self) -> Project:
        files, report, settings = self._files, self._report, self._settings
        job_files = files.named("jobs", YAML_SUFFIXES, report)
        macro_files = files.named("macros", (".j2",), report)
        function_files = files.named("functions", (".py",), report)

        functions = self._read_functions(function_files)
        for name, file in job_files.items():
            written = files.read_yaml(file, report)
            with self._bases.checking(file):
                document = written and self._bases.extend(written)
                self._catalog.jobs[name] = read_job(name, document, report) if document else None
        macros = self._read_libraries(macro_files)
        jobs, needs = self._check_jobs(job_files, macros, functions)

        def paths(named: dict[str, str]) -> dict[str, Path]:
            return {name: files.root / file for name, file in named.items()}

        variables = settings.target_variables
        pipelines, pipeline_files = self._read_pipelines(
            ProjectParts(self._target, settings.target_names, variables, jobs, job_files)
        )
        assets = uploadable_files(files.root, files.root / "stage_assets", report)
        inherited_problems = self._bases.report_problems()
        return Project(
            root=files.root,
            name=settings.name,
            target=self._target,
            target_names=settings.target_names,
            variables=variables,
            secrets=settings.secrets,
            jobs=jobs,
            job_files=paths(job_files),
            base_files=paths(self._bases.files),
            macros=macros,
            macro_files=paths(macro_files),
            functions=functions,
            function_files=paths(function_files),
            pipelines=pipelines,
            pipeline_files=paths(pipeline_files),
            assets=assets,
            problems=sorted(set(report.problems)),
            warnings=sorted(set(report.warnings)),
            inherited_problems=inherited_problems,
            needs=needs,
            environment=settings.environment,
        )

    def _read_functions(self, named: dict[str, str]) -> dict[str, PythonFunction]:
        self._catalog.functions = named
        functions = {}
        for name, file in named.items():
            source = self._files.read_text(file, self._report)
            if source is not None and (found := read_function(name, file, source, self._report)):
                functions[name] = found
        return functions

    def _read_libraries(self, named: dict[str, str]) -> dict[str, str]:
        libraries = self._catalog.libraries
        for name, file in named.items():
            source = self._files.read_text(file, self._report)
            libraries[name] = Library(file, source, analyse(source or ""))
        for library in libraries.values():
            findings = list(self._catalog.check_library(library))
            library.is_valid = library.source is not None and not findings
            for line, _, cause, remedy in findings:
                self._report.error(Problem(library.file, line, cause, remedy))
        return {name: found.source or "" for name, found in libraries.items() if found.is_valid}

    def _check_jobs(
        self, named: dict[str, str], macros: dict[str, str], functions: dict[str, PythonFunction]
    ) -> tuple[dict[str, Job], dict[str, JobNeeds]]:
        needs = {}
        for name, file in self._catalog.jobs.items():
            if refusal := refuse_job_name(name, file.job.instance if file else "procedure"):
                self._report.error(Problem(named[name], 1, *refusal))
            if file:
                with self._bases.checking(named[name]):
                    needs[name] = self._check_job(file)
        check_stored_names(filter(None, self._catalog.jobs.values()), self._report)
        if not self._require_host_keys:
            self._report.problems = [
                p for p in self._report.problems if p.key.split(".")[0] != "host_key"
            ]
        broken = {problem.file for problem in self._report.problems} | self._bases.broken_jobs
        jobs = {
            name: file.job
            for name, file in self._catalog.jobs.items()
            if file
            and named[name] not in broken
            and all(library in macros for library in file.job.macros)
            and all(function in functions for function in file.job.all_functions)
        }
        return jobs, {
            name: replace(needs[name], callees=[c for c in needs[name].callees if c in jobs])
            for name in jobs
        }

    def _check_job(self, file: JobFile) -> JobNeeds:
        rules = _RULES[file.job.type](file, self._catalog, self._report)
        rules.check()
        for more in (LoadRules, ForEachRules, CaseRules):
            more(file, self._catalog, self._report).check()
        templates, own = Report(), Report()
        template_rules = TemplateRules(file, self._catalog, templates)
        template_rules.check()
        hosts = self._hosts[self._target.name].of(file, own)
        host_problems = own.problems or list(self._host_problems_elsewhere(file))
        # A host cannot be judged while its template is wrong.
        wrong = {problem.key for problem in templates.problems}
        self._report.problems += templates.problems
        self._report.problems += [problem for problem in host_problems if problem.key not in wrong]
        self._report.warnings += templates.warnings + own.warnings
        callees = sorted(template_rules.callees)
        return JobNeeds(hosts, callees, read_ca_bundle(rules), read_public_keys(rules))

    def _host_problems_elsewhere(self, file: JobFile) -> Iterator[Problem]:
        for target, hosts in self._hosts.items():
            if target != self._target.name:
                hosts.of(file, found := Report())
                for problem in found.problems:
                    yield replace(problem, cause=f"On the target `{target}`: {problem.cause}")

    def _read_pipelines(self, parts: ProjectParts) -> tuple[dict[str, Pipeline], dict[str, str]]:
        found = Report()
        pipelines = load_pipelines(parts, self._files, found)
        self._report.warnings += found.warnings
        for problem in found.problems:
            # A broken project file leaves the variables and the warehouse unknown.
            needs_settings = "_proj" in str(problem) or "warehouse" in str(problem)
            if not (self.has_broken_settings and needs_settings):
                self._report.error(problem)
        return pipelines
