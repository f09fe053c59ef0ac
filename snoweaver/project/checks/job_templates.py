"""Checks that a job's templates, and the macros that they call, use only names that exist there."""

import re
from collections.abc import Iterator
from typing import Any

from snoweaver.project.checks.catalog import ProjectCatalog, TemplateMistake
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.job_files import JobFile
from snoweaver.project.models import ForEach, GenericJob, OAuthModel, WebJob
from snoweaver.project.models.templates import NAMES, Template
from snoweaver.project.report import Report
from snoweaver.project.shapes import templates_in
from snoweaver.project.wording import describe, is_template, listing, suggest
from snoweaver.project.yaml.source import KeyPath, dotted
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import BUILTIN_NAMES, Analysis, Key, Use, analyse
from snoweaver.runtime.templates.usage import ReachedMacro, macros_reached, texts_in
from snoweaver.runtime.values import loads

_REQUEST_KEYS = ("endpoint", "params", "headers", "payload")
# The key that makes each name exist.
_SOURCE_OF = {
    "_prehook": "prehook",
    "_page": "paginate",
    "_since": "incremental",
    "_until": "incremental.window",
    "_auth": "auth",
    "_row": "for_each",
    "_rows": "for_each",
}
_AFTER_REPLY = "Use it in `posthook`, `fail_when`, `records` or another key that reads the reply."
_ONE_LOGIN = "All rows share one login. To give each its own, set a name in `prehook`."
_WHERE_TO_USE = {
    "_row": _ONE_LOGIN,
    "_rows": _ONE_LOGIN,
    "_item": "Use it in `outcome.ok` or `outcome.error`.",
    "_secrets": "Secrets work only in a web job's `prehook`, `params`, `headers`, `payload` and "
    "`auth`. For one in the URL's path, use `auth: {type: url_path}`.",
    "_prehook": "It is there for the templates that follow the pre-hook, except `endpoint`.",
    "_page": "Use it in a paginated web job's request.",
    "_since": "Use it in an incremental web job's request.",
    "_until": "Use it in the request of a web job with `incremental.window`.",
    "_auth": "Use it in a web job's request.",
    "_status_code": _AFTER_REPLY,
    "_headers": _AFTER_REPLY,
    "_response": _AFTER_REPLY,
    "_record": "Use it in `filter`, `load`, `incremental.cursor` or `incremental.key`.",
}


