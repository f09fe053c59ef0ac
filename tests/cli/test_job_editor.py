"""The guided editor, typed at through a pseudo-terminal."""

import io
import os
import sys

import pexpect
import pytest

from snoweaver.cli.job_editor import guide
from snoweaver.cli.job_editor.form import TerminalForm
from snoweaver.project.models.paging import PAGING_STYLES, PagingStyle

ENTER, UP, DOWN, CLEAR, CTRL_C = "\r", "\x1b[A", "\x1b[B", "\x15", "\x03"


class Terminal:
    def __init__(self, project, *arguments, **environment):
        self.process = pexpect.spawn(
            sys.executable,
            ["-m", "snoweaver", "job", *arguments, "--project", str(project.root)],
            env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | environment,
            dimensions=(80, 160),
            encoding="utf-8",
            timeout=60,
        )
        self.process.logfile_read = self.screen = io.StringIO()
        self.process.delaybeforesend = None

    def answer(self, question, keys=""):
        self.process.expect_exact(question)
        self.process.send(keys + ENTER)

    def end(self):
        self.process.expect(pexpect.EOF)
        self.process.close()
        assert "Traceback" not in self.screen.getvalue()
        return self.process.exitstatus


def settings(project, name):
    return project.cli("job", "show", name, "--format", "json").json["properties"]


def test_a_web_job_with_wrong_answers_on_the_way(project):
    project.job("taken", "type: generic\noutput: x\n")
    terminal = Terminal(project, "new")
    terminal.answer("Name of the job", "taken")
    terminal.answer("is taken by", CLEAR + "orders")
    terminal.answer("What does it do?")
    terminal.answer("Description")
    terminal.answer("How will SQL use it?")
    terminal.answer("for each row of a table?", "y")
    terminal.answer("The table of those rows", CLEAR + "customers")
    terminal.answer("identifies one")
    terminal.answer("URL:", "example.com")
    terminal.answer("is not a URL", CLEAR + "{{ _proj.api }}/{{ _vars.id }}/{{ _row.id }}")
    terminal.answer("_proj.api is new", "https://a.example")
    terminal.answer("Type of the argument id", DOWN)
    terminal.answer("A test value", "seven")
    terminal.answer("must be a number", CLEAR + "7")
    terminal.answer("Method")
    terminal.answer("Authentication", DOWN)
    terminal.answer("Name the new secret")
    terminal.answer("Value, for .env", "hush hush")
    terminal.answer("The reply is")
    terminal.answer("a list of records", "y")
    terminal.answer("The list:", "{{ _response.data }}")
    terminal.answer("next page?", DOWN)
    terminal.answer("The query parameter")
    terminal.answer("Load the records", "y")
    terminal.answer("The table:")
    terminal.answer("identifies a row", "id")
    terminal.process.expect_exact("GET https://a.example/7/")
    terminal.answer("What now?")
    assert terminal.end() == 0
    assert settings(project, "orders") == {
        "type": "web",
        "variables": {"id": {"type": "number", "test_value": 7}},
        "endpoint": "{{ _proj.api }}/{{ _vars.id }}/{{ _row.id }}",
        "secrets": {"token": "orders_token"},
        "auth": {"type": "bearer", "token": "{{ _secrets.token }}"},
        "records": "{{ _response.data }}",
        "paginate": {"type": "page"},
        "params": {"page": "{{ _page }}"},
        "for_each": {"table": "customers", "key": "id"},
        "load": {"table": "orders", "key": ["id"]},
    }
    with project.open() as workspace:
        assert workspace.project.secret_value("orders_token") == "hush hush"
    assert "hush" not in terminal.screen.getvalue()


def test_an_sftp_job_is_asked_nothing_of_the_web(project):
    terminal = Terminal(project, "new", "stock", "--type", "sftp", "--description", "Stock")
    terminal.answer("Host:", "files.example.com")
    terminal.answer("Port:", "99999")
    terminal.answer("is not a port", CLEAR + "2222")
    terminal.answer("Log in with")
    terminal.answer("Name the new secret")
    terminal.answer("User name")
    terminal.answer("host key")
    terminal.answer("Operation")
    terminal.answer("A pattern", "*.csv")
    terminal.answer("folder on the server", "/out")
    terminal.answer("Load the rows", "y")
    terminal.answer("The format")
    terminal.answer("The table:")
    terminal.answer("identifies a row")
    terminal.answer("Skip files", "n")
    terminal.answer("What now?")
    assert terminal.end() == 0
    assert "snoweaver trust stock" in terminal.screen.getvalue()
    text = (project.root / "jobs/stock.yml").read_text()
    assert {"port: 2222", 'match: "*.csv"', "only_new: false"} <= set(text.splitlines())
    assert {"read: csv", "load: stock"} <= set(text.splitlines())


