"""How long to wait before another try."""

import random
import re
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from ...errors import JobError
from ...values import to_text
from .messages import Reply

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
# A warehouse is billed while it waits, so a longer wait is the job's own choice.
MAX_RETRY_AFTER_SECONDS = 300
# Room for a quota that is renewed by the hour.
MAX_CHOSEN_WAIT_SECONDS = 3900
# No server means a wait of 31 years, so from here on a number is a time since 1970.
_FIRST_EPOCH_SECOND = 10**9


def retry_delay(attempt: int, reply: Reply | None, wait: Callable[[Reply], Any] | None) -> float:
    asked = retry_after(reply) if reply else None
    if asked is not None and asked <= MAX_RETRY_AFTER_SECONDS:
        return asked
    try:
        chosen = _chosen_seconds(wait(reply)) if reply and wait else None
    except JobError as error:
        raise JobError(f"Then `retry.wait` failed: {error.cause}") from None
    if chosen is not None:
        return chosen
    if asked is not None:
        # Asking sooner would be refused again, and some servers lengthen the ban for it.
        raise JobError(
            f"The server asks for a wait of {asked:,.0f} s. Run the job later, or allow a wait "
            f"of over {MAX_RETRY_AFTER_SECONDS} s with `retry.wait`."
        )
    ceiling = min(FIRST_BACKOFF_SECONDS * 2.0 ** (attempt - 1), MAX_BACKOFF_SECONDS)
    return random.uniform(ceiling / 2, ceiling)


def _chosen_seconds(value: Any) -> float | None:
    text = "" if value is None else to_text(value).strip()
    if not text:
        return None
    if not re.fullmatch(r"-?[0-9]*\.?[0-9]+", text) or float(text) > MAX_CHOSEN_WAIT_SECONDS:
        raise JobError(f"must give at most {MAX_CHOSEN_WAIT_SECONDS:,} seconds, not {text}.")
    return max(float(text), 0)


def retry_after(reply: Reply) -> float | None:
    """The wait that a reply asks for. A time in it is on the server's clock, which may be off."""
    text = reply.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]*\.?[0-9]+", text):
        until = float(text)
        if until < _FIRST_EPOCH_SECOND:
            return until
        if until >= _FIRST_EPOCH_SECOND * 1000:
            until /= 1000
    elif moment := _http_date(text):
        until = moment.timestamp()
    else:
        return None
    return max(until - (server_time(reply) or datetime.now(UTC)).timestamp(), 0)


def server_time(reply: Reply) -> datetime | None:
    return _http_date(reply.headers.get("date", ""))


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
