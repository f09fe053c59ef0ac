"""Changes values in YAML text by splicing it, so that all else stays exactly as it was typed."""

import re
from contextlib import suppress
from typing import Any

from snoweaver.errors import ProjectError, UsageError
from snoweaver.project.wording import describe
from snoweaver.project.yaml.scalars import read_unquoted, typed
from snoweaver.project.yaml.source import KeyPath, Node, dotted, parse_yaml
from snoweaver.project.yaml.writer import block, entry_lines, flow, indented

Key = str | KeyPath

_DASH = re.compile(r"(?:\s|#.*|&\S+)*+-")


def parse_value(text: str) -> Any:
    """A value as typed on a command line. Only `[...]` and `{key: ...}` are read as YAML."""
    if re.match(r"\s*(\[|\{(?![{%#]))", text):
        with suppress(ProjectError):
            return parse_yaml("value", text).data
        return text
    return read_unquoted(text) if text else text


def with_value(text: str, key: Key, value: Any, file: str = "YAML") -> str:
    """`text` with a key set. A mapping or list there is changed only where it differs.

    An empty key stands for the whole file. `text` must have plain line ends and no BOM.
    """
    editor = _Editor(file, text)
    path = editor.resolve(key)
    editor.set(path, value)
    nodes = editor.document.trail(path)
    if len(nodes) <= len(path) or not _same(nodes[-1].value, value):
        raise editor.refusal(path)
    return editor.text


def without_value(text: str, key: Key, file: str = "YAML") -> str:
    editor = _Editor(file, text)
    editor.unset(editor.resolve(key))
    return editor.text


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return flow(typed(old)) == flow(typed(new))