def test_a_pasted_curl_command_is_never_shown(project):
    terminal = Terminal(project, "new", "pasted", "--from-curl", "-")
    pasted = "curl https://a.example \\\r -H 'X-Api-Key: hush'"
    terminal.answer("Paste the command", f"\x1b[200~{pasted}\x1b[201~")
    assert terminal.end() == 0
    assert "hush" not in terminal.screen.getvalue()
    assert "=hush\n" in (project.root / ".env").read_text()


def test_an_edit_keeps_comments_and_order(project):
    text = "# Mine.\nendpoint: https://a.example  # theirs\ntype: web\ntimeout: 5 # slow\n"
    file = project.job("a", text)
    terminal = Terminal(project, "edit", "a")
    terminal.answer("Which key?", "timeout")
    terminal.answer("timeout:", CLEAR + "90")
    terminal.answer("Which key?", "retry")
    terminal.answer("Which key of retry?", DOWN)
    terminal.answer("retry.attempts:", "2")
    terminal.process.expect_exact("retry.attempts:")
    terminal.answer("Which key of retry?")
    terminal.process.expect_exact("Which key?")
    terminal.process.send(ENTER)
    terminal.answer("What now?")
    assert terminal.end() == 0
    assert file.read_text() == text.replace("5", "90") + "retry:\n  attempts: 2\n"


@pytest.mark.parametrize("keys", [CTRL_C, DOWN + DOWN + ENTER])
def test_cancelling_at_the_last_moment_writes_nothing(project, files, keys):
    before = files()
    terminal = Terminal(project, "new", "a", "--type", "generic", "--instance", "function")
    terminal.answer("Description")
    terminal.answer("Output:", "{{ _proj.word }}")
    terminal.answer("_proj.word is new", "Hello")
    terminal.answer("It is:")
    terminal.process.expect_exact("What now?")
    terminal.process.send(keys)
    assert terminal.end() == 130
    assert "Cancelled. Nothing was changed." in terminal.screen.getvalue()
    assert files() == before


def test_the_editor_opens_again_on_a_mistake(project):
    file = project.job("a", "type: generic\noutput: first\n")
    script = "sed -i.bak -e 's/outptu/output/;t' -e 's/output: first/outptu: second/'"
    terminal = Terminal(project, "edit", "a", "--editor", VISUAL=script)
    terminal.process.expect_exact("Did you mean `output`?")
    terminal.answer("Edit it again?")
    assert terminal.end() == 0
    assert file.read_text() == "type: generic\noutput: second\n"


def test_ctrl_c_is_the_editors_own_while_it_runs(project):
    file = project.job("a", "type: generic\noutput: first\n")
    script = project.write(
        "editor.sh",
        """
        trap '' INT
        echo editing; read line; sleep 0.4
        echo "# $line" >> "$1"
        """,
    )
    terminal = Terminal(project, "edit", "a", "--editor", VISUAL=f"sh {script}")
    terminal.process.expect_exact("editing")
    terminal.process.sendintr()
    terminal.answer("^C", "typed later")
    assert terminal.end() == 0
    assert file.read_text().endswith("# typed later\n")


def test_a_job_from_a_base(project):
    project.write("bases/desk.yml", "type: web\nendpoint: https://a.example/api\ntimeout: 5\n")
    terminal = Terminal(project, "new", "tickets")
    terminal.answer("Take keys from a base?", DOWN)
    terminal.answer("URL:", "/tickets")
    terminal.answer("Which key?")
    terminal.answer("What now?")
    assert terminal.end() == 0
    assert "From the base desk" in terminal.screen.getvalue()
    assert settings(project, "tickets") == {"extends": "desk", "endpoint": "/tickets"}


def test_every_auth_type_can_be_chosen(project):
    terminal = Terminal(project, "new", "hook", "--type", "web", "--instance", "function")
    terminal.answer("Description")
    terminal.answer("URL:", "https://a.example")
    terminal.answer("Method")
    terminal.answer("Authentication", UP)
    terminal.answer("auth:", UP)
    terminal.answer("auth.path:", "{{ _secrets.path }}")
    terminal.answer("Name the new secret")
    terminal.answer("Value, for .env")
    terminal.answer("Which key of auth?")
    terminal.answer("The reply is")
    terminal.answer("a list of records", "n")
    terminal.answer("What now?")
    assert terminal.end() == 0
    assert settings(project, "hook")["auth"] == {"type": "url_path", "path": "{{ _secrets.path }}"}


def test_a_new_paging_style_is_offered(project, monkeypatch):
    monkeypatch.setitem(PAGING_STYLES, "keyset", PagingStyle(("start",)))
    monkeypatch.setattr(guide, "ask_choice", lambda question, choices: list(choices)[-1])
    monkeypatch.setattr(guide, "ask_text", lambda *_: "after")
    with project.open() as workspace:
        job = workspace.jobs.draft("a", is_new=True)
    guide._ask_paging(TerminalForm(job))
    assert job.settings == {"paginate": {"type": "keyset"}, "params": {"after": "{{ _page }}"}}
