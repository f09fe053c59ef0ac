"""What a statement gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

SEMI_STRUCTURED = ("VARIANT", "OBJECT", "ARRAY")
WHOLE_NUMBER = "NUMBER(38,0)"


class Column(NamedTuple):
    name: str
    # Snowflake's name for the type: VARCHAR, NUMBER(38,0), FLOAT, BOOLEAN, TIMESTAMP_LTZ...
    type: str = "VARCHAR"


@dataclass(frozen=True)
class Result:
    """Rows of plain Python values. VARIANT, OBJECT and ARRAY values are JSON text."""

    columns: Sequence[Column]
    rows: Sequence[tuple[Any, ...]]

    @classmethod
    def of(cls, columns: Iterable[str | Column], records: Iterable[Mapping[str, Any]]) -> "Result":
        """A bare name is a VARCHAR column, and a key that a record lacks is NULL."""
        typed = [Column(column) if isinstance(column, str) else column for column in columns]
        return cls(typed, [tuple(record.get(name) for name, _ in typed) for record in records])

    @classmethod
    def status(cls, text: str = "Statement executed successfully.") -> "Result":
        return cls([Column("status")], [(text,)])

    @property
    def scalar(self) -> Any:
        """The first value of the first row, or None when there are no rows."""
        return self.rows[0][0] if self.rows else None
