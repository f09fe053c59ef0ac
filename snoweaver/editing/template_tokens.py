"""Jinja's tokens with their offsets, so that an edit never lands in plain text or a comment."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError


class TemplateToken(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


@cache
def plain_jinja() -> Environment:
    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
    return Environment(extensions=extensions, keep_trailing_newline=True)


def tokenize(source: str) -> list[TemplateToken]:
    """The tokens up to any syntax error, without the white space inside tags."""
    # Jinja would shorten \r\n, and every later offset would be wrong.
    lexed, tokens, end = source.replace("\r", " "), [], 0
    with suppress(TemplateSyntaxError):
        for _, kind, text in plain_jinja().lex(lexed):
            # The lexer drops the space that a `-` trims, so each token is looked for.
            start = lexed.index(text, end)
            end = start + len(text)
            if kind != "whitespace":
                tokens.append(TemplateToken(kind, source[start:end], start, end))
    return tokens
