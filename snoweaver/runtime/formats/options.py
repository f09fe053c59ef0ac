"""What a reader is told about the job and its table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..settings import ReadSettings

ColumnKind = Literal["text", "number", "boolean", "date", "time", "timestamp"]


@dataclass(frozen=True, slots=True)
class ColumnHint:
    """The type of the table's column that a file's column is loaded into."""

    kind: ColumnKind
    # False when a cell that does not fit is left as text, for the load to reject.
    strict: bool = True


@dataclass(frozen=True, slots=True)
class ReadContext:
    settings: ReadSettings
    # By the name in the header. None leaves a column's type to its values.
    hint: Callable[[str], ColumnHint | None]
    log: Callable[[str], object]
    # Whether a name in the header goes into a column. None if there is no table to compare with.
    is_column: Callable[[str], bool | None] = lambda name: None
    # True under `mode: replace`, where an error page read as a header would empty the table.
    replaces: bool = False
    # Called with the name of a file that has neither a header nor a record.
    on_empty: Callable[[str], object] = lambda name: None
