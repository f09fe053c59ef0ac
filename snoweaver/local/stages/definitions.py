"""CREATE, ALTER, DROP, SHOW and DESCRIBE STAGE."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

from snoweaver.local.catalog import objects
from snoweaver.local.catalog.show import CREATED_ON, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import on_drop, statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.result import Result
from snoweaver.local.stages import named_formats
from snoweaver.local.stages.locations import KIND, storage_of
from snoweaver.local.stages.options import choice, invalid_value, refuse
from snoweaver.local.syntax.reader import Reader

_EXTERNAL = ("URL", "STORAGE_INTEGRATION", "CREDENTIALS", "ENDPOINT")
_OPTIONS = ("FILE_FORMAT", "COPY_OPTIONS", "DIRECTORY", "ENCRYPTION", "COMMENT", *_EXTERNAL)
_ENCRYPTIONS = {"SNOWFLAKE_FULL": "INTERNAL", "SNOWFLAKE_SSE": "INTERNAL NO CSE"}


@statement("CREATE STAGE")
def create(context: Context, reader: Reader) -> Result:
    name = context.resolve(reader.name())
    options = reader.final_options(_OPTIONS)
    defaults = {"encryption": "SNOWFLAKE_FULL", "file_format": {}, "directory": False}
    properties = {"id": uuid4().hex} | defaults | _properties(context, options)
    if reader.creation.alter and (old := context.catalog.get(KIND, name)):
        properties["id"] = old.properties["id"]
        _keep_encryption(old, properties)
    entry = CatalogEntry(KIND, name, properties, comment=options.get("COMMENT"))
    result = objects.create(context, reader.creation, entry)
    created = result == objects.created(KIND, name)
    return Result.status(f"Stage area {name.name} successfully created.") if created else result


@statement("ALTER STAGE")
def alter(context: Context, reader: Reader) -> Result:
    _, entry = objects.read_target(context, reader, KIND)
    if entry is None:
        return Result.status()
    action = reader.expect("SET", "RENAME TO", "REFRESH")
    if action == "REFRESH":
        raise unsupported("directory tables", "Use LIST.")
    if action == "RENAME TO":
        name = context.resolve(reader.name())
        reader.end()
        return objects.rename(context, entry, name)
    options = reader.final_options(_OPTIONS)
    properties = entry.properties | _properties(context, options)
    _keep_encryption(entry, properties)
    comment = options.get("COMMENT", entry.comment)
    context.catalog.put(replace(entry, properties=properties, comment=comment))
    return Result.status()


objects.serve_drop(KIND)


@on_drop(KIND)
def remove_files(context: Context, entry: CatalogEntry) -> None:
    storage = storage_of(context, entry.properties["id"])
    storage.remove(storage.under(""))


@statement("SHOW STAGES")
def show_stages(context: Context, reader: Reader) -> Result:
    def details(entry: CatalogEntry) -> dict[str, str]:
        kind = _ENCRYPTIONS[entry.properties["encryption"]]
        return {
            "url": "",
            "has_credentials": "N",
            "has_encryption_key": "N",
            "type": f"{kind} TEMPORARY" if entry.temporary else kind,
            "directory_enabled": "Y" if entry.properties["directory"] else "N",
        }

    columns = (
        *("name", "database_name", "schema_name", "url", "has_credentials", "has_encryption_key"),
        *("owner", "comment", "region", "type", "cloud", "notification_channel"),
        *("storage_integration", "endpoint", "owner_role_type", "directory_enabled"),
    )
    return show(context, reader, KIND, [CREATED_ON, *columns], details)


@statement("DESCRIBE STAGE")
def describe(context: Context, reader: Reader) -> Result:
    properties = objects.read_described(context, reader, KIND).properties
    file_format = named_formats.resolve_format(context, properties["file_format"])
    groups = {
        "STAGE_FILE_FORMAT": named_formats.describe_options(file_format),
        "STAGE_LOCATION": [named_formats.property_row("URL", "", "")],
        "DIRECTORY": [named_formats.property_row("ENABLE", properties["directory"], False)],
    }
    return Result.of(
        ["parent_property", *named_formats.PROPERTY_COLUMNS],
        ({"parent_property": parent, **row} for parent, rows in groups.items() for row in rows),
    )


def _properties(context: Context, options: dict[str, Any]) -> dict[str, Any]:
    if any(key in options for key in _EXTERNAL):
        raise unsupported("external stages", "Use an internal stage.")
    refuse(options, ["COPY_OPTIONS"], "a stage. Give them to COPY INTO")
    properties: dict[str, Any] = {}
    if "FILE_FORMAT" in options:
        properties["file_format"] = named_formats.format_options(context, options["FILE_FORMAT"])
    if "ENCRYPTION" in options:
        encryption = _inner(options, "ENCRYPTION", "TYPE")
        properties["encryption"] = choice("TYPE", encryption, _ENCRYPTIONS)
    if "DIRECTORY" in options:
        properties["directory"] = _inner(options, "DIRECTORY", "ENABLE") is True
    return properties


def _inner(options: dict[str, Any], key: str, inner_key: str) -> Any:
    if not isinstance(options[key], dict) or inner_key not in options[key]:
        raise invalid_value(key, options[key])
    return options[key][inner_key]


def _keep_encryption(old: CatalogEntry, properties: dict[str, Any]) -> None:
    if properties["encryption"] != old.properties["encryption"]:
        raise compilation_error("The encryption of a stage cannot be changed.")
