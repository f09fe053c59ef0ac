"""Loads a CSV file of a million rows from OpenSSH into typed columns, with dlt and with a job.

    python benchmarks/csv_load.py [speed] [memory] [--rows N] [--rounds N]

Whole process against whole process, each in an empty folder. Every row of each table is compared
with the file's. dlt runs its CSV reader as it comes and with Parquet load files. It also runs its
DuckDB reader with Arrow, which makes no Python values.

The handler's memory is the process's peak up to the statement that inserts the rows. What follows
is the local engine's work, which a warehouse would do. The downloaded file is on disk, so it does
not count.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
sys.path.insert(0, str(Path(__file__).parent.parent))

import duckdb
from _measure import MB, in_new_process, peak_megabytes
from _report import Ratio, report
from _sshd import openssh, parse_parts
from paging import run_python

from snoweaver.workspace import Workspace
from tests.runtime.ssh.servers import key_for, private
from tests.support import Scratch

COLUMNS = "id,customer,zip,day,placed_at,quantity,amount,paid,note"


def order(number):
    return (
        number,
        f"Customer {number % 9973}, Ltd",
        f"{number * 7 % 100_000:05}",
        date(2024, 1, 1) + timedelta(number % 730),
        datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=number * 31),
        number % 40 + 1,
        Decimal(number * 37 % 1_000_000).scaleb(-2),
        number % 3 > 0,
        f"Leave at door {number}" if number % 4 else None,
    )


def write_file(server, rows):
    with server.put("out/orders.csv").open("w") as file:
        print(COLUMNS, file=file)
        for number in range(rows):
            _, customer, zip_code, day, at, quantity, amount, paid, note = order(number)
            cells = (number, f'"{customer}"', zip_code, day, f"{at:%Y-%m-%dT%H:%M:%SZ}", quantity)
            print(*cells, amount, str(paid).lower(), note or "", sep=",", file=file)
        return file.tell()


def check(rows, count):
    """Text where a number or a time belongs compares unequal. dlt's amounts are doubles."""
    assert len(rows) == count
    for number, row in enumerate(rows):
        row = list(row)
        if isinstance(row[3], datetime):
            row[3] = row[3].date()
        if isinstance(row[6], float):
            row[6] = Decimal(repr(row[6]))
        assert tuple(row) == order(number), row


def with_dlt(reader, folder, server, count):
    (key := folder / "key").write_text(private(key_for("client")))
    script = Path(__file__).with_name("_dlt_csv.py").absolute()
    seconds = run_python(folder, script, server.root / "out", server.port, server.user, key, reader)
    with duckdb.connect(folder / "bench.duckdb") as database:
        database.sql("SET TimeZone = 'UTC'")
        check(database.sql(f"SELECT {COLUMNS} FROM files.orders ORDER BY id").fetchall(), count)
    return seconds


def write_job(folder, server):
    job = {"type": "sftp", "endpoint": "127.0.0.1", "operation": "download", "match": "*.csv"}
    job |= {"remote_path": str(server.root / "out"), "read": "csv", "load": "orders"}
    # The file was written a moment ago.
    job["min_age"] = 0
    project = Scratch(folder, "name: bench\nsecrets: {key: {type: generic_string}}")
    project.job("pick_up", json.dumps(job | server.settings))


def with_snoweaver(folder, server, count):
    write_job(folder, server)
    seconds = run_python(folder, "-m", "snoweaver", "call", "pick_up")
    with Workspace(folder) as workspace:
        check(workspace.session.sql(f"SELECT {COLUMNS} FROM orders ORDER BY id").collect(), count)
    return seconds


CONTENDERS = {
    "Snoweaver": with_snoweaver,
    "dlt": partial(with_dlt, "default"),
    "dlt, Parquet": partial(with_dlt, "parquet"),
    "dlt, DuckDB reader and Arrow": partial(with_dlt, "arrow"),
}
TARGETS = {"dlt": 1, "dlt, Parquet": 1}


def children_seconds():
    return os.times().children_user + os.times().children_system


def speed(server, options):
    times = {name: [] for name in CONTENDERS}
    for count in (100, *[options.rows] * options.rounds):
        size = write_file(server, count)
        for name, contender in CONTENDERS.items():
            with tempfile.TemporaryDirectory() as folder:
                before = children_seconds()
                seconds = contender(Path(folder), server, count)
                times[name].append((seconds, children_seconds() - before))
    # The first round was the warm-up.
    medians = {
        name: list(map(statistics.median, zip(*rounds[1:], strict=True)))
        for name, rounds in times.items()
    }
    ours, _ = medians["Snoweaver"]
    rows = [
        [name, f"{seconds:.1f} s", f"{busy:.1f} s", Ratio(seconds / ours, TARGETS.get(name))]
        for name, (seconds, busy) in medians.items()
    ]
    title = f"{options.rows:,} rows, {size / MB:.0f} MB"
    return report([title, "Time", "Processor time", "Our speed against it"], rows)


def handler_peak(folder):
    peaks = []
    with Workspace(folder) as workspace:
        session = type(workspace.ready())
        real = session.sql

        def sql(self, text, *arguments, **named):
            if text.startswith("INSERT INTO") and ".ORDERS " in text:
                peaks.append(peak_megabytes())
            return real(self, text, *arguments, **named)

        session.sql = sql
        inserted = workspace.call("pick_up")["inserted"]
    [peak] = peaks
    return peak, inserted


def memory(server, options):
    rows, first = [], None
    for count in (options.rows // 5, options.rows * 2):
        size = write_file(server, count)
        with tempfile.TemporaryDirectory() as folder:
            write_job(Path(folder), server)
            peak, inserted = in_new_process(handler_peak, Path(folder))
        assert inserted == count
        first = first or peak
        rows.append([f"{size / MB:.0f} MB", f"{peak:.0f} MB", Ratio(peak / first, at_most=1.2)])
    return report(["CSV file", "The handler's peak", "Growth"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parse_parts(parser, speed, memory)
    with openssh() as (_, server):
        return max(part(server, options) for part in options.parts)


if __name__ == "__main__":
    sys.exit(main())
