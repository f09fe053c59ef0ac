"""The macros, functions and jobs that templates can call, and the checks that need only those."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from jinja2 import nodes

from snoweaver.project.files import Files
from snoweaver.project.job_files import JobFile
from snoweaver.project.models import Target
from snoweaver.project.models.templates import NAMES, SYSTEM_KEYS
from snoweaver.project.settings.targets import Settings
from snoweaver.project.sql_names import FullName
from snoweaver.project.tables import table_named
from snoweaver.project.wording import closest, describe, listing, suggest
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import BUILTIN_NAMES, Analysis, Key, analyse
from snoweaver.runtime.templates.builtins import FILTERS, TESTS


class TemplateMistake(NamedTuple):
    """A mistake at a line of a template, by the word `near`."""

    line: int
    near: str
    cause: str
    remedy: str


@dataclass
class Library:
    file: str
    # None when the file cannot be read.
    source: str | None
    analysis: Analysis
    is_valid: bool = False

    @cached_property
    def macros(self) -> Collection[str]:
        if self.analysis.errors:
            # A rough guess spares each caller of a broken library an error of its own.
            return re.findall(r"\bmacro\s+(\w+)", self.source or "")
        return self.analysis.macros


@dataclass
class ProjectCatalog:
    files: Files
    settings: Settings
    target: Target
    # Broken files are here too. A job is None when not even its type is known.
    jobs: dict[str, JobFile | None] = field(default_factory=dict)
    libraries: dict[str, Library] = field(default_factory=dict)
    functions: Collection[str] = ()

    def job_name(self, written: str) -> str | None:
        return self._job_names.get(written.lower())

    @cached_property
    def procedures(self) -> list[str]:
        return [n for n, file in self.jobs.items() if file and file.job.instance == "procedure"]

    @cached_property
    def library_of(self) -> dict[str, str]:
        return {macro: name for name, found in self.libraries.items() for macro in found.macros}

    def table(self, written: str) -> FullName:
        """In upper case, since an account may ignore the case of quoted names. Raises JobError."""
        name = table_named(written, self.settings.target_variables, self.target)
        return tuple(part.upper() for part in name)

    @cached_property
    def loaded_tables(self) -> dict[str, FullName]:
        """By job. A name that is wrong is left out."""
        tables = {}
        for name, file in self.jobs.items():
            if file and file.job.load:
                with suppress(JobError):
                    tables[name] = self.table(file.job.load.table)
        return tables

    def prehook_names(self, file: JobFile) -> set[str]:
        source = file.document.data.get("prehook")
        if not isinstance(source, str):
            return set()
        analysis = analyse(source)
        if analysis.errors:
            return set(re.findall(r"\w+", source))
        return analysis.sets | analysis.macros.keys()

    def check_template(self, source: str) -> Iterator[TemplateMistake]:
        """The mistakes that a template has wherever it is used."""
        analysis = analyse(source)
        for line, message in analysis.errors:
            cause = f"The template has a syntax error: {message.rstrip('.')}."
            yield TemplateMistake(line, "", cause, _syntax_remedy(source, message))
        for kind, uses, known in (
            ("filter", analysis.unknown_filters, FILTERS),
            ("test", analysis.unknown_tests, TESTS),
        ):
            for use in uses:
                remedy = suggest(use.name, known, f"Use one of Jinja's or Snoweaver's {kind}s.")
                if use.name in self.functions or use.name in self.library_of:
                    remedy = f"Call it instead: {use.name}(value)."
                yield TemplateMistake(
                    use.line, use.name, f"There is no {kind} `{use.name}`.", remedy
                )
        for key in analysis.keys:
            yield from self._check_key(key)
        is_redefined = "call_proc" in self.functions or "call_proc" in self.library_of
        for call in [] if is_redefined else analysis.call_nodes:
            if mistake := self._check_call(call):
                yield TemplateMistake(call.lineno, "call_proc", *mistake)

    def check_library(self, library: Library) -> Iterator[TemplateMistake]:
        yield from self.check_template(library.source or "")
        for use in library.analysis.names:
            if not use.guarded and use.name not in self._any_name:
                remedy = suggest(use.name, self._any_name, "Pass it to the macro as an argument.")
                yield TemplateMistake(use.line, use.name, f"`{use.name}` is not defined.", remedy)

    @cached_property
    def _job_names(self) -> dict[str, str]:
        return {name.lower(): name for name in self.jobs}

    @cached_property
    def _any_name(self) -> set[str]:
        """Each name that some job could give to a macro."""
        hooked = {name for file in self.jobs.values() if file for name in self.prehook_names(file)}
        return {*NAMES, *BUILTIN_NAMES, *self.functions, *self.library_of, *hooked}

    def _check_key(self, key: Key) -> Iterator[TemplateMistake]:
        declared = self.settings.variable_names
        if key.guarded:
            return
        if key.root == "_sys" and key.name not in SYSTEM_KEYS:
            remedy = suggest(key.name, SYSTEM_KEYS, f"It has {listing(SYSTEM_KEYS)}.")
            yield TemplateMistake(
                key.line, key.name, f"`_sys` has no {describe(key.name)}.", remedy
            )
        if key.root == "_proj" and declared is not None and key.name not in declared:
            cause = f"`_proj.{key.name}` is not a project variable."
            remedy = suggest(key.name, declared, "Declare it under `variables` in snoweaver.yml.")
            yield TemplateMistake(key.line, key.name, cause, remedy)

    def _check_call(self, call: nodes.Call) -> tuple[str, str] | None:
        match call.args:
            case [nodes.Const(value=str(written)), *positional]:
                name = self.job_name(written)
            case [] if not call.dyn_args:
                cause = "`call_proc` takes the job's name first, without `job=`."
                return cause, "Write it like call_proc('get_user', id=7)."
            case _:
                return None
        if name is None:
            cause = f"`call_proc` names {describe(written)}, which is not a job of this project."
            return cause, suggest(written, self.jobs, "Name a file in jobs/, without its suffix.")
        if any(map(_is_secret, [*positional, *(keyword.value for keyword in call.kwargs)])):
            cause = f"`call_proc` passes `{name}` a secret, which query history would keep."
            return cause, f"List it under `secrets` in `{name}` instead."
        file = self.jobs[name]
        if file is None or file.unsure & {"instance", "variables"}:
            return None
        if file.job.instance != "procedure":
            cause = f"`call_proc` calls procedures, and `{name}` is a {file.job.instance}."
            return cause, f"Set `instance: procedure` in {file.document.file}."

        variables = {key.lower(): variable for key, variable in file.job.variables.items()}
        takes = f"It takes {listing(file.job.variables) or 'no arguments'}."
        if len(positional) > len(variables):
            return f"`call_proc` passes `{name}` too many arguments.", takes
        given = set(list(variables)[: len(positional)])
        for argument in (keyword.key for keyword in call.kwargs):
            if argument.lower() not in variables:
                remedy = suggest(argument, file.job.variables, takes)
                return f"`{name}` has no argument `{argument}`.", remedy
            if argument.lower() in given:
                return f"`call_proc` passes `{name}` its `{argument}` twice.", takes
            given.add(argument.lower())
        missing = [f"`{k}`" for k, v in variables.items() if k not in given and not v.has_default]
        # What `*` or `**` passes cannot be counted.
        if missing and not (call.dyn_args or call.dyn_kwargs):
            return f"`call_proc` does not pass `{name}` its {listing(missing)}.", takes
        return None


def _is_secret(argument: nodes.Node) -> bool:
    match argument:
        case nodes.Getattr(attr="username") | nodes.Getitem(arg=nodes.Const(value="username")):
            return False
        case nodes.Getattr(node=owner) | nodes.Getitem(node=owner):
            return _is_secret(owner)
    return isinstance(argument, nodes.Name) and argument.name == "_secrets"


def _syntax_remedy(source: str, message: str) -> str:
    if "comment" in message or "{#" in source:
        return "`{#` starts a comment. For that text itself, write {{ '{#' }}."
    if (tag := re.search(r"unknown tag '(\w+)'", message)) and closest(tag[1], _TAGS) != tag[1]:
        return suggest(tag[1], _TAGS, "Values go in {{ ... }}, and statements in {% ... %}.")
    return "Check that every {{, {%, quote and block is closed."


_TAGS = (
    "if",
    "elif",
    "else",
    "endif",
    "for",
    "endfor",
    "set",
    "endset",
    "macro",
    "endmacro",
    "do",
    "break",
    "continue",
)
