"""How time and memory grow from 100,000 records to 1,000,000, under `load` and `save_results`.

The time is the CALL's alone, since start-up would flatter the ratio. For the handler's own memory
the job runs again as on Snowflake: in a process of its own, which sends its SQL and its files to
the engine. Its spool is in that memory, and it writes no file. That run also counts the statements
of each commit. The API has no delay. It needs Linux. `--small` only tries the script.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from _api import api, order
from _measure import in_new_process, peak_megabytes, timed
from _orders import COLUMNS, check_orders
from _piped import run_apart
from _projects import order_merger, write_project
from _report import Ratio, report

SMALL, LARGE, ROUNDS = (5000, 10_000, 1) if "--small" in sys.argv else (100_000, 1_000_000, 3)
MAX_STATEMENTS = 10
WRITES = ("MERGE", "INSERT")
SINKS = {"load": {}, "save_results": {"load": None, "save_results": True}}


def check(workspace, sink, count):
    """Every key, and the whole of every 97th record."""
    numbers, session = range(1, count + 1, 97), workspace.session
    if sink == "load":
        totals = (
            f"SELECT COUNT(*), COUNT(DISTINCT id), COUNT_IF(id BETWEEN 1 AND {count}) FROM orders"
        )
        sample = session.sql(f"SELECT {COLUMNS} FROM orders WHERE id % 97 = 1 ORDER BY id")
        check_orders(sample.collect(), numbers)
    else:
        totals = "SELECT COUNT(*), COUNT(DISTINCT seq), COUNT_IF(output:id::INT = seq) FROM results"
        sample = session.sql("SELECT output FROM results WHERE seq % 97 = 1 ORDER BY seq")
        assert [json.loads(row[0]) for row in sample.collect()] == [order(n, True) for n in numbers]
    assert list(session.sql(totals).collect()[0]) == [count] * 3


def on_the_engine(root, sink, count):
    from snoweaver.workspace import Workspace

    with Workspace(root) as workspace:
        workspace.call("warm_up")
        workspace.sql("DROP TABLE IF EXISTS orders; DELETE FROM results")
        cpu_before = time.process_time()
        seconds, _ = timed(workspace.call, "load")
        readings = seconds, time.process_time() - cpu_before, peak_megabytes()
        check(workspace, sink, count)
        return readings


def handle(new_handler, new_session):
    new_handler().call(new_session())
    return peak_megabytes()


def beside_the_engine(root, sink, count):
    from snoweaver.workspace import Workspace

    with Workspace(root) as workspace:
        peak, verbs = run_apart(workspace, "load", handle)
        check(workspace, sink, count)
    return peak, statements_of_last_commit(verbs)


def statements_of_last_commit(verbs):
    """From the end of the transaction or the DDL before it, and without the spool's uploads."""
    rows = max(n for n, verb in enumerate(verbs[: verbs.index("COPY")]) if verb in WRITES)
    start = max((n for n, v in enumerate(verbs[:rows]) if v in ("COMMIT", "ALTER")), default=-1)
    return verbs.index("COMMIT", rows) - start


def run(function, url, sink, count):
    jobs = {"warm_up": order_merger(url, 5000), "load": order_merger(url, count)}
    with tempfile.TemporaryDirectory() as folder:
        root = write_project(Path(folder), **{n: job | SINKS[sink] for n, job in jobs.items()})
        return in_new_process(function, root, sink, count)


def measure(url, sink, count):
    readings = [run(on_the_engine, url, sink, count) for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*readings, strict=True))
    return *medians, *run(beside_the_engine, url, sink, count)


def main():
    lines = [
        ("Time of the CALL", "{:.1f} s", 11),
        ("Its CPU time", "{:.1f} s", None),
        ("Peak memory with the local engine", "{:.0f} MB", None),
        ("The handler's own peak memory, with its spool", "{:.0f} MB", 1.5),
        ("Statements in a commit", "{}", None),
    ]
    missed = 0
    print(f"Median of {ROUNDS}\n")
    with api() as url:
        for sink in SINKS:
            small, large = measure(url, sink, SMALL), measure(url, sink, LARGE)
            assert max(small[-1], large[-1]) <= MAX_STATEMENTS
            rows = [
                [label, unit.format(less), unit.format(more), Ratio(more / less, at_most=limit)]
                for (label, unit, limit), less, more in zip(lines, small, large, strict=True)
            ]
            missed |= report([f"`{sink}`", f"{SMALL:,}", f"{LARGE:,}", "Growth"], rows)
    return missed


if __name__ == "__main__":
    sys.exit(main())
