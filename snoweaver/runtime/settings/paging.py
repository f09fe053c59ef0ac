"""The keys that make a web job send more than one request."""

from typing import Any, TypedDict


class PaginateSettings(TypedDict):
    # A key of `PAGINATORS`.
    type: str
    next: str | None
    stop: str | None
    total: str | None
    start: Any
    max_pages: int
    steady: bool | None


class IncrementalSettings(TypedDict):
    cursor: str | None
    token: str | None
    initial: Any
    key: str | None
    # A number of the cursor's units, or text such as `60 seconds`.
    lookback: Any
    window: Any
    per: list[str] | None


class PollSettings(TypedDict):
    until: str
    every: float
    timeout: float


class RetrySettings(TypedDict):
    attempts: int
    unsafe: bool
    statuses: list[int]
    when: str | None
    wait: str | None


class RateLimitSettings(TypedDict):
    count: int
    seconds: float
