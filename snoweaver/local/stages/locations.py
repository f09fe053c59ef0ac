"""A place on a stage, such as @db.schema.stage/folder/name, and the files that it covers."""

import hashlib
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.errors import EngineError, compilation_error, unsupported
from snoweaver.local.stages.storage import Storage, StoredFile
from snoweaver.local.syntax.reader import parse_name

KIND = "STAGE"

_LOCATION = re.compile(r'@((?:"[^"]*"|[^"/])+)(?:/(.*))?', re.DOTALL)
_CIPHER_BLOCK_BYTES = 16
_sweeping = threading.Lock()


@dataclass(frozen=True)
class StageLocation:
    id: str
    storage: Storage
    # The stage's name as results show it. A user's stage has none.
    label: str
    prefix: str
    properties: Mapping[str, Any]

    def files(self, pattern: str | None = None) -> list[StoredFile]:
        """Every file whose path starts with the prefix, whether or not a folder ends there."""
        files = self.storage.under(self.prefix)
        if pattern is None:
            return files
        try:
            matches = re.compile(pattern).fullmatch
        except re.error as error:
            raise compilation_error(f"Invalid regular expression '{pattern}': {error}.") from None
        return [file for file in files if matches(file.path) or matches(self.name_of(file))]

    @property
    def file_format(self) -> Any:
        return self.properties.get("file_format")

    def child(self, name: str) -> str:
        return f"{self.prefix.rstrip('/')}/{name}".lstrip("/")

    def name_of(self, file: StoredFile) -> str:
        return f"{self.label}/{file.path}" if self.label else file.path

    def address_of(self, path: str) -> str:
        return f"@{self.label or '~'}/{path}"

    def stored_size(self, file: StoredFile) -> int:
        padding = _CIPHER_BLOCK_BYTES - file.size % _CIPHER_BLOCK_BYTES
        return file.size + padding if self._client_side_encrypted else file.size

    def stored_md5(self, file: StoredFile) -> str:
        """With client-side encryption, Snowflake gives each upload an md5 of its own."""
        if not self._client_side_encrypted:
            return file.md5
        return hashlib.md5(file.content.name.encode(), usedforsecurity=False).hexdigest()

    @property
    def _client_side_encrypted(self) -> bool:
        return self.properties.get("encryption") != "SNOWFLAKE_SSE"


def locate(context: Context, text: str) -> StageLocation:
    if "://" in text and not text.startswith("@"):
        raise unsupported("cloud storage locations", "Use a named internal stage.")
    match = _LOCATION.fullmatch(text)
    if not match:
        raise compilation_error(f"'{text}' is not a stage location, such as @stage/path.")
    name, prefix = match[1], (match[2] or "").lstrip("/")
    if name == "~":
        if context.owner_rights:
            raise EngineError("An owner's rights procedure cannot use a user stage.")
        return StageLocation("~", storage_of(context, "~"), "", prefix, {})
    if re.search(r"(^|\.)%", name):
        raise unsupported("table stages", "Use a named stage.")
    entry = context.catalog.require(KIND, context.resolve(parse_name(name)))
    stage_id, label = entry.properties["id"], entry.name.name.lower()
    return StageLocation(stage_id, storage_of(context, stage_id), label, prefix, entry.properties)


def read_file(context: Context, location: str) -> bytes:
    """The content of the one file at exactly this location."""
    with context.engine.hold():
        return exact_file(context, location).content.read_bytes()


def exact_file(context: Context, location: str) -> StoredFile:
    place = locate(context, location)
    if file := place.storage.find(place.prefix):
        return file
    raise remote_file_missing(location)


def remote_file_missing(location: str) -> EngineError:
    return EngineError(f"Remote file '{location}' was not found.", 100112)


def storage_of(context: Context, stage_id: str) -> Storage:
    engine = context.engine
    storage = Storage(engine.directory / "stages", stage_id)
    with _sweeping:
        if "stages swept" not in engine.values:
            storage.sweep()
            engine.values["stages swept"] = True
    return storage
