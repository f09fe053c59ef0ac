"""Finds out how a POSIX shell or bash would read each slot in a command."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

# Stands for a value. No command can hold it.
SLOT = "\0"
WORD_BREAKS = " \t\n;&|()<>"


class ShellPosition(Enum):
    BARE = "outside quotes"
    SINGLE = "in single quotes"
    DOUBLE = "in double quotes"
    COMMENT = "in a comment"
    # Quoting cannot keep a value literal in the rest.
    BACKTICKS = "inside backticks; use $(...) instead"
    ANSI = "inside $'...'; use plain quotes instead"
    PARAMETER = "inside ${...}; assign it to a shell variable first"
    ARITHMETIC = "in shell arithmetic or an array index, unless it is a number"
    DESCRIPTOR = "after >& or <&, unless it is a number"
    HEREDOC = "in a here-document; pipe it in instead: printf %s {{ value }} | command"
    UNKNOWN = "after quoting that shells read in different ways; move it earlier, or simplify"


_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|()<>'"\\])+)""")
_DELIMITER_QUOTING = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""")
_SINGLE = re.compile(r"'[^']*'?")
_SINGLE_WITH_SYNTAX = re.compile(r"""'[^']*[][(){}"`$\\]""")
_ANSI = re.compile(r"\$'(?:\\.|[^'\\])*'?", re.DOTALL)
_BACKTICKS = re.compile(r"`(?:\\.|[^`\\])*`?", re.DOTALL)
_LINE = re.compile(r"[^\n]*")
_CONTINUED_LINE = re.compile(r"(?:\\.|[^\n])*", re.DOTALL)
_SIMPLE_EXPANSION = re.compile(
    r"""\\.|\$\(\([^()'"`]*\)\)|\$\{[^{}('"`]*\}|`[^`\\]*`"""
    r"""|\$\((?:[^()'"`#\\<{]|'[^']*'|"[^"`(\\]*")*\)"""
)
_CASE = re.compile(r"case\s")
_INDEXED_ASSIGNMENT = re.compile(r"(?:\w+\[|\[(?![\s[]))(?=[^\n]*?\]\+?=)")
_DESCRIPTOR = re.compile(r"[<>]&[ \t]*[^\s;&|()<>]*")
# Bash evaluates both sides of these as arithmetic, quoted or not.
_TEST = re.compile(r"\[\[\s.*?\s\]\]", re.DOTALL)
_NUMERIC_COMPARISON = re.compile(
    r"""(?=((?:"[^"]*"|\S)+\s+-(?:eq|ne|[lg][te])\s+(?:"[^"]*"|\S)+))"""
)


@dataclass
class _Heredoc:
    delimiter: str
    strips_tabs: bool
    is_quoted: bool

    def is_ambiguous(self, line: str) -> bool:
        """Whether this line makes dash and bash disagree about where the document ends."""
        line = line.replace("\\\n", "")
        if re.fullmatch(rf"\t*{re.escape(self.delimiter)}(\s*\).*)?", line):
            return True
        unfinished = _SIMPLE_EXPANSION.sub("", line)
        return not self.is_quoted and any(mark in unfinished for mark in ("$(", "${", "`"))


@lru_cache(maxsize=256)
def places(command: str) -> dict[int, tuple[ShellPosition, str]]:
    """For each slot's index: its place, and the `$` or backslash before it that would act on it."""
    return _Scanner(command).found


