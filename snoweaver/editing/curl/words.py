"""Splits a pasted command into words, as bash or cmd.exe would. Nothing is run or expanded.

`shlex` knows neither `$'...'`, which browsers write, nor which `$NAME` the shell would expand.
No message here quotes the command, as it may hold a credential.
"""

import re
from itertools import pairwise

from snoweaver.errors import UsageError
from snoweaver.project.files import plain_text

MAX_LENGTH = 1_000_000

# Marks where the shell would put a variable's value. A real word cannot hold NUL.
SHELL_VARIABLE = re.compile(r"\0(\w+)\0")

_NAME = r"\$(?:\{(?P<braced>[A-Za-z_]\w*)\}|(?P<name>[A-Za-z_]\w*))"
_BASH = re.compile(
    rf"""(?P<joined>[\\`][ \t]*\n)
      | (?P<space>[\s\u00a0]+)
      | '(?P<single>[^']*)'
      | \$'(?P<escapes>(?:[^'\\]|\\.)*+)'
      | "(?P<double>(?:[^"\\]|\\.)*+)"
      | (?P<unclosed>['"])
      | \\(?P<escaped>.)
      | {_NAME}
      | (?P<computed>\$[({{]|`)
      | (?P<heredoc><<-?[ ]*(?P<quote>['"]?)(?P<mark>\w+)(?P=quote))
      | (?P<curly>[\u2018\u2019\u201c\u201d]|(?<=\s)[\u2013\u2014])
      | (?P<end>\||;|&&|(?<=\s)\d?>|&(?=\s|\Z))
      | (?P<plain>.)""",
    re.VERBOSE | re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf'\\\n|\\(?P<escaped>[$`"\\])|{_NAME}|(?P<computed>\$[({{]|`)')
