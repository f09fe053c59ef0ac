import json
import signal
from datetime import datetime, timedelta

import pytest

from snoweaver.demo.example import example_project
from snoweaver.demo.servers import sample_servers
from tests.support import run_cli
from tests.workspace.pipelines.samples import echoes, states


def run(project, text, *options):
    if text:
        project.write("pipelines/nightly.yml", text)
    outcome = project.cli("pipeline", "run", "nightly", "--format", "json", *options)
    assert outcome.out, outcome.err
    return outcome, json.loads(outcome.out)


def echoed(project):
    with project.open() as workspace:
        return echoes(workspace)


def test_the_demo_pipeline_loads_each_row_once(tmp_path, monkeypatch):
    with example_project(tmp_path / "demo") as root, sample_servers() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)

        def command(*arguments):
            return run_cli(*arguments, "--project", root, "--format", "json").json

        def loaded():
            [row] = command("sql", "SELECT COUNT(*) AS n, COUNT(DISTINCT id) AS ids FROM orders")
            return row["N"], row["IDS"]

        first = states(command("pipeline", "run", "nightly"))
        assert (first.pop("on_failure"), set(first.values())) == ("not run", {"succeeded"})
        assert loaded() == (120, 120)
        command("pipeline", "run", "nightly")
        assert loaded() == (120, 120)
        command("call", "create_order", "customer=Ada", "amount=12.50")
        tasks = command("pipeline", "run", "nightly")["tasks"]
        assert [task["output"] for task in tasks if task["name"] == "total"] == ["121"]
        assert loaded() == (121, 121)


def test_a_failure_stops_its_children_reaches_the_handlers_and_can_be_retried(project):
    failed, first = run(
        project,
        """
        tasks:
          fetch: {job: echo, args: {text: fetched}}
          load: {sql: "INSERT INTO landing SELECT {{ output_of('fetch') }}", after: fetch}
          notify: {job: echo, args: {text: notified}, after: load}
          beside: {sql: SELECT 1}
        on_failure: {job: echo, bind: {text: "'alert ' || {{ error() }}"}}
        finally: {job: echo, args: {text: tidied}}
        """,
    )
    assert failed.code == 1
    assert "landing" in failed.err.lower() and "--retry-last" in failed.err
    assert states(first) == {
        "fetch": "succeeded",
        "beside": "succeeded",
        "load": "failed",
        "notify": "not run",
        "on_failure": "succeeded",
        "finally": "succeeded",
    }
    fetched, alert, tidied = echoed(project)
    assert (fetched, tidied) == ("fetched", "tidied")
    assert alert.startswith("alert NIGHTLY$LOAD: ") and "landing" in alert.lower()

    project.sql("CREATE TABLE landing (text VARCHAR)")
    retried, second = run(project, None, "--retry-last")
    assert (retried.code, second["id"], second["attempts"]) == (0, first["id"], 2)
    assert "fetch" not in retried.err
    assert echoed(project)[3:] == ["notified", "tidied"]
    assert project.value("SELECT text FROM landing") == "fetched"

    history = project.cli("pipeline", "history", "nightly").out
    rows = [line.split()[:2] for line in history.splitlines()]
    assert ["load", "failed"] in rows and ["load", "succeeded"] in rows
    assert "landing" in history.lower()
    assert "nothing to retry" in project.fails("pipeline", "run", "nightly", "--retry-last", code=2)


def test_finally_runs_even_when_on_failure_fails_in_a_transaction(project):
    project.sql("CREATE TABLE log (text VARCHAR)")
    outcome, ended = run(
        project,
        """
        tasks: {a: {job: broken_off}}
        on_failure: {sql: BEGIN; INSERT INTO log VALUES ('half'); SELECT * FROM absent; COMMIT}
        finally: {sql: "INSERT INTO log SELECT {{ error() }}"}
        """,
    )
    assert outcome.code == 1
    assert states(ended) == {"a": "failed", "on_failure": "failed", "finally": "succeeded"}
    assert ended["tasks"][0]["error"].endswith("no route")
    assert project.value("SELECT text FROM log") == "NIGHTLY$A: broken_off: output: no route"

    project.write("pipelines/nightly.yml", "tasks: {a: {sql: SELECT 1}}")
    assert "Leave out --retry-last" in project.fails("pipeline", "run", "nightly", "--retry-last")


