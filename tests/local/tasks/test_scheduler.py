import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from filelock import FileLock

from snoweaver.local import Engine
from snoweaver.local.tasks.scheduler import Scheduler, SchedulerRunning
from tests.local.tasks.manual_clock import ManualClock, use_clock
from tests.local.tasks.support import HELD, START, eventually, note

SCHEDULER_PROGRAM = """
import sys
from datetime import datetime
from snoweaver.local import Engine
from snoweaver.local.tasks.scheduler import Scheduler
from tests.local.tasks.manual_clock import ManualClock, use_clock

engine, clock = Engine(sys.argv[1]), ManualClock(datetime.fromisoformat(sys.argv[2]))
use_clock(engine, clock)
scheduler = Scheduler(engine, lambda event: print(event.task, event.state, flush=True))
clock.advance(60)
scheduler.run()
"""


def pass_time(sql, scheduler, *steps):
    for seconds in steps:
        sql.clock.advance(seconds)
        scheduler.tick()
        scheduler.wait()


def minutes_of_runs(sql):
    runs = sql.history("SCHEDULED_TIME", "NAME = 'ROOT'")
    return [(moment - START) / timedelta(minutes=1) for (moment,) in runs]


@contextmanager
def serving(scheduler):
    thread = threading.Thread(target=scheduler.run)
    thread.start()
    try:
        yield thread
    finally:
        scheduler.stop(cancel=True)
        thread.join()


def test_an_interval_counts_from_resume_and_missed_times_run_once(sql):
    scheduler = Scheduler(sql.engine)
    sql.graph("root SCHEDULE = '5 MINUTES' AS SELECT 1")
    pass_time(sql, scheduler, 360)
    sql("ALTER TASK root RESUME")
    pass_time(sql, scheduler, 299, 1, 0, 300, 3600)
    sql("ALTER TASK root SUSPEND")
    pass_time(sql, scheduler, 3600)
    assert minutes_of_runs(sql) == [11, 16, 21]
    assert set(sql.history("STATE, SCHEDULED_FROM")) == {("SUCCEEDED", "SCHEDULE")}


def test_a_time_that_a_clock_change_doubles_runs_twice(sql):
    sql.clock = ManualClock(datetime(2030, 11, 3, 4, 0, tzinfo=UTC))
    use_clock(sql.engine, sql.clock)
    sql.graph("root SCHEDULE = 'USING CRON 30 1 * * * America/New_York' AS SELECT 1")
    sql("ALTER TASK root RESUME")
    pass_time(sql, Scheduler(sql.engine), *[1800] * 8)
    assert [f"{moment:%H:%M}" for (moment,) in sql.history("SCHEDULED_TIME")] == ["05:30", "06:30"]


def test_a_run_that_would_overlap_is_skipped(alone):
    events = []
    scheduler = Scheduler(alone.engine, events.append)
    alone.graph("root SCHEDULE = '1 MINUTES' AS SELECT 1", f"slow AFTER root AS {HELD}")
    alone("ALTER TASK root RESUME")
    for _ in range(2):
        alone.clock.advance(60)
        scheduler.tick()
    alone.open_gate()
    scheduler.wait()
    pass_time(alone, scheduler, 0, 60)
    assert minutes_of_runs(alone) == [1, 3]
    assert [event.at - START for event in events if event.state == "SKIPPED"] == [
        timedelta(minutes=2)
    ]


def test_a_stream_with_data_triggers_its_root_at_most_every_30_seconds(sql):
    scheduler = Scheduler(sql.engine)
    sql("CREATE TABLE source (x VARCHAR)", "CREATE STREAM new ON TABLE source")
    sql.graph(f"root WAREHOUSE = w WHEN SYSTEM$STREAM_HAS_DATA('new') AS {note('x FROM new')}")
    sql("ALTER TASK root RESUME")
    pass_time(sql, scheduler, 60)
    for value, steps in (("a", [0]), ("b", [29, 1, 600])):
        sql(f"INSERT INTO source VALUES ('{value}')")
        pass_time(sql, scheduler, *steps)
    assert (sql.log(), minutes_of_runs(sql)) == (["a", "b"], [1, 1.5])
    sql("DROP STREAM new")
    pass_time(sql, scheduler, 30)
    assert sql.history("STATE, SCHEDULED_FROM")[-1] == ("FAILED", "TRIGGER")


