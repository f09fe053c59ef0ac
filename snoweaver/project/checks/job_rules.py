"""Checks a job's keys against each other and against the rest of the project.

A key that would make the job do the wrong thing is an error. One that has no effect is a warning.
"""

import re
from collections.abc import Collection, Iterable

from snoweaver.errors import Problem
from snoweaver.project.checks.catalog import ProjectCatalog
from snoweaver.project.job_files import JobFile
from snoweaver.project.models import Variable
from snoweaver.project.models.durations import UNIT_SECONDS
from snoweaver.project.report import Report
from snoweaver.project.shapes import keys_of
from snoweaver.project.sql_names import FullName
from snoweaver.project.wording import describe, is_template, suggest
from snoweaver.project.yaml.source import KeyPath, dotted
from snoweaver.runtime.definition import KEPT_DAYS
from snoweaver.runtime.errors import JobError

MAX_VARIABLES = 500

Key = str | KeyPath


class Rules:
    """The rules of every job. Each job type adds its own."""

    def __init__(self, file: JobFile, catalog: ProjectCatalog, report: Report) -> None:
        self.file, self.catalog, self._report = file, catalog, report

    def refuse(
        self, at: Key, cause: str, remedy: str, given: Iterable[str] = (), *, text_line: int = 0
    ) -> None:
        """Reports an error at a key, unless that key or one in `given` already has an error."""
        if problem := self._problem(at, cause, remedy, given, text_line):
            self._report.error(problem)

    def warn(self, at: Key, cause: str, remedy: str, given: Iterable[str] = ()) -> None:
        if problem := self._problem(at, cause, remedy, given):
            self._report.warn(problem)

    def changed(self, *keys: str) -> list[str]:
        """Those of the keys that are not at their defaults."""
        job = self.file.job
        return [key for key in keys if getattr(job, key) != keys_of(type(job))[key].default]

    def needless(self, keys: Iterable[str], when: str, given: Iterable[str]) -> None:
        """Warns of each of the keys that is set, since it has no effect `when`."""
        for key in self.changed(*keys):
            self.warn(key, f"`{key}` has no effect {when}.", "Remove it.", given)

    def need_procedure(self, at: Key, what: str) -> None:
        if (instance := self.file.job.instance) != "procedure":
            cause = f"A {instance} cannot {what}: Snowflake gives only procedures a session."
            self.refuse(at, cause, "Set `instance: procedure`.")

    def need_literal(self, at: Key, value: object) -> None:
        if isinstance(value, str) and is_template(value):
            cause = f"`{dotted(_path(at))}` cannot be a template."
            self.refuse(at, cause, "Write the value itself.")

    def secret_type(self, at: Key, name: str) -> str | None:
        """The type of the secret that a key names, if it is known."""
        settings = self.catalog.settings
        if settings.secret_names is not None and name not in settings.secret_names:
            # The user may have typed the secret's value here, so only what looks like a name is
            # shown.
            shown = f"`{name}`" if re.fullmatch(r"[A-Za-z_]{1,40}\d{0,2}", name) else "a secret"
            remedy = suggest(
                name, settings.secret_names, "Add it to `secrets` there, with its type."
            )
            self.refuse(
                at,
                f"`{dotted(_path(at))}` names {shown}, which snoweaver.yml does not declare.",
                remedy,
            )
        secret = settings.secrets.get(name)
        return secret.type if secret else None

    def need_generic_secret(self, at: Key, name: str) -> None:
        if self.secret_type(at, name) not in (None, "generic_string"):
            cause = f"`{_path(at)[-1]}` must be a generic secret."
            self.refuse(at, cause, "Use `type: generic_string`.")

    def table_at(self, at: KeyPath, written: str, remedy: str) -> FullName | None:
        """The table that a key names. Anything else is refused."""
        try:
            return self.catalog.table(written)
        except JobError as error:
            self.refuse(at, f"`{dotted(at)}` {error.cause.rstrip('.')}.", remedy)
            return None

    def text_of(self, at: KeyPath, path: str, remedy: str) -> str | None:
        """The text of the project's file that a key names. Any other path is refused."""
        files = self.catalog.files
        if files.is_inside(path) and files.exists(path):
            return files.read_text(path, Report()) or ""
        cause = f"`{at[-1]}` names {describe(path)}, which is not a file in the project."
        self.refuse(at, cause, remedy)
        return None

    def check(self) -> None:
        job = self.file.job
        self._check_variables()
        self._check_lists()
        self.need_literal("scope", job.scope)
        if job.save_results:
            self.need_procedure("save_results", "use `save_results`")
        else:
            self.needless(["scope", "keep_results"], "without `save_results`", ["save_results"])
        if job.freshness:
            self.need_procedure("freshness", "use `freshness`")
            if job.freshness > KEPT_DAYS * UNIT_SECONDS["day"]:
                cause = f"`freshness` is longer than the {KEPT_DAYS} days that JOB_RUNS keeps."
                self.refuse("freshness", cause, f"Write `{KEPT_DAYS} days` or less.")
        if job.instance == "procedure":
            self.needless(["batch_size"], "in a procedure", ["instance"])
            if job.on_error == "continue":
                cause = "`on_error: continue` skips a function's row, and a procedure has no rows."
                self.refuse("on_error", cause, "Remove it, or change `instance`.", ["instance"])

    def warn_of_repeats(self, what: str) -> None:
        if self.file.job.instance != "procedure":
            cause = f"Snowflake may run a function's row twice, and would then {what} twice."
            self.warn("instance", cause, "Make sure that a repeat is harmless, or use a procedure.")

    def _problem(
        self, at: Key, cause: str, remedy: str, given: Iterable[str], text_line: int = 0
    ) -> Problem | None:
        if self.file.unsure.intersection([_path(at)[0], *given]):
            return None
        return self.file.document.problem(_path(at), cause, remedy, text_line=text_line)

    def _check_variables(self) -> None:
        variables = self.file.job.variables
        if len(variables) > MAX_VARIABLES:
            cause = f"Snowflake allows a routine {MAX_VARIABLES} arguments at most."
            self.refuse("variables", cause, "Pass some together, as one `object`.")
        optional = None
        seen: dict[str, str] = {}
        for name, variable in variables.items():
            at = ("variables", name)
            if seen.setdefault(name.lower(), name) != name:
                cause = f"`{name}` and `{seen[name.lower()]}` are one name to Snowflake."
                self.refuse(at, cause, "Rename one: letter case does not tell arguments apart.")
            if variable.has_default:
                optional = optional or name
            elif optional:
                cause = f"`{name}` has no default, but follows `{optional}`, which has one."
                self.refuse(at, cause, "Move the variables with a default to the end.")
            if variable.type != "number" and variable.scale != keys_of(Variable)["scale"].default:
                cause = f"`scale` is for numbers, and `{name}` is {variable.type}."
                self.refuse((*at, "scale"), cause, "Remove it.")

    def _check_lists(self) -> None:
        job, libraries = self.file.job, self.catalog.libraries
        self._check_listed("macros", job.macros, libraries, "macro library", ".j2")
        self._check_listed("functions", job.functions, self.catalog.functions, "function", ".py")
        owners = {name: f"functions/{name}.py" for name in job.functions}
        for index, name in enumerate(job.macros):
            for macro in libraries[name].macros if name in libraries else ():
                if owners.setdefault(macro, libraries[name].file) != libraries[name].file:
                    cause = f"Both {owners[macro]} and {libraries[name].file} define `{macro}`."
                    self.refuse(("macros", index), cause, "Rename one, or list only one.")

    def _check_listed(
        self, key: str, names: list[str], known: Collection[str], noun: str, suffix: str
    ) -> None:
        for index, name in enumerate(names):
            if name not in known:
                remedy = suggest(
                    name, known, f"Name a {suffix} file in {key}/, without its suffix."
                )
                self.refuse((key, index), f"There is no {noun} {describe(name)}.", remedy)


def _path(at: Key) -> KeyPath:
    return (at,) if isinstance(at, str) else at