class _Scanner:
    def __init__(self, command: str) -> None:
        self.found: dict[int, tuple[ShellPosition, str]] = {}
        self._text = command
        self._at = 0
        self._heredocs: list[_Heredoc] = []
        self._commands(nested=False)
        for test in _TEST.finditer(command):
            for comparison in _NUMERIC_COMPARISON.finditer(command, *test.span()):
                self._mark(*comparison.span(1), ShellPosition.ARITHMETIC)

    def _sees(self, *prefixes: str) -> bool:
        return self._text.startswith(prefixes, self._at)

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self._text, self._at)

    def _mark(self, start: int, end: int, place: ShellPosition) -> None:
        while (start := self._text.find(SLOT, start, end)) >= 0:
            self.found[start] = (place, "")
            start += 1

    def _skip(self, pattern: re.Pattern[str], place: ShellPosition) -> str:
        match = self._match(pattern)
        assert match
        self._mark(*match.span(), place)
        self._at = match.end()
        return match[0]

    def _give_up(self) -> None:
        """Shells read what follows in different ways, so no later slot may hold text."""
        self._mark(self._at, len(self._text), ShellPosition.UNKNOWN)
        self._at = len(self._text)

    def _commands(self, nested: bool) -> None:
        """Read to the end, or to the `)` of a substitution."""
        depth, starts_word = 0, True
        descriptors = []
        while self._at < len(self._text):
            char = self._text[self._at]
            if self._sees("\\\n"):
                if not starts_word or self._text[self._at - 1] in "<(":
                    self._check_continuation()
                self._at += 2
                continue
            if starts_word and char == "#":
                self._skip(_LINE, ShellPosition.COMMENT)
            elif starts_word and nested and self._match(_CASE):
                self._give_up()  # Its patterns end in a `)` that closes nothing.
            elif starts_word and (match := self._match(_INDEXED_ASSIGNMENT)):
                self._enclosed(len(match[0]), "[]", ShellPosition.ARITHMETIC)
            elif self._sees("(("):
                self._enclosed(1, "()", ShellPosition.ARITHMETIC)
            elif self._sees("<<<"):
                self._at += 3
            elif self._sees("<<"):
                self._open_heredoc()
            elif self._sees("<(", ">("):
                self._substitution()
                char = "$"
            elif char == "'":
                self._skip(_SINGLE, ShellPosition.SINGLE)
            elif self._sees("$'"):
                if "\\'" in self._skip(_ANSI, ShellPosition.ANSI):
                    self._give_up()  # dash ends the string there, and bash does not.
            elif char == '"':
                self._double_quotes()
            elif not self._expansion(ShellPosition.BARE):
                if match := self._match(_DESCRIPTOR):
                    descriptors.append(match.span())
                self._at += 1
                depth += (char == "(") - (char == ")")
                if char == "\n":
                    self._heredoc_bodies()
                elif nested and depth < 0:
                    break
            starts_word = char in WORD_BREAKS
        for span in descriptors:
            self._mark(*span, ShellPosition.DESCRIPTOR)  # Bash expands that word twice.

    def _check_continuation(self) -> None:
        """A line break in the middle of an operator hides it from this scanner."""
        before, after = self._text[self._at - 1], self._text[self._at + 2 : self._at + 3]
        if before in "$<(" and not after.isspace():
            self._give_up()

    def _double_quotes(self) -> None:
        self._at += 1
        while self._at < len(self._text) and not self._sees('"'):
            if self._sees("$\\\n"):
                self._give_up()
            elif not self._expansion(ShellPosition.DOUBLE):
                self._at += 1
        self._at += 1

    def _expansion(self, place: ShellPosition) -> bool:
        """Read what means the same in and out of double quotes, if any of it comes next."""
        if self._sees(SLOT):
            self.found[self._at] = (place, "")
            self._at += 1
        elif self._sees("\\" + SLOT, "$" + SLOT):
            self.found[self._at + 1] = (place, self._text[self._at])
            self._at += 2
        elif self._sees("\\", "$$"):
            self._at += 2
        elif self._sees("`"):
            self._skip(_BACKTICKS, ShellPosition.BACKTICKS)
        elif self._sees("$(("):
            self._enclosed(2, "()", ShellPosition.ARITHMETIC)
        elif self._sees("$["):
            self._enclosed(2, "[]", ShellPosition.ARITHMETIC)
        elif self._sees("${"):
            self._enclosed(
                2, "{}", ShellPosition.PARAMETER, in_quotes=place is not ShellPosition.BARE
            )
        elif self._sees("$("):
            self._substitution()
        else:
            return False
        return True

    def _substitution(self) -> None:
        self._at += 2
        outer, self._heredocs = self._heredocs, []
        self._commands(nested=True)
        if self._heredocs:
            self._give_up()
        self._heredocs = outer

    def _enclosed(
        self, opening: int, brackets: str, place: ShellPosition, in_quotes: bool = True
    ) -> None:
        start, depth = self._at, 1
        self._at += opening
        while depth and self._at < len(self._text):
            char = self._text[self._at]
            if char == '"':
                self._double_quotes()
            elif char == "'":
                # Within double quotes, shells disagree on whether ' protects these characters.
                if in_quotes and self._match(_SINGLE_WITH_SYNTAX):
                    self._give_up()
                else:
                    self._skip(_SINGLE, place)
            elif not self._expansion(place if in_quotes else ShellPosition.BARE):
                # The first } ends ${...}, whatever { came before it.
                depth += (char == brackets[0] != "{") - (char == brackets[1])
                self._at += 1
        self._mark(start, self._at, place)

    def _open_heredoc(self) -> None:
        match = self._match(_HEREDOC)
        if not match or SLOT in match[0]:
            self._give_up()
            return
        delimiter = _DELIMITER_QUOTING.sub(lambda m: m[1] or m[2] or m[3] or "", match[2])
        self._heredocs.append(_Heredoc(delimiter, bool(match[1]), delimiter != match[2]))
        self._at = match.end()

    def _heredoc_bodies(self) -> None:
        for heredoc in self._heredocs:
            while self._at < len(self._text):
                line = self._skip(
                    _LINE if heredoc.is_quoted else _CONTINUED_LINE, ShellPosition.HEREDOC
                )
                self._at += 1
                line = line.lstrip("\t") if heredoc.strips_tabs else line
                if line == heredoc.delimiter:
                    break
                if heredoc.is_ambiguous(line):
                    self._give_up()
        self._heredocs = []
