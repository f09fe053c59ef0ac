import signal
import threading
from datetime import UTC, datetime

from snoweaver.local.tasks.scheduler import Scheduler
from tests.local.tasks.manual_clock import ManualClock, use_clock
from tests.support import serving
from tests.workspace.pipelines.samples import echoes, states

TRIGGERED = """
    when: SYSTEM$STREAM_HAS_DATA('fresh')
    streams: {fresh: {table: RESULTS, append_only: true}}
    tasks:
      ping: {job: ping}
      load: {sql: CREATE OR REPLACE TABLE seen AS SELECT OUTPUT FROM fresh, after: ping}
    """


def read_until(process, text):
    for line in process.stderr:
        if text in line:
            return
    raise AssertionError(f"The scheduler ended without saying {text!r}.")


def test_only_a_started_pipeline_runs_and_on_time(project):
    for name in ("started", "suspended"):
        project.write(
            f"pipelines/{name}.yml",
            "schedule: USING CRON 0 6 * * * UTC\n"
            f"tasks: {{a: {{job: echo, args: {{text: {name}}}}}}}",
        )
    clock = ManualClock(datetime.now(UTC).replace(hour=5, minute=0, second=0))
    with project.open() as workspace:
        use_clock(workspace.engine, clock)
        workspace.pipelines.resume("started")
        scheduler = Scheduler(workspace.engine)
        for seconds, expected in ((3500, []), (200, ["started"]), (3600, ["started"])):
            clock.advance(seconds)
            scheduler.tick()
            scheduler.wait()
            assert echoes(workspace) == expected
        [run] = workspace.pipelines.history("started")
        assert (run.started_by, run.state) == ("schedule", "succeeded")


def test_a_run_cut_off_by_a_kill_is_recorded_as_failed_and_the_next_start_carries_on(project):
    asked, killed = threading.Event(), threading.Event()

    def answer(_):
        asked.set()
        killed.wait(60)
        return 200, {}

    with serving(answer) as url:
        project.job("ping", f"{{type: web, endpoint: '{url}'}}")
        alert = 'on_failure: {sql: "CREATE TABLE alert AS SELECT {{ error() }} AS text"}'
        project.write("pipelines/nightly.yml", TRIGGERED + alert)
        project.cli("pipeline", "resume", "nightly")
        project.call("echo", "text=new")
        with project.spawn("scheduler") as first:
            try:
                assert asked.wait(60)
            finally:
                first.kill()
                killed.set()

        # A trigger fires at most every 30 seconds.
        clock = ManualClock(datetime.now(UTC))
        clock.advance(31)
        with project.open() as workspace:
            use_clock(workspace.engine, clock)
            scheduler = Scheduler(workspace.engine)
            for _ in range(3):
                scheduler.tick()
                scheduler.wait()
            latest, cut_off = workspace.pipelines.history("nightly")
            assert states(cut_off) == {
                "ping": "failed",
                "load": "not run",
                "on_failure": "succeeded",
            }
            assert (cut_off.state, cut_off.attempts, cut_off.earlier) == ("failed", 1, [])
            [(text,)] = workspace.sql("SELECT text FROM alert").rows
            assert text.startswith("NIGHTLY$PING: The process")
            assert (latest.state, latest.started_by) == ("succeeded", "stream")
            assert workspace.sql("SELECT * FROM seen").rows == [("new",)]


def test_an_idle_scheduler_leaves_the_database_free_and_stops_cleanly(project):
    project.job("ping", "{type: generic, output: pong}")
    project.write("pipelines/nightly.yml", TRIGGERED)
    with project.spawn("scheduler") as scheduler:
        try:
            read_until(scheduler, "No pipeline is started yet")
            project.call("echo", "text=new")
            project.cli("pipeline", "resume", "nightly")
            read_until(scheduler, "nightly load succeeded")
            assert "already running" in project.fails("scheduler")
            scheduler.send_signal(signal.SIGTERM)
            assert scheduler.wait(60) == 0
        finally:
            scheduler.kill()
    assert project.value("SELECT * FROM seen") == "new"


def test_the_scheduler_is_for_local_only(project):
    project.write("snoweaver.yml", "name: acme\ntargets: {prod: {database: D}}")
    assert "keeps its own schedules" in project.fails("scheduler", "--target", "prod", code=2)
