import json
import signal
import subprocess
import sys
import threading

import pexpect
import pytest

from tests.support import Scratch, run_cli, serving

HELLO = "type: generic\nvariables: {name: {type: text}}\noutput: 'Hello, {{ _vars.name }}'"


@pytest.fixture(scope="module")
def hello(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("hello"))
    project.job("hello", HELLO)
    return project


def test_a_new_project_works_from_any_folder_inside_it(tmp_path, monkeypatch):
    assert run_cli("init", tmp_path / "shop").code == 0
    monkeypatch.chdir(tmp_path / "shop" / "jobs")
    assert run_cli("call", "hello", "name=Ada").out == "Hello, Ada!\n"
    assert run_cli("init", tmp_path / "shop").code == 2


def test_outside_a_project_the_message_names_init(tmp_path):
    outcome = run_cli("check", "--project", tmp_path)
    assert outcome.code == 2
    assert "init" in outcome.err


def test_json_is_the_last_statements_rows_with_variants_nested(hello):
    rows = hello.sql(
        """
        SELECT 'first'; -- a comment; with a semicolon
        SELECT PARSE_JSON('{"a": [1]}') AS nested, '{"a": 1}' AS text, NULL AS nothing,
            '2024-01-02'::date AS day, 'a;b' AS "mixed Case", 1 AS twice, 2 AS twice;
        """
    )
    assert rows == [
        {
            "NESTED": {"a": [1]},
            "TEXT": '{"a": 1}',
            "NOTHING": None,
            "DAY": "2024-01-02",
            "mixed Case": "a;b",
            "TWICE": 1,
            "TWICE_2": 2,
        }
    ]


def test_sql_comes_from_a_file_as_windows_saves_it_or_from_a_pipe(hello):
    file = hello.write("query.sql", b"\xef\xbb\xbf-- note\r\n\r\nCALL hello('Ada');\r\n")
    assert hello.cli("sql", "-f", file, "--format", "json").json == [{"HELLO": "Hello, Ada"}]
    assert "Hello, Bo" in hello.cli("sql", stdin="CALL hello('Bo')").out


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        (["SELECT * FROM nowhere"], 1, "NOWHERE"),
        (["SELEC 1 FROM"], 1, "Error"),
        (["SELECT 'open"], 1, "Error"),
        ([" ; "], 2, "no SQL"),
        (["-f", "missing.sql"], 2, "missing.sql"),
        (["SELECT 1", "--target", "nowhere"], 2, "nowhere"),
    ],
)
def test_bad_sql_gets_a_message(hello, arguments, code, complaint):
    assert complaint in hello.fails("sql", *arguments, code=code)


@pytest.mark.parametrize("output_format", ["table", "json"])
def test_remote_text_cannot_steer_the_terminal(hello, output_format):
    text = "[bold]:smile:\x1b[2J\x9b1m\u202e"
    called = hello.cli("call", "hello", f"name={text}", "--format", output_format).out
    selected = hello.cli("sql", f"CALL hello('{text}')", "--format", output_format).out
    for printed in (called, selected):
        assert "[bold]:smile:" in printed
        assert not set(printed) & set("\x1b\x9b\u202e")
    if output_format == "json":
        assert json.loads(called) == f"Hello, {text}"


def test_running_deploys_what_changed(project):
    project.job("hello", HELLO)
    assert project.call("hello", "name=Ada") == "Hello, Ada"
    project.job("hello", HELLO.replace("Hello", "Hi"))
    outcome = project.cli("call", "hello", "name=Ada")
    assert (outcome.out, outcome.err) == ("Hi, Ada\n", "Deployed 1 change to local.\n")


def test_a_build_is_the_same_every_time(hello, tmp_path):
    def built(out):
        assert hello.cli("build", "--out", out).code == 0
        return {p.relative_to(out): p.read_bytes() for p in out.rglob("*") if p.is_file()}

    first = built(tmp_path / "one")
    assert {"deploy.sql", "admin.sql"} < set(map(str, first))
    assert built(tmp_path / "two") == first


@pytest.mark.parametrize("command", [["check"], ["preview", "hello", "name=Ada"], ["--help"]])
def test_offline_commands_load_no_database(hello, command):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "snoweaver", *command],
        cwd=hello.root,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"duckdb", "snowflake", "pandas", "fakesnow"}


def test_the_prompt_survives_an_error_and_takes_several_lines(hello):
    arguments = ["-m", "snoweaver", "sql", "--project", str(hello.root)]
    terminal = pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=60)
    terminal.expect("local>")
    terminal.sendline("SELECT * FROM nowhere;")
    terminal.expect("Error")
    terminal.expect("local>")
    terminal.sendline("CALL\rhello('Ada');")
    terminal.expect("Hello, Ada")
    terminal.expect("local>")
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def test_what_a_function_prints_is_masked_and_kept_out_of_the_results(project):
    project.write("snoweaver.yml", "name: acme\nsecrets: {key: {type: generic_string}}")
    project.write(".env", "SNOWEAVER_SECRET_KEY=open-sesame")
    project.write(
        "functions/sign.py",
        """
        import io

        def sign(key):
            print("signing with", key, sep=": ")
            print(len(key), file=(kept := io.StringIO()), end="")
            return kept.getvalue()
        """,
    )
    with serving(lambda request: (200, [request.headers["Signature"]])) as url:
        project.job(
            "signed",
            f"""
            type: web
            endpoint: {url}
            secrets: {{key: key}}
            functions: [sign]
            headers: {{Signature: "{{{{ sign(_secrets.key) }}}}"}}
            """,
        )
        outcome = project.cli("call", "signed", "--format", "json")
        trial = project.cli("testcall", "signed")
    assert outcome.json == ["11"]
    assert "signed: signing with: ***\n" in outcome.err
    assert "signing with: ***" in trial.out + trial.err


@pytest.mark.parametrize(
    ("instance", "command"),
    [
        ("function", ["sql", "SELECT slow(1)"]),
        ("function", ["pipeline", "run", "function"]),
        ("table_function", ["pipeline", "run", "table_function"]),
    ],
)
def test_ctrl_c_does_not_wait_for_rows_in_flight(project, instance, command):
    project.write("pipelines/function.yml", "tasks: {a: {sql: SELECT slow(1)}}")
    project.write("pipelines/table_function.yml", "tasks: {a: {sql: SELECT * FROM TABLE(slow(1))}}")
    asked, done = threading.Event(), threading.Event()

    def stall(_):
        asked.set()
        done.wait()
        return 200, {}

    with serving(stall) as url:
        project.job(
            "slow",
            f"type: web\ninstance: {instance}\nvariables: {{n: {{type: number}}}}\nendpoint: {url}",
        )
        with project.spawn(*command) as process:
            try:
                assert asked.wait(60)
                process.send_signal(signal.SIGINT)
                assert "Traceback" not in process.communicate(timeout=30)[1]
            finally:
                process.kill()
                done.set()
    assert process.returncode == 130
    assert project.cli("plan", "--format", "json").json == []


def test_ctrl_c_that_arrives_in_a_finalizer_still_stops_the_command(project):
    project.write(
        "functions/linger.py",
        """
        import signal, time, weakref

        def linger():
            weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
            time.sleep(20)
        """,
    )
    project.job("slow", "type: generic\nfunctions: [linger]\noutput: '{{ linger() }}'")
    with project.spawn("call", "slow") as process:
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
