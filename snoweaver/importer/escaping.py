"""Finds the values that the original relied on being written unescaped, and marks them `| raw`.

All others are left for the renderer to escape, which changes only requests that were broken.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from snoweaver.importer.tokens import TAG, VALUE, Printed, edited, outline, parse, printed_in
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.values import loads

URL, JSON, XML = "url", "json", "xml"

# What an author's `replace` puts in, when it escapes by hand.
_ESCAPE = {
    URL: re.compile(r"%[0-9A-Fa-f]{2}|\+"),
    JSON: re.compile(r"\\.+"),
    XML: re.compile(r"&#?\w+;"),
}
# What a Python function calls, when it escapes.
_ENCODER = {
    URL: re.compile(r"\b(quote|quote_plus|urlencode)\("),
    JSON: re.compile(r"\.replace\(.*\\\\|dumps\(.*\)\[1:-1\]"),
    XML: re.compile(r"\b(escape|quoteattr)\("),
}
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.S)
_NOT_PRINTED_AS_WRITTEN = (
    nodes.Expr,
    nodes.Macro,
    nodes.AssignBlock,
    nodes.FilterBlock,
    nodes.CallBlock,
)
_SELF_ENCODING = ("urlencode", "raw")


@dataclass
class Escaping:
    """For one job. `note` takes a key and what was done there."""

    test_values: Mapping[str, Any]
    functions: Mapping[str, str]
    macros: Mapping[str, nodes.Macro]
    prehook: str
    note: Callable[[str, str, str], None]

    def mark_raw(self, key: str, source: str, place: str) -> str:
        edits, shape = [], outline(source)
        encoders = self._encoders(source, place)
        for printed in printed_in(source):
            node = printed.node
            if isinstance(node, nodes.Filter) and node.name in _SELF_ENCODING:
                continue
            before = shape[: printed.start].replace(TAG, "")
            after = shape[printed.end :].replace(TAG, "")
            if _escapes_by_hand(node, place, encoders):
                reason = "it is escaped already"
            elif place == URL:
                reason = self._url_reason(key, printed, before.lstrip(), after)
            else:
                reason = self._text_reason(node, place, before)
            if reason:
                edits.append(printed.with_filter("raw"))
                cause = f"`{' '.join(printed.code.split())}` is now marked `| raw`, as {reason}."
                self.note(key, cause, "Snoweaver will not escape it.")
        return edited(source, edits)

    def _encoders(self, source: str, place: str) -> set[str]:
        """The functions, macros and `set` names that give text which is escaped already."""
        names = {name for name, code in self.functions.items() if _ENCODER[place].search(code)}
        definitions: list[tuple[str, nodes.Node]] = [*self.macros.items()]
        for template in map(parse, (self.prehook, source)):
            for node in template.find_all((nodes.Assign, nodes.AssignBlock, nodes.Macro)):
                named = getattr(node, "target", node)
                if isinstance(named, nodes.Name | nodes.Macro):
                    definitions.append((named.name, node))
        for name, definition in definitions:
            if _escapes_by_hand(definition, place, names):
                names.add(name)
        return names

    def _url_reason(self, key: str, printed: Printed, before: str, after: str) -> str:
        if not before or printed.inner[0].text == "_proj":
            return ""
        example = self._example(printed.node)
        if re.search(r"%[0-9A-Fa-f]{2}", example):
            return "its test value is percent-encoded"
        if "?" in before:
            opens_field = before.endswith(("?", "&")) and not after.lstrip(VALUE).startswith("=")
            if opens_field or re.search(r"&[\w.\[\]-]+=", example):
                return "it holds whole query parameters"
            if "+" in example:
                cause = f"A + in `{printed.code}` now reaches the server as a plus, not as a space."
                self.note(key, cause, "For a space, pass a space.")
            return ""
        if re.fullmatch(rf"{VALUE}+|[^/]*//[^/]*[^/.:\-{VALUE}]", before) and not re.match(
            r"[\w.:-]", after
        ):
            return "it follows the host directly"
        return "its test value is a path" if re.search("[/?]", example) else ""

    def _text_reason(self, node: nodes.Node, place: str, before: str) -> str:
        example = self._example(node).strip()
        if place == XML:
            return "its test value is XML" if re.fullmatch("<.*>", example, re.S) else ""
        if '"' in _JSON_STRING.sub("", before):
            if _closes_quotes(node):
                return "it writes quotes of its own"
            is_escaped = "\\" in example and _is_json(f'"{example}"')
            return "its test value is escaped for JSON" if is_escaped else ""
        return "its test value is a piece of JSON" if example and not _is_json(example) else ""

    def _example(self, node: nodes.Node) -> str:
        """The test value of an expression such as `_vars.order.id`, if that is text."""
        value = self._follow(node)
        return value if isinstance(value, str) else ""

    def _follow(self, node: nodes.Node) -> Any:
        match node:
            case nodes.Name(name="_vars"):
                return self.test_values
            case nodes.Filter(name="safe" | "trim" | "string", node=nodes.Node() as inner):
                return self._follow(inner)
            case (
                nodes.Getattr(node=parent, attr=key)
                | nodes.Getitem(node=parent, arg=nodes.Const(value=key))
            ) if isinstance(found := self._follow(parent), Mapping):
                return found.get(key)
        return None


def prints_plain_text(source: str) -> bool:
    """Whether a template's own words, outside any quotes, rule out that it gives JSON."""
    words = "".join(_own_text(parse(source)))
    return bool(
        re.search(r"[^\W\d]", re.sub(rf"{_JSON_STRING.pattern}|true|false|null", "", words))
    )


def _own_text(node: nodes.Node) -> list[str]:
    if isinstance(node, nodes.TemplateData):
        return [node.data]
    if isinstance(node, _NOT_PRINTED_AS_WRITTEN):
        return []
    return [text for child in node.iter_child_nodes() for text in _own_text(child)]


def _escapes_by_hand(node: nodes.Node, place: str, encoders: Collection[str]) -> bool:
    for each in (node, *node.find_all((nodes.Filter, nodes.Call, nodes.Getitem, nodes.Name))):
        match each:
            case (
                nodes.Filter(name="replace", args=[_, nodes.Const(value=str(new)), *_])
                | nodes.Call(
                    node=nodes.Getattr(attr="replace"), args=[_, nodes.Const(value=str(new)), *_]
                )
            ) if _ESCAPE[place].fullmatch(new):
                return True
            case nodes.Name(name=name) if name in encoders:
                return True
            case nodes.Getitem(
                node=nodes.Call(node=nodes.Name(name="json_dumps")), arg=nodes.Slice()
            ) if place == JSON:
                return True
    return False


def _closes_quotes(node: nodes.Node) -> bool:
    """As in `["{{ names | join('","') }}"]`."""
    match node:
        case nodes.Filter(name="join", args=parts) | nodes.Concat(nodes=parts):
            return any(isinstance(part, nodes.Const) and '"' in str(part.value) for part in parts)
    return False


def _is_json(text: str) -> bool:
    try:
        loads(text)
    except JobError:
        return False
    return True
