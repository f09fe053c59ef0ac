"""Cron schedules.

cronsim finds the wall-clock times. The zone is applied here, to match Snowflake: it skips a time
that a clock change removes, and runs a repeated one twice.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

_DAY = timedelta(days=1)
_MONTH = "[0-9]{1,2}|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_WEEKDAY = "0?[0-6]|SUN|MON|TUE|WED|THU|FRI|SAT"
_NEVER = "This schedule never runs: no date has that day and month."


def _list_of(value: str, special: str = "(?!)") -> re.Pattern[str]:
    term = rf"(?:(?:\*|(?:{value})(?:-(?:{value}))?)(?:/[0-9]{{1,2}})?|{special})"
    return re.compile(rf"{term}(?:,{term})*")


# cronsim also takes 7, LW and #, which Snowflake does not document.
_FIELDS = (
    ("minute", _list_of("[0-9]{1,2}"), "0-59"),
    ("hour", _list_of("[0-9]{1,2}"), "0-23"),
    ("day of the month", _list_of("[0-9]{1,2}", "L"), "1-31 or L"),
    ("month", _list_of(_MONTH), "1-12 or JAN-DEC"),
    ("weekday", _list_of(_WEEKDAY, "[0-6]L"), "0-6, SUN-SAT, or 5L for the last Friday"),
)


@dataclass(frozen=True)
class Cron:
    fields: tuple[str, ...]
    zone: ZoneInfo

    @property
    def text(self) -> str:
        return f"USING CRON {' '.join(self.fields)} {self.zone.key}"

    def next_after(self, moment: datetime, resumed_at: datetime | None = None) -> datetime:
        """The first run later than `moment`, in UTC."""
        moment = moment.astimezone(UTC)
        # Just before clocks go back, an earlier reading of the clock can still lie ahead.
        offset = min(self._offset(moment), self._offset(moment + _DAY))
        ahead: list[datetime] = []
        for wall in self._wall_times(after=(moment + offset).replace(tzinfo=None)):
            instants = self._instants(wall)
            ahead += [instant for instant in instants if instant > moment]
            if instants and instants[0] > moment:
                return min(ahead)
        raise ValueError(_NEVER)

    def describe(self) -> str:
        return f"{CronSim(' '.join(self.fields), datetime.min).explain()} ({self.zone.key})"

    def surprises(self, now: datetime) -> list[str]:
        """Ways in which the schedule does not do what it seems to, in the year from `now`."""
        minute, hour, day, _, weekday = self.fields
        found = []
        if minute == "*" and hour != "*":
            found.append(
                "With * as its minute, this schedule runs sixty times in each of its hours. "
                "Write 0 for one run."
            )
        if day != "*" and weekday != "*":
            found.append(
                "This schedule runs on days that match the day of the month or the weekday, "
                "not only on those that match both."
            )
        for name, field, cycle in (("minute", minute, 60), ("hour", hour, 24)):
            if re.fullmatch(r"\*/\d+", field) and cycle % int(field[2:]):
                found.append(
                    f"The {name} {field} starts again from 0, so the runs are not evenly spaced. "
                    f"For even gaps, write {int(field[2:])} {name.upper()}S."
                )
        # A clock change makes no difference to a schedule that runs in every hour.
        if hour not in ("*", "*/1", "0-23"):
            found += self._clock_change_surprises(now.astimezone(UTC))
        return found

    def _clock_change_surprises(self, now: datetime) -> Iterator[str]:
        for day in (now + count * _DAY for count in range(366)):
            if self._offset(day) == self._offset(day + _DAY):
                continue
            start = day.replace(tzinfo=None) - _DAY
            for wall in takewhile((start + 3 * _DAY).__gt__, self._wall_times(after=start)):
                if (runs := len(self._instants(wall))) != 1:
                    effect = "happens twice, and so does" if runs else "is skipped, and so is"
                    yield (
                        f"When the clocks change in {self.zone.key} on {wall:%Y-%m-%d}, "
                        f"{wall:%H:%M} {effect} its run. Choose another hour, or UTC."
                    )
                    break

    def _wall_times(self, after: datetime) -> CronSim:
        minute, hour, day, month, weekday = self.fields
        # Spelling out the ranges stops cronsim from reading */2 as "no restriction", and from
        # stepping on to 7, its second Sunday.
        if day != "*":
            day = day.replace("*", "1-31")
        if weekday != "*":
            weekday = re.sub(r"(^|,)(\w+)/", r"\1\2-6/", weekday).replace("*", "0-6")
        return CronSim(f"{minute} {hour} {day} {month} {weekday}", after)

    def _instants(self, wall: datetime) -> list[datetime]:
        """When clocks in the zone show `wall`: never, once or twice."""
        readings = {wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
        return sorted(at for at in readings if (at + self._offset(at)).replace(tzinfo=None) == wall)

    def _offset(self, moment: datetime) -> timedelta:
        return moment.astimezone(self.zone).utcoffset() or timedelta()


def parse_cron(words: Sequence[str]) -> Cron:
    if len(words) != 6:
        raise ValueError(
            "USING CRON takes a minute, hour, day of the month, month, weekday and time zone, "
            f"as in USING CRON 0 6 * * * UTC; this has {len(words)} of them."
        )
    fields = tuple(word.upper() for word in words[:5])
    for position, (name, pattern, allowed) in enumerate(_FIELDS):
        alone = ["*"] * position + [fields[position]] + ["*"] * (4 - position)
        if not pattern.fullmatch(fields[position]) or not _is_valid(alone):
            raise ValueError(
                f"{words[position]!r} is not a cron {name}. Use {allowed}, "
                "in a list (1,3), a rising range (1-5) or steps (*/2)."
            )
    cron = Cron(fields, parse_zone(words[5]))
    try:
        cron.next_after(datetime(2024, 1, 1, tzinfo=UTC))
    except CronSimError:
        raise ValueError(_NEVER) from None
    return cron


def _is_valid(fields: Sequence[str]) -> bool:
    try:
        CronSim(" ".join(fields), datetime.min)
    except CronSimError:
        return False
    return True


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def parse_zone(name: str) -> ZoneInfo:
    names = _zone_names()
    if name.lower() in names:
        return ZoneInfo(names[name.lower()])
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {names[close[0]]}?" if close else "Use a name such as Europe/Paris."
    raise ValueError(f"{name!r} is not a time zone. {hint}")
