"""Prints the runs of jobs, and the health of jobs and pipelines."""

from datetime import UTC, datetime

from rich.text import Text

from snoweaver.cli.display.output import Format, print_json, print_rows, safe, say
from snoweaver.cli.display.runs import duration, local_time, styled
from snoweaver.workspace import Health, Overview, Table

_COUNTS = ("RECORDS", "REQUESTS", "RETRIES")
_UNITS = {"days": 86_400, "h": 3600, "min": 60, "s": 1}
_HEALTH_STYLES = {"ok": "green", "never ran": "dim", "stale": "yellow"}


def print_job_runs(table: Table) -> None:
    if not table.rows:
        say("No runs.", "dim")
        return
    rows = [
        [
            run["JOB"],
            styled(run["STATUS"]),
            local_time(run["START_TIME"]),
            duration(run["START_TIME"], run["END_TIME"]) if run["END_TIME"] else "",
            *("" if run[count] is None else f"{run[count]:,}" for count in _COUNTS),
            run["CALLING_JOB"] or (run["CALLING_TASK"] or "").lower().replace("$", "."),
            run["ERROR"] or "",
        ]
        for run in table.records()
    ]
    columns = ["JOB", "STATUS", "STARTED", "TOOK", *_COUNTS, "CALLED BY", "ERROR"]
    # Empty columns are dropped, to leave more room for the errors.
    kept = [n for n in range(len(columns)) if any(row[n] not in ("", "0") for row in rows)]
    print_rows([columns[n] for n in kept], [[row[n] for n in kept] for row in rows])


def print_sent_rows(table: Table, counts: dict[str, int]) -> None:
    rows = [
        [
            row["KEY"],
            styled(row["STATUS"]),
            row["ATTEMPTS"],
            local_time(row["UPDATED_AT"]),
            row["ERROR"] or "",
        ]
        for row in table.records()
    ]
    if rows:
        print_rows(["KEY", "STATUS", "ATTEMPTS", "UPDATED", "ERROR"], rows)
    totals = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    say(f"Shown: {len(rows):,}. In all: {totals}." if counts else "No rows.", "dim")


def print_overview(overview: Overview, output_format: Format) -> None:
    if output_format is Format.JSON:
        print_json(
            [{k: v for k, v in vars(item).items() if k != "runs"} for item in overview.items]
        )
        return
    if not overview.items:
        say("The project has no procedure jobs and no pipelines.", "dim")
        return
    columns = ["NAME", "KIND", "HEALTH", "LAST RUN", "LAST SUCCESS", "NEXT RUN"]
    print_rows(columns, list(map(_row, overview.items)))
    for item in overview.items:
        if item.needs_attention and item.error:
            say(f"{item.name}: {item.error}", "red")


def _row(item: Health) -> list[Text | str]:
    last = Text()
    if item.running_since:
        last = Text.assemble(styled("running"), f", started {_relative(item.running_since)}")
    elif item.last_outcome:
        last = Text.assemble(styled(item.last_outcome), f" {_relative(item.last_time)}")
    health = Text(item.health, _HEALTH_STYLES.get(item.health, "red"))
    return [
        safe(item.name),
        item.kind,
        health,
        last,
        _relative(item.last_success),
        _relative(item.next_run),
    ]


def _relative(moment: datetime | None) -> str:
    if moment is None:
        return ""
    ahead = (moment - datetime.now(UTC)).total_seconds()
    unit = next((unit for unit, seconds in _UNITS.items() if abs(ahead) >= 2 * seconds), "s")
    length = f"{abs(ahead) // _UNITS[unit]:.0f} {unit}"
    return f"in {length}" if ahead > 0 else f"{length} ago"