_IN_HERE_DOCUMENT = re.compile(_IN_DOUBLE_QUOTES.pattern.replace('"', ""))
_C_ESCAPE = re.compile(
    rb"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|([0-7]{1,3})|(.))",
    re.DOTALL,
)
_C_LETTERS = dict(zip(b"abefnrtv\\'\"?", b"\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_CMD_MARKS = re.compile(r'\A\S+\s+(?:-\S+\s+)*\^"|\s\^[ \t]*\n\s*[-"^]')
_CARETS = re.compile(r"\^[ \t]*\n(\n?)|\^(.)")
_CARETS_OUTSIDE_QUOTES = re.compile(rf'"[^"\n]*"|{_CARETS.pattern}')
# Browsers write a caret before each sign. Inside plain quotes, cmd.exe and bash would both keep it.
_CARET_IN_QUOTES = re.compile(r""""[\w\s:=+~'/.,?;()*`&-]*\^[^\w\s:=+~'/.,?;()*`"-]""")
_CMD_WORD = re.compile(r'(?:"(?:[^"\\]|\\.|"")*+"|\\"|[^\s"])++|(")', re.DOTALL)


def split_command(command: str) -> list[str]:
    """The words of the first command. What it is piped or redirected into is dropped."""
    if len(command) > MAX_LENGTH:
        raise UsageError("The curl command is longer than 1 MB. Send a large body from a file.")
    text = re.sub(r"\A(?:\s|#.*)*+(?:[$%>] +)?", "", plain_text(command)).rstrip()
    _require_text(text)
    is_cmd = _CMD_MARKS.search(text) or _doubles_its_quotes(text)
    return _split_cmd(text) if is_cmd else _split_bash(text)


def _doubles_its_quotes(text: str) -> bool:
    """Whether `""` stands for a quote, as in Firefox's form for Windows. bash would drop it."""
    kinds = [found.lastgroup for found in _BASH.finditer(text)]
    if ("double", "double") not in pairwise(kinds) or {"single", "joined", "heredoc"} & {*kinds}:
        return False
    if re.search(rf"(?<!\\){_NAME}", text):
        raise _ambiguous()
    return True


def _split_bash(text: str) -> list[str]:
    words: list[list[str]] = []
    is_open, position, body = False, 0, "@-"
    while found := _BASH.match(text, position):
        kind, position = found.lastgroup, found.end()
        if kind == "double" and not is_open and _CARET_IN_QUOTES.match(found[0]):
            raise _ambiguous()
        if kind == "single" and "^&" in found[0] and not re.search(r"(?<!\^)&", found[0]):
            raise _ambiguous()
        if kind == "end":
            if re.search(r"\bcurl\s", text[position:]):
                raise UsageError("There is more than one curl command. Give one for each job.")
            break
        if kind == "unclosed":
            raise _unclosed()
        if kind == "curly":
            raise UsageError(
                "The curl command has a curly quote or a long dash, as word processors write them. "
                "Type ', \" or - in its place."
            )
        if kind == "heredoc":
            body, text = _here_document(found)
        elif kind == "space":
            is_open = False
        elif found[0] == "#" and not is_open:
            position = (text + "\n").index("\n", position)
        elif kind != "joined":
            if not is_open:
                words.append([])
            words[-1].append(_piece(found))
            is_open = True
    return [body if word == "@-" else word for word in map("".join, words)]


def _here_document(opening: re.Match[str]) -> tuple[str, str]:
    """The text that `<<END` feeds to curl, and the command without it."""
    lines = re.compile(rf"(?<!\\)\n(.*?\n)[ \t]*{opening['mark']}[ \t]*$", re.DOTALL | re.MULTILINE)
    found = lines.search(opening.string, opening.end())
    if not found:
        raise UsageError("The curl command's << text has no closing line. Paste all of it.")
    body = found[1] if opening["quote"] else _IN_HERE_DOCUMENT.sub(_piece, found[1])
    return body, opening.string[: found.start()]


def _piece(found: re.Match[str]) -> str:
    kind = found.lastgroup
    if kind == "computed":
        raise UsageError(
            "The curl command has a part that the shell computes, with $(...), ${...} or "
            "backquotes. Put its result, or a plain $NAME, in its place."
        )
    if kind in ("braced", "name"):
        return f"\0{found[kind]}\0"
    if kind == "double":
        return _IN_DOUBLE_QUOTES.sub(_piece, found[kind])
    if kind == "escapes":
        text = _C_ESCAPE.sub(_unescaped, found[kind].encode()).decode(errors="surrogateescape")
        return _require_text(text)
    return found[kind] if kind else ""


def _unescaped(found: re.Match[bytes]) -> bytes:
    byte, short, long, octal, letter = found.groups()
    if short or long:
        return chr(min(int(short or long, 16), 0x10FFFF)).encode(errors="surrogatepass")
    if letter:
        return bytes([_C_LETTERS[letter[0]]]) if letter[0] in _C_LETTERS else found[0]
    return bytes([int(byte, 16) if byte else int(octal, 8) % 256])


def _split_cmd(text: str) -> list[str]:
    """cmd.exe takes the carets out first. The program then reads the quotes."""
    # A browser that escapes its quotes means every caret as an escape.
    carets = _CARETS if re.search(r'\s\^"', text) else _CARETS_OUTSIDE_QUOTES
    plain = carets.sub(_without_caret, text)
    words = []
    for found in _CMD_WORD.finditer(plain):
        if found[1]:
            raise _unclosed()
        word = "" if found[0] == '""' else found[0]
        words.append(re.sub(r'\\(["\\$`])|(?<=.)"(")|"', lambda m: m[1] or m[2] or "", word))
    return words


def _without_caret(found: re.Match[str]) -> str:
    if _CARET_IN_QUOTES.match(found[0]):
        raise _ambiguous()
    return found[0] if found[0][0] == '"' else found[2] or found[1]


def _require_text(text: str) -> str:
    if re.search(r"[\0\ud800-\udfff]", text):
        raise UsageError(
            "The curl command holds bytes that are not UTF-8 text. "
            "Save a binary body as a file, and name it with --data-binary @FILE."
        )
    return text


def _unclosed() -> UsageError:
    return UsageError("The curl command has a quote that is never closed. Paste all of it.")


def _ambiguous() -> UsageError:
    return UsageError(
        'The curl command has a ^ or a "" that may be an escape for Windows or part of a value. '
        "Copy it as cURL for bash (POSIX), or take the escapes out and use 'single quotes'."
    )
