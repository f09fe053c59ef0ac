"""One row, or one batch of rows, as a unit of work. It fails alone."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ..errors import JobError, describe
from ..run import Output, Run
from .source import DueRow
from .spec import ForEachSpec, Verdict

# When a job only merges, a row's records go to the sink as soon as this many wait.
_RECORDS_PER_STEP = 1000


class RowStep(NamedTuple):
    outputs: list[Output]
    # None until the unit's last step.
    verdicts: list[Verdict] | None = None


class RowUnit:
    def __init__(
        self,
        run: Run,
        spec: ForEachSpec,
        rows: list[DueRow],
        pages: Callable[[Run], Generator[Output, None, None]],
        finished: Callable[["RowUnit", list[Verdict]], None],
    ) -> None:
        self.rows = rows
        self.done = False
        # Whether JOB_ROWS says that these rows may be under way.
        self.is_claimed = False
        self.page_count = 0
        self.failed_step: str | None = None
        self._parent, self._spec, self._pages, self._finished = run, spec, pages, finished

    def read(self) -> Generator[RowStep, None, None]:
        spec, outputs, waiting = self._spec, [], 0
        self._run = run = self._parent.for_unit(spec.names(self._parent, self.rows))
        try:
            last = Output([None])
            with closing(self._pages(run)) as pages:
                for last in pages:
                    last.names = last.names or run.names | run.prehook
                    outputs.append(run.masked(last))
                    waiting += len(last.values)
                    if spec.streams and waiting >= _RECORDS_PER_STEP:
                        yield RowStep(outputs)
                        outputs, waiting = [], 0
            verdicts = spec.verdicts(run, last, len(self.rows)) or self._all_done(outputs)
        except Exception as error:
            outputs, verdicts = [], self._all_failed(error)
        yield RowStep(outputs, verdicts)

    def accept(self, step: RowStep) -> Iterator[Output]:
        """It adds to the sink itself, so that a record that does not fit fails only its row."""
        verdicts, sink = step.verdicts, self._parent.sink
        assert sink
        try:
            for output in _joined(step.outputs):
                sink.add(output)
            self.page_count += len(step.outputs)
        except JobError as error:
            verdicts = self._all_failed(error)
        if verdicts:
            self.done = True
            self._finished(self, verdicts)
        return iter(())

    def can_pause(self) -> bool:
        return False

    def _all_done(self, outputs: list[Output]) -> list[Verdict]:
        """A batch's reply is not copied to each of its rows."""
        reply = None
        if outputs and not (self._spec.saves or self._spec.settings["batch"]):
            values = [value for output in outputs for value in output.values]
            reply = values if self._spec.gives_many else values[0]
        return [Verdict("done", None, reply)] * len(self.rows)

    def _all_failed(self, error: Exception) -> list[Verdict]:
        self.failed_step = error.step if isinstance(error, JobError) else None
        # With `fail_when`, the job itself says that the reply is a refusal.
        is_in_doubt = self._run.may_have_acted and self.failed_step != "fail_when"
        status = "unknown" if is_in_doubt and not self._spec.may_repeat else "failed"
        return [Verdict(status, self._run.masker.mask(describe(error)))] * len(self.rows)


def _joined(outputs: list[Output]) -> Iterator[Output]:
    """A row's pages as one, since the sink takes all of an output or none of it."""
    for _, group in groupby(outputs, key=lambda output: output.file):
        pages = list(group)
        yield replace(pages[-1], values=[value for page in pages for value in page.values])