def _copy_with(data: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    part, rest = path[0], path[1:]
    if isinstance(part, int) and isinstance(data, list):
        item = _copy_with(data[part] if part < len(data) else None, rest, value)
        return [*data[:part], item, *data[part + 1 :]]
    mapping = data if isinstance(data, dict) else {}
    return mapping | {part: _copy_with(mapping.get(part), rest, value)}


class _Editor:
    """Reads the text again after each splice, so positions are never stale."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text, self.document = file, text, parse_yaml(file, text)
        first_indent = re.search(r"^\w[^\n]*:[ ]*(?:#.*)?\n(?: *(?:#.*)?\n)*( +)\w", text, re.M)
        self._step = max(len(first_indent[1]), 2) if first_indent else 2

    def resolve(self, key: Key) -> KeyPath:
        """A dotted key as a path. A number picks a list's item, and a key may itself hold dots."""
        parts = [str(part) for part in (key.split(".") if key and isinstance(key, str) else key)]
        path: list[str | int] = []
        data = self.document.data
        while parts:
            if isinstance(data, list):
                if not parts[0].isdecimal() or int(parts[0]) > len(data):
                    raise UsageError(
                        f"`{dotted(path)}` is a list, with no item {describe(parts[0])}. "
                        f"Items count from 0, and {len(data)} adds one."
                    )
                path.append(index := int(parts.pop(0)))
                data = data[index] if index < len(data) else None
                continue
            if isinstance(data, str):
                raise UsageError(f"`{dotted(path)}` holds text, not keys. Set it as a whole.")
            data = data or {}
            spans = range(1, len(parts) + 1 if isinstance(key, str) else 2)
            taken = next((n for n in spans if ".".join(parts[:n]) in data), 1)
            path.append(".".join(parts[:taken]))
            data, parts = data.get(path[-1]), parts[taken:]
        return tuple(path)

    def refusal(self, path: KeyPath) -> UsageError:
        return UsageError(
            f"{self.file}:{self.document.line(path)}: `{dotted(path)}` cannot be changed "
            "without disturbing an anchor or the YAML around it. Edit the file by hand."
        )

    def set(self, path: KeyPath, value: Any) -> None:
        nodes = self.document.trail(path)
        # Only the order of `variables` has a meaning. Other keys stay where they are.
        may_reorder = path in ((), ("variables",))
        if len(nodes) > len(path) and _same(nodes[-1].value, value) and not may_reorder:
            return
        own = self._own_nodes(path)
        node, at, rest = own[-1], path[: len(own) - 1], path[len(own) - 1 :]
        updated = _copy_with(node.value, rest, value)
        is_open = node.style in ("block", "flow") and bool(node.children)
        if rest and is_open:
            self._append(at, rest[0], updated[rest[0]])
        elif is_open and updated and isinstance(node.value, dict) and isinstance(updated, dict):
            self._update_mapping(at, node.value, updated)
        elif is_open and updated and isinstance(node.value, list) and isinstance(updated, list):
            self._update_list(at, node.value, updated)
        else:
            self._replace(at, updated)

    def unset(self, path: KeyPath) -> None:
        nodes = self.document.trail(path)
        if len(nodes) <= len(path) or not path:
            return
        parent, own = nodes[-2], self._own_nodes(path)
        if len(own) <= len(path) or len(self._entries(parent)) == 1:
            items = {key: node.value for key, node in parent.children.items() if key != path[-1]}
            remaining = items if isinstance(parent.value, dict) else list(items.values())
            if len(own) >= len(path):
                self._replace(path[:-1], remaining)
            else:
                at = path[: len(own) - 1]
                self._replace(at, _copy_with(own[-1].value, path[len(at) : -1], remaining))
            return
        entries = self._entries(parent)
        index = list(entries).index(path[-1])
        start, end = entries[path[-1]]
        starts = [start for start, _ in entries.values()]
        shares_line = self.text[self._line_start(start) : start].strip()
        if parent.style == "block" and not shares_line:
            self._splice(path, self._line_start(start), self._line_end(end) + 1, "")
        elif index + 1 < len(starts):
            self._splice(path, start, starts[index + 1], "")
        else:
            self._splice(path, list(entries.values())[index - 1][1], end, "")

    def _own_nodes(self, path: KeyPath) -> list[Node]:
        """The nodes down to `path`. They stop at an alias or a merge, since its text is shared."""
        nodes = self.document.trail(path)
        for index, node in enumerate(nodes[:-1]):
            merged = isinstance(node.value, dict) and path[index] not in node.keys
            if node.style == "alias" or merged:
                return nodes[: index + 1]
        return nodes

    def _update_mapping(self, path: KeyPath, old: dict[str, Any], new: dict[str, Any]) -> None:
        for key, value in new.items():
            self.set((*path, key), value)
        for key in old:
            if key not in new:
                self.unset((*path, key))
        if path == ("variables",):
            self._reorder(path, new)

    def _update_list(self, path: KeyPath, old: list[Any], new: list[Any]) -> None:
        old = list(old)
        while len(old) > len(new):
            differing = (i for i, item in enumerate(new) if not _same(old[i], item))
            del old[index := next(differing, len(new))]
            self.unset((*path, index))
        for index, item in enumerate(new):
            self.set((*path, index), item)

    def _reorder(self, path: KeyPath, wanted: dict[str, Any]) -> None:
        node = self.document.trail(path)[-1]
        if list(node.value) == list(wanted):
            return
        if node.style != "block" or node.keys.keys() != wanted.keys():
            self._replace(path, wanted)
            return
        spans = {
            key: (self._comments_start(start), self._line_end(end))
            for key, (start, end) in self._entries(node).items()
        }
        text, position = "", 0
        for (start, end), key in zip(spans.values(), wanted, strict=True):
            text += self.text[position:start] + self.text[slice(*spans[key])]
            position = end
        self._splice(path, 0, position, text)

    def _append(self, path: KeyPath, key: str | int, value: Any) -> None:
        node = self.document.trail(path)[-1]
        name = str(key) if isinstance(node.value, dict) else None
        start, end = list(self._entries(node).values())[-1]
        column = start - self._line_start(start)
        if node.style == "flow":
            gap = " " if self.text[start - column : start].strip() else "\n" + " " * column
            item = flow(value) if name is None else f"{flow(name)}: {flow(value)}"
            self._splice(path, end, end, f",{gap}{item}")
        else:
            lines = indented(entry_lines(name, value, self._step), column)
            end = self._line_end(end)
            self._splice(path, end, end, "".join(f"\n{line}" for line in lines))

    def _replace(self, path: KeyPath, value: Any) -> None:
        nodes = self.document.trail(path)
        node = nodes[-1]
        if not path:
            whole = "".join(f"{line}\n" for line in block(value, self._step)[1])
            if node.value is None:
                gap = "\n" if self.text and not self.text.endswith("\n") else ""
                self._splice(path, len(self.text), len(self.text), gap + whole)
            else:
                self._splice(path, node.start, self._line_end(self._end(node)) + 1, whole)
            return
        parent, end = nodes[-2], self._end(node)
        found = re.match(r"&\S+", self.text[node.start : end])
        anchor = f" {found[0]}" if found and not self._starts_with_key(node) else ""
        if parent.style == "flow":
            gap = " " if node.start == end and self.text[end - 1] != " " else ""
            self._splice(path, node.start, end, gap + f"{anchor} {flow(value, node.style)}"[1:])
            return

        entry_start = self._entries(parent)[path[-1]][0]
        column = entry_start - self._line_start(entry_start)
        is_item = isinstance(parent.value, list)
        sign = entry_start if is_item else self.text.find(":", parent.keys[str(path[-1])].end, end)
        if sign < 0:
            raise self.refusal(path)
        after = sign + 1
        keeps_flow = node.style == "flow" and bool(node.children)
        head, lines = (flow(value), []) if keeps_flow else block(value, self._step, node.style)
        if head and not lines and "\n" not in self.text[after:end] and after < node.start < end:
            self._splice(path, node.start, end, f"{anchor} {head}"[1:])
            return
        comment = self._comment(after, end, node)
        if is_item and not (head or anchor):
            head, lines = lines[0], indented(lines[1:], column + 2)
        else:
            lines = indented(lines, column + self._step)
        first = f"{anchor} {head}".rstrip(" ") + comment
        self._splice(path, after, self._line_end(max(after, end)), "\n".join([first, *lines]))

    def _comment(self, after: int, end: int, node: Node) -> str:
        """The comment on an entry's first line, which stays when its value is replaced."""
        rest = self.text[after : self._line_end(after)]
        if node.style not in ("block", "|", ">") and node.start <= self._line_end(after):
            rest = self.text[max(after, end) : self._line_end(max(after, end))]
        found = re.fullmatch(r"(?:\s*[&|>]\S*)*(\s+#.*)", rest)
        return found[1] if found else ""

    def _starts_with_key(self, node: Node) -> bool:
        return any(key.start == node.start for key in node.keys.values())

    def _entries(self, node: Node) -> dict[str | int, tuple[int, int]]:
        """Where each key or dash that is written in a collection starts, and its value ends."""
        if isinstance(node.value, dict):
            return {
                name: (
                    self._key_start(key),
                    self._end(node.children.get(name) or node.merged or key),
                )
                for name, key in node.keys.items()
            }
        spans: dict[str | int, tuple[int, int]] = {}
        position = node.start
        for index, child in node.children.items():
            start = child.start
            if node.style == "block" and (dash := _DASH.match(self.text, position)):
                start = dash.end() - 1
            position = self._end(child)
            spans[index] = (start, position)
        return spans

    def _key_start(self, key: Node) -> int:
        return key.start - 2 * self.text.endswith("? ", 0, key.start)

    def _end(self, node: Node) -> int:
        # The parser counts the blank lines after a `|` or `>` value as part of it. They must stay.
        return node.start + len(self.text[node.start : node.end].rstrip())

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def _comments_start(self, offset: int) -> int:
        """The start of an entry's line, or of the comment lines right above it."""
        start = self._line_start(offset)
        lead = " " * (offset - start) + "#"
        while start and self.text.startswith(lead, self._line_start(start - 1)):
            start = self._line_start(start - 1)
        return start

    def _splice(self, path: KeyPath, start: int, end: int, new: str) -> None:
        text = self.text[:start] + new + self.text[end:]
        if "\n" in new and end >= len(self.text) and not text.endswith("\n"):
            text += "\n"
        try:
            self.text, self.document = text, parse_yaml(self.file, text)
        except ProjectError:
            raise self.refusal(path) from None
