"""What every reader is given: content that can be read more than once, and the job's context."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..column_types import FieldColumns
from ..errors import JobError
from ..settings import ReadSettings

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class BadFile(JobError):
    """A fault in a file's content. `place` is such as "line 3"."""

    def __init__(self, name: str, cause: str, place: str | None = None) -> None:
        super().__init__(f"{name}, {place}: {cause}" if place else f"{name}: {cause}")


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    open: Callable[[], IO[bytes]]

    @classmethod
    def of(cls, name: str, content: Path | bytes) -> "Source":
        if isinstance(content, bytes):
            return cls(name, lambda: io.BytesIO(content))
        return cls(name, lambda: content.open("rb"))

    def start(self, size: int = 64) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, io.SEEK_END)

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[IO[str]]:
        """With every kind of line end as `\\n`. A byte-order mark wins over `encoding`."""
        codec, start = encoding or "utf-8", self.start(3)
        if start == codecs.BOM_UTF8:
            codec = "utf-8-sig"
        elif start[:2] in _UTF16_MARKS and "32" not in codec:
            codec = "utf-16"
        try:
            with io.TextIOWrapper(self.open(), codec) as text:
                yield text
        except UnicodeError:
            raise self._undecodable(codec) from None

    def _undecodable(self, codec: str) -> BadFile:
        # The error's own position is within a buffer, so the line is looked for afresh.
        line = 1
        with io.TextIOWrapper(
            self.open(), "utf-16-le" if codec == "utf-16" else codec, "replace"
        ) as text:
            while (chunk := text.read(1 << 16)) and "\ufffd" not in chunk:
                line += chunk.count("\n")
        line += chunk.partition("\ufffd")[0].count("\n")
        return BadFile(
            self.name,
            f"this is not {codec.removesuffix('-sig').upper()} text. Set `read.encoding` to the "
            "file's encoding, such as windows-1252.",
            f"line {line}",
        )


@dataclass(frozen=True, slots=True)
class ReadContext:
    settings: ReadSettings
    # Asked by the names in the header.
    columns: FieldColumns
    log: Callable[[str], object]
    # True under `mode: replace`, where an error page read as a header would empty the table.
    replaces: bool = False
    # Called with the name of a file that has neither a header nor a record.
    on_empty: Callable[[str], object] = lambda name: None


def shown(cell: str) -> str:
    """A value in a message."""
    return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")
