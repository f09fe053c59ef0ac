from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from snoweaver.schedule import parse_schedule, run_times

NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)


def coming(text, count, after=NEW_YEAR):
    times = run_times(parse_schedule(text), count, after, resumed_at=after)
    return [f"{time.astimezone(UTC):%m-%d %H:%M}" for time in times]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("0 6 * * 1-5 America/New_York", ["01-01 11:00", "01-04 11:00", "01-05 11:00"]),
        ("0 0 * * 5L UTC", ["01-29 00:00", "02-26 00:00", "03-26 00:00"]),
        ("0 0 l * * utc", ["01-31 00:00", "02-28 00:00", "03-31 00:00"]),
        ("0 0 1 4/3 * UTC", ["04-01 00:00", "07-01 00:00", "10-01 00:00", "04-01 00:00"]),
        ("0 0 5 * sun UTC", ["01-03 00:00", "01-05 00:00", "01-10 00:00"]),
        ("0 0 */10 * SUN UTC", ["01-03 00:00", "01-10 00:00", "01-11 00:00"]),
        ("0 0 * * 1/2 UTC", ["01-04 00:00", "01-06 00:00", "01-08 00:00", "01-11 00:00"]),
    ],
)
def test_cron_run_times(fields, expected):
    assert coming(f"using  cron {fields}", len(expected)) == expected


def test_a_missing_time_never_runs_and_a_doubled_one_runs_twice():
    spring, autumn = datetime(2027, 3, 13, tzinfo=UTC), datetime(2027, 11, 7, tzinfo=UTC)
    zone = "America/Los_Angeles"
    assert coming(f"USING CRON 0 2 * * * {zone}", 2, spring) == ["03-13 10:00", "03-15 09:00"]
    assert coming(f"USING CRON 0,30 1 * * * {zone}", 5, autumn) == [
        *("11-07 08:00", "11-07 08:30", "11-07 09:00", "11-07 09:30", "11-08 09:00")
    ]


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/London", (3, 27)),
        ("Europe/London", (10, 30)),
        ("Australia/Lord_Howe", (4, 2)),
        ("Australia/Lord_Howe", (10, 1)),
        ("America/Santiago", (4, 3)),
    ],
)
def test_runs_are_the_minutes_at_which_the_clock_matches(zone, day):
    start = datetime(2027, *day, tzinfo=UTC)
    minutes = (start + timedelta(minutes=count) for count in range(1, 3 * 1440))
    expected = [
        f"{moment:%m-%d %H:%M}"
        for moment in minutes
        if (wall := moment.astimezone(ZoneInfo(zone))).minute % 20 == 0
        and wall.hour in (23, 0, 1, 2)
    ]
    assert coming(f"USING CRON */20 23,0-2 * * * {zone}", len(expected), start) == expected


def test_an_interval_counts_from_the_resume():
    schedule = parse_schedule("90 minute")
    assert schedule.next_after(NEW_YEAR + timedelta(hours=3), NEW_YEAR).strftime("%H:%M") == "04:30"
    assert schedule.describe() == "Every 90 minutes, counted from when it is resumed"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("USING CRON 60 * * * * UTC", "'60' is not a cron minute"),
        ("USING CRON 0 5-2 * * * UTC", "not a cron hour"),
        ("USING CRON 0 0 LW * * UTC", "not a cron day of the month"),
        ("USING CRON 0 0 ? * 1 UTC", "not a cron day of the month"),
        ("USING CRON 0 0 * 13 * UTC", "not a cron month"),
        ("USING CRON 0 0 * * 7 UTC", "not a cron weekday"),
        ("USING CRON 0 0 * * 5#2 UTC", "not a cron weekday"),
        ("USING CRON 0 0 * * L UTC", "not a cron weekday"),
        ("USING CRON 0 0 30 2 * UTC", "never runs"),
        ("USING CRON 0 0 * * *", "time zone"),
        ("USING CRON @daily UTC", "this has 2"),
        ("USING CRON 0 0 * * * America/NewYork", "Did you mean America/New_York"),
        ("0 6 * * *", "starts with USING CRON"),
        ("9 SECONDS", "10 seconds to 192 hours"),
        ("999999999 HOURS", "10 seconds to 192 hours"),
        ("1 DAY", "SECONDS, MINUTES or HOURS"),
    ],
)
def test_what_snowflake_does_not_document_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_schedule(text)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("* 10 * * SUN UTC", ["sixty times"]),
        ("30 2 * * * America/New_York", ["2027-03-14, 02:30 is skipped"]),
        ("30 1 * * * America/New_York", ["2027-11-07, 01:30 happens twice"]),
        ("30 2 * * * Europe/Paris", ["is skipped", "happens twice"]),
        ("0 6 1-7 * MON UTC", ["not only on those that match both"]),
        ("*/45 * * * * UTC", ["45 MINUTES"]),
        ("30 2 * * 1-5 America/New_York", []),
        ("*/15 * * * * America/New_York", []),
    ],
)
def test_surprises(fields, expected):
    found = parse_schedule(f"USING CRON {fields}").surprises(NEW_YEAR)
    assert len(found) == len(expected)
    assert all(part in text for part, text in zip(expected, found, strict=True))


def test_plain_words():
    schedule = parse_schedule("USING CRON 0 6 * * 1-5 america/new_york")
    assert schedule.describe() == "At 06:00 on Monday through Friday (America/New_York)"
