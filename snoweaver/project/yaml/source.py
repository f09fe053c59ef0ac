"""Reads YAML as it was typed, and remembers where each value stands.

Keys are always text. Values are dicts, lists, None and text; `scalars.Unquoted` marks the text that
could also be a number or a boolean, and the models decide which it is.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import yaml

from snoweaver.errors import Problem, ProjectError
from snoweaver.project.report import Report
from snoweaver.project.wording import describe
from snoweaver.project.yaml.mistakes import MAX_DEPTH, TOO_DEEP, UNQUOTED_TEMPLATE, diagnose
from snoweaver.project.yaml.scalars import read_unquoted

# Both limits count an alias at its expanded size.
MAX_VALUES = 250_000
MAX_CHARACTERS = 16_000_000
_MAX_REPAIRS = 20

# The keys and list indexes that lead to a value.
KeyPath = tuple[str | int, ...]


@dataclass(slots=True)
class Node:
    """A value and its place in the text. An alias shares its children with its anchor."""

    value: Any
    start: int
    end: int
    # A scalar's quote or block sign, "flow", "block" or "alias". Empty for an unquoted scalar.
    style: str = ""
    children: dict[Any, "Node"] = field(default_factory=dict)
    # The keys that are written in this mapping. A merged key is only among the children.
    keys: dict[str, "Node"] = field(default_factory=dict)
    # What stands after `<<:`.
    merged: "Node | None" = None
    depth: int = 1


@dataclass
class Document:
    """One YAML file. `file` is its path from the project's root."""

    file: str
    text: str
    root: Node

    @property
    def data(self) -> Any:
        return self.root.value

    def has(self, *path: str | int) -> bool:
        """Whether the file gives this key a value."""
        trail = self.trail(path)
        return len(trail) > len(path) and trail[-1].value is not None

    def trail(self, path: KeyPath) -> list[Node]:
        """The nodes from the root to `path`, as far as they exist."""
        nodes = [self.root]
        for part in path:
            if part not in nodes[-1].children:
                break
            nodes.append(nodes[-1].children[part])
        return nodes

    def line(self, path: KeyPath = ()) -> int:
        """The line of a key or a list item, or of its nearest parent if it is absent."""
        nodes = self.trail(path)
        if len(nodes) == 1:
            return self.line_at(self.root.start) if self.data else 1
        key = nodes[-2].keys.get(str(path[len(nodes) - 2]))
        return self.line_at((key or nodes[-1]).start)

    def line_within(self, path: KeyPath, text_line: int, near: str = "") -> int:
        """The file's line for a line of the text at `path`, where the word `near` stands."""
        node = self.trail(path)[-1]
        if not isinstance(node.value, str) or node.style == "alias":
            return self.line(path)
        first = self.line_at(node.start)
        written = self.text[node.start : node.end].rstrip().split("\n")
        if node.style == "|":
            return first + min(text_line, len(written) - 1)
        # Other styles fold lines, so count the visible characters up to the place instead.
        lines = node.value.split("\n")
        here = "".join(lines[text_line - 1 : text_line])
        before = _visible("".join(lines[: text_line - 1]) + here[: max(here.find(near), 0)])
        before += node.style in ("'", '"')
        for number, line in enumerate(written):
            if number or node.style != ">":
                before -= _visible(line)
                if before < 0:
                    return first + number
        return first + len(written) - 1

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def problem(
        self, path: KeyPath, cause: str, remedy: str = "", *, text_line: int = 0, near: str = ""
    ) -> Problem:
        """A problem at a key. With `text_line`, at that line of the key's text."""
        line = self.line_within(path, text_line, near) if text_line else self.line(path)
        return Problem(self.file, line, cause, remedy, dotted(path))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]


