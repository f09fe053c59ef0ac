"""The folder of a Python file or a notebook, as a Code Bundle."""

import json
from dataclasses import dataclass
from pathlib import Path

from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.sql import Location, string
from snoweaver.compiler.storage import BuildFile
from snoweaver.project.pipelines.bundle_specification import FILE_NAME, Specification, is_notebook
from snoweaver.project.pipelines.work import BundleSource
from snoweaver.runtime.values import dumps

VERSION_NOTE = "(code bundle "

_STAGE = "CODE"


@dataclass(frozen=True)
class Bundle:
    name: str
    # A hash of every file. It names their folder on the CODE stage.
    version: str
    # The same files twice: by their paths inside the bundle, and by their paths on that stage.
    sources: dict[str, Path | bytes]
    files: list[BuildFile]
    specification: Specification
    comment: str
    create: str
    add_version: str

    @property
    def note(self) -> str:
        """For the comment of the task that runs it."""
        return f"{VERSION_NOTE}{self.name} {self.version})"


def compile_bundle(project: str, location: Location, name: str, source: BundleSource) -> Bundle:
    sources: dict[str, Path | bytes] = {**source.files}
    # JSON is YAML.
    sources[FILE_NAME] = f"{dumps({'bundle': source.specification})}\n".encode()
    if is_notebook(source.entry_point):
        sources[source.entry_point] = _starting_in(location, source.files[source.entry_point])
    paths = sorted(sources)
    checksums = (BuildFile(_STAGE, path, sources[path]).checksum("sha256") for path in paths)
    version = digest(*paths, *checksums)
    folder = f"bundles/{version}/"
    origin = f"FROM {string(f'@{location.name(_STAGE)}/{folder}')}"
    comment = string(Mark(project, digest(name)).comment())
    return Bundle(
        name=name,
        version=version,
        sources=sources,
        files=[BuildFile(_STAGE, folder + path, sources[path]) for path in paths],
        specification=source.specification,
        comment=comment,
        create=f"CREATE CODE BUNDLE IF NOT EXISTS {location.name(name)} {origin} "
        f"COMMENT = {comment}",
        add_version=f"ALTER CODE BUNDLE {location.name(name)} ADD VERSION {origin}",
    )


def _starting_in(location: Location, path: Path) -> bytes:
    """The notebook with a first cell that sets its schema, which Snowflake does not promise."""
    notebook = json.loads(path.read_bytes())
    code = (
        "from snowflake.snowpark.context import get_active_session\n"
        f"get_active_session().sql({f'USE SCHEMA {location}'!r}).collect();"
    )
    cell: dict[str, object] = {
        "cell_type": "code",
        "metadata": {},
        "source": code,
        "outputs": [],
        "execution_count": None,
    }
    # Newer formats require an id, and older ones refuse it.
    if any(isinstance(other, dict) and "id" in other for other in notebook["cells"]):
        cell["id"] = "snoweaver-schema"
    return json.dumps({**notebook, "cells": [cell, *notebook["cells"]]}).encode()
