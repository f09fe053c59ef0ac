"""A job made ready once for a handler process: its templates compiled, its action built."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from .credential_variables import credential_variables
from .definition import Definition
from .errors import describe
from .for_each.run import ForEachRun
from .for_each.spec import ForEachSpec
from .generic import GenericAction
from .load.spec import LoadSpec
from .ports import Ports
from .run import Action, Deadline, Output, Run
from .secrets.masking import Masker
from .secrets.reading import MIN_PART_LENGTH, SecretValue, read_secrets
from .sink.commits import TableSink
from .templates import Templates, Trusted
from .values import from_sql, to_variant

MAX_MESSAGE_LENGTH = 4000


class Job:
    def __init__(self, definition: Definition, ports: Ports) -> None:
        self.definition = definition
        self.ports = ports
        self.masker = Masker()
        self._project_variables = Trusted(definition["project_variables"])
        templates = ports.templates(definition)
        job = definition["job"]
        prehook = None if job["type"] == "generic" else job["prehook"]
        self._prehook = templates.prehook(prehook) if prehook else None
        self.load = LoadSpec(definition, templates) if job["load"] else None
        self.action = _action(definition, templates, self.masker, ports)
        variables = [parameter["name"] for parameter in definition["parameters"]]
        found = credential_variables(job, variables) if job["type"] == "web" and variables else ()
        self._credentials = [name for name in variables if name.lower() in found]
        self.for_each = None
        if job.get("for_each"):
            self.for_each = ForEachSpec(definition, templates, gives_many=self.action.many)

    def read_secrets(self) -> dict[str, SecretValue]:
        return read_secrets(self.definition["secret_types"], self.masker)

    def start(
        self,
        values: Sequence[Any],
        secrets: Mapping[str, SecretValue],
        *,
        session: Any = None,
        deadline: Deadline | None = None,
    ) -> Run:
        arguments = {
            parameter["name"]: from_sql(value, parameter["type"])
            for parameter, value in zip(self.definition["parameters"], values, strict=True)
        }
        run = Run(
            self.definition,
            arguments,
            self._project_variables,
            self.masker,
            secrets,
            self.ports,
            session=session,
            deadline=deadline,
        )
        for name in self._credentials:
            if len(text := str(arguments[name])) >= MIN_PART_LENGTH:
                # Output is not masked: a variable named `token` may be an id that records hold.
                run.masker.add(text, in_output=False)
        return run

    def pages(self, run: Run) -> Generator[Output, None, None]:
        """The action's outputs, not yet masked."""
        # Fails before anything is sent if the row's deadline has passed.
        run.time_left(1)
        if not self.for_each:
            self.run_prehook(run)
            yield from self.action.pages(run)
            return
        # Only a test call comes this way. It sends one request, and notes no status.
        count = self.for_each.take_first_rows(run)
        self.run_prehook(run)
        for output in self.action.pages(run):
            for verdict in self.for_each.verdicts(run, output, count) or ():
                run.record("log", message=": ".join(filter(None, verdict[:2])))
            yield output

    def value(self, run: Run) -> Any:
        """What a procedure or a function returns."""
        if self.for_each and not self.definition["test_call"]:
            with closing(TableSink(run, self.load)) as sink:
                run.sink = sink
                ForEachRun(run, sink, self.for_each, self.action, self.run_prehook).send_all()
            return sink.summary() | {"complete": run.checkpoint.complete}
        if not (self.load or self.definition["job"]["save_results"]):
            outputs = map(run.masked, self.pages(run))
            values = [value for output in outputs for value in to_variant(output.values)]
            return values if self.action.many else values[0]
        with closing(TableSink(run, self.load)) as run.sink:
            last = self.save(run)
        if not (self.action.many or self.load):
            return last and to_variant(run.masked(last).values[0])
        summary = run.sink.summary()
        if run.checkpoint.seconds or self.load:
            summary["complete"] = run.checkpoint.complete
        return summary

    def save(self, run: Run) -> Output | None:
        """Run the job into its sink, and give its last output."""
        assert run.sink
        output = None
        try:
            with closing(self.pages(run)) as outputs:
                for output in outputs:
                    run.sink.add(output)
        except Exception:
            if run.checkpoint.seconds and run.checkpoint.savers:
                run.has_failed = True
                # Save the progress so far. If that fails too, the first error is the one to show.
                with suppress(Exception):
                    run.commit()
            raise
        run.commit()
        return output

    def preview(self, run: Run) -> dict[str, Any]:
        self.run_prehook(run)
        return dict(run.masker.mask_value(self.action.preview(run)))

    def failure(self, error: Exception, run: Run | None = None) -> str:
        """Log a failure, and give its message: masked first, so that no cut splits a secret."""
        cause = (run.masker if run else self.masker).mask(describe(error))
        if len(cause) > MAX_MESSAGE_LENGTH:
            half = MAX_MESSAGE_LENGTH // 2
            cause = f"{cause[:half]} [...] {cause[-half:]}"
        # A test call is no event for the job's monitoring.
        if run and not self.definition["test_call"]:
            if self.definition["job"]["on_error"] == "continue":
                run.report(cause, "row_failure", logging.WARNING)
            else:
                run.report(cause, "failure", logging.ERROR)
        return f"{self.definition['name']}: {cause}"

    def run_prehook(self, run: Run) -> None:
        if self._prehook:
            run.prehook = self._prehook(run.names | {"_secrets": run.secrets})
            run.record("prehook", output=run.prehook["_prehook"])


def _action(definition: Definition, templates: Templates, masker: Masker, ports: Ports) -> Action:
    # Each type's libraries are among a routine's packages only when the job is of that type.
    job = definition["job"]
    if job["type"] == "web":
        from .web import WebAction

        return WebAction(definition, job, templates, masker, ports)
    if job["type"] == "ssh":
        from .ssh.commands import CommandAction

        return CommandAction(definition, job, templates, ports)
    if job["type"] == "sftp":
        from .transfers.action import TransferAction

        return TransferAction(definition, job, templates, ports)
    return GenericAction(job, templates)
