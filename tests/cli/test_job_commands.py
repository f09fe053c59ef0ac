import shlex
import sys

import pytest

GREET = """\
# Greets.
type: generic   # no network
variables:
  name: {type: text, test_value: "O'Neil"}

output: "Hi {{ _vars.name }}"
"""


@pytest.fixture
def greet(project):
    return project.job("greet", GREET)


def run(project, line):
    outcome = project.cli(*shlex.split(line))
    assert outcome.code == 0, outcome.err
    return outcome


def test_flags_make_a_job_and_declare_what_it_uses(project):
    outcome = run(
        project,
        "job new note --method post --endpoint 'https://a.example/{{ _vars.id }}' --var id:number=7"
        " --bearer api_token --header 'X-Key: {{ _secrets.key }}' --param v=1.10 --param v=2"
        """ --payload '{"text": "{{ _vars.text }}"}' --set retry.attempts=2""",
    )
    assert "POST https://a.example/7?v=1.10&v=2\n" in outcome.out
    assert "Set SNOWEAVER_SECRET_API_TOKEN in .env" in outcome.err
    shown = project.cli("job", "show", "note", "--format", "json").json
    assert shown["signature"] == "NOTE(ID NUMBER(38,12), TEXT VARCHAR) RETURNS VARIANT"
    assert shown["secrets"] == ["api_token", "key"]
    assert shown["properties"]["retry"] == {"attempts": 2}


def test_an_ssh_job_can_be_made_and_renamed_before_its_key_is_pinned(project):
    outcome = run(project, "job new up --endpoint h.example --account-secret login --command w")
    assert "snoweaver trust up" in outcome.err
    assert "SNOWEAVER_SECRET_LOGIN_PASSWORD" in outcome.err
    run(project, "job rename up who")
    assert "snoweaver trust who" in project.fails("check", code=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("job new GREET --output x", "taken by jobs/greet.yml"),
        ("job new greet", "taken by jobs/greet.yml"),
        ("job new ../out --output x", "cannot name a job"),
        ("job new order --output x", "reserved word"),
        ("job new a", "no terminal"),
        ("job new a --endpoint nowhere --bearer token", "not a URL"),
        ("job new a --type ftp --endpoint x", "ftp"),
        ("job new a --type generic --output x --method POST", "`method`"),
        ("job new a --output x --set timeout", "KEY=VALUE"),
        ("job new a --output '{{ _vars.a }}' --set variables=[1]", "`variables`"),
        ("job new a --endpoint http://a.b --bearer a1b2c3d4e5", "secret's name"),
        ("job edit greet", "no terminal"),
        ("job set greet outptu x", "Did you mean `output`"),
        ("job set greet output '{{ _vars.nope }}'", "Nothing was changed"),
        ("job set greet '' x", "Write a key"),
        ("job set greet description two words", "Quote"),
        ("job set gret output x", "Did you mean `greet`"),
        ("job unset greet output", "`output`"),
        ("job copy greet Greet", "taken"),
        ("job rename greet greet", "taken"),
        ("job rename greet 'a b'", "cannot name a job"),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(project, greet, files, line, cause):
    before = files()
    assert cause in project.fails(*shlex.split(line), code=2)
    assert files() == before


def test_set_changes_only_its_key(project):
    saved = ("\ufeff" + GREET).replace("\n", "\r\n")
    file = project.job("greet", saved.encode())
    run(project, "job set greet variables.name.test_value 1.10 description '[1, 2]'")
    changed = saved.replace('"O\'Neil"', '"1.10"') + 'description: "[1, 2]"\r\n'
    assert file.read_bytes().decode() == changed
    run(project, "job unset greet description")
    run(project, "job copy greet again")
    assert file.with_stem("again").read_bytes() == file.read_bytes() != changed.encode()


def test_the_python_api_sees_its_own_edits(project):
    with project.open() as workspace:
        draft = workspace.jobs.draft("a", is_new=True)
        draft.settings = {"type": "generic", "output": "one"}
        draft.save()
        assert workspace.preview("a")["output"] == "one"
        workspace.jobs.set_typed("a", {"output": "two"})
        assert workspace.preview("a")["output"] == "two"


def test_the_example_call_runs(project, greet):
    shown = project.cli("job", "show", "GREET", "--format", "json").json
    assert project.value(shown["example_call"]) == "Hi O'Neil"
    assert shown["example_call"] in run(project, "job show greet").out
    assert run(project, "job show greet --sql").out == f"{shown['sql']};\n"


def test_broken_jobs_are_listed_and_can_be_removed(project, greet):
    broken = project.job("broken", "type: [")
    listed = project.cli("job", "list", "--format", "json").json
    assert [(job["name"], bool(job["problems"])) for job in listed] == [
        ("broken", True),
        ("greet", False),
    ]
    run(project, "job remove broken")
    assert not broken.exists()


@pytest.fixture
def editor(monkeypatch):
    """Makes the editor a Python statement on the Path `file`."""

    def use(statement):
        script = f"import sys, pathlib; file = pathlib.Path(sys.argv[1]); {statement}"
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))

    return use


def replacing(old, new):
    return f"file.write_text(file.read_text().replace({old!r}, {new!r}))"


def test_a_broken_edit_is_kept_aside_and_resumed(project, greet, editor, files):
    editor(replacing("Hi {{ _vars.name", "Long work {{ _vars.nme"))
    said = project.fails("job", "edit", "greet", "--editor", code=2)
    assert "jobs/greet.yml:6" in said
    assert "Your text is kept" in said
    assert greet.read_text() == GREET
    run(project, "check")
    editor(replacing("nme", "name"))
    run(project, "job edit greet --editor")
    assert greet.read_text() == GREET.replace("Hi", "Long work")
    assert set(files()) == {"snoweaver.yml", "jobs/greet.yml"}


@pytest.mark.parametrize(
    "mishap", ["sys.exit(1)", "file.with_name('greet.yml').open('a').write('# theirs')"]
)
def test_no_mishap_loses_either_text(project, greet, editor, mishap):
    editor(f"{replacing('Hi', 'Mine')}; {mishap}")
    project.fails("job", "edit", "greet", "--editor", code=2)
    assert "Mine" not in greet.read_text()
    [kept] = greet.parent.glob(".greet.*")
    assert "Mine" in kept.read_text()
