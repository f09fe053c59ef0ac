"""What a plan shows, what a deploy changes, and what it leaves alone."""

from dataclasses import replace

import pytest

from snoweaver.compiler.routines import statements
from snoweaver.compiler.routines.signatures import argument_types
from snoweaver.compiler.storage import runtime_archive
from snoweaver.deploy import storage
from tests.deploy.accounts import (
    ECHO,
    NIGHTLY,
    PING,
    SETTINGS,
    WIDER,
    planned,
    prod,
    refused,
)
from tests.support import Scratch, serving

FOREIGN = (
    "CREATE PROCEDURE TOOLS.ACME.{} RETURNS VARCHAR LANGUAGE PYTHON RUNTIME_VERSION = '3.12' "
    "PACKAGES = ('snowflake-snowpark-python') HANDLER = 'f' AS 'def f(*_): return \"theirs\"'"
)


def lose_handlers(monkeypatch):
    """A job with a description then compiles to a routine that cannot be created."""

    def entry_point(job, real=statements.entry_point):
        return "" if job.description else real(job)

    monkeypatch.setattr(statements, "entry_point", entry_point)


def grantees(account, signature):
    rows = account.run(f"SHOW GRANTS ON PROCEDURE TOOLS.ACME.{signature}")
    return {
        (row["grantee_name"], row["grant_option"]) for row in rows if row["privilege"] == "USAGE"
    }


def test_a_plan_shows_a_diff_and_writes_nothing(project, deployed):
    project.job("ping", PING.replace("/ping", "/pong"))
    shown = prod(project, "plan").out.splitlines()
    assert shown[0] == "~ change procedure PING"
    edits = [line.split() for line in shown[1:] if line.strip()[0] in "+-"]
    assert edits == [
        ["-", "'endpoint':", "'https://api.example.com/ping',"],
        ["+", "'endpoint':", "'https://api.example.com/pong',"],
    ]
    assert "Add --yes" in refused(project, deployed, "deploy", code=2)
    prod(project, "deploy", "--yes")
    assert [w.partition("(")[0] for w in deployed.writes] == [
        "CREATE OR REPLACE PROCEDURE TOOLS.ACME.PING"
    ]


def test_a_plan_on_local_leaves_no_trace(project):
    project.job("echo", ECHO)
    before = sorted(project.root.rglob("*"))
    assert "+ create procedure ECHO" in project.cli("plan").out
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.parametrize("jobs", [5, 500])
def test_a_plan_without_changes_takes_ten_queries_at_most(project, account, jobs):
    for number in range(jobs - 2):
        project.job(f"job_{number}", ECHO + "instance: function")
    project.write("stage_assets/a/one.csv", "1")
    project.write("stage_assets/two.csv", "2")
    project.write("scripts/train.py", "print(1)")
    project.write("pipelines/nightly.yml", NIGHTLY + "  train: {run: scripts/train.py}")
    account.prepare(project)
    with project.open("prod") as workspace:
        workspace.secrets.push()
        workspace.deploy()
        account.sent.clear()
        plan = workspace.plan()
    assert (plan.changes, plan.blockers) == ([], [])
    assert len(account.sent) <= 10, account.sent


def test_a_new_runtime_is_shown_once_and_fetches_no_bodies(project, deployed, monkeypatch):
    newer = replace(runtime_archive(), path="snoweaver_runtime_0123456789abcdef.zip")
    monkeypatch.setattr(statements, "runtime_archive", lambda: newer)
    assert prod(project, "plan").out.splitlines() == [
        "~ change procedure ECHO",
        "    Only the runtime changes, to snoweaver_runtime_0123456789abcdef.",
        "~ change procedure PING (as ECHO)",
    ]
    assert not [each for each in deployed.sent if each.startswith("DESCRIBE PROCEDURE")]


def test_an_edit_that_reaches_every_job_is_shown_once(project, deployed):
    project.write("snoweaver.yml", SETTINGS + "variables: {region: eu}")
    shown = prod(project, "plan").out
    assert shown.count("'region'") == 1
    assert "PING (as ECHO)" in shown


