"""Reads bases/, and gives each job that `extends` one as a single document."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from snoweaver.errors import Problem
from snoweaver.project.files import YAML_SUFFIXES, Files
from snoweaver.project.inheritance import adds_to_endpoint, extended
from snoweaver.project.models import JOB_TYPES
from snoweaver.project.report import Report
from snoweaver.project.shapes import keys_of
from snoweaver.project.wording import describe, find_name, listing, suggest
from snoweaver.project.yaml.source import Document, KeyPath, Node
from snoweaver.runtime.templates import analyse

MAX_DEPTH = 50


@dataclass
class ExtendedDocument(Document):
    """A job's data with all that it inherits. A problem goes to the file that holds the line."""

    # The job's own file, then its base, then that one's.
    layers: list[Document] = field(default_factory=list)

    def problem(
        self, path: KeyPath, cause: str, remedy: str = "", *, text_line: int = 0, near: str = ""
    ) -> Problem:
        is_endpoint = path == ("endpoint",)
        layer = self._endpoint_layer(bool(text_line), near) if is_endpoint else self._layer(path)
        return layer.problem(path, cause, remedy, text_line=text_line, near=near)

    def _layer(self, path: KeyPath) -> Document:
        """The file that gives the most of this path. In a tie, the job wins over its bases."""
        merged = []
        for layer in self.layers:
            merged.append(layer)
            if not isinstance(layer.trail(path)[-1].value, dict):
                break
        return max(merged, key=lambda layer: len(layer.trail(path)))

    def _endpoint_layer(self, is_in_template: bool, near: str) -> Document:
        """The file whose part of the endpoint has the mistake, or else the one with the host."""
        found = self.layers[0]
        for layer in self.layers:
            if "endpoint" in layer.data:
                found, text = layer, str(layer.data["endpoint"])
                is_here = is_in_template and (near in text if near else analyse(text).errors)
                if is_here or not adds_to_endpoint(layer.data):
                    break
        return found


class Bases:
    def __init__(self, files: Files, report: Report) -> None:
        self._files, self._report = files, report
        self.files = files.named("bases", YAML_SUFFIXES, report)
        self._documents: dict[str, tuple[Document | None, list[Problem]]] = {}
        # For each base's file, the files of the jobs that extend it.
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        # For each problem in a base, the files of the jobs that it breaks.
        self._broken_by: defaultdict[Problem, set[str]] = defaultdict(set)

    @contextmanager
    def checking(self, job_file: str) -> Iterator[None]:
        """Set aside the problems that a job's checks find in bases, for `report_problems`."""
        start = len(self._report.problems)
        yield
        found, self._report.problems[start:] = self._report.problems[start:], []
        for problem in found:
            if problem.file in self.files.values():
                self._broken_by[problem].add(job_file)
            else:
                self._report.error(problem)

    @property
    def broken_jobs(self) -> set[str]:
        return {job for jobs in self._broken_by.values() for job in jobs}

    def report_problems(self) -> dict[str, list[Problem]]:
        """Report each problem once, however many jobs share it. Returns them by job file."""
        by_job = defaultdict(list)
        for problem, jobs in self._broken_by.items():
            if jobs < self._users[problem.file]:
                remedy = f"{problem.remedy} This is so for {listing(sorted(jobs))}.".lstrip()
                problem = replace(problem, remedy=remedy)
            self._report.error(problem)
            for job in jobs:
                by_job[job].append(problem)
        self._check_unused()
        return dict(by_job)

    def _check_unused(self) -> None:
        """Without a job, only a base's YAML, its `extends` and its keys' names can be judged."""
        known = {key for model in JOB_TYPES.values() for key in keys_of(model)}
        for file in self.files.values():
            if not self._users[file] and (document := self._read(file)):
                self.layers(document)
                for key in document.data.keys() - known:
                    remedy = suggest(key, known, "Remove it, or check its indentation.")
                    cause = f"`{key}` is not a known key."
                    self._report.error(document.problem((key,), cause, remedy))

    def extend(self, document: Document) -> Document | None:
        """None, with the reason reported, if one of its bases is missing or broken."""
        layers = self.layers(document)
        if layers is None or len(layers) == 1:
            return document if layers else None
        for base in layers[1:]:
            self._users[base.file].add(document.file)
        data = _merged_keys(layers)
        return ExtendedDocument(document.file, document.text, _node(data), layers)

    def layers(self, document: Document) -> list[Document] | None:
        layers = [document]
        while isinstance(layers[-1].data, dict) and layers[-1].has("extends"):
            file = self._file_named_in(layers[-1])
            base = self._read(file) if file else None
            if base is None or self._refuse_cycle(layers, base):
                return None
            layers.append(base)
        return layers

    def _file_named_in(self, document: Document) -> str | None:
        written = document.data["extends"]
        if isinstance(written, str):
            if name := find_name(written.strip(), self.files):
                return self.files[name]
            cause = f"There is no base {describe(written)}."
            remedy = suggest(written, self.files, "Name a file in bases/, without its suffix.")
        else:
            cause = f"`extends` must be one base's name, not {describe(written)}."
            remedy = "To use two, have one of them extend the other."
        self._report.error(document.problem(("extends",), cause, remedy))
        return None

    def _refuse_cycle(self, layers: list[Document], base: Document) -> bool:
        files = [layer.file for layer in layers]
        if base.file in files:
            # Every member must word the error alike, so the cycle starts at its lowest name.
            cycle = files[files.index(base.file) :]
            first = cycle.index(min(cycle))
            cycle = cycle[first:] + cycle[: first + 1]
            holder = layers[files.index(cycle[0])]
            cause = f"The bases form a cycle: {' extends '.join(cycle)}."
        elif len(layers) > MAX_DEPTH:
            holder, cause = layers[0], f"Bases extend each other more than {MAX_DEPTH} deep."
        else:
            return False
        self._report.error(holder.problem(("extends",), cause, "Remove an `extends`."))
        return True

    def _read(self, file: str) -> Document | None:
        if file not in self._documents:
            report = Report()
            document = self._files.read_yaml(file, report)
            if document and document.data is None:
                document.root = _node({})
            if document and not isinstance(document.data, dict):
                cause = f"The file must be a mapping, not {describe(document.data)}."
                report.error(document.problem((), cause, "Write a job's keys in it."))
            self._documents[file] = (None if report.problems else document, report.problems)
        document, problems = self._documents[file]
        self._report.problems += problems
        return document


def inherited_keys(root: Path, own: dict[str, Any]) -> dict[str, Any]:
    """What a job with these keys takes from its bases. Nothing, if they cannot be read."""
    if not own.get("extends"):
        return {}
    layers = Bases(Files(root), Report()).layers(Document("", "", _node(own)))
    keys = _merged_keys(layers[1:]) if layers else {}
    return {key: value for key, value in keys.items() if key != "extends"}


def resolved_keys(root: Path, own: dict[str, Any]) -> dict[str, Any]:
    """A job's keys merged over those of its bases."""
    return extended(inherited_keys(root, own), own)


def _merged_keys(layers: list[Document]) -> dict[str, Any]:
    keys: dict[str, Any] = layers[-1].data if layers else {}
    for layer in reversed(layers[:-1]):
        keys = extended(keys, layer.data)
    return keys


def _node(value: Any) -> Node:
    items = dict(enumerate(value)) if isinstance(value, list) else value
    children = {key: _node(item) for key, item in items.items()} if isinstance(items, dict) else {}
    return Node(value, 0, 0, children=children)
