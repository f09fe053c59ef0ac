"""Renders one template as a job would: a job's field, a macro, a function or any text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from snoweaver.compiler.routines.definitions import define
from snoweaver.errors import UsageError
from snoweaver.project import Project
from snoweaver.project.models import GenericJob, Job, WebJob
from snoweaver.project.models.templates import NAMES, Template
from snoweaver.project.project import JobNeeds
from snoweaver.project.shapes import templates_in
from snoweaver.project.wording import choose_from, describe, suggest
from snoweaver.runtime.errors import JobError, step
from snoweaver.runtime.templates import OutputContext, analyse
from snoweaver.runtime.templates.data import Headers, plain
from snoweaver.runtime.values import loads
from snoweaver.testing.offline import OfflineRun

CONTEXTS = ("text", "json", "url", "shell", "xml", "path", "value", "condition")

_AD_HOC = "render"
_TEXT_CONTEXTS = {
    "text": OutputContext.PLAIN,
    "url": OutputContext.URL,
    "shell": OutputContext.SHELL,
    "xml": OutputContext.XML,
    "path": OutputContext.PATH,
}
_CALL = re.compile(r"\s*(\w+)\s*(\(.*\))?\s*", re.DOTALL)
_REMEDIES = {"_response": "Give a sample with --reply.", "_record": "Give one as _record=JSON."}


@dataclass(frozen=True)
class Samples:
    """What stands in for the outside world."""

    # A reply's body, as the server would send it.
    reply: str | None = None
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    # What `call_proc` returns, by job.
    calls: Mapping[str, str] = field(default_factory=dict)
    # Such as `_page`, `_since` and `_record`.
    names: Mapping[str, Any] = field(default_factory=dict)


def fields_of(job: Job) -> dict[str, tuple[Template, Any]]:
    """Each template that a job has, by its dotted key."""
    found = templates_in(type(job), job.model_dump(exclude={"tests"}))
    return {".".join(path): (mark, source) for path, mark, source in found if source}


def parsed(value: Any) -> Any:
    """Text from a command line: its JSON value if it has one, and otherwise itself."""
    try:
        return loads(value) if isinstance(value, str) else value
    except JobError:
        return value


class Renderer:
    """With no job, a template has all of the project's macros and functions."""

    def __init__(
        self, project: Project, name: str | None, arguments: Mapping[str, Any], samples: Samples
    ) -> None:
        self._project, self._samples, self._name = project, samples, name
        if name is None:
            project = _with_ad_hoc_job(project)
        self._job = project.jobs[name or _AD_HOC]
        definition = define(project, name or _AD_HOC)
        self._offline = OfflineRun(definition, arguments if name else {}, samples.calls)
        self._given = {} if name else {**arguments, "_vars": dict(arguments)}

    def field(self, key: str) -> Any:
        fields = fields_of(self._job)
        wanted = f"{key.strip().lower()}."
        name = next((name for name in fields if wanted.startswith(f"{name.lower()}.")), None)
        if name is None:
            remedy = suggest(key, fields, f"Its templates are: {', '.join(fields)}.")
            raise UsageError(f"{self._name} has no template {describe(key)}. {remedy}")
        mark, source = fields[name]
        with self._offline.reporting():
            names = self._names(before_prehook=name == "prehook" or "_prehook" not in mark.names)
            names = {k: v for k, v in names.items() if k in mark.names or k not in NAMES}
            _require_samples(source, names)
            value = self._field(name, source, names)
        for part in filter(None, key.strip()[len(name) + 1 :].split(".")):
            value = _part(value, part, key)
        return value

    def call(self, kind: str, written: str, arguments: Mapping[str, Any]) -> Any:
        """A macro or a function, by its name or by a whole call such as `welcome(user)`."""
        known = list(self._job.functions)
        if kind == "macro":
            sources = (self._project.macros[library] for library in self._job.macros)
            known = [macro for source in sources for macro in analyse(source).macros]
        call = _CALL.fullmatch(written)
        if not call or call[1] not in known:
            owner = f"{self._name} lists" if self._name else "The project has"
            remedy = suggest(
                call[1] if call else written, known, f"It has: {', '.join(known) or 'none'}."
            )
            raise UsageError(f"{owner} no {kind} {describe(written)}. {remedy}")
        source = f"{{{{ {call[1]}{call[2] or '(**_arguments)'} }}}}"
        with self._offline.reporting():
            names = self._names() | {**arguments, "_arguments": dict(arguments)}
            return plain(self._offline.templates.value(source, call[1])(names))

    def template(self, source: str, context: str) -> Any:
        if (kind := context.lower()) not in CONTEXTS:
            raise UsageError(
                f"There is no context {describe(context)}. {choose_from(context, CONTEXTS)}"
            )
        with self._offline.reporting():
            names = self._names()
            _require_samples(source, names)
            templates = self._offline.templates
            if kind in _TEXT_CONTEXTS:
                return templates.text(source, "template", _TEXT_CONTEXTS[kind])(names)
            return plain(getattr(templates, kind)(source, "template")(names))

    def _field(self, name: str, source: Any, names: dict[str, Any]) -> Any:
        job, templates = self._job, self._offline.templates
        if isinstance(job, WebJob):
            if name == "payload":
                return self._payload(job, names)
            if name == "records" and job.replace_response and job.posthook:
                names = names | {"_response": self._field("posthook", job.posthook, names)}
        if isinstance(source, list):
            return [templates.text(item, name, OutputContext.REQUEST)(names) for item in source]
        # The runtime's names for `after.move_to` and a column's `value` are shorter.
        render = templates.compiled.get(name.removeprefix("after.").removesuffix(".value"))
        # It compiles no table's name, since the build has filled that in.
        value: Any = (render or templates.text(source, name))(names)
        return str(value["_prehook"]) if name == "prehook" else plain(value)

    def _payload(self, job: WebJob, names: dict[str, Any]) -> Any:
        """The body as it is sent, since its format and its content type decide the escaping."""
        from snoweaver.runtime.web.files import RunFiles
        from snoweaver.runtime.web.http.messages import find_header
        from snoweaver.runtime.web.payloads import compile_fields, compile_payload

        templates, run = self._offline.templates, self._offline.run
        headers = dict(compile_fields(job.headers, "headers", templates)(names))
        settings = run.definition["job"]
        assert settings["type"] == "web"
        render = compile_payload(settings, templates)
        with step("payload"):
            body = render(names, find_header(headers, "content-type"), RunFiles(run).placeholder)
        return body and (loads(body.text) if job.payload_format == "json" else body.text)

    def _names(self, *, before_prehook: bool = False) -> dict[str, Any]:
        job, run, samples = self._job, self._offline.run, self._samples
        if not before_prehook:
            self._offline.job.run_prehook(run)
        names = run.names | run.prehook | {"_secrets": run.secrets}
        if isinstance(job, WebJob):
            from snoweaver.runtime.web import WebAction

            names["_auth"] = self._offline.templates.unknown("_auth")
            names["_page"] = job.paginate and job.paginate.start
            action = self._offline.job.action
            assert isinstance(action, WebAction)
            names |= action.reading(run).names
        headers = {name.lower(): value for name, value in samples.headers.items()}
        names |= {"_status_code": samples.status, "_headers": Headers(headers, lambda: None)}
        if samples.reply is not None:
            names["_response"] = self._response(samples.reply)
        return names | self._given | dict(samples.names)

    def _response(self, reply: str) -> Any:
        if not isinstance(self._job, WebJob):
            return parsed(reply)
        if self._job.read:
            return self._records(reply, self._job.read.encoding or "utf-8")
        if self._job.response_format not in ("json", "xml"):
            return reply
        if not reply.strip():
            return None
        if self._job.response_format == "xml":
            return _xml(reply)
        try:
            return loads(reply)
        except JobError as error:
            raise UsageError(f"The sample reply is {error.cause}.") from None

    def _records(self, reply: str, encoding: str) -> Any:
        """What `read` makes of a reply. A sample is plain text, so `decrypt` is left out."""
        from snoweaver.runtime.job_files import JobFiles
        from snoweaver.runtime.stages.stage import scratch_directory
        from snoweaver.runtime.web.http.messages import FILE_STATUSES

        # Any other reply only says why there is no file.
        if self._samples.status not in FILE_STATUSES:
            return parsed(reply) if reply else None
        with scratch_directory() as directory:
            (file := directory / "reply").write_bytes(reply.encode(encoding))
            try:
                batches = JobFiles(self._offline.run).records("the sample reply", file)
                return [record for batch in batches for record in batch.records]
            except JobError as error:
                raise UsageError(str(error)) from None