def test_grants_outlive_an_edit_a_new_default_and_a_new_instance(project, deployed):
    deployed.run(
        'CREATE ROLE "odd one"; '
        'GRANT USAGE ON PROCEDURE TOOLS.ACME.ECHO(VARCHAR) TO ROLE "odd one" WITH GRANT OPTION'
    )
    granted = {("ACME_OPERATOR", "false"), ("odd one", "true")}
    project.job("echo", ECHO + "description: Edited")
    prod(project, "deploy", "--yes")
    assert grantees(deployed, "ECHO(VARCHAR)") == granted
    project.job("echo", WIDER)
    prod(project, "deploy", "--yes")
    assert deployed.routines() == ["ECHO(VARCHAR, DEFAULT NUMBER)", "PING()"]
    assert grantees(deployed, "ECHO(VARCHAR, NUMBER)") == granted
    project.job("echo", WIDER + "instance: function")
    prod(project, "deploy", "--yes")
    assert ("USAGE", "FUNCTION", "TOOLS.ACME.ECHO(VARCHAR, NUMBER)") in deployed.grants('"odd one"')


def test_a_new_signature_needs_no_grant_beyond_the_schemas_future_ones(project, deployed):
    """In a managed access schema, the routine's owner could make none."""
    project.job("echo", WIDER)
    prod(project, "deploy", "--yes")
    assert not [write for write in deployed.writes if write.startswith("GRANT")]
    assert grantees(deployed, "ECHO(VARCHAR, NUMBER)") == {("ACME_OPERATOR", "false")}


def test_removing_a_default_is_a_change(project, prepared):
    project.job("echo", WIDER)
    prod(project, "deploy", "--yes")
    project.job("echo", WIDER.replace(", default: 1", ""))
    assert planned(project) == ["change procedure ECHO"]


@pytest.mark.parametrize(
    "shown",
    [
        "F(VARCHAR(100), DEFAULT NUMBER(38,2)) RETURN VARCHAR(16777216)",
        "F(VARCHAR [, NUMBER]) RETURN TABLE (A VARCHAR(5), B NUMBER)",
        "F(VARCHAR, NUMBER) RETURN VARIANT",
    ],
)
def test_signatures_are_compared_by_base_type(shown):
    assert argument_types(shown) == ("VARCHAR", "NUMBER")


@pytest.mark.parametrize("job", [ECHO, WIDER], ids=["same signature", "new signature"])
def test_the_old_routine_stays_when_its_replacement_fails(project, deployed, job, monkeypatch):
    lose_handlers(monkeypatch)
    project.job("echo", job + "description: Broken")
    assert "Could not change procedure ECHO" in project.fails("deploy", "-y", "--target", "prod")
    assert deployed.routines() == ["ECHO(VARCHAR)", "PING()"]
    assert deployed.run("CALL TOOLS.ACME.ECHO('still here')") == [{"echo": "still here"}]
    assert grantees(deployed, "ECHO(VARCHAR)") == {("ACME_OPERATOR", "false")}


def test_only_prune_drops_and_only_what_is_the_projects(project, deployed):
    deployed.run(FOREIGN.format("THEIRS()") + ";" + FOREIGN.format("ECHO(A NUMBER)"))
    (project.root / "jobs/echo.yml").unlink()
    assert "`deploy --prune` drops it" in prod(project, "deploy", "--yes").err
    assert deployed.writes == []
    assert planned(project, "--prune") == ["drop procedure ECHO"]
    prod(project, "deploy", "--yes", "--prune")
    assert deployed.routines() == ["ECHO(NUMBER)", "PING()", "THEIRS()"]


