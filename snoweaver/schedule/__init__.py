"""Snowflake's task schedules: which it accepts, when they run, and what they mean."""

from collections.abc import Iterator
from datetime import datetime

from snoweaver.schedule.cron import Cron, parse_cron, parse_zone
from snoweaver.schedule.interval import Interval, parse_interval

__all__ = [
    "Cron",
    "Interval",
    "Schedule",
    "optional_schedule",
    "parse_interval",
    "parse_schedule",
    "parse_zone",
    "run_times",
]

Schedule = Cron | Interval


def parse_schedule(text: str) -> Schedule:
    """Read a task's SCHEDULE, or raise ValueError with the cause."""
    words = text.split()
    if [word.upper() for word in words[:2]] == ["USING", "CRON"]:
        return parse_cron(words[2:])
    if len(words) >= 5:
        raise ValueError("A cron schedule starts with USING CRON, as in USING CRON 0 6 * * * UTC.")
    return parse_interval(text)


def optional_schedule(text: str | None) -> Schedule | None:
    return parse_schedule(text) if text and text.lower() != "none" else None


def run_times(
    schedule: Schedule, count: int, after: datetime, resumed_at: datetime
) -> Iterator[datetime]:
    """The next runs, in a cron schedule's own zone or else the local one."""
    zone = schedule.zone if isinstance(schedule, Cron) else None
    for _ in range(count):
        after = schedule.next_after(after, resumed_at)
        yield after.astimezone(zone).replace(microsecond=0)
