from decimal import Decimal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from snoweaver.editing import changes
from snoweaver.errors import ProjectError, UsageError
from snoweaver.project import load_project
from snoweaver.project.report import Report
from snoweaver.project.yaml.edits import parse_value, with_value, without_value
from snoweaver.project.yaml.scalars import typed
from snoweaver.project.yaml.source import read_yaml
from snoweaver.project.yaml.writer import dump_yaml
from snoweaver.workspace import Workspace

JOB = """\
# Fetches one user.
type: web   # the kind
endpoint: 'https://api.example.com'

variables:
    # Who.
    id: {type: number, test_value: 1.50}
    # How much.
    full: {type: boolean}
hosts:
- a.example.com  # first
- b.example.com
posthook: |  # logs
    {{ log(1) }}

headers:
params: &params
    v1.2: on
payload:
    <<: *params
    own: [1, 2]
# The end.
"""


def parsed(text):
    report = Report()
    document = read_yaml("test", text, report)
    assert not report.problems
    return typed(document.data)


@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("type", "ssh", "type: web ", "type: ssh "),
        ("endpoint", "it's", "'https://api.example.com'", "'it''s'"),
        ("variables.id.scale", 2, "1.50}", "1.50, scale: 2}"),
        ("variables.id.test_value", Decimal("1.50"), "", ""),
        ("variables.id", {"type": "text"}, "number, test_value: 1.50", "text"),
        ("variables.q.type", "text", "boolean}\n", "boolean}\n    q:\n        type: text\n"),
        ("hosts.0", "*.c.io", "a.example.com", '"*.c.io"'),
        ("hosts.2", "c.io", "- b.example.com\n", "- b.example.com\n- c.io\n"),
        ("hosts", ["a.example.com"], "- b.example.com\n", ""),
        ("posthook", "a\nb\n", "    {{ log(1) }}\n", "    a\n    b\n"),
        ("headers.A", "{{ x }}", "headers:\n", 'headers:\n    A: "{{ x }}"\n'),
        ("params.v1.2", "012", "v1.2: on", 'v1.2: "012"'),
        ("payload.v1.2", 2, "2]\n", "2]\n    v1.2: 2\n"),
        ("payload.own.1", None, "[1, 2]", "[1, null]"),
        ("timeout", 5, "# The end", "timeout: 5\n# The end"),
    ],
)
def test_setting_a_key_changes_nothing_else(key, value, old, new):
    assert with_value(JOB, key, value) == JOB.replace(old, new)


@pytest.mark.parametrize(
    ("key", "gone"),
    [
        ("type", "type: web   # the kind\n"),
        ("variables.id", "    id: {type: number, test_value: 1.50}\n"),
        ("variables.id.type", "type: number, "),
        ("variables.id.test_value", ", test_value: 1.50"),
        ("hosts.0", "- a.example.com  # first\n"),
        ("posthook", "posthook: |  # logs\n    {{ log(1) }}\n"),
        ("absent.key", ""),
    ],
)
def test_unsetting_a_key_removes_nothing_else(key, gone):
    assert without_value(JOB, key) == JOB.replace(gone, "")


def test_an_empty_value_between_braces_can_be_filled():
    assert with_value("a: {b: , c: 1}", "a.b", 2) == "a: {b: 2, c: 1}"


def test_variables_move_with_their_comments():
    data = parsed(JOB)
    data["variables"] = dict(reversed(data["variables"].items()))
    lines = JOB.splitlines(keepends=True)
    lines[5:9] = [*lines[7:9], *lines[5:7]]
    assert with_value(JOB, (), dict(reversed(data.items()))) == "".join(lines)


def test_an_anchor_in_use_cannot_be_removed():
    with pytest.raises(UsageError, match="anchor"):
        without_value(JOB, "params")


TEXT = st.text(max_size=8) | st.sampled_from(["on", "1.10", "null", "<<", "a: b", "a\n b\n", "- a"])
SCALARS = st.none() | st.booleans() | st.integers() | st.decimals(-9, 9, places=3) | TEXT
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
FILES = st.dictionaries(st.sampled_from("abc") | TEXT, VALUES, min_size=1, max_size=3)


@settings(max_examples=150)
@given(FILES, FILES, st.sampled_from([True, False, None, "own"]))
def test_any_data_can_replace_any_other(old, new, flow_style):
    text = dump_yaml(old)
    assert parsed(text) == old
    if flow_style != "own":
        text = yaml.safe_dump(yaml.safe_load(text), default_flow_style=flow_style, width=20)
    assert parsed(with_value(text, (), new)) == new


