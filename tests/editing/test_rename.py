import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from snoweaver.demo.ssh_server import serve_ssh
from tests.support import Scratch, serving

CALLERS = {
    "jobs/caller.yml": """\
type: generic  # fetch_a comes first
macros: [helpers]
output: >
  {# call_proc("fetch_a") #} call_proc('fetch_a')
  {{- call_proc(   'NAME') }} {{ call_proc("NAME") }} {{ call_proc("fetch_ab") }}
tests:
  - name: calls
    calls: [{job: NAME}]
""",
    "jobs/quoted.yml": """type: generic\noutput: "{{ call_proc(\\"NAME\\") }}"\n""",
    "macros/helpers.j2": "{% macro again() -%}\r\n {{ call_proc('NAME') }}{% endmacro %}\r\n",
    "pipelines/daily.yml": """\
tasks:
  fetch_a: {job: NAME}  # the task keeps its name
  direct: {sql: "CALL acme.NAME()", after: [fetch_a]}
  script: {sql_file: sql/run.sql}
finally:
  job: 'NAME'
""",
    "sql/run.sql": "CALL NAME();\nINSERT INTO fetch_a (x) SELECT 1;\nCALL other.fetch_a();\n",
}


@pytest.fixture
def called(project):
    project.job("deep/fetch_a", "type: generic\noutput: a\n")
    project.job("fetch_ab", "type: generic\noutput: ab\n")
    for file, text in CALLERS.items():
        project.write(file, text.replace("NAME", "fetch_a").encode())
    return project


def test_every_call_follows_and_nothing_else_changes(called, files):
    outcome = called.cli("job", "rename", "FETCH_A", "load")
    assert outcome.code == 0, outcome.err
    after = files()
    assert after["jobs/deep/load.yml"] == b"type: generic\noutput: a\n"
    assert "jobs/deep/fetch_a.yml" not in after
    for file, text in CALLERS.items():
        assert after[file].decode() == text.replace("NAME", "load")
    assert "Check sql/run.sql:3" in outcome.err
    assert called.cli("check").code == 0


def test_a_function_is_renamed_in_sql(project):
    project.job("rate", "type: generic\ninstance: function\noutput: '1'\n")
    text = "tasks:\n  a:\n    sql: INSERT INTO rate (rate) SELECT {}() || 'rate()' AS rate\n"
    pipeline = project.write("pipelines/p.yml", text.format("RATE"))
    assert project.cli("job", "rename", "rate", "price").code == 0
    assert pipeline.read_text() == text.format("PRICE")


def test_the_query_of_for_each_uses_a_function(project):
    project.job("rate", "type: generic\ninstance: function\noutput: '1'\n")
    text = (
        "type: web\nendpoint: https://a.example.com/{{ _row.id }}\n"
        "for_each:\n  key: id\n  query: SELECT NAME() AS id FROM rate\n"
    )
    sender = project.write("jobs/send.yml", text.replace("NAME", "rate"))
    assert "jobs/send.yml:5" in project.fails("job", "remove", "rate", code=2)
    assert project.cli("job", "rename", "rate", "price").code == 0
    assert sender.read_text() == text.replace("NAME", "price")


def test_a_job_in_use_is_not_removed(called, files):
    before = files()
    said = called.fails("job", "remove", "fetch_a", code=2)
    for place in ("jobs/caller.yml:5", "macros/helpers.j2:2", "pipelines/daily.yml:2", "run.sql:1"):
        assert place in said
    assert files() == before


def test_a_target_that_missed_two_renames_keeps_its_cursor(project, tmp_path):
    asked = []

    def answer(request):
        asked.append(since := int(parse_qs(urlsplit(request.path).query)["since"][0]))
        return 200, [{"id": since + 1}]

    with serving(answer) as url:
        project.job(
            "orders",
            f"""
            type: web
            endpoint: {url}
            params: {{since: "{{{{ _since }}}}"}}
            records: "{{{{ _response }}}}"
            incremental: {{cursor: "{{{{ _record.id }}}}", initial: 0}}
            save_results: true
            """,
        )
        # A target of its own, which like one deployed from CI only ever sees the files.
        elsewhere = Scratch(tmp_path / "elsewhere")
        shutil.copytree(project.root / "jobs", elsewhere.root / "jobs")
        elsewhere.call("orders")
        project.cli("job", "rename", "orders", "sales")
        project.cli("job", "rename", "sales", "deals")
        project.cli("job", "copy", "deals", "twin")
        shutil.rmtree(elsewhere.root / "jobs")
        shutil.copytree(project.root / "jobs", elsewhere.root / "jobs")
        elsewhere.call("deals")
        elsewhere.sql("CALL orders()")
        elsewhere.call("twin")
    assert asked == [0, 1, 2, 0]
    old_query = "SELECT COUNT(*) FROM results WHERE job = 'orders' AND scope = 'orders'"
    assert elsewhere.value(old_query) == 3
    assert len(elsewhere.cli("results", "deals", "--format", "json").json) == 3
    [state] = elsewhere.cli("state", "show", "deals", "--format", "json").json
    assert state["VALUE"] == 3


