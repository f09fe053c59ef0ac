"""What `pipeline run` writes to a log while it waits."""

from datetime import UTC, datetime, timedelta

from snoweaver.cli.display.runs import showing_run
from snoweaver.workspace.pipelines import PipelineRun, TaskRun


def run_with(state, seconds_ago):
    start = datetime.now(UTC) - timedelta(seconds=seconds_ago)
    task = TaskRun("load", state, 1, None if state == "skipped" else start)
    return PipelineRun("id", "running", "hand", start, None, 1, [task], [], 0)


def test_a_task_that_is_skipped_is_never_said_to_run(capsys):
    with showing_run(None) as display:
        display.show(run_with("running", 0))
        display.show(run_with("skipped", 0))
    assert capsys.readouterr().err == "load skipped\n"


def test_a_slow_task_is_said_to_run_once(capsys):
    with showing_run(None) as display:
        for seconds in (0, 5, 6):
            display.show(run_with("running", seconds))
    assert capsys.readouterr().err == "load running\n"