@pytest.mark.parametrize(
    ("typed_in", "written"),
    [
        ("1.10", "1.10"),
        ("a: b # c", '"a: b # c"'),
        ("{{ _vars.a }}", '"{{ _vars.a }}"'),
        ("[200-299, 404]", "[200-299, 404]"),
        ("[draft] one", '"[draft] one"'),
        ("", '""'),
    ],
)
def test_values_from_a_command_line(typed_in, written):
    assert with_value("a: x\n", "a", parse_value(typed_in)) == f"a: {written}\n"


SMALL = "type: generic\noutput: x\n"


def create_file(project, path, text):
    changes.change_files(project.root, {path: text}, expected={path: None})


@pytest.mark.parametrize(
    "saved", [b"\xef\xbb\xbftype: generic\r\noutput: x\r\n", b"# a\r\ntype: generic\noutput: x\n"]
)
def test_a_file_keeps_its_bom_line_ends_and_mode(project, saved):
    path = project.job("j", saved)
    path.chmod(0o640)
    changes.set_values(project.root, path, {"output": "y"})
    assert path.read_bytes() == saved.replace(b"x", b"y")
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(path.parent.iterdir()) == [path]


def test_a_change_that_breaks_any_file_is_refused(project):
    path = project.job("j", SMALL)
    project.job("caller", "type: generic\noutput: \"{{ call_proc('j') }}\"")
    for change, blamed in [
        (lambda: changes.set_values(project.root, path, {"outptu": "y"}), "jobs/j.yml:3"),
        (lambda: Workspace(project.root).jobs.unset("j", "output"), "jobs/j.yml:1"),
        (lambda: changes.write_file(project.root, path, "type: ["), "jobs/j.yml:1"),
        (lambda: changes.set_values(project.root, path, {"instance": "function"}), "jobs/caller"),
        (lambda: changes.remove_file(project.root, path), "jobs/caller"),
        (lambda: create_file(project, "jobs/sub/J.yml", SMALL), "taken"),
    ]:
        with pytest.raises(ProjectError, match=blamed):
            change()
        assert path.read_text() == SMALL


def test_other_broken_files_do_not_block_and_can_be_mended_in_steps(project):
    path = project.job("j", SMALL)
    broken = project.job("broken", SMALL + "a: 1\nb: 2\n")
    changes.set_values(project.root, path, {"output": "y"})
    Workspace(project.root).jobs.unset("broken", "a")
    with pytest.raises(ProjectError):
        changes.set_values(project.root, broken, {"c": 3})
    changes.set_values(project.root, broken, {(): {"type": "generic", "output": "z"}})
    assert [job.output for job in load_project(project.root).jobs.values()] == ["z", "y"]


def test_a_rename_is_one_change(project):
    project.job("j", SMALL)
    caller = "type: generic\noutput: \"{{ call_proc('j') }}\""
    project.job("caller", caller)
    files = {"jobs/j.yml": None, "jobs/k.yml": SMALL, "jobs/caller.yml": caller.replace("j", "k")}
    changes.change_files(project.root, files)
    assert load_project(project.root).callees_of("caller") == ["k"]
    assert not (project.root / "jobs/j.yml").exists()


def test_a_new_job_may_lack_its_host_key_but_not_lose_it(project):
    project.write("snoweaver.yml", "name: acme\nsecrets: {login: {type: password}}")
    job = {"type": "ssh", "endpoint": "a.io", "account_secret": "login", "command": "ls"}
    create_file(project, "jobs/j.yml", dump_yaml(job))
    changes.set_values(project.root, "jobs/j.yml", {"host_key": f"SHA256:{'A' * 43}"})
    with pytest.raises(ProjectError, match="trust"):
        Workspace(project.root).jobs.unset("j", "host_key")


def test_nothing_is_overwritten_unseen(project):
    path = project.job("j", SMALL)
    seen = changes.read_file(project.root, path)
    project.job("j", SMALL + "# theirs\n")
    with pytest.raises(changes.ChangedOnDisk):
        changes.set_values(project.root, path, {"output": "y"}, expected=seen)
    with pytest.raises(UsageError, match="exists already"):
        create_file(project, path, SMALL)
    assert path.read_text().endswith("# theirs\n")


def test_nothing_is_written_outside_the_project(project, tmp_path):
    (project.root / "link").symlink_to(tmp_path)
    for path in ("../a.yml", "link/a.yml", tmp_path / "a.yml"):
        with pytest.raises(UsageError, match="outside the project"):
            create_file(project, path, SMALL)
