"""How time and memory grow from 20,000 rows to 200,000, each sent in a POST of its own.

The handler has a process to itself, as in Snowflake, and reaches the local engine through a pipe.
The time is the call's alone. It needs Linux. `--small` takes a hundredth of the rows.
"""

import sys
import tempfile
from pathlib import Path

from _api import api
from _measure import peak_megabytes, timed
from _piped import run_apart
from _projects import write_project
from _report import Ratio, report

SIZES = (200, 2000) if "--small" in sys.argv else (20_000, 200_000)


def handle(new_handler, new_session):
    seconds, summary = timed(new_handler().call, new_session())
    again = new_handler().call(idle := new_session())
    assert not any(again["each"].values())
    return summary["each"]["done"], seconds, peak_megabytes(), idle.statements


def measure(url, count):
    from snoweaver.workspace import Workspace

    job = {
        "method": "POST",
        "endpoint": f"{url}/contacts",
        "for_each": {"table": "contacts", "key": "id"},
        "payload": "{{ _row }}",
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Workspace(write_project(Path(folder), send=job)) as workspace,
    ):
        workspace.sql(
            "CREATE TABLE contacts AS SELECT id, 'person' || id || '@example.com' AS email "
            f"FROM (SELECT SEQ8() AS id FROM TABLE(GENERATOR(ROWCOUNT => {count})))"
        )
        (done, *readings), _ = run_apart(workspace, "send", handle)
        # The API numbers each request, and echoes its row.
        right = "status = 'done' AND attempts = 1 AND output:id::VARCHAR = key"
        requests = "MAX(output:number::INT) - MIN(output:number::INT) + 1"
        saved = workspace.sql(f"SELECT COUNT_IF({right}), {requests} FROM job_rows").rows[0]
        assert [done, *saved] == [count] * 3
    return readings


def main():
    with api() as url:
        small, large = (measure(url, count) for count in SIZES)
    lines = [
        ("Time of the call", "{:.1f} s", 11),
        ("The handler's peak memory", "{:.0f} MB", 1.2),
        ("Statements with nothing due, the run log's two included", "{}", 1),
    ]
    return report(
        ["Rows", *(f"{count:,}" for count in SIZES), "Growth"],
        [
            [label, unit.format(less), unit.format(more), Ratio(more / less, at_most=limit)]
            for (label, unit, limit), less, more in zip(lines, small, large, strict=True)
        ],
    )


if __name__ == "__main__":
    sys.exit(main())
