"""Whatever stops an import leaves the project as it was."""

from pathlib import Path

import pytest
import yaml

from tests.importer.exports import aliases, files_in, job, texts, write_export


@pytest.fixture
def export(tmp_path):
    good = job("https://{{ proj.host }}/", secrets=aliases(key="KEY"))
    helper = {"definition": "def f(): pass"}
    return write_export(tmp_path / "export", job_definition_good=good, function_f=helper)


def refusal(project, *arguments, code=2):
    before = files_in(project.root)
    said = project.fails("import", *arguments, code=code)
    assert files_in(project.root) == before
    return said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            job(ssh_command="ls"),
            "bad.yaml:3: error: The importer does not know the key 'ssh_command'",
        ),
        (job(variables=[{"name": "a", "type": "text", "default": "1"}]), "the key 'default'"),
        (job(variables=[{"name": "a", "type": "date"}]), "`type` cannot be 'date'"),
        (job(variables=texts(a="1") + texts(a="2")), "listed twice"),
        (job(variables=["a"]), "must be a mapping"),
        (job(job_type="Function"), "one key, with two values"),
        (job(request_type="head"), "cannot be 'head'"),
        (job(prehook_enable="perhaps"), "cannot be 'perhaps'"),
        (job(headers={"A": "b"}), "`headers` must be text"),
        (job(functions="f"), "`functions` must be a list"),
        (job(status_code_range=["200-299"]), "the lowest and the highest"),
        (job(secrets=aliases(a="A") + aliases(a="B")), "two secrets"),
        (job(""), "`endpoint` is missing"),
        (job(macro_libs=["gone"]), "There is no macro library 'gone'"),
        (job(headers="{{ vars.a"), "bad.yaml:2: error: As jobs/bad.yml: The template has a syntax"),
        (job("https://{{ secrets.a }}/", secrets=aliases(a="A")), "not available in `endpoint`"),
        (job(payload="{{ a" + ".b" * 2000 + " }}"), "nested too deeply"),
        ("", "must be a mapping"),
        ("- a\n", "must be a mapping"),
        ("a: [", "job_definition_bad.yaml:1"),
        ("a: !!python/object/apply:os.getcwd []", "job_definition_bad.yaml:1"),
    ],
)
def test_a_bad_job(project, export, keys, message):
    assert message in refusal(project, write_export(export, job_definition_bad=keys))


def test_a_helpers_mistake_is_shown_at_its_line_in_the_export(project, export):
    function = "packages: pytz\ndefinition: |-\n  def g():\n      return (]\n"
    library = "macros: |-\n  {% macro m() %}\n  {{ nobody }}\n  {% endmacro %}\n"
    said = refusal(project, write_export(export, function_g=function, macro_lib_m=library))
    assert "function_g.yaml:4: " in said
    assert "macro_lib_m.yaml:3: " in said


def test_a_job_that_lists_a_library_which_parses_but_cannot_run(project, export):
    library = {"macros": "{% macro m() %}{% break %}{% endmacro %}"}
    write_export(export, macro_lib_m=library, job_definition_user=job(macro_libs=["m"]))
    assert "`break` is outside a loop" in refusal(project, export)


@pytest.mark.parametrize(
    ("file", "text"),
    [("jobs/team/GOOD.yaml", "type: generic\noutput: x"), ("functions/f.py", "def f(): return 1")],
)
def test_a_name_that_is_taken(project, export, file, text):
    project.write(file, text)
    assert f"already taken by {file}" in refusal(project, export)


def test_a_folder_that_is_no_export(project, tmp_path):
    assert "is not a folder" in refusal(project, tmp_path / "missing")
    assert "is no export" in refusal(project, project.root)


@pytest.mark.parametrize("moved", [0, 1, 2, 3])
def test_ctrl_c_while_files_are_moved_in(project, export, monkeypatch, moved):
    replace, done = Path.replace, []

    def interrupted(source, target):
        if len(done) < moved:
            done.append(replace(source, target))
        if len(done) == moved:
            monkeypatch.setattr(Path, "replace", replace)
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    assert "Nothing was changed" in refusal(project, export, code=130)


def test_a_partial_import_can_be_finished_later(project, export):
    hook = {"prehook": "{{ call_proc('odd') }}{{ proj.later }}", "prehook_enable": True}
    write_export(export, job_definition_odd=job(retries=3), job_definition_caller=job(**hook))
    first = project.cli("import", export, "--partial", "--format", "json").json
    assert (first["files"], first["variables"]) == (["functions/f.py", "jobs/good.yml"], ["host"])
    left_out = [problem["file"] for problem in first["left_out"]]
    assert left_out == ["job_definition_caller.yaml", "job_definition_odd.yaml"]
    assert project.cli("check").code == 0

    write_export(export, job_definition_odd=job())
    assert project.cli("import", export).out.split() == ["jobs/caller.yml", "jobs/odd.yml"]
    assert "exists in the project already" in refusal(project, export)


def test_what_holds_nothing_for_us_is_noted(project, export):
    write_export(export, job_definition_other=job(modules=""), settings={"a": 1})
    outcome = project.cli("import", export)
    assert outcome.code == 0
    assert "unknown key 'modules' is empty" in outcome.err
    assert "settings.yaml:1: note: This file is not named" in outcome.err


def test_an_export_saved_on_windows(project, export):
    text = yaml.safe_dump(job()) + 'headers: |-\n  {"A":\n   "é"}\n'
    (export / "Job_Definition_Saved.YML").write_text(text, "utf-8-sig", newline="\r\n")
    assert project.cli("import", export).code == 0
    assert project.cli("preview", "saved", "--format", "json").json["headers"]["A"] == "é"
