"""CREATE, ALTER, SHOW, DESCRIBE and DROP CODE BUNDLE."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from snoweaver.local.catalog import objects
from snoweaver.local.catalog.show import CREATED_ON, common_columns, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import on_drop, statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError, already_exists
from snoweaver.local.result import Column, Result
from snoweaver.local.stages.compression import chunks_of
from snoweaver.local.stages.locations import locate
from snoweaver.local.stages.storage import Storage
from snoweaver.local.syntax.reader import Reader

KIND = "CODE BUNDLE"

_COLUMNS: list[str | Column] = [
    *(CREATED_ON, "name", "database_name", "schema_name", "owner", "comment"),
    *("owner_role_type", "last_version_name"),
]


def files_of(context: Context, files_id: str) -> Storage:
    """Only the last version ever runs, so only its files are kept."""
    return Storage(context.engine.directory / "bundles", files_id)


@statement("CREATE CODE BUNDLE")
def create_bundle(context: Context, reader: Reader) -> Result:
    name = context.resolve(reader.name())
    reader.expect("FROM")
    source = reader.location()
    comment = reader.final_options(["COMMENT"]).get("COMMENT")
    context.require_schema(name.database, name.schema)
    if context.catalog.get(KIND, name) and not reader.creation.replace:
        if reader.creation.if_not_exists:
            return objects.exists_already(name)
        raise already_exists(name.name)
    properties = {"version": 1, "files": _copy(context, source)}
    return objects.create(
        context, reader.creation, CatalogEntry(KIND, name, properties, comment=comment)
    )


@statement("ALTER CODE BUNDLE")
def alter_bundle(context: Context, reader: Reader) -> Result:
    _, entry = objects.read_target(context, reader, KIND)
    reader.expect("ADD VERSION FROM")
    source = reader.location()
    reader.end()
    if entry:
        properties = {"version": entry.properties["version"] + 1, "files": _copy(context, source)}
        context.catalog.put(replace(entry, properties=properties))
        _delete_files(context, entry)
    return Result.status()


objects.serve_drop(KIND)


@statement("SHOW CODE BUNDLES")
def show_bundles(context: Context, reader: Reader) -> Result:
    return show(context, reader, KIND, _COLUMNS, _details)


@statement("DESCRIBE CODE BUNDLE")
def describe_bundle(context: Context, reader: Reader) -> Result:
    entry = objects.read_described(context, reader, KIND)
    return Result.of(_COLUMNS, [common_columns(entry) | _details(entry)])


@on_drop(KIND)
def _delete_files(context: Context, entry: CatalogEntry) -> None:
    storage = files_of(context, entry.properties["files"])
    storage.remove(storage.under(""))


def _details(entry: CatalogEntry) -> dict[str, Any]:
    return {"last_version_name": f"VERSION${entry.properties['version']}"}


def _copy(context: Context, source: str) -> str:
    """Copies a stage's folder, and gives the id of the copy."""
    place = locate(context, source)
    folder = place.child("")
    files = {file.path.removeprefix(folder): file for file in place.storage.under(folder)}
    if not files:
        raise EngineError(f"There are no files under '{source}' to make a Code Bundle from.")
    for path in files:
        if Path(path).anchor or ".." in Path(path).parts:
            raise EngineError(f"The path '{path}' leads out of the Code Bundle's folder.")
    files_id = uuid4().hex
    files_of(context, files_id).write((path, _chunks(f.content)) for path, f in files.items())
    return files_id


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from chunks_of(file)
