"""Finds where a project names a job, and rewrites those places for a new name."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from snoweaver.editing.pipelines import plain_path
from snoweaver.editing.template_tokens import tokenize
from snoweaver.project.bases import resolved_keys
from snoweaver.project.files import Files
from snoweaver.project.models import WebJob
from snoweaver.project.pipelines.models import HANDLERS
from snoweaver.project.project import Project
from snoweaver.project.report import Report
from snoweaver.project.shapes import job_model, templates_in
from snoweaver.project.yaml.edits import with_value
from snoweaver.project.yaml.source import Document, KeyPath, read_yaml
from snoweaver.sql_lexer import BLANK, lexer

Span = tuple[int, int]
Finder = Callable[[str], list[Span]]

_SQL_TOKEN = lexer(tag=r"\{\#.*?\#\}|\{%.*?%\}", expression=r"\{\{.*?\}\}")
# After these, `name (` starts a list of columns.
_BEFORE_A_TABLE = {"INTO", "TABLE", "VIEW", "EXISTS", "WITH", "RECURSIVE", "REFERENCES", ")"}


@dataclass(frozen=True, order=True)
class FileLine:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class _Use:
    place: FileLine
    # The YAML value that holds it, or None in a file of plain text.
    path: KeyPath | None
    text: str
    spans: list[Span]

    def renamed(self, name: str) -> str:
        text = self.text
        for start, end in reversed(self.spans):
            text = text[:start] + (name.upper() if text[start:end].isupper() else name) + text[end:]
        return text


class JobUses:
    """The tasks, `call_proc` calls and SQL that call one job. Broken files are searched too."""

    def __init__(self, project: Project, name: str, instance: str) -> None:
        self._project, self._name, self._files = project, name, Files(project.root)
        self._word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])", re.IGNORECASE)
        self._in_sql = partial(_sql_calls, name=name, instance=instance, project=project)
        self._in_template = partial(_call_procs, name=name)
        # The files that hold the name, as they were read.
        self.texts: dict[str, str] = {}
        self._uses = [*self._in_macros(), *self._in_jobs(), *self._in_pipelines()]

    @property
    def places(self) -> list[FileLine]:
        return sorted({use.place for use in self._uses})

    def rewritten(self, new_name: str) -> dict[str, str]:
        """The new text of each file that uses the job."""
        texts: dict[str, str] = {}
        for use in self._uses:
            file = use.place.file
            if use.path is None:
                texts[file] = use.renamed(new_name)
            else:
                texts[file] = self._with_scalar(texts.get(file, self.texts[file]), use, new_name)
        return texts

    def mentions(self, rewritten: dict[str, str], *, in_sql_text: bool) -> list[FileLine]:
        """What still looks like a call after the rewrite, or like a name for `call_proc`.

        With `in_sql_text`, also a pipeline's strings and stage paths that hold the name.
        """
        name = self._word.pattern
        call = re.compile(rf"{name}\"?\s*\(", re.IGNORECASE)
        quoted = re.compile(rf"['\"/]{name}['\"/]", re.IGNORECASE)
        project = self._project
        templates = self._relative([*project.job_files.values(), *project.macro_files.values()])
        for file in self._bundled_files():
            self._read(file)
        places = []
        for file, text in (self.texts | rewritten).items():
            in_text = in_sql_text or (file in templates and "call_proc" in text)
            for number, line in enumerate(text.split("\n"), 1):
                if call.search(line) or (in_text and quoted.search(line)):
                    places.append(FileLine(file, number))
        return sorted(places)

    def _with_scalar(self, text: str, use: _Use, name: str) -> str:
        """Change only the name where that can be done, so that the value keeps its layout."""
        assert use.path is not None
        document = read_yaml(use.place.file, text, Report())
        assert document
        node, value = document.trail(use.path)[-1], use.renamed(name)
        if node.value == value:
            return text
        written = list(self._word.finditer(text, node.start, node.end))
        read = [found.span() for found in self._word.finditer(use.text)]
        if len(written) == len(read) and node.style != "alias":
            spans = [w.span() for w, span in zip(written, read, strict=True) if span in use.spans]
            spliced = _Use(use.place, None, text, spans).renamed(name)
            check = read_yaml(use.place.file, spliced, Report())
            if check and check.trail(use.path)[-1].value == value:
                return spliced
        return with_value(text, use.path, value, use.place.file)

    def _read(self, file: str) -> str | None:
        text = self._files.read_text(file, Report())
        if text is None or not self._word.search(text):
            return None
        return self.texts.setdefault(file, text)

    def _relative(self, paths: Iterable[Path]) -> list[str]:
        return list(map(self._project.relative, paths))

    def _in_file(self, file: str, find: Finder) -> Iterator[_Use]:
        if (text := self._read(file)) and (spans := find(text)):
            yield _Use(FileLine(file, text.count("\n", 0, spans[0][0]) + 1), None, text, spans)

    def _in_value(self, document: Document, path: KeyPath, find: Finder) -> Iterator[_Use]:
        if not document.has(*path):
            return
        node = document.trail(path)[-1]
        for key in node.children:
            yield from self._in_value(document, (*path, key), find)
        if isinstance(node.value, str) and (spans := find(node.value)):
            start = spans[0][0]
            line = document.line_within(
                path, node.value.count("\n", 0, start) + 1, near=node.value[start:].split("\n")[0]
            )
            yield _Use(FileLine(document.file, line), path, node.value, spans)

    def _in_macros(self) -> Iterator[_Use]:
        for file in self._relative(self._project.macro_files.values()):
            yield from self._in_file(file, self._in_template)

    def _in_jobs(self) -> Iterator[_Use]:
        project = self._project
        for file in self._relative([*project.job_files.values(), *project.base_files.values()]):
            document = self._read(file) and self._files.read_yaml(file, Report())
            if document and isinstance(document.data, dict):
                keys = resolved_keys(project.root, document.data)
                for path, _, _ in templates_in(job_model(keys) or WebJob, keys):
                    yield from self._in_value(document, path, self._in_template)
                yield from self._in_value(document, ("for_each", "query"), self._in_sql)
                yield from self._in_test_cases(document)

    def _in_test_cases(self, document: Document) -> Iterator[_Use]:
        for case in _keys_at(document, "tests"):
            for call in _keys_at(document, "tests", case, "calls"):
                path = ("tests", case, "calls", call, "job")
                yield from self._in_value(document, path, self._as_whole_value)

    def _in_pipelines(self) -> Iterator[_Use]:
        sql_files = set()
        for file in self._relative(self._project.pipeline_files.values()):
            self._read(file)
            document = self._files.read_yaml(file, Report())
            if not document or not isinstance(document.data, dict):
                continue
            actions: list[KeyPath] = [(), *((key,) for key in HANDLERS)]
            actions += [("tasks", task) for task in _keys_at(document, "tasks")]
            for action in actions:
                yield from self._in_value(document, (*action, "job"), self._as_whole_value)
                for key in ("sql", "bind", "when"):
                    yield from self._in_value(document, (*action, key), self._in_sql)
                if document.has(*action, "sql_file"):
                    written = document.trail((*action, "sql_file"))[-1].value
                    sql_files.add(plain_path(str(written)))
        for file in sorted(filter(self._files.is_inside, sql_files)):
            yield from self._in_file(file, self._in_sql)

    def _as_whole_value(self, text: str) -> list[Span]:
        found = self._word.search(text)
        return [found.span()] if found and found[0] == text.strip() else []

    def _bundled_files(self) -> Iterator[str]:
        for pipeline in self._project.pipelines.values():
            for work in pipeline.works.values():
                if work.bundle:
                    yield from self._relative(work.bundle.files.values())


def _keys_at(document: Document, *path: str | int) -> list[str | int]:
    return list(document.trail(path)[-1].children) if document.has(*path) else []


def _call_procs(source: str, name: str) -> list[Span]:
    """Where a template gives `call_proc` this name. Comments and plain text do not count."""
    tokens, spans = tokenize(source), []
    for index, token in enumerate(tokens):
        if token.kind == "string" and token.text[1:-1].lower() == name.lower():
            match [before.text for before in tokens[index - 3 : index]]:
                case [first, "call_proc", "("] if first != ".":
                    spans.append((token.start + 1, token.end - 1))
    return spans


def _sql_calls(sql: str, name: str, instance: str, project: Project) -> list[Span]:
    """Where SQL calls the routine, bare or in the project's schema."""
    found = [match for match in _SQL_TOKEN.finditer(sql) if match.lastgroup not in ("tag", *BLANK)]
    words = [match[0] if match[0][0] == '"' else match[0].upper() for match in found]
    own_schemas = {project.name.upper(), project.target.schema_name.upper()}
    spans = []
    for index, word in enumerate(words[:-1]):
        if word.strip('"') != name.upper() or words[index + 1] != "(":
            continue
        first = index
        while first >= 2 and words[first - 1] == ".":
            first -= 2
        if first < index and words[index - 2].strip('"') not in own_schemas:
            continue
        before = words[first - 1] if first else ""
        if instance == "procedure":
            is_call = before in ("CALL", "PROCEDURE")
        else:
            is_call = before not in {"CALL", *_BEFORE_A_TABLE}
        if is_call:
            start = found[index].start() + (word[0] == '"')
            spans.append((start, start + len(name)))
    return spans
