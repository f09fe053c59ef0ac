"""The page's words for commands are found by pattern, so the messages must still say them."""

import ast
import re

import pytest

from snoweaver.console.remedies import REMEDIES, for_page
from tests.support import REPOSITORY


def as_text(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(getattr(part, "value", "") if is_text(part) else "x" for part in node.values)
    return node.value if is_text(node) else ""


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def test_each_remedy_has_a_message():
    files = [f for f in (REPOSITORY / "snoweaver").rglob("*.py") if f.name != "remedies.py"]
    sources = [
        text for file in files if re.search("snoweaver |--|name=value", text := file.read_text())
    ]
    texts = "\n".join(as_text(node) for source in sources for node in ast.walk(ast.parse(source)))
    assert [remedy.pattern for remedy in REMEDIES if not re.search(remedy.pattern, texts)] == []


@pytest.mark.parametrize(
    ("message", "words", "links"),
    [
        ("No. Run `snoweaver deploy --target prod`.", "No.", ["/deploy?target=prod"]),
        ("`snoweaver pipeline resume a` starts it.", "", ["/pipelines?name=a&target=local"]),
        ("It changed. Leave out --retry-last.", "It changed. Press Run now.", []),
        ("Cases that `snoweaver test` runs.", "Cases that the Tests tab runs.", []),
        ("Run `test --record` again.", "Run `snoweaver test --record` again in a terminal.", []),
        ("Run `snoweaver state reset a`.", "Run `snoweaver state reset a` in a terminal.", []),
    ],
)
def test_a_command_becomes_a_control(message, words, links):
    text, found = for_page(message)
    assert (text, list(found.values())) == (words, links)
