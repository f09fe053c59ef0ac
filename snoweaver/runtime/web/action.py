"""A web job from its first request to its last record."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..definition import Definition
from ..ports import Ports
from ..run import Output, Run
from ..secrets.masking import Masker
from ..settings import WebSettings
from ..templates import Templates
from .auth.base import Login
from .connection import Connection
from .endpoint import Endpoint
from .files import RunFiles
from .full_run import FullRun
from .incremental.run import IncrementalRun
from .incremental.state import IncrementalSpec
from .lists import ListSource
from .paging import PAGINATORS
from .records import RecordReader
from .runner import RequestRunner


class WebAction:
    def __init__(
        self,
        definition: Definition,
        job: WebSettings,
        templates: Templates,
        masker: Masker,
        ports: Ports,
    ) -> None:
        """`masker` outlives every run, so it is the place for a fetched token."""
        macros, paginate, incremental = definition["macros"], job["paginate"], job["incremental"]
        self._job = job
        self.connection = Connection(definition, job, templates, masker, ports)
        self._endpoint = Endpoint(job, templates)
        self._records = RecordReader(definition, job, templates)
        self.many = self._records.many
        self._paginator = PAGINATORS[paginate["type"]](job, templates, macros) if paginate else None
        self._incremental = IncrementalSpec(job, templates, macros) if incremental else None

    def pages(self, run: Run, login: Login | None = None) -> Iterator[Output]:
        reading = self.reading(run)
        with RunFiles(run) as files, self.connection.auth.during(run):
            runner = RequestRunner(
                self.connection, self._endpoint, run, files, reading.names, login
            )
            # `for_each` runs its rows side by side, so each row sends one request at a time.
            concurrency = 1 if run.is_unit else self._job["concurrency"]
            streams = self._endpoint.streams
            source = ListSource(run, files, self._records, self._paginator, streams, concurrency)
            if self._paginator or self._incremental or run.sink:
                yield from reading.outputs(source, runner)
            else:
                # The fast path for one request a row: there is no position to save.
                for page in source.pages(runner, None, repairs=False):
                    run.check_cancelled()
                    yield source.output(page)

    def signed_in(self, run: Run) -> Callable[[Run], Iterator[Output]]:
        # Render a login once for all rows. The other auth types cache their tokens themselves.
        if not self.connection.auth.is_rendered:
            return self.pages
        return partial(self.pages, login=self.connection.log_in(run, run.names | run.prehook))

    def preview(self, run: Run) -> dict[str, Any]:
        names, paginate = self.reading(run).names, self._job["paginate"]
        runner = RequestRunner(self.connection, self._endpoint, run, RunFiles(run), names)
        return runner.preview(paginate["start"] if paginate else None)

    def reading(self, run: Run) -> FullRun | IncrementalRun:
        incremental = self._incremental
        if incremental is None:
            return FullRun(run, None, None)
        if incremental.token:
            return FullRun(run, incremental.token, incremental.initial)
        return IncrementalRun(incremental, run)
