"""What the console's pages rest on, without a browser."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from snoweaver.editing.curl.literals import hide_credentials
from snoweaver.editing.drafts import Draft, read_values, write_values
from snoweaver.editing.forms import example_of, form_fields
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.editing.libraries import sample_call
from snoweaver.editing.pipelines import GraphEditor, coming_runs, remove_task, rename_task
from snoweaver.errors import UsageError
from snoweaver.project import inspect_project
from snoweaver.project.models import JOB_TYPES, WebJob
from snoweaver.project.pipelines.models import PipelineSettings
from snoweaver.workspace.browsing import RowFilter
from snoweaver.workspace.drafts import draft_workspace
from snoweaver.workspace.shared import SharedProject

CHAIN = """\
tasks:
  a: {sql: SELECT 1}
  b: {sql: SELECT 2, after: A}  # in another letter case
  c: {sql: SELECT 3, after: [b]}
"""


@pytest.fixture
def chain(project):
    return Draft.read(inspect_project(project.root), project.write("pipelines/p.yml", CHAIN))


@pytest.fixture
def shared(project):
    project.job("hello", "{type: generic, output: Hello, save_results: true}")
    opened = SharedProject(project.root)
    yield opened
    opened.close()


@pytest.mark.parametrize("model", [*JOB_TYPES.values(), PipelineSettings])
def test_a_form_has_every_key_of_its_model(model):
    assert list(form_fields(model)) == list(model.model_json_schema()["properties"])


@pytest.mark.parametrize(
    ("key", "kind", "default"),
    [
        ("method", "choice", "GET"),
        ("accept_status", "list", "200-299"),
        ("rate_limit", "value", ""),
        ("payload", "structure", ""),
        ("tests", "structure", ""),
        ("auth", "group", ""),
        ("variables", "entries", ""),
        ("overwrite", "flag", "false"),
    ],
)
def test_a_field_takes_its_kind_from_its_annotation(key, kind, default):
    field = form_fields(WebJob)[key]
    assert (field.kind, field.default) == (kind, default)


@pytest.mark.parametrize("items", [["a", "b"], ["a, b"], ["{{ f(1, 2) }}"], ["[x]"]])
def test_a_list_survives_its_field(items):
    field = form_fields(WebJob)["hosts"]
    assert field.from_text(field.to_text(items)) == items


def test_the_example_of_a_test_passes_for_each_type_of_job(project):
    project.write("snoweaver.yml", "name: acme\nsecrets: {login: {type: password}}")
    server = f"endpoint: a.example\naccount_secret: login\nhost_key: SHA256:{'A' * 43}\n"
    jobs = {
        "web": "endpoint: https://a.example",
        "generic": "output: Hello",
        "ssh": f"{server}command: ls",
        "sftp": f"{server}operation: download\nremote_path: /out/a.csv\nfilepath: a.csv",
    }
    for kind in JOB_TYPES:
        project.job(f"a_{kind}", f"type: {kind}\n{jobs[kind]}\ntests:\n{example_of('tests', kind)}")
    tested = project.cli("test")
    assert "4 cases passed" in tested.err, tested.out + tested.err


@pytest.mark.parametrize(
    "auth",
    [
        {"type": "oauth2_refresh_token", "client_secret": "hush1", "refresh_token": "hush2"},
        {"type": "aws_sigv4", "secret_access_key": "hush1", "session_token": "hush2"},
        {"type": "function", "args": {"client_secret": "hush1", "token": "hush2", "realm": "a"}},
    ],
)
def test_credentials_typed_into_auth_become_secrets(project, auth):
    draft = JobDraft.new(inspect_project(project.root), "signed")
    draft.settings.update(type="web", endpoint="https://a.example", auth=auth)
    hide_credentials(draft)
    assert "hush" not in draft.text()
    assert [secret.values for secret in draft.secrets.values()] == [("hush1",), ("hush2",)]


def test_a_structure_survives_its_field():
    value = read_values("zip: '007'\nprice: 1.10\ntext: '1'\nlines: |\n  a\n  b\n")
    assert write_values(value) == 'zip: "007"\nprice: 1.10\ntext: "1"\nlines: |\n  a\n  b'


@pytest.mark.parametrize(("parent", "child"), [("c", "a"), ("b", "a"), ("a", "a")])
def test_a_cycle_is_refused(chain, parent, child):
    with pytest.raises(UsageError, match="cycle"):
        GraphEditor(chain.settings).link(parent, child)
    assert chain.text() == CHAIN


def test_a_link_is_made_once_and_can_be_undone(chain):
    graph = GraphEditor(chain.settings)
    for parent, child in (("a", "b"), ("a", "c"), ("a", "c")):
        graph.link(parent, child)
    assert chain.text() == CHAIN.replace("[b]", "[b, a]")
    graph.unlink("a", "c")
    assert chain.text() == CHAIN


def test_removing_a_task_keeps_the_order_of_the_rest(chain):
    remove_task(chain, "b")
    assert chain.text() == "tasks:\n  a: {sql: SELECT 1}\n  c: {sql: SELECT 3, after: [a]}\n"


@pytest.mark.parametrize("name", ["B", "finally", "two words", ""])
def test_a_new_task_needs_a_usable_name(chain, name):
    with pytest.raises(UsageError):
        GraphEditor(chain.settings).add(name, {"sql": "SELECT 4"})


def test_a_renamed_task_keeps_its_place_its_comments_and_its_readers(project):
    text = """\
