"""The guided editor's less common paths: entries of a mapping, curl, SSH and each login."""

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from snoweaver.cli.job_editor import guide
from snoweaver.cli.job_editor.form import TerminalForm
from tests.cli.test_job_editor import CLEAR, DOWN, ENTER, UP, Terminal, settings

LOADING = """\
type: generic
output_format: json
output: "[]"
variables:
  spare: {type: text, default: x}
load:
  table: people
  columns:
    age: NUMBER(3)
"""


def test_entries_are_added_changed_and_removed(project):
    project.job("a", LOADING)
    terminal = Terminal(project, "edit", "a")
    terminal.answer("Which key?", "variables")
    terminal.answer("Which argument?", DOWN)
    terminal.answer("Its name:", "SPARE")
    terminal.answer("That name is taken.", CLEAR + "day")
    terminal.answer("Type of the argument day")
    terminal.answer("A test value for day", "Monday")
    terminal.answer("Which argument?", UP)
    terminal.answer("spare:", DOWN)
    terminal.answer("Which argument?")
    terminal.answer("Which key?", "load")
    terminal.answer("load:")
    terminal.answer("Which key of load?", DOWN + DOWN)
    terminal.answer("Which column?", UP)
    terminal.answer("age:")
    terminal.answer("Which key of load.columns.age?", DOWN)
    terminal.answer("load.columns.age.type:", CLEAR + "NUMBER(5)")
    terminal.answer("Which key of load.columns.age?")
    terminal.answer("Which column?", DOWN)
    terminal.answer("Its name:", "born")
    terminal.answer("Which key of load.columns.born?", DOWN)
    terminal.answer("load.columns.born.type:", "DATE")
    terminal.answer("Which key of load.columns.born?")
    terminal.answer("Which column?")
    terminal.answer("Which key of load?")
    terminal.answer("Which key?")
    terminal.answer("What now?")
    assert terminal.end() == 0
    saved = settings(project, "a")
    assert saved["variables"] == {"day": {"type": "text", "test_value": "Monday"}}
    assert saved["load"]["columns"] == {"age": {"type": "NUMBER(5)"}, "born": {"type": "DATE"}}


def test_a_curl_command_is_asked_for_until_it_can_be_read(project):
    terminal = Terminal(project, "new", "pasted")
    terminal.answer("What does it do?", DOWN)
    terminal.answer("Paste the command", "curl -X POST")
    terminal.process.expect_exact("URL")
    terminal.answer("Paste the command", "curl https://a.example/items -H 'X-Api-Key: hush'")
    terminal.answer("Description", "Items")
    terminal.answer("What now?")
    assert terminal.end() == 0
    saved = settings(project, "pasted")
    assert (saved["endpoint"], saved["description"]) == ("https://a.example/items", "Items")
    assert "hush" not in terminal.screen.getvalue() + str(saved)
    assert "=hush\n" in (project.root / ".env").read_text()


def test_an_ssh_job_with_a_new_login(project):
    terminal = Terminal(project, "new", "count", "--type", "ssh", "--description", "Lines")
    terminal.answer("How will SQL use it?")
    terminal.answer("Host:", "a.example")
    terminal.answer("Port:")
    terminal.answer("Log in with")
    terminal.answer("Name the new secret")
    terminal.answer("User name", "deployer")
    terminal.answer("Password or key", "hush")
    terminal.answer("host key", host_key := f"SHA256:{'A' * 43}")
    terminal.answer("Command:", "wc -l {{ _vars.path }}")
    terminal.answer("Type of the argument path")
    terminal.answer("A test value", "a.csv")
    terminal.answer("Save the output", "y")
    terminal.answer("What now?")
    assert terminal.end() == 0
    assert settings(project, "count") == {
        "type": "ssh",
        "description": "Lines",
        "endpoint": "a.example",
        "account_secret": "count_login",
        "host_key": [host_key],
        "command": "wc -l {{ _vars.path }}",
        "variables": {"path": {"type": "text", "test_value": "a.csv"}},
        "save_results": True,
    }
    assert "hush" not in terminal.screen.getvalue()
    assert {
        "SNOWEAVER_SECRET_COUNT_LOGIN_USERNAME=deployer",
        "SNOWEAVER_SECRET_COUNT_LOGIN_PASSWORD=hush",
    } <= set((project.root / ".env").read_text().splitlines())


TOKEN_URL = "https://a.example/token"


# An empty answer takes what is offered, such as the name of a new secret.
@pytest.mark.parametrize(
    ("login", "answers", "written", "values"),
    [
        ("header", ["", "", "k"], 'X-API-Key: "{{ _secrets.key }}"', [("k",)]),
        ("query", ["", "", "k"], 'api_key: "{{ _secrets.key }}"', [("k",)]),
        ("basic", ["", "ada", "p"], "type: basic", [("ada", "p")]),
        ("oauth2", [TOKEN_URL, "me", "read", "", "s"], "oauth2_client_credentials", [("s",)]),
        (
            "refresh",
            [TOKEN_URL, "", "r", "me", "", "", "", "s"],
            "oauth2_refresh",
            [("r",), ("s",)],
        ),
        ("aws", ["eu-west-1", "", "i", "", "", "s", "s3"], "service: s3", [("i",), ("s",)]),
    ],
)
def test_each_login_gives_a_valid_job(project, login, answers, written, values):
    with project.open() as workspace:
        job = workspace.jobs.draft("a", is_new=True)
    job.settings.update(type="web", endpoint="https://a.example")
    choice = DOWN * list(guide._LOGINS).index(login)
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("".join(answer + ENTER for answer in [choice, *answers]))
        # A question too many then fails, and does not wait.
        keys.close()
        guide._ask_login(TerminalForm(job))
    assert job.problems() == []
    assert written in job.text()
    assert [secret.values for secret in job.secrets.values()] == values