@pytest.mark.parametrize("logged", ["'NIGHTLY$A'", "{{ error() }}"])
def test_a_return_in_finally_does_not_hide_the_failure_of_on_failure(project, logged):
    project.sql("CREATE TABLE log (text VARCHAR)")
    _, ended = run(
        project,
        f"""
        tasks: {{a: {{job: broken_off}}}}
        on_failure: {{sql: SELECT * FROM absent}}
        finally: {{sql: "INSERT INTO log SELECT {logged}; RETURN 1; DELETE FROM log"}}
        """,
    )
    assert states(ended) == {"a": "failed", "on_failure": "failed", "finally": "succeeded"}
    assert "absent" in ended["tasks"][1]["error"].lower()
    assert project.value("SELECT text FROM log").startswith("NIGHTLY$A")


def test_an_output_of_several_rows_fails_its_task(project):
    _, ended = run(
        project,
        """
        tasks:
          a: {sql: SELECT 1 UNION ALL SELECT 2}
          b: {sql: "SELECT {{ output_of('a') }}", after: a}
        """,
    )
    assert ended["tasks"][0]["error"] == "Single-row subquery returns more than one row."


def test_automatic_retries_are_waited_for(project):
    project.sql("CREATE TABLE tries (n INTEGER)")
    outcome, ended = run(
        project,
        """
        retries: 3
        tasks:
          a:
            sql: INSERT INTO tries VALUES (1); SELECT IFF(COUNT(*) < 3, 'no', '1')::INT FROM tries
        """,
    )
    assert (outcome.code, ended["attempts"]) == (0, 3)
    assert [task["state"] for task in ended["earlier"]] == ["failed", "failed"]


def test_values_pass_between_tasks_and_stay_text(project):
    hostile = "it's $$ \\ ; -- :x é"
    project.write("snoweaver.yml", json.dumps({"name": "acme", "variables": {"odd": hostile}}))
    project.job("facts", "{type: generic, output_format: json, output: '{\"rows\": 3}'}")
    project.job(
        "twice",
        "{type: generic, instance: function, variables: {n: {type: number}}, "
        "output: '{{ _vars.n * 2 }}'}",
    )
    outcome, ended = run(
        project,
        """
        config: {region: eu, odd: "{{ _proj.odd }}"}
        tasks:
          facts: {job: facts}
          twice:
            job: twice
            bind: {n: "PARSE_JSON({{ output_of('facts') }}):rows::INT"}
            after: facts
          odd: {sql: "SELECT 1; SELECT {{ _proj.odd }} || '{{ _proj.odd }}'", after: twice}
          nothing: {sql: SELECT NULL}
          big: {sql: SELECT 1, after: twice, when: "{{ output_of('twice') }}::INT > 10"}
          report:
            job: echo
            after: [odd, nothing]
            bind:
              text: >-
                {{ config('region') }} || {{ output_of('twice') }} || {{ output_of('odd') }}
                || {{ config('odd') }} || COALESCE({{ output_of('nothing') }}, '!')
        """,
        "--config",
        "region=us",
    )
    assert (outcome.code, states(ended)["big"]) == (0, "skipped"), outcome.err
    assert echoed(project) == [f"us6{hostile * 3}!"]
    assert "mean `region`?" in project.fails(
        "pipeline", "run", "nightly", "--config", "regin=us", code=2
    )


def test_an_output_past_snowflakes_limit_fails_its_task(project):
    outcome, ended = run(
        project,
        """
        tasks:
          a: {job: echo, args: {text: x, times: 20000}}
          b: {sql: "SELECT {{ output_of('a') }}", after: a}
        """,
    )
    assert (outcome.code, states(ended)) == (1, {"a": "failed", "b": "not run"})


def test_a_python_file_runs_at_its_latest_version_with_its_arguments(project):
    project.sql("CREATE TABLE log (text VARCHAR)")
    project.write(
        "scripts/main.py",
        """
        import sys
        from snowflake.snowpark.context import get_active_session
        from words import WORD

        text = " ".join([WORD, *sys.argv[1:]])
        get_active_session().sql("INSERT INTO log SELECT ?", params=[text]).collect()
        """,
    )
    for word in ("one", "two"):
        project.write("scripts/words.py", f"WORD = {word!r}")
        outcome, _ = run(project, "tasks: {a: {run: scripts/main.py, arguments: [--fast, it's]}}")
        assert outcome.code == 0, outcome.err
    rows = project.sql("SELECT text FROM log ORDER BY 1")
    assert [row["TEXT"] for row in rows] == ["one --fast it's", "two --fast it's"]
    run(project, "tasks: {a: {sql: SELECT 1}}")
    assert project.sql("SHOW CODE BUNDLES") == []


