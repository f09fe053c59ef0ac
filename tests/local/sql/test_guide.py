import shlex

from tests.support import code_blocks, run_cli


def test_the_guides_example_prints_what_it_shows(project, monkeypatch):
    monkeypatch.chdir(project.root)
    commands, shown = code_blocks("docs/local-engine.md")
    for line in commands.text.splitlines():
        outcome = run_cli(*shlex.split(line)[1:])
        assert outcome.code == 0, outcome.err
    assert outcome.out.split() == shown.text.split()
