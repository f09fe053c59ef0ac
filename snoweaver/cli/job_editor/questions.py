"""The kinds of question that the guided editor asks. Prompts go to stderr, like other messages."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import questionary
from prompt_toolkit.application import create_app_session, get_app
from prompt_toolkit.filters import to_filter
from prompt_toolkit.output import create_output

from snoweaver.cli.display.output import safe
from snoweaver.errors import SnoweaverError, UsageError

# Returns the error in an answer, or None.
Check = Callable[[str], str | None]

_MANY_CHOICES = 10


@contextmanager
def asking(alternative: str) -> Iterator[None]:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(f"There is no terminal to ask on, so nothing was changed. {alternative}")
    with create_app_session(output=create_output(sys.stderr)):
        yield


def ask_text(question: str, default: str = "", check: Check | None = None, hint: str = "") -> str:
    def validate(text: str) -> bool | str:
        try:
            message = check(text) if check else None
        except SnoweaverError as error:
            message = str(error)
        return safe(message).replace("\n", " ") if message else True

    is_long = "\n" in default
    prompt = questionary.text(
        safe(question),
        default,
        validate=validate,
        validate_while_typing=False,
        multiline=is_long,
        # Left on the screen, a hint would look like the answer.
        placeholder=lambda: [("fg:ansibrightblack", "" if get_app().is_done else hint)],
    )
    _wrap_errors(prompt)
    answer: str = prompt.unsafe_ask()
    return answer if is_long else answer.strip()


def ask_hidden(question: str) -> str:
    return str(questionary.password(safe(question)).unsafe_ask())


def ask_for_curl() -> str:
    """Hidden, since it may hold credentials. A line that ends in a continuation asks for more."""
    command = ask_hidden("Paste the command (it stays hidden):")
    while command.rstrip(" ").endswith(("\\", "^", "`")):
        command += "\n" + ask_hidden("...")
    return command


def ask_choice(question: str, choices: Mapping[str, str], default: Any = None) -> str:
    """`choices` maps each choice to a short note on it."""
    width, is_long = max(map(len, choices)), len(choices) > _MANY_CHOICES
    titled = [
        # A long list is searched by title, so its notes are shown below it instead.
        questionary.Choice(safe(choice), choice, description=safe(note) or None)
        if is_long
        else questionary.Choice(safe(f"{choice:<{width}}  {note}".rstrip()), choice)
        for choice, note in choices.items()
    ]
    prompt = questionary.select(
        safe(question),
        titled,
        default=default if default in choices else None,
        instruction="(type to search)" if is_long else " ",
        use_search_filter=is_long,
        use_jk_keys=not is_long,
    )
    return str(prompt.unsafe_ask())


def ask_yes(question: str, default: bool = False) -> bool:
    return bool(questionary.confirm(safe(question), default, auto_enter=False).unsafe_ask())


def _wrap_errors(prompt: questionary.Question) -> None:
    """An error is cut off after one line by default, which would hide its remedy."""
    for window in prompt.application.layout.find_all_windows():
        if window.height == 1 and not window.wrap_lines():
            window.height = None
            window.wrap_lines = window.dont_extend_height = to_filter(True)
