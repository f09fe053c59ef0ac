"""A page of an API's list, and what all paging styles have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple

from ...checkpoint import checkpoint_seconds
from ...errors import JobError
from ...secrets.masking import Masker
from ...settings import WebSettings
from ...templates import Names, Templates
from ...templates.usage import names_used
from ..runner import Position, RequestRunner, ResponsePage

Pages = Generator[ResponsePage, None, None]
# `RecordReader.identities`: the key of each record, or else the record itself.
Identify = Callable[[list[Any], Names], list[Any]]


class PageReader(NamedTuple):
    runner: RequestRunner
    # `RecordReader.read`: fills in a page's records.
    read: Callable[[ResponsePage], ResponsePage]
    identify: Identify
    concurrency: int
    # Whether numbered paging uses `ShiftRepair`.
    repairs: bool


class Paginator(ABC):
    """A paging style. One serves all of a job's runs, so it keeps no position of its own."""

    def __init__(self, job: WebSettings, templates: Templates, macros: Mapping[str, str]) -> None:
        assert job["paginate"]
        self._job = job
        self._settings = settings = job["paginate"]
        stop = settings["stop"]
        self._stop = templates.condition(stop, "paginate.stop") if stop else None
        self._reads_headers = "_headers" in names_used([stop, settings["next"]], macros)

    @abstractmethod
    def pages(self, reader: PageReader, position: Position | None) -> Pages:
        """The pages from `position` on, or from the first."""

    def saved(self, page: ResponsePage, identify: Identify, masker: Masker) -> Position | None:
        """What a later run needs to carry on after this page, if that holds no secret."""
        return page.next

    def _shifts(self, *, by_default: bool) -> bool:
        steady = self._settings["steady"]
        return by_default if steady is None else not steady

    def _can_promise(self, page: ResponsePage) -> bool:
        """What `next` or `stop` makes of a bare list, such as its last id, is only a guess."""
        return self._reads_headers or not isinstance(page.names["_response"], list)

    def _too_many(self, reader: PageReader, last: ResponsePage) -> JobError:
        run, remedy = reader.runner.run, "Raise `max_pages`."
        # A row of `for_each` keeps no position, and some cursors cannot be saved.
        can_resume = not self._job["for_each"] and self.saved(last, reader.identify, run.masker)
        if can_resume and checkpoint_seconds(self._job):
            remedy = "The next run carries on from here."
        elif can_resume and self._job["save_results"]:
            remedy = "Raise `max_pages`, or set `checkpoint` so that the next run carries on."
        return JobError(
            f"reached the limit of {self._settings['max_pages']:,} pages before the last page. "
            + remedy,
            "paginate",
        )