def test_files_stay_in_the_old_folder(project):
    with serving(lambda _: (200, b"a,b")) as url:
        project.job(
            "report", f"{{type: web, endpoint: '{url}', response_format: file, filepath: a}}"
        )
        project.cli("job", "rename", "report", "summary")
        assert project.call("summary") == "report/a"


def test_the_stored_name_is_guarded_until_it_is_given_up(project):
    original = project.job("a", "type: generic\noutput: x\nsave_results: true\n").read_text()
    project.cli("job", "rename", "a", "b")
    said = project.fails("job", "new", "a", "--output", "y", "--save-results", code=2)
    assert "`b` keeps its rows" in said
    project.cli("job", "rename", "b", "a")
    assert (project.root / "jobs/a.yml").read_text() == original
    project.cli("job", "rename", "a", "c", "--fresh")
    assert (project.root / "jobs/c.yml").read_text() == original


def test_only_new_goes_on_where_it_was(project, monkeypatch):
    with serve_ssh() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        project.write("snoweaver.yml", "name: acme\nsecrets: {partner_login: {type: password}}\n")
        project.job(
            "stock",
            f"""
            type: sftp
            endpoint: 127.0.0.1
            port: {environment["SAMPLE_SSH_PORT"]}
            host_key: {environment["SAMPLE_SSH_HOST_KEY"]}
            account_secret: partner_login
            operation: download
            remote_path: /outbox
            match: "*.csv"
            only_new: true
            """,
        )
        assert project.call("stock")
        project.cli("job", "rename", "stock", "supplies")
        assert project.call("supplies") == []


@pytest.mark.parametrize("moved", [1, 4])
@pytest.mark.parametrize(("mishap", "code"), [(KeyboardInterrupt, 130), (PermissionError, 2)])
def test_a_rename_that_stops_halfway_is_taken_back(called, files, monkeypatch, moved, mishap, code):
    before, replace, done = files(), Path.replace, []

    def failing(source, target):
        if len(done) == moved:
            monkeypatch.setattr(Path, "replace", replace)
            raise mishap
        done.append(replace(source, target))

    monkeypatch.setattr(Path, "replace", failing)
    called.fails("job", "rename", "fetch_a", "load", code=code)
    assert files() == before


def test_a_job_that_takes_the_old_name_does_not_reach_the_data(project):
    with serving(lambda _: (200, [{"id": 1}])) as url:
        project.job(
            "a",
            f"""
            type: web
            endpoint: {url}
            params: {{since: "{{{{ _since }}}}"}}
            records: "{{{{ _response }}}}"
            incremental: {{cursor: "{{{{ _record.id }}}}", initial: 0}}
            save_results: true
            """,
        )
        project.call("a")
    project.cli("job", "rename", "a", "b")
    project.job("a", "type: generic\noutput: x\n")
    for command in (["state", "reset"], ["state", "show"], ["results"]):
        assert "belongs to b" in project.fails(*command, "a", code=2)
    shown = project.cli("state", "show", "--format", "json")
    assert len(shown.json) == 1
    assert "b keeps its data under a" in shown.err


@pytest.mark.parametrize(
    ("sql", "is_wrong"),
    [
        ("SELECT * FROM results r WHERE r.job = 'b'", True),
        ("SELECT * FROM acme.results WHERE scope IN ('x', 'b')", True),
        ("SELECT 'b' FROM results WHERE job = 'a' AND output = 'b'", False),
        ("SELECT * FROM run_log WHERE job = 'b'", False),
    ],
)
def test_sql_that_asks_for_rows_by_the_new_name_is_pointed_out(project, sql, is_wrong):
    project.job("b", "type: generic\noutput: x\nsave_results: true\nstored_as: a\n")
    project.write("pipelines/p.yml", f'tasks:\n  load: {{sql: "{sql}"}}\n')
    assert ("Write 'a'" in project.cli("check").err) == is_wrong


def test_recording_a_copy_or_a_namesake_leaves_the_first_recording(project, files):
    with serving(lambda request: (200, {"path": request.path})) as url:
        project.job("a", f"type: web\nendpoint: {url}/a\n")
        project.cli("test", "a", "--record")
        recorded = files()["recordings/a.json"]
        project.cli("job", "copy", "a", "twin")
        assert files()["recordings/twin.json"] == recorded
        project.cli("job", "set", "twin", "endpoint", f"{url}/twin")
        project.cli("job", "rename", "a", "b")
        project.job("a", f"type: web\nendpoint: {url}/other\n")
        for job in ("twin", "a"):
            assert project.cli("test", job, "--record").code == 0
    assert files()["recordings/a.json"] == recorded
    assert project.cli("test").code == 0