tasks:
  # Comes first.
  NAME: {sql: SELECT 1}  # cheap
  old_too:
    sql: "SELECT {{ output_of('NAME') }}, 'old'"
    after: NAME
  last: {job: j, after: [old_too, NAME], when: "{{ output_of('old_too') }} = 1"}
finally:
  job: j
  bind:
    text: "{{ output_of('NAME') }}"
"""
    path = project.write("pipelines/p.yml", text.replace("NAME", "old"))
    file = Draft.read(inspect_project(project.root), path)
    rename_task(file, "old", "new")
    assert file.text() == text.replace("NAME", "new")


@pytest.mark.parametrize("name", ["B", "finally", "two words", ""])
def test_a_refused_rename_changes_nothing(chain, name):
    with pytest.raises(UsageError):
        rename_task(chain, "a", name)
    assert chain.text() == CHAIN


@pytest.mark.parametrize("name", ["A", "null"])
def test_a_task_can_take_another_letter_case_or_a_word_of_yaml(chain, name):
    rename_task(chain, "a", name)
    steps = GraphEditor(read_values(chain.text())).steps()
    assert [(step.name, step.after) for step in steps[:2]] == [(name, []), ("b", [name])]


def test_an_edit_does_not_spread_through_an_anchor(project):
    text = "tasks:\n  a: &same {sql: SELECT 1}\n  b: *same\n"
    file = Draft.read(inspect_project(project.root), project.write("pipelines/p.yml", text))
    GraphEditor(file.settings).link("a", "b")
    steps = GraphEditor(read_values(file.text())).steps()
    assert [step.after for step in steps] == [[], ["a"]]


def test_coming_runs_are_in_the_schedules_own_zone():
    _, times = coming_runs("USING CRON 0 6 * * * Asia/Tokyo", 3)
    assert [f"{time:%H:%M %Z}" for time in times] == ["06:00 JST"] * 3
    assert coming_runs("none") == ("", [])


def test_a_sample_call_fills_in_the_arguments():
    source = "def f(a: dict[str, int], b: str, c=1):\n    return b.upper()"
    assert sample_call("functions/f.py", source) == '{{ f("a", "b") }}'
    source = "{% macro m(user) %}{{ user.name }}{% endmacro %}"
    assert sample_call("macros/x.j2", source) == '{{ m({"name": "name"}) }}'


def test_an_unsaved_file_is_checked_with_the_jobs_that_it_reaches(project, shared):
    project.job("middle", "type: generic\noutput: \"{{ call_proc('hello') }}\"")
    project.job("unrelated", "{type: generic, output: x}")
    text = "type: generic\noutput: \"{{ call_proc('MIDDLE') }}\""
    unsaved = draft_workspace(Draft(shared.project(), "jobs/new.yml", typed=text)).project
    assert (sorted(unsaved.jobs), unsaved.problems) == (["hello", "middle", "new"], [])


def test_the_files_are_read_again_only_when_one_changes(project, shared):
    first = shared.project()
    project.write(".snoweaver/scratch", "x")
    assert shared.project() is first
    project.write("anywhere/load.sql", "SELECT 1")
    assert shared.project() is not first


def test_a_change_is_seen_at_once_every_time(project, shared):
    for number in range(20):
        project.write(f"jobs/folder_{number % 3}/n{number}.yml", "{type: generic, output: x}")
        assert f"n{number}" in shared.project().jobs


def test_looking_deploys_nothing_and_threads_may_run_at_once(shared):
    with shared.open() as workspace:
        assert workspace.pipelines.statuses() == []
        assert not workspace.is_deployed()
    together = threading.Barrier(4)

    def call(_):
        with shared.open(deploys=True) as workspace:
            together.wait()
            return workspace.call("hello")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == ["Hello"] * 4
    with shared.open() as workspace:
        results = workspace.table("RESULTS")
        page = results.page(RowFilter({"job": "hello"}), 99)
    assert (page.number, [row["OUTPUT"] for row in page.rows]) == (1, ['"Hello"'] * 4)


def test_closing_cancels_a_local_run(project, shared):
    project.job("nap", "{type: generic, output: '{{ sleep(2) }}'}")
    # Long enough for a busy machine, yet closing waits for one nap at most.
    chain = ", ".join(f"t{n + 1}: {{job: nap, after: t{n}}}" for n in range(10))
    project.write("pipelines/p.yml", f"tasks: {{t0: {{job: nap}}, {chain}}}")
    with shared.open(deploys=True) as workspace:
        run_id = workspace.pipelines.start("p")
    shared.close()
    with project.open() as workspace:
        assert workspace.pipelines.run("p", run_id).state == "cancelled"


def test_only_the_plan_that_was_read_is_deployed(project, shared):
    with shared.open() as workspace:
        shown = workspace.plan().changes
    project.job("late", "{type: generic, output: x}")
    applied = []
    with pytest.raises(UsageError, match="since this plan was made"):
        shared.deploy("local", shown, False, applied.append)
    assert applied == []


def test_the_secrets_of_every_target_are_masked(project, shared):
    project.write("snoweaver.yml", "name: acme\ntargets: {prod: {database: D, schema: S}}")
    project.write(".env.prod", "SNOWEAVER_SECRET_KEY=only-known-to-prod\n")
    shared.project()
    assert shared.mask("it is only-known-to-prod") == "it is ***"
