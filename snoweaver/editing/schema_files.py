"""Keeps the JSON Schemas in a project, and the comments that lead an editor to them."""

import re
from pathlib import Path, PurePosixPath

from snoweaver.editing.changes import change_files
from snoweaver.editing.schemas import KINDS, schema_text
from snoweaver.project.files import YAML_SUFFIXES, Files
from snoweaver.project.report import Report

_MODELINE = re.compile(r"^# *yaml-language-server: *\$schema=(\S*).*$", re.MULTILINE)


def schema_path(kind: str) -> str:
    return f".schemas/{kind}.json"


def missing_schemas(root: Path) -> dict[str, str]:
    """The text of each schema that the project lacks, by its path."""
    missing = (kind for kind in KINDS if not (root / schema_path(kind)).exists())
    return {schema_path(kind): schema_text(kind) for kind in missing}


def with_modeline(text: str, file: str, kind: str) -> str:
    """A file's text with the comment that names its schema, unless it names someone else's."""
    path = "../" * (len(PurePosixPath(file).parts) - 1) + schema_path(kind)
    line = f"# yaml-language-server: $schema={path}"
    if found := _MODELINE.search(text):
        return text.replace(found[0], line, 1) if found[1].endswith(schema_path(kind)) else text
    return f"{line}\n{text}"


def write_schemas(root: Path) -> list[str]:
    """Bring the schemas and every YAML file's link up to date. Returns the files written."""
    files, report = Files(root), Report()
    changes = {
        schema_path(kind): schema_text(kind)
        for kind in KINDS
        if files.read_text(schema_path(kind), report) != schema_text(kind)
    }
    sources = {
        "project": files.project_files(),
        "job": list(files.named("jobs", YAML_SUFFIXES, report).values()),
        "base": list(files.named("bases", YAML_SUFFIXES, report).values()),
        "pipeline": list(files.named("pipelines", YAML_SUFFIXES, report).values()),
    }
    expected = {}
    for kind, paths in sources.items():
        for file in filter(files.is_inside, paths):
            text = files.read_text(file, report)
            if text is not None and (linked := with_modeline(text, file, kind)) != text:
                changes[file], expected[file] = linked, text
    change_files(root, changes, expected=expected)
    return list(changes)
