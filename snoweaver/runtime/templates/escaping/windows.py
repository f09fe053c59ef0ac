"""Values in a command for cmd.exe or PowerShell. What neither can quote safely is refused."""

import re
from collections.abc import Callable, Sequence

from ...errors import JobError
from ..text import VERBATIM, Part, text_of
from .shell import array_words, command_pieces, is_array

# Means itself to cmd.exe, PowerShell and a POSIX shell alike, inside quotes or not.
_PLAIN = re.compile(r"[\w./:+-]+")
# cmd.exe expands % and ! even inside quotes, and has no escape for a quote there.
_NOT_FOR_CMD = re.compile(r'["%!\x00-\x1f]')
# The server wraps a PowerShell command in double quotes.
_NOT_FOR_POWERSHELL = re.compile(r'["\x00-\x1f]')
_CMD_CLOSED = re.compile(r'(?:[^"^]|\^.|"[^"]*")*', re.DOTALL)
# PowerShell takes typographic quotes for plain ones.
_SINGLE, _DOUBLE = "'\u2018-\u201b", '"\u201c-\u201e'
_POWERSHELL_CLOSED = re.compile(
    rf"(?:[^{_SINGLE}{_DOUBLE}`#]|`.|(?<!@)[{_SINGLE}][^{_SINGLE}]*[{_SINGLE}]"
    rf"|(?<!@)[{_DOUBLE}](?:[^{_DOUBLE}`(]|`.)*[{_DOUBLE}])*",
    re.DOTALL,
)

# Given a value, the command before it, and the character after it.
Quote = Callable[[str, str, str], str]


def write_unquoted(parts: Sequence[Part]) -> str:
    """For a Windows server whose shell is not known."""

    def refuse(value: str, before: str, after: str) -> str:
        raise JobError(
            "a value needs quoting, and this server runs Windows, where that depends on the shell. "
            "Set `shell` to cmd, powershell or posix."
        )

    return _write(parts, refuse)


def write_cmd(parts: Sequence[Part]) -> str:
    return _write(parts, _quote_for_cmd)


def write_powershell(parts: Sequence[Part]) -> str:
    return _write(parts, _quote_for_powershell)


def _write(parts: Sequence[Part], quote: Quote) -> str:
    pieces = list(command_pieces(parts))
    command = ""
    for index, piece in enumerate(pieces):
        if piece.origin in VERBATIM:
            command += piece.text
            continue
        values = array_words(piece) if is_array(piece) else [piece.content]
        following = text_of(pieces[index + 1 : index + 2])[:1]
        before = command
        for number, value in enumerate(values, 1):
            after = following if number == len(values) else " "
            command += value if _PLAIN.fullmatch(value) else quote(value, before, after)
            if number < len(values):
                command, before = command + " ", before + " "
    # A YAML block ends in a line break, which is no part of the command.
    return command.rstrip("\n")


def _quote_for_cmd(value: str, before: str, after: str) -> str:
    if found := _NOT_FOR_CMD.search(value):
        raise JobError(f"cmd.exe cannot be given a value that holds {found[0]!r}.")
    unclosed = _unclosed(_CMD_CLOSED, before)
    if unclosed == "^":
        raise JobError("a value that needs quoting cannot follow ^.")
    # A program reads backslashes before a quote in pairs.
    if not unclosed or after == '"':
        value += "\\" * (len(value) - len(value.rstrip("\\")))
    if unclosed:
        return value
    return "\\" * (len(before) - len(before.rstrip("\\"))) + f'"{value}"'


def _quote_for_powershell(value: str, before: str, after: str) -> str:
    if found := _NOT_FOR_POWERSHELL.search(value):
        raise JobError(f"PowerShell cannot be given a value that holds {found[0]!r}.")
    doubled = re.sub(f"[{_SINGLE}]", r"\g<0>\g<0>", value)
    unclosed = _unclosed(_POWERSHELL_CLOSED, before)
    if unclosed.startswith("'") and not before.removesuffix(unclosed).endswith("@"):
        return doubled
    if unclosed or before[-1:] not in " \t\n(,=" or after not in " \t\n),;|":
        raise JobError(
            "for PowerShell, a value that needs quoting must be a word of its own, or stand "
            "between single quotes."
        )
    return f"'{doubled}'"


def _unclosed(closed: re.Pattern[str], command: str) -> str:
    """The end of a command, from the quote or escape that is still open."""
    found = closed.match(command)
    return command[found.end() if found else 0 :]