@pytest.mark.parametrize("theirs", ["ECHO(A VARCHAR)", "ECHO(A VARCHAR, B NUMBER DEFAULT 1)"])
def test_anothers_routine_in_the_way_stops_the_deploy(project, prepared, theirs):
    prepared.run(FOREIGN.format(theirs))
    assert "TOOLS.ACME.ECHO exists, and this project did not" in refused(project, prepared)


def test_anothers_table_in_the_way_stops_the_deploy(project, prepared):
    prepared.run("DROP TABLE TOOLS.ACME.RESULTS; CREATE TABLE TOOLS.ACME.RESULTS (A INT)")
    assert "table TOOLS.ACME.RESULTS exists, and this project" in refused(project, prepared)


def test_two_projects_share_a_schema(project, deployed, tmp_path):
    settings = SETTINGS.replace("acme", "other").replace("tools,", "tools, schema: acme,")
    other = Scratch(tmp_path / "other", settings)
    other.job("greet", ECHO + "save_results: true")
    deployed.prepare(other)
    prod(other, "deploy", "--yes", "--prune")
    prod(other, "call", "greet", "word=hi")
    assert planned(project, "--prune") == planned(other, "--prune") == []
    assert deployed.routines() == ["ECHO(VARCHAR)", "GREET(VARCHAR)", "PING()"]
    other.job("ping", PING)
    message = refused(other, deployed)
    assert "TOOLS.ACME.PING exists, and this project did not create it" in message
    assert "TOOLS.ACME.TOKEN belongs to the project acme" in message
    assert "belongs to the project" in refused(other, deployed, "secrets", "push", code=2)


@pytest.mark.parametrize("md5", ["its own", "9b2cf535f27731c974343645a3985328-3", None])
def test_an_asset_is_sent_once_whatever_md5_the_stage_lists(project, prepared, monkeypatch, md5):
    def query(session, statement, real=storage.query):
        rows = real(session, statement)
        return rows if md5 == "its own" else [row | {"md5": md5} for row in rows]

    monkeypatch.setattr(storage, "query", query)
    project.write("stage_assets/ref/a b.csv", "one")
    prod(project, "deploy", "--yes")
    assert planned(project) == []
    project.write("stage_assets/ref/a b.csv", "two")
    assert planned(project) == ["change file @DATA/ref/a b.csv"]


@pytest.mark.parametrize("content", [b"cut off", b"PK\x05\x06" + bytes(18)], ids=["bad", "empty"])
def test_a_damaged_runtime_names_the_remedy_and_a_deploy_mends_it(project, deployed, content):
    archive = runtime_archive()
    with project.open("prod") as workspace:
        storage.upload(workspace.session, workspace.build, replace(archive, source=content))
    message = project.fails("call", "echo", "word=hi", "--target", "prod")
    assert "is missing or damaged. Deploy to upload it again." in message
    assert planned(project) == [f"change file @CODE/{archive.path}"]
    prod(project, "deploy", "--yes")
    assert planned(project) == []
    assert "hi" in prod(project, "call", "echo", "word=hi").out


def test_local_follows_new_hosts_secret_types_and_objects(project, monkeypatch):
    monkeypatch.setenv("SNOWEAVER_SECRET_TOKEN", "short")
    monkeypatch.setenv("SNOWEAVER_SECRET_TOKEN_USERNAME", "ada")
    monkeypatch.setenv("SNOWEAVER_SECRET_TOKEN_PASSWORD", "other")
    cases = {
        "{type: generic_string}": ("token", "short"),
        "{type: password}": ("token.password", "other"),
        "{type: oauth2}": ("token", "short"),
        "{type: oauth2, object: vault.keys.shared}": ("token", "short"),
    }
    for secret, (reference, expected) in cases.items():
        with serving(lambda request: (200, request.headers["X-Key"])) as url:
            project.write("snoweaver.yml", f"name: acme\nsecrets: {{token: {secret}}}")
            job = PING.replace("https://api.example.com", url).replace("s.token", f"s.{reference}")
            project.job("ping", job)
            # Unqualified, since making a stand-in must not move the session.
            assert project.value("CALL ping()") == expected
