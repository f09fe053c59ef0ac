"""`doctor` and its self-test."""

import json

import pytest

from snoweaver.local import EngineError
from snoweaver.workspace.doctor import selftest
from tests.compiler.scripts.test_admin_script import show_grants_as
from tests.deploy.accounts import ECHO, Killed, Watched

UNINSTALLABLE = '# /// script\n# dependencies = ["jinja2<1"]\n# ///\ndef broken():\n    return 1\n'


def examine(project, *arguments):
    outcome = project.cli("doctor", "--format", "json", *arguments)
    findings = {each.pop("check"): each for each in json.loads(outcome.out)}
    assert outcome.code == any(each["status"] == "failed" for each in findings.values())
    return findings


def with_status(findings, status):
    return {check: each["detail"] for check, each in findings.items() if each["status"] == status}


def schemas(account):
    return [row["name"] for row in account.run("SHOW SCHEMAS IN DATABASE TOOLS")]


def intercept(monkeypatch, marker, answer):
    def sql(self, statement, params=None, real=Watched.sql):
        return real(self, answer(self) if marker in statement else statement, params)

    monkeypatch.setattr(Watched, "sql", sql)


def refuse(error):
    def answer(_):
        raise error

    return answer


def test_each_failure_comes_with_its_fix(project, account):
    assert "admin.sql" in with_status(examine(project, "--target", "prod"), "failed")["schema"]
    account.prepare(project)
    account.warehouses.clear()
    account.run("REVOKE CREATE PROCEDURE ON SCHEMA TOOLS.ACME FROM ROLE ACME_DEVELOPER")
    project.write("functions/broken.py", UNINSTALLABLE)
    project.job("echo", ECHO + "functions: [broken]")
    project.job("other", "{type: web, endpoint: 'https://other.example.com/'}")
    failed = with_status(examine(project, "--target", "prod"), "failed")
    fixes = {
        "warehouse": "Check its name",
        "privileges": "lacks CREATE PROCEDURE",
        "packages": "packages of echo",
        "secrets": "snoweaver secrets push --target prod",
        "integration": "does not allow other.example.com:443",
    }
    assert {check: fixes[check] in detail for check, detail in failed.items()} == dict.fromkeys(
        fixes, True
    )
    assert account.routines() == []


def test_the_selftest_passes_on_local_and_leaves_nothing(project):
    findings = examine(project, "--selftest")
    assert with_status(findings, "failed") == {}
    assert list(with_status(findings, "skipped")) == ["query history"]
    assert {"batches", "stage", "RESULTS", "STATE", "tasks"} < with_status(findings, "ok").keys()
    assert "SELFTEST" not in str(project.sql("SHOW SCHEMAS"))
    assert project.sql("SELECT * FROM RESULTS") == []


def test_the_selftest_reports_what_an_account_does_otherwise(project, deployed, monkeypatch):
    def unredacted_history(session):
        return " UNION ALL ".join(f"SELECT $${s}$$" for s in session.sent if " SECRET " in s)

    before = schemas(deployed)
    intercept(monkeypatch, "QUERY_HISTORY", unredacted_history)
    monkeypatch.setattr("snoweaver.local.routines.procedures.MAX_DEPTH", 1)
    show_grants_as(monkeypatch, lambda _, rows: [r for r in rows if "SELFTEST" not in r["name"]])
    findings = examine(project, "--selftest", "--target", "prod")
    assert list(with_status(findings, "failed")) == [
        "call_proc",
        "RESULTS",
        "reading grants",
        "query history",
    ]
    assert "GRANT EXECUTE TASK" in with_status(findings, "skipped")["tasks"]
    assert schemas(deployed) == before


def test_the_selftest_notices_a_return_that_ends_the_whole_finalizer(project, monkeypatch):
    monkeypatch.setattr("snoweaver.project.pipelines.work.Work.has_return", False)
    failed = with_status(examine(project, "--selftest"), "failed")
    assert list(failed) == ["tasks"]
    assert "A task and its handlers" in failed["tasks"]


def test_the_selftest_cleans_up_when_it_is_interrupted(project, deployed, monkeypatch):
    before = schemas(deployed)
    monkeypatch.setattr(selftest._SelfTest, "_second_plan", refuse(Killed))
    with pytest.raises(Killed):
        project.cli("doctor", "--selftest", "--target", "prod")
    assert schemas(deployed) == before


def test_the_selftest_names_the_grant_that_it_needs(project, deployed, monkeypatch):
    intercept(monkeypatch, "CREATE SCHEMA", refuse(EngineError("Insufficient privileges")))
    failed = with_status(examine(project, "--selftest", "--target", "prod"), "failed")
    assert "CREATE SCHEMA ON DATABASE TOOLS TO ROLE ACME_DEVELOPER" in failed["scratch schema"]
