"""deploy.sql refuses what a plan refuses."""

import pytest

from snoweaver.compiler.scripts.deploy import deploy_script
from snoweaver.errors import TargetError
from tests.deploy.accounts import NIGHTLY


def run_script(project, account, pipeline):
    project.write("pipelines/nightly.yml", pipeline)
    with project.open("prod") as workspace:
        account.run(deploy_script(workspace.build))


def test_a_stream_that_has_changed_stops_the_script(project, prepared):
    run_script(project, prepared, NIGHTLY)
    with pytest.raises(TargetError, match=r"TOOLS\.ACME\.FRESH has another table"):
        run_script(project, prepared, NIGHTLY.replace("RESULTS", "STATE"))


def test_no_task_of_others_loses_its_parent(project, prepared):
    run_script(project, prepared, NIGHTLY + "  gone: {sql: SELECT 1}")
    prepared.run(
        "USE ROLE ACME_DEVELOPER;"
        "CREATE TASK AUDIT AFTER NIGHTLY$GONE AS SELECT 1;"
        "CREATE TASK REPORT AFTER NIGHTLY$FIRST AS SELECT 1"
    )
    with pytest.raises(TargetError, match=r"task AUDIT, .* runs after NIGHTLY\$GONE"):
        run_script(project, prepared, NIGHTLY)
    prepared.run("DROP TASK AUDIT")
    run_script(project, prepared, NIGHTLY)
    left = {task["name"] for task in prepared.run("SHOW TASKS")}
    assert left == {"NIGHTLY", "NIGHTLY$FIRST", "REPORT"}


def test_a_task_of_others_is_not_taken_for_the_deploys_record(project, prepared):
    prepared.run("CREATE TASK TOOLS.ACME.NIGHTLY$_DEPLOYING AS SELECT 1")
    with pytest.raises(TargetError, match=r"task NIGHTLY\$_DEPLOYING exists"):
        run_script(project, prepared, NIGHTLY)