def dotted(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def read_yaml(file: str, text: str, report: Report) -> Document | None:
    """Parse `text`, reporting each mistake. None if too little of it could be understood."""
    for _ in range(_MAX_REPAIRS):
        reader = _NodeBuilder(file, text)
        try:
            document = reader.read()
        except _TooLarge as error:
            report.error(error.problem)
            return None
        except yaml.YAMLError as error:
            # Reading on from a repaired copy lets the file's other mistakes show in the same run.
            problem, repaired = diagnose(file, text, error)
            if problem:
                report.error(problem)
            if repaired is None:
                report.problems += reader.problems
                return None
            text = repaired
        else:
            report.problems += reader.problems
            return document
    report.error(Problem(file, 1, "This file has more mistakes.", "Mend these, and check again."))
    return None


def parse_yaml(file: str, text: str) -> Document:
    """Like `read_yaml`, but any mistake raises a ProjectError."""
    report = Report()
    document = read_yaml(file, text, report)
    if document is None or report.problems:
        raise ProjectError(report.problems)
    return document


def _visible(text: str) -> int:
    return sum(map(len, text.split()))


class _TooLarge(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class _NodeBuilder:
    """Builds nodes from the parser's events, which lets it stop as soon as a limit is passed."""

    def __init__(self, file: str, text: str) -> None:
        self.document = Document(file, text, Node(None, 0, 0))
        self.problems: list[Problem] = []
        self._events: Iterator[Any] = yaml.parse(
            text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        )
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = self._characters = 0

    def read(self) -> Document:
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            node = self._node(next(self._events), ())
            if self.document.data is None:
                self.document.root = node
            elif node.value is not None:
                cause = "A second YAML document starts here."
                self._note(node.start, (), cause, "Remove the `---`, or split the file.")
        return self.document

    def _node(self, event: Any, path: KeyPath) -> Node:
        node = Node(None, event.start_mark.index, event.end_mark.index)
        values, characters = self._values, self._characters
        self._values += 1
        self._check_limits(node, path)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), node, path)
        if isinstance(event, yaml.ScalarEvent):
            node.style = event.style or ""
            node.value = event.value if node.style or event.tag else read_unquoted(event.value)
            self._characters += len(event.value)
        else:
            node.style = "flow" if event.flow_style else "block"
            fill = self._mapping if isinstance(event, yaml.MappingStartEvent) else self._list
            fill(node, path)
            node.depth += max((child.depth for child in node.children.values()), default=0)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            cause = f"YAML reads {describe(event.tag)} as a tag, and tags are not supported."
            self._note(node.start, path, cause, "Remove it, or put the value in quotes.")
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = (node, *size)
        return node

    def _alias(self, name: str, place: Node, path: KeyPath) -> Node:
        place.style = "alias"
        if name not in self._anchors:
            place.value = f"*{name}"
            cause = f"`*{name}` refers to an anchor, but no `&{name}` ends before it."
            self._note(place.start, path, cause, "Define the anchor, or put the value in quotes.")
            return place
        anchor, values, characters = self._anchors[name]
        place.value, place.children, place.depth = anchor.value, anchor.children, anchor.depth
        self._values += values
        self._characters += characters
        self._check_limits(place, path)
        return place

    def _list(self, node: Node, path: KeyPath) -> None:
        for index, event in enumerate(self._until_end(node)):
            node.children[index] = item = self._node(event, (*path, index))
            node.end = item.end
        node.value = [child.value for child in node.children.values()]

    def _mapping(self, node: Node, path: KeyPath) -> None:
        has_structured_key, noted = False, len(self.problems)
        for event in self._until_end(node):
            key = self._node(event, (*path, ""))
            name = event.value if isinstance(event, yaml.ScalarEvent) else str(key.value)[:200]
            child = self._node(next(self._events), (*path, name))
            node.end = child.end
            if isinstance(key.value, dict | list):
                has_structured_key = True
            elif node.style == "flow" and ":" not in self.document.text[key.end : child.end]:
                # YAML would take `{a:1}` or `{q: one, two}` for keys whose value is null.
                remedy = "Put a space after each colon, and quotes around a value with a comma."
                self._note(
                    key.start, path, f"{describe(name)} is read as a key with no value.", remedy
                )
            elif name in node.keys:
                first = self.document.line_at(node.keys[name].start)
                cause = f"The key {describe(name)} is repeated; it is on line {first} too."
                self._note(key.start, (*path, name), cause, "Keep one of them.")
            elif name == "<<" and not key.style:
                node.keys[name], node.merged = key, child
                self._merge(node, child, path)
            else:
                node.keys[name], node.children[name] = key, child
        node.value = {name: child.value for name, child in node.children.items()}
        if has_structured_key:
            # This is unquoted text, not a mapping, so mistakes inside it are not reported.
            if node.style == "flow":
                del self.problems[noted:]
            self._refuse_structured_key(node, path)

    def _merge(self, node: Node, source: Node, path: KeyPath) -> None:
        for mapping in source.children.values() if isinstance(source.value, list) else [source]:
            if not isinstance(mapping.value, dict):
                cause = f"`<<` merges mappings, not {describe(mapping.value)}."
                self._note(source.start, path, cause, "Write `<<: *anchor`.")
                continue
            for name, child in mapping.children.items():
                node.children.setdefault(name, child)

    def _refuse_structured_key(self, node: Node, path: KeyPath) -> None:
        written = self.document.text[node.start : node.end]
        if written.startswith("{{"):
            node.value, node.children, node.keys, node.style = written, {}, {}, ""
            self._note(node.start, path, *UNQUOTED_TEMPLATE)
        else:
            cause = "A key here is a list or a mapping."
            self._note(node.start, path, cause, "Put the key in quotes.")

    def _until_end(self, node: Node) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                if node.style == "flow" and event.end_mark:
                    node.end = event.end_mark.index
                return
            yield event

    def _check_limits(self, node: Node, path: KeyPath) -> None:
        if len(path) + node.depth > MAX_DEPTH:
            cause, _ = TOO_DEEP
        elif self._values > MAX_VALUES:
            cause = f"The file holds more than {MAX_VALUES:,} values, with aliases expanded."
        elif self._characters > MAX_CHARACTERS:
            cause = f"The file has more than {MAX_CHARACTERS:,} characters, with aliases expanded."
        else:
            return
        line = self.document.line_at(node.start)
        remedy = "Move large data to stage_assets/."
        raise _TooLarge(Problem(self.document.file, line, cause, remedy))

    def _note(self, offset: int, path: KeyPath, cause: str, remedy: str) -> None:
        line = self.document.line_at(offset)
        self.problems.append(Problem(self.document.file, line, cause, remedy, dotted(path)))