def test_a_notebook_runs_with_its_arguments_and_what_it_prints_is_shown(project):
    nbformat = pytest.importorskip("nbformat")
    cell = nbformat.v4.new_code_cell("import sys; print('trained with', sys.argv[1])")
    project.write("notebooks/train.ipynb", nbformat.writes(nbformat.v4.new_notebook(cells=[cell])))
    outcome, ended = run(project, "tasks: {a: {run: notebooks/train.ipynb, arguments: [--fast]}}")
    assert states(ended) == {"a": "succeeded"}
    assert "train.ipynb: trained with --fast" in outcome.err


def test_a_skipped_parent_holds_back_a_task_with_other_parents(project):
    outcome, ended = run(
        project,
        """
        when: 1 < 2
        tasks:
          a: {sql: SELECT 1}
          b: {sql: SELECT 2, when: 1 > 2}
          c: {sql: SELECT 3, after: [a, b]}
        """,
    )
    assert (outcome.code, states(ended)) == (0, {"a": "succeeded", "b": "skipped", "c": "not run"})
    assert "nothing to resume" in project.fails("pipeline", "resume", "nightly", code=2)


def test_a_run_whose_condition_is_false_is_skipped(project):
    outcome, ended = run(
        project,
        """
        when: SYSTEM$STREAM_HAS_DATA('fresh')
        streams: {fresh: {table: RESULTS, append_only: true}}
        tasks: {a: {sql: CREATE OR REPLACE TABLE seen AS SELECT OUTPUT FROM fresh}}
        """,
    )
    assert (outcome.code, ended["state"], states(ended)) == (0, "skipped", {"a": "not run"})


def test_names_that_are_reserved_words_work(project):
    project.write("pipelines/order.yml", "schedule: 1 HOUR\ntasks: {select: {sql: SELECT 1}}")
    assert project.cli("pipeline", "resume", "order").code == 0
    ended = project.cli("pipeline", "run", "order", "--format", "json").json
    assert states(ended) == {"select": "succeeded"}
    assert project.cli("plan", "--format", "json").json == []


def test_ctrl_c_cancels_a_local_run(project):
    project.write("pipelines/nightly.yml", "tasks: {slow: {sql: CALL SYSTEM$WAIT(120)}}")
    with project.spawn("pipeline", "run", "nightly") as process:
        try:
            assert any("slow running" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    [ended] = project.cli("pipeline", "history", "nightly", "--format", "json").json
    assert states(ended) == {"slow": "cancelled"}


def test_next_gives_plain_words_and_times(project):
    project.write("pipelines/monthly.yml", "schedule: USING CRON 0 6 * * 5L Asia/Tokyo\ntasks: {}")
    project.write("pipelines/often.yml", "schedule: 90 MINUTES\ntasks: {}")
    shown = project.cli("pipeline", "next", "Monthly", "--count", "2")
    words, *times = shown.out.splitlines()
    assert words == "At 06:00 on the last Friday of the month (Asia/Tokyo)"
    assert [(line.split()[0], line[-12:]) for line in times] == [("Fri", "06:00:00 JST")] * 2
    assert "suspended" in shown.err

    project.cli("pipeline", "resume", "often")
    coming = project.cli("pipeline", "next", "often", "--format", "json").json
    first, second, *_ = map(datetime.fromisoformat, coming["times"])
    assert (coming["state"], second - first) == ("started", timedelta(minutes=90))
    assert project.cli("pipeline", "history", "often", "--format", "json").json == []
    assert "Did you mean `often`?" in project.fails("pipeline", "next", "oftn", code=2)


@pytest.fixture
def diamond(project):
    project.write(
        "pipelines/nightly.yml",
        """
        tasks:
          end: {sql: SELECT 4, after: [left, right]}
          top: {job: broken_off}
          left: {sql: 'SELECT "<b>"', after: top}
          right: {sql: SELECT 3, after: top, when: 1 < 2}
        finally: {job: broken_off}
        """,
    )
    return project


def test_the_graph_in_a_terminal(diamond):
    assert diamond.cli("pipeline", "graph", "nightly").out.splitlines() == [
        "nightly  By hand",
        "● top  job broken_off",
        '├─● left  sql SELECT "<b>"',
        "└─● right  sql SELECT 3; if 1 < 2",
        "  ● end  sql SELECT 4; after left, right",
        "○ finally  job broken_off",
    ]
    assert not (diamond.root / ".snoweaver").exists()


def test_the_graph_as_mermaid(diamond):
    lines = diamond.cli("pipeline", "graph", "nightly", "--format", "mermaid").out.splitlines()
    assert '  t_left["left<br>sql SELECT #34;#60;b#62;#34;"]' in lines
    assert [line.strip() for line in lines if "->" in line] == [
        "root --> t_top",
        "t_top --> t_left",
        't_top -->|"1 #60; 2"| t_right',
        "t_left --> t_end",
        "t_right --> t_end",
        "t_end -.-> t_finally",
    ]
