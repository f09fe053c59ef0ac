"""One list of an API as a unit of work: read page by page, from where an earlier run left off."""

import logging
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

from ..errors import JobError, step
from ..run import Output, Run
from ..threads import on_handler_thread
from .files import RunFiles
from .fingerprints import FingerprintSet, Occurrences, fingerprint, refuse_too_many
from .http.client import StatusError
from .http.replies import stored_headers
from .paging.base import PageReader, Pages, Paginator
from .records import RecordReader
from .runner import Position, RequestRunner, ResponsePage

# Some servers answer an expired cursor with a 500, and always will.
MAX_FAILED_RESUMES = 3


@dataclass
class ListSource:
    """What the lists of one run share."""

    run: Run
    files: RunFiles
    records: RecordReader
    paginator: Paginator | None
    # Whether the reply is a file that is read as a stream.
    streams: bool
    # Requests in flight for one list.
    concurrency: int
    # What progress says besides the counts.
    note: str = ""

    def __post_init__(self) -> None:
        # Tests read one pass: a job test has replies for no more, and a test call saves nothing.
        self.is_test = self.run.ports.scripted or self.run.definition["test_call"]
        self._pages = self._records = 0
        self._started = self.run.clock.monotonic()

    def pages(self, runner: RequestRunner, position: Position | None, *, repairs: bool) -> Pages:
        read = partial(self.records.read, self.run)
        if self.paginator:
            reader = PageReader(runner, read, self.records.identities, self.concurrency, repairs)
            previous = None
            with closing(self.paginator.pages(reader, position)) as pages:
                for page in pages:
                    self._check_body(page, previous)
                    yield (previous := page)
            return
        response = runner.fetch()
        download = response.reply.request.download
        if download and runner.filepath is not None and response.reply.successful:
            with step("filepath"):
                store = partial(self.files.store, runner.filepath, download)
                response.names["_response"] = on_handler_thread(store)
        if not (self.streams and response.reply.holds_file):
            self._check_body(page := read(response), None)
            yield page
            return
        # A large file comes in batches, of which only the last ends the list.
        batch = None
        for file, records in self.files.records(response.reply):
            if batch:
                yield replace(batch, next={})
            batch = replace(response, values=records, records=records, file=file)
        yield batch or replace(response, records=[])

    def output(self, page: ResponsePage) -> Output:
        """The records that `filter` keeps."""
        kept = self.records.kept(page.values, page.names)
        return output_of(page, list(compress(page.values, kept)))

    def warn(self, message: str) -> None:
        self.run.report(message, "warning", logging.WARNING)

    def count(self, page: ResponsePage) -> None:
        self._pages += 1
        self._records += len(page.records or ())
        if not (self.paginator or self.note):
            return
        seconds = self.run.clock.monotonic() - self._started
        parts = [self.note, f"page {self._pages:,}"]
        if self._records:
            parts.append(f"{self._records:,} records")
            parts.append(f"{self._records / seconds:,.0f} a second" if seconds >= 1 else "")
        self.run.progress(", ".join(filter(None, parts)))

    def _check_body(self, page: ResponsePage, previous: ResponsePage | None) -> None:
        """A reply with no body passes for the end only where nothing else can mark the end."""
        reply, load = page.reply, self.run.definition["job"]["load"]
        if any(page.values) or reply.is_blank or reply.content.removeprefix(BOM_UTF8).strip():
            return
        if previous and not previous.promises_more:
            return
        problem = f"{reply.request} returned {reply.status} with an empty body"
        if load and load["mode"] == "replace":
            raise JobError(
                f"{problem}, and `mode: replace` would drop the rows that it should hold. Run the "
                "job again. Only a 204, or a body with no records, says that there are none.",
                "response",
            )
        if previous:
            self.warn(f"{problem} after a page that promised more, so records may be missing.")


class PageStep(NamedTuple):
    page: ResponsePage
    # A pass is one reading of the list, from its first page to its last.
    begins_pass: bool