def _xml(reply: str) -> Any:
    from snoweaver.runtime.formats.sources import Source
    from snoweaver.runtime.formats.xml_files import parse_xml

    try:
        return parse_xml(Source.of("the sample reply", reply.lstrip().encode()), "utf-8")
    except JobError as error:
        raise UsageError(str(error)) from None


def _require_samples(source: Any, names: Mapping[str, Any]) -> None:
    for use in analyse(source).names if isinstance(source, str) else ():
        if use.name in _REMEDIES and use.name not in names:
            raise UsageError(f"This template reads `{use.name}`. {_REMEDIES[use.name]}")


def _part(value: Any, part: str, key: str) -> Any:
    if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
        return value[int(part)]
    for name in value if isinstance(value, dict) else ():
        if name.lower() == part.lower():
            return value[name]
    raise UsageError(f"{describe(key)} leads nowhere: what it renders has no {describe(part)}.")


def _with_ad_hoc_job(project: Project) -> Project:
    job = GenericJob.model_validate(
        {
            "type": "generic",
            "output": "",
            "macros": [*project.macros],
            "functions": [*project.functions],
        }
    )
    callees = [name for name, each in project.jobs.items() if each.instance == "procedure"]
    return replace(
        project,
        jobs=project.jobs | {_AD_HOC: job},
        job_files=project.job_files | {_AD_HOC: project.root},
        needs=project.needs | {_AD_HOC: JobNeeds([], callees, None)},
    )
