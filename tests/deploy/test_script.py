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