def test_it_idles_without_the_lock_and_notices_another_engines_changes(alone, tmp_path):
    alone("CREATE TABLE source (x VARCHAR)", "CREATE STREAM new ON TABLE source")
    alone.graph(f"timed SCHEDULE = '1 MINUTES' AS {note(1)}")
    alone.graph(f"fed WAREHOUSE = w WHEN SYSTEM$STREAM_HAS_DATA('new') AS {note('x FROM new')}")
    alone.engine.release()
    ended = []
    with Engine(tmp_path) as other:
        use_clock(other, alone.clock)
        scheduler = Scheduler(other, lambda event: ended.append((event.task, event.state)))
        with serving(scheduler):
            alone("ALTER TASK timed RESUME", "ALTER TASK fed RESUME")
            alone.engine.release()
            alone.clock.advance(60)
            eventually(lambda: ("TIMED", "SUCCEEDED") in ended)
            alone("INSERT INTO source VALUES ('2')")
            alone.engine.release()
            eventually(lambda: ("FED", "SUCCEEDED") in ended)
            assert alone.log() == ["1", "2"]
            with pytest.raises(SchedulerRunning):
                Scheduler(alone.engine).run()


def test_it_can_be_stopped_while_another_process_has_the_directory(tmp_path):
    scheduler = Scheduler(Engine(tmp_path))
    with FileLock(tmp_path / "lock"), serving(scheduler) as thread:
        eventually((tmp_path / "scheduler.lock").exists)
        scheduler.stop()
        thread.join(30)
        assert not thread.is_alive()


@pytest.mark.parametrize(("cancel", "state"), [(False, "SUCCEEDED"), (True, "CANCELLED")])
def test_stopping_lets_a_run_end_or_cancels_it(sql, cancel, state):
    sql.graph(f"root SCHEDULE = '1 MINUTES' AS {HELD}")
    sql("ALTER TASK root RESUME")
    scheduler = Scheduler(sql.engine)
    with serving(scheduler) as thread:
        sql.clock.advance(60)
        sql.await_state("ROOT", "EXECUTING")
        scheduler.stop(cancel=cancel)
        if not cancel:
            sql.open_gate()
        thread.join()
    assert sql.history() == [("ROOT", state)]


def test_after_a_kill_the_run_is_failed_and_the_schedule_carries_on(alone, tmp_path):
    alone("CREATE TABLE source (x VARCHAR)", "CREATE STREAM new ON TABLE source")
    alone("INSERT INTO source VALUES ('once')")
    alone.graph(
        "root SCHEDULE = '1 MINUTES' AS SELECT 1",
        f"load AFTER root AS BEGIN BEGIN TRANSACTION; {note('x FROM new')}; {HELD}; COMMIT; END",
    )
    alone("ALTER TASK root RESUME")
    alone.engine.release()
    command = [sys.executable, "-c", SCHEDULER_PROGRAM, tmp_path, START.isoformat()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "LOAD EXECUTING\n" in process.stdout
        finally:
            process.kill()

    alone.clock.advance(61)
    scheduler = Scheduler(alone.engine)
    scheduler.tick()
    assert alone.states() == {"ROOT": "SUCCEEDED", "LOAD": "FAILED"}
    assert "process" in alone.history("ERROR_MESSAGE", "NAME = 'LOAD'")[0][0]
    alone.open_gate()
    alone.run("root RETRY LAST")
    pass_time(alone, scheduler, 60)
    assert alone.history("STATE", "NAME = 'LOAD'") == [("FAILED",), ("SUCCEEDED",), ("SUCCEEDED",)]
    assert alone.log() == ["once"]