class TemplateRules(Rules):
    def __init__(self, file: JobFile, catalog: ProjectCatalog, report: Report) -> None:
        super().__init__(file, catalog, report)
        self._job = file.job
        listed = [catalog.libraries[n] for n in self._job.macros if n in catalog.libraries]
        self._macros = {macro: library for library in listed for macro in library.macros}
        # A broken library has its own errors, and is not looked into.
        self._library_analyses = {
            macro: library.analysis if library.is_valid else Analysis()
            for macro, library in self._macros.items()
        }
        self._prehook_names = catalog.prehook_names(file)
        # If `macros`, `functions` or `prehook` has a mistake, an unknown name may be one of theirs.
        self._knows_callables = (
            not file.unsure & {"macros", "functions", "prehook"}
            and len(listed) == len(self._job.macros)
            and all(library.source is not None for library in listed)
            and all(name in catalog.functions for name in self._job.functions)
        )
        self._request_names: set[str] = set()
        self._knows_request = not file.unsure.intersection(_REQUEST_KEYS)
        # The procedures that the job may call, once it is checked.
        self.callees: set[str] = set()

    def check(self) -> None:
        """Reads the file's own text, so it also finds mistakes under a key that has another."""
        data, problem = self.file.document.data, self.file.document.problem
        for field, template, value in templates_in(type(self._job), data):
            self._check_form(field, template, value)
            for path, source, is_key in texts_in(value, field):
                if "{" not in source:
                    continue
                for line, near, cause, remedy in self._findings(field, template, source):
                    self._knows_request &= field[0] not in _REQUEST_KEYS
                    within = 0 if is_key else line
                    self._report.error(problem(path, cause, remedy, text_line=within, near=near))
        if isinstance(self._job, WebJob) and self._knows_request and self._knows_callables:
            self._check_loops(self._job)

    def _findings(
        self, field: KeyPath, template: Template, source: str
    ) -> Iterator[TemplateMistake]:
        yield from self.catalog.check_template(source)
        for found, macro in self._with_macros(source):
            if field[0] in _REQUEST_KEYS:
                self._request_names.update(use.name for use in found.names)
            self.callees.update(filter(None, (self.catalog.job_name(c.name) for c in found.calls)))
            if found.computed_calls:
                self.callees.update(self.catalog.procedures)
            mistakes: list[tuple[Use | Key, tuple[str, str] | None]] = [
                *((use, self._check_name(use, dotted(field), template)) for use in found.names),
                *((key, self._check_key(key)) for key in found.keys if key.root in template.names),
            ]
            for use, mistake in mistakes:
                if mistake and macro:
                    entry, file = macro.entry, self._macros[macro.name].file
                    place = f"Through the macro `{entry.name}` ({file}:{use.line})"
                    cause = f"{place}: {mistake[0]}"
                    yield TemplateMistake(entry.line, entry.name, cause, mistake[1])
                elif mistake:
                    yield TemplateMistake(use.line, use.name, *mistake)

    def _with_macros(self, source: str) -> Iterator[tuple[Analysis, ReachedMacro | None]]:
        """What a template uses, and then what each macro that it can reach uses."""
        yield (own := analyse(source)), None
        for macro in macros_reached(own, self._library_analyses):
            self._knows_request &= self._macros[macro.name].is_valid
            yield macro.analysis, macro

    def _check_name(self, use: Use, field: str, template: Template) -> tuple[str, str] | None:
        name = use.name
        if use.guarded and (use.macro or name not in NAMES):
            return None
        if name in NAMES:
            return self._check_context_name(name, field, template)
        if template.names == ("_proj",):
            return f"`{name}` is not available in `{field}`.", "Only `_proj` is."
        if name in self._prehook_names and "_prehook" in template.names:
            return None
        if name in self._macros or name in self._job.functions:
            return None
        if name == "call_proc" and self._job.instance != "procedure":
            return (
                f"`call_proc` cannot run in a {self._job.instance}: Snowflake lets only "
                "procedures run SQL.",
                "Set `instance: procedure`, or pass the other job's result in as a variable.",
            )
        if name in BUILTIN_NAMES or not self._knows_callables:
            return None
        if name in self._prehook_names:
            cause = f"`{name}` comes from the pre-hook, which `{field}` cannot use."
            return cause, "Work it out here, or in a macro."
        return f"`{name}` is not defined.", self._remedy_for_undefined(name, template)

    def _check_context_name(
        self, name: str, field: str, template: Template
    ) -> tuple[str, str] | None:
        if name not in template.names:
            cause = f"`{name}`, {NAMES[name]}, is not available in `{field}`."
            return cause, _WHERE_TO_USE.get(name, f"It can use {listing(template.names)}.")
        path = _SOURCE_OF.get(name, "").split(".")
        if name not in _SOURCE_OF or path[0] in self.file.unsure:
            return None
        value: Any = self._job
        for key in path:
            value = getattr(value, key, None)
        remedy = "Add one, or remove it."
        if name == "_auth" and not isinstance(value, OAuthModel):
            return "`_auth` exists only when `auth` has an OAuth type.", remedy
        if not value:
            return f"`{name}` is used, but the job has no `{_SOURCE_OF[name]}`.", remedy
        if isinstance(value, ForEach) and name != (given := "_rows" if value.batch else "_row"):
            having = "With" if value.batch else "Without"
            return f"{having} `for_each.batch`, there is no `{name}`.", f"Use `{given}`."
        return None

    def _remedy_for_undefined(self, name: str, template: Template) -> str:
        if name in self._job.variables:
            return f"Did you mean `_vars.{name}`?"
        if name in (self.catalog.settings.variable_names or ()):
            return f"Did you mean `_proj.{name}`?"
        if library := self.catalog.library_of.get(name):
            return f"Add `{library}` to the job's `macros`."
        if name in self.catalog.functions:
            return f"Add `{name}` to the job's `functions`."
        if name == "env_var":
            return "It works only in snoweaver.yml: set a variable there, and read it from `_proj`."
        known = [
            *template.names,
            *BUILTIN_NAMES,
            *self._macros,
            *self._job.functions,
            *self._prehook_names,
        ]
        return suggest(name, known, "Declare a variable and use `_vars`, or put text in quotes.")

    def _check_key(self, key: Key) -> tuple[str, str] | None:
        job = self._job
        variables, aliases = self.file.names_in("variables"), self.file.names_in("secrets")
        if key.guarded and key.macro:
            return None
        wants_rows = (key.root, key.name) == ("_sys", "idempotency_key") and not key.guarded
        if wants_rows and not (for_each_of(job) or "for_each" in self.file.unsure):
            return "`_sys.idempotency_key` needs `for_each`.", "Add one, or use `_sys.run_id`."
        if key.root == "_vars" and variables is not None and key.name not in variables:
            remedy = suggest(key.name, variables, "Declare it under `variables`.")
            return f"`_vars.{key.name}` is not a variable of this job.", remedy
        if key.root != "_secrets" or aliases is None or not isinstance(job, WebJob):
            return None
        if key.name not in aliases:
            remedy = suggest(key.name, aliases, f"Add `secrets: {{{key.name}: NAME}}`.")
            return f"`_secrets.{key.name}` is not among this job's `secrets`.", remedy
        secret = self.catalog.settings.secrets.get(job.secrets.get(key.name, ""))
        if secret is None or key.attribute is None:
            return None
        cause = (
            f"`_secrets.{key.name}` is a {secret.type} secret, with no {describe(key.attribute)}."
        )
        if secret.type != "password":
            return cause, f"Write `_secrets.{key.name}` alone."
        if key.attribute not in ("username", "password"):
            return cause, "Use `.username` or `.password`."
        return None

    def _check_form(self, field: KeyPath, template: Template, value: Any) -> None:
        """Catches text that lacks the braces, or the JSON, that its key needs."""
        if not isinstance(value, str) or not value.strip() or field == ("port",):
            return
        name, text, problem = dotted(field), value.strip(), self.file.document.problem
        if template.kind in ("value", "condition") and not is_template(text):
            if not (template.kind == "condition" and text.lower() in ("true", "false")):
                example = text if "_" in text[:5] or " _" in text else "_response.NAME"
                cause = f"`{name}` has no {{{{ }}}}, so it is fixed text and never evaluated."
                self._report.error(problem(field, cause, f'Write "{{{{ {example[:80]} }}}}".'))
        elif name in ("params", "headers") and not text.startswith("{"):
            cause = f"`{name}` must be a mapping, or a template of a JSON object."
            self._report.error(problem(field, cause, "Write `name: value` lines."))
        elif self._holds_json(name) and not re.search(r"\{[{%#]", text):
            try:
                loads(text)
            except JobError as error:
                cause = f"`{name}` is {error.cause.rstrip('.')}."
                other = f", or set `{name}_format: text`" * (name in ("payload", "output"))
                self._report.error(problem(field, cause, f"Mend it{other}."))

    def _holds_json(self, field: str) -> bool:
        job = self._job
        if isinstance(job, GenericJob):
            return field == "output" and job.output_format == "json"
        if field == "payload" and isinstance(job, WebJob):
            is_sure = "payload_format" not in self.file.unsure
            return is_sure and job.payload_format in ("json", "form")
        return field in ("params", "headers")

    def _check_loops(self, job: WebJob) -> None:
        """A request that is sent for each page, row or window must differ each time."""
        used, paginate = self._request_names, job.paginate
        if paginate and "start" in paginate.style.keys and "_page" not in used:
            cause = "The request never uses `_page`, so every page would be the first."
            remedy = f'Send it, as in `params: {{{paginate.type}: "{{{{ _page }}}}"}}`.'
            self.refuse("paginate", cause, remedy)
        sends_rows = used & {"_row", "_rows", "_prehook", *self._prehook_names} or job.filepath
        if job.for_each and not sends_rows:
            cause = "The request never uses the row, so every row would send the same one."
            remedy = "Use `_row` in `endpoint`, `params` or `payload`, or `_rows` with a `batch`."
            self.refuse("for_each", cause, remedy)
        if job.incremental and job.incremental.window and not used >= {"_since", "_until"}:
            cause = "The request must use `_since` and `_until`, or the windows would overlap."
            remedy = 'Send both, as in `params: {from: "{{ _since }}", to: "{{ _until }}"}`.'
            self.refuse(("incremental", "window"), cause, remedy)
        elif job.incremental and "_since" not in used:
            cause = "The request never uses `_since`, so each run fetches every record again."
            remedy = "If the API can filter, send `_since` to it."
            self.warn("incremental", cause, remedy)
