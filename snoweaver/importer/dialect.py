"""Rewrites the original's templates where ours have other names or stricter rules."""

import re
from collections.abc import Collection, Iterator

from snoweaver.editing.template_tokens import TemplateToken
from snoweaver.importer.tokens import Edit, edited, tokens_of
from snoweaver.runtime.templates import analyse

_NEW_NAMES = {"vars": "_vars", "proj": "_proj", "secrets": "_secrets", "_status": "_status_code"}
# `check` knows the keys of these, so only deeper ones can be missing.
_DECLARED = ("_vars", "_proj", "_secrets", "loop")
_BEFORE_TEST = ("if", "elif", "not", "and", "or")
_AFTER_TEST = ("and", "or", "else", "==", "!=")
_PATH = re.compile(r"n(?:\.n|\[[si]\])+")
_SYMBOLS = {"name": "n", "string": "s", "integer": "i"}


def translate(source: str, defined: Collection[str] = ()) -> str:
    """`defined` holds the names that the author gave to something outside this template."""
    source = edited(source, _renamings(source, _NEW_NAMES.keys() - defined))
    return edited(source, _fallbacks(tokens_of(source)))


def _renamings(source: str, old_names: Collection[str]) -> Iterator[Edit]:
    found = [t for t in tokens_of(source) if t.kind == "name" and t.text in old_names]
    # An analysis gives the line of each free name but no column, so put each on its own line.
    one_line = re.sub(r"[\r\n]", " ", source)
    spread = edited(one_line, (Edit(token.start, token.start, "\n") for token in found))
    free = {(use.line, use.name) for use in analyse(spread).names}
    for line, token in enumerate(found, 2):
        if (line, token.text) in free:
            yield Edit(token.start, token.end, _NEW_NAMES[token.text])


def _fallbacks(tokens: list[TemplateToken]) -> Iterator[Edit]:
    """Keeps `{% if _response.error %}` false without that key, where we would raise an error."""
    # One character for each token, so that a pattern can find paths such as `a.b['c']`.
    shape = "".join(
        token.text[0] if token.kind == "operator" else _SYMBOLS.get(token.kind, " ")
        for token in tokens
    )
    for path in _PATH.finditer(shape):
        before, root, after = tokens[path.start() - 1], tokens[path.start()], tokens[path.end()]
        if root.text in _DECLARED and path[0] in ("n.n", "n[s]"):
            continue
        is_tested = before.text in _BEFORE_TEST and (
            after.kind == "block_end" or after.text in _AFTER_TEST
        )
        if is_tested or (after.text == "or" and before.kind == "variable_begin"):
            end = tokens[path.end() - 1].end
            yield Edit(end, end, " | default(none)")
