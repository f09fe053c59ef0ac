"""What a reader is told about the job and its table."""

from collections.abc import Callable
from dataclasses import dataclass

from ..column_types import FieldColumns
from ..settings import ReadSettings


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
