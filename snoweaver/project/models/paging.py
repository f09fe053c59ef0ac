"""The keys that make a web job send more than one request."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from snoweaver.project.models import templates
from snoweaver.project.models.base import (
    Line,
    Model,
    Names,
    Scalar,
    Seconds,
    invalid,
    spelling,
    to_list,
    to_number,
)
from snoweaver.project.models.durations import UNIT_SECONDS, to_seconds
from snoweaver.project.wording import describe
from snoweaver.project.yaml.scalars import NUMBER, typed

_RATE = re.compile(
    r"(\d{1,9})\s*(?:/|per)\s*(\d{1,9})?\s*(s|sec|second|min|minute|m|h|hr|hour|d|day)"
)
_STATUSES = re.compile(r"([1-5]\d\d)(?:\s*-\s*([1-5]\d\d))?|([1-5])xx")


def status_range(value: Any) -> list[int]:
    """`404`, `200-299` or `2xx` as its lowest and highest status."""
    text = "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if found := _STATUSES.fullmatch(text.strip().lower()):
        low = int(found[1] or f"{found[3]}00")
        high = int(found[2] or found[1] or f"{found[3]}99")
        if low <= high:
            return [low, high]
    raise invalid(
        f"is not a status or a range of them: {describe(value)}.", "Write it like 404 or 200-299."
    )


def _each_status(value: Any) -> list[int]:
    ranges = map(status_range, to_list(value))
    return [status for low, high in ranges for status in range(low, high + 1)]


def _span(value: Any) -> Any:
    """A number is in the cursor's own units. A duration stays text, to be told from one."""
    if NUMBER.fullmatch(str(value).strip()):
        return to_number(value)
    return f"{to_seconds(value)} seconds"


def _checkpoint(value: Any) -> Any:
    given = typed(value)
    if str(given).strip().lower() in ("true", "false"):
        return str(given).strip().lower() == "true"
    return to_seconds(given)


_Span = Annotated[Any, PlainValidator(_span), WithJsonSchema({"type": ["number", "string"]})]
Checkpoint = Annotated[
    bool | float,
    PlainValidator(_checkpoint),
    # Pydantic would warn of whole seconds, which are neither of the two types.
    PlainSerializer(lambda value: value),
    WithJsonSchema({"anyOf": [{"type": "boolean"}, {"type": ["number", "string"]}]}),
]


class PagingStyle(NamedTuple):
    # Which of `next`, `total` and `start` it takes.
    keys: tuple[str, ...]
    # The default `start` of a style that counts pages or records.
    first_number: int | None = None


PAGING_STYLES = {
    "page": PagingStyle(("total", "start"), first_number=1),
    "offset": PagingStyle(("total", "start"), first_number=0),
    "cursor": PagingStyle(("next", "start")),
    "next_url": PagingStyle(("next",)),
    "link_header": PagingStyle(()),
}

if TYPE_CHECKING:
    _StyleName = str
else:
    _StyleName = Literal[tuple(PAGING_STYLES)]


class Paginate(Model):
    """How to get from one page to the next."""

    type: _StyleName = Field(description="What leads to the next page.")
    next: Annotated[Line | None, templates.REPLY_VALUE] = Field(
        None, description="The next cursor or URL. Paging ends when it is missing, null or empty."
    )
    stop: Annotated[Line | None, templates.REPLY_CONDITION] = Field(
        None, description="True on the last page."
    )
    total: Annotated[Line | None, templates.REPLY_VALUE] = Field(
        None, description="The count of all records. With it, pages load side by side."
    )
    start: Scalar = Field(
        None, description="The first `_page`: 1 for pages, 0 for offsets and none for cursors."
    )
    max_pages: int = Field(100_000, ge=1, description="A run that reaches this many pages fails.")
    steady: bool | None = Field(
        None,
        description="True if records never move between pages, so that none is read twice to make "
        "sure. Default: false for page numbers and offsets, in a link too, and otherwise true.",
    )

    @model_validator(mode="before")
    @classmethod
    def _default_start(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("start") is None:
            style = PAGING_STYLES.get(spelling(data.get("type")))
            return data | {"start": style and style.first_number}
        return data

    @property
    def style(self) -> PagingStyle:
        return PAGING_STYLES[self.type]

    @property
    def is_numbered(self) -> bool:
        return self.style.first_number is not None


class Incremental(Model):
    """Loads only what is new since the last run."""

    cursor: Annotated[Line | None, templates.RECORD_VALUE] = Field(
        None, description="A record's time or version. The next run's `_since` is one of these."
    )
    token: Annotated[Line | None, templates.REPLY_VALUE] = Field(
        None, description="In place of `cursor`: the last reply's sync token, as the next `_since`."
    )
    initial: Scalar = Field(None, description="`_since` on the first run.")
    key: Annotated[Line | None, templates.RECORD_VALUE] = Field(
        None, description="A record's id. Default: the `key` of `load`, or else the whole record."
    )
    lookback: _Span = Field(
        0, description="How far each run steps back: a duration, or units of a numeric cursor."
    )
    window: _Span | None = Field(
        None,
        description="Read from `_since` to now in windows of this length, such as `30 days`, side "
        "by side. Each ends at its `_until`.",
    )
    per: Names | None = Field(
        None, description="Variables whose values get a cursor each. Default: all but credentials."
    )


class Poll(Model):
    """Repeats the request until something is ready."""

    until: Annotated[Line, templates.REPLY_CONDITION] = Field(
        description="True when the wait is over."
    )
    every: Seconds = Field(5, description="Seconds between requests.")
    timeout: Seconds = Field(600, description="Seconds after which the job fails.")


class Retry(Model):
    """When a failed request is sent again."""

    attempts: int = Field(4, ge=1, le=100, description="Tries in all. 1 turns retries off.")
    unsafe: bool = Field(
        False, description="Repeat a POST or PATCH even if the server may have acted on it."
    )
    statuses: Annotated[
        list[int], BeforeValidator(_each_status, json_schema_input_type=list[int | str])
    ] = Field([429, 502, 503, 504], description="Statuses that are worth another try.")
    when: Annotated[Line | None, templates.REPLY_CONDITION] = Field(
        None, description="True for any other reply that is worth another try."
    )
    wait: Annotated[Line | None, templates.REPLY_VALUE] = Field(
        None, description="Seconds to wait, unless `Retry-After` is 300 or less. Null: the usual."
    )


class RateLimit(Model):
    """So many requests in so much time."""

    count: int = Field(ge=1, description="Requests.")
    seconds: Seconds = Field(description="The time in which they may be sent.")


def parse_rate(value: Any) -> Any:
    if isinstance(value, dict | RateLimit):
        return value
    text = re.sub(r"(?<=[a-z]{2})s$", "", str(value).strip().lower())
    found = _RATE.fullmatch(text)
    if not found or not int(found[1]) or not int(found[2] or 1):
        raise invalid(
            f"is not a rate: {describe(value)}.",
            "Write it like 10/second, 600/minute or 100/15 minutes.",
        )
    return {"count": int(found[1]), "seconds": int(found[2] or 1) * UNIT_SECONDS[found[3]]}