class ListUnit:
    """Outputs every record that it reads. That suits a merge, and a run that commits only once."""

    # Whether numbered paging uses `ShiftRepair`.
    repairs = True

    def __init__(self, source: ListSource, runner: RequestRunner, saved: Mapping[str, Any]) -> None:
        """`saved` is what `saved()` gave in an earlier run, or empty."""
        self.done = False
        # The pages of this pass so far.
        self.pages: int = saved.get("pages", 0)
        self._source, self._runner = source, runner
        self._position: Position | None = saved.get("position")
        self._failed_resumes: int = saved.get("failed_resumes", 0)
        self._last: ResponsePage | None = None
        self._earlier_pages = self.pages

    def read(self) -> Generator[PageStep, None, None]:
        read_from = partial(self._source.pages, self._runner, repairs=self.repairs)
        if self._position:
            with closing(read_from(self._position)) as pages:
                if first := self._resume(pages):
                    yield from (PageStep(page, False) for page in chain([first], pages))
        while True:
            with closing(read_from(None)) as pages:
                yield from (PageStep(page, not number) for number, page in enumerate(pages))

    def accept(self, step: PageStep) -> Iterator[Output]:
        page = step.page
        if step.begins_pass:
            self.pages, self._position, self._last = 0, None, None
            self._begin_pass(page)
        yield from self._take(page)
        self._last, self._failed_resumes = page, 0
        self.pages += 1
        if page.next is None:
            self.pages = self._earlier_pages = 0
            self.done = self._end_pass()
        self._source.count(page)

    def can_pause(self) -> bool:
        # A run that had to start again must get further than the last, or none would ever finish.
        return not self.pages or (self.pages > self._earlier_pages and bool(self._saved_position()))

    def saved(self) -> dict[str, Any]:
        """The position, as JSON that holds no secret."""
        return {
            "position": self._saved_position(),
            "pages": self.pages,
            "failed_resumes": self._failed_resumes,
        }

    def _begin_pass(self, first: ResponsePage) -> None:
        pass

    def _take(self, page: ResponsePage) -> Iterator[Output]:
        yield self._source.output(page)

    def _end_pass(self) -> bool:
        """Say whether the list is done, and needs no further pass."""
        return True

    def _saved_position(self) -> Position | None:
        source = self._source
        if not (self._last and source.paginator):
            return self._position
        return source.paginator.saved(self._last, source.records.identities, source.run.masker)

    def _resume(self, pages: Pages) -> ResponsePage | None:
        """The page at the saved position, or None if the server will not have it."""
        try:
            return next(pages)
        except JobError as error:
            if _is_temporary(error):
                self._failed_resumes += 1
                if self._failed_resumes < MAX_FAILED_RESUMES:
                    raise
            self._source.run.report(
                f"the saved position no longer works, so the pages are read again: {error}", "log"
            )
        return None


class AppendUnit(ListUnit):
    """Remembers its records until the list is done, so that starting over appends none twice."""

    def __init__(self, source: ListSource, runner: RequestRunner, saved: Mapping[str, Any]) -> None:
        super().__init__(source, runner, saved)
        self._this_pass = Occurrences(saved.get("this_pass", ""))
        self._earlier_passes = FingerprintSet(saved.get("earlier_passes", ""))

    def saved(self) -> dict[str, Any]:
        digests = {
            "this_pass": self._this_pass.seen.to_json(),
            "earlier_passes": self._earlier_passes.to_json(),
        }
        refuse_too_many(digests.values(), "Give `load` a `key`, or set `checkpoint: false`.")
        return super().saved() | digests

    def _begin_pass(self, first: ResponsePage) -> None:
        self._earlier_passes.update(self._this_pass.seen)
        self._this_pass = Occurrences()

    def _take(self, page: ResponsePage) -> Iterator[Output]:
        reader = self._source.records
        values = list(compress(page.values, reader.kept(page.values, page.names)))
        # With a sync token, an edit is sent only once. Compare whole records then, or an edit to a
        # record with a known key would be lost.
        has_token = self._source.run.definition["job"].get("incremental")
        identities = values if has_token else reader.identities(values, page.names)
        digests = self._this_pass.number([fingerprint("", each) for each in identities])
        is_new = [digest not in self._earlier_passes for digest in digests]
        yield output_of(page, list(compress(values, is_new)))
        self._this_pass.seen.update(digests)


def _is_temporary(error: JobError) -> bool:
    """Whether a failure may be temporary, and so does not show that the position has expired."""
    if isinstance(error, StatusError):
        return error.status >= 500 or error.status in (401, 408, 429)
    return error.step == "request"


def output_of(page: ResponsePage, values: list[Any], cursors: list[Any] | None = None) -> Output:
    reply = page.reply
    headers = stored_headers(reply)
    return Output(values, reply.status, headers, cursors=cursors, file=page.file, names=page.names)
