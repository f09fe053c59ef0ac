"""Files on a stage by exact path, although Snowflake takes every path as a prefix.

Everything goes through local files, since Snowpark's stream calls may hold a whole file in memory.
A call costs a few round trips for each folder, so give it many files at once.
"""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from ..errors import JobError, describe
from ..quoting import sql_string
from .paths import base_name, by_folder, file_path, folder_path, shared_prefix, sql_pattern

# Keeps a statement far below Snowflake's 1 MB.
_PATHS_IN_A_PATTERN = 200
# Downloading this many unwanted bytes with a folder is cheaper than a GET for each file.
_SPARE_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class StagedFile:
    path: str
    # As stored: encryption pads a file by up to 16 bytes, so never compare it with a copy's size.
    size: int
    modified: datetime
    # Changes when the file does. It is no hash of the content.
    version: str


class AlreadyStaged(JobError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} is already on the stage. Set `overwrite: true` to replace it.")
        self.path = path


class NotStaged(JobError):
    def __init__(self, path: str, *, zipped: bool) -> None:
        hint = f" There is {path}.gz." if zipped else ""
        hint += " Give the path without the stage's name." if path.startswith("@") else ""
        super().__init__(f"there is no file {path} on the stage.{hint}")


class Stage:
    """`name` is qualified and quoted for SQL. Paths start at the stage's root."""

    def __init__(
        self, session: Any, name: str, *, threads: int = 4, in_procedure: bool = True
    ) -> None:
        self._session = session
        self._name = name
        self._threads = threads
        self._in_procedure = in_procedure

    def find(self, path: str) -> StagedFile | None:
        path = file_path(path)
        return self._list(path).get(path)

    def files(self, folder: str = "", *, recursive: bool = False) -> list[StagedFile]:
        prefix = f"{folder_path(folder)}/".lstrip("/")
        listed = self._list(prefix).items()
        return [file for path, file in listed if recursive or "/" not in path[len(prefix) :]]

    def refuse_existing(self, paths: Iterable[str]) -> None:
        for group in by_folder(map(file_path, paths)).values():
            if existing := sorted(self._list(shared_prefix(group)).keys() & group):
                raise AlreadyStaged(existing[0])

    def get(self, paths: Iterable[str], directory: Path) -> dict[str, Path]:
        """Download files to somewhere under `directory`, and say where each path went."""
        given = {path: file_path(path) for path in paths}
        copies: dict[str, Path] = {}
        for group in by_folder(dict.fromkeys(given.values())).values():
            copies |= self._get_from_folder(group, directory)
        return {path: copies[clean] for path, clean in given.items()}

    def put(self, files: Mapping[str, Path], *, overwrite: bool = False) -> None:
        """Upload local files, as they are, to the paths that key them."""
        sources = {file_path(path): source for path, source in files.items()}
        if not overwrite:
            # On Google Cloud, PUT overwrites even with OVERWRITE = FALSE.
            self.refuse_existing(sources)
        for folder, group in by_folder(sources).items():
            with scratch_directory() as outbox:
                for path in group:
                    _link(sources[path], outbox / base_name(path))
                statuses = self._put_directory(outbox, folder, overwrite)
            for path in group:
                status = statuses.get(base_name(path), "no result")
                if status == "SKIPPED" and not overwrite:
                    raise AlreadyStaged(path)
                if status != "UPLOADED":
                    raise JobError(f"the stage did not take {path}: {status}.")

    def remove(self, paths: Iterable[str]) -> list[str]:
        """Remove files, and give the paths of those that were there."""
        removed: list[str] = []
        for group in by_folder(dict.fromkeys(map(file_path, paths))).values():
            for start in range(0, len(group), _PATHS_IN_A_PATTERN):
                some = group[start : start + _PATHS_IN_A_PATTERN]
                prefix = shared_prefix(some)
                pattern, matched = self._isolate(prefix, some)
                if matched:
                    self._remove(prefix, pattern)
                    removed += matched
        return removed

    def move(self, destinations: Mapping[str, str], *, overwrite: bool = False) -> None:
        """Move files, keyed by their present paths. Each is removed only once its copy is safe."""
        moves = {old: new for old, new in destinations.items() if file_path(old) != file_path(new)}
        with scratch_directory() as directory:
            copies = self.get(moves, directory)
            self.put({new: copies[old] for old, new in moves.items()}, overwrite=overwrite)
        self.remove(moves)

    def check_removal(self) -> None:
        """Fail now, before any work is done, if this session may not remove files."""
        self._remove(uuid4().hex, sql_pattern([uuid4().hex]))

    def _location(self, path: str) -> str:
        return f"@{self._name}/{path}"

    def _list(self, prefix: str, pattern: str | None = None) -> dict[str, StagedFile]:
        statement = f"LIST {sql_string(self._location(prefix))}"
        rows = self._session.sql(statement + (f" PATTERN = {pattern}" if pattern else "")).collect()
        files = {}
        for row in rows:
            # The first part of a listed name is the stage's own.
            path = row["name"].partition("/")[2]
            if path.startswith(prefix) and not path.endswith("/"):
                modified = parsedate_to_datetime(row["last_modified"])
                files[path] = StagedFile(path, int(row["size"]), modified, row["md5"] or "")
        return dict(sorted(files.items()))

    def _isolate(self, prefix: str, paths: Collection[str]) -> tuple[str, list[str]]:
        """A PATTERN that LIST shows to match only these paths, and those of them that exist."""
        pattern = sql_pattern(paths)
        matched = self._list(prefix, pattern)
        if others := sorted(matched.keys() - set(paths)):
            # Another path ends with one of ours, as `old/a.csv` does with `a.csv`.
            wanted = matched.keys() - others
            pattern = sql_pattern(paths, excluding=others)
            matched = self._list(prefix, pattern)
            if matched.keys() != wanted:
                raise JobError(
                    f"the stage cannot tell {others[0]} from a shorter path that ends the same "
                    "way, so both were left alone."
                )
        # A file that the pattern missed must not be reported as absent.
        unmatched = set(paths) - matched.keys()
        if unmatched and (missed := unmatched & self._list(prefix).keys()):
            raise JobError(f"the stage has {min(missed)}, but no pattern selects it.")
        return pattern, list(matched)

    def _remove(self, prefix: str, pattern: str) -> None:
        try:
            statement = f"REMOVE {sql_string(self._location(prefix))} PATTERN = {pattern}"
            self._session.sql(statement).collect()
        except Exception as error:
            if "REMOVE_FILES" not in describe(error):
                raise
            raise JobError(
                "Snowflake lets no owner's-rights procedure remove a staged file, nor any "
                "procedure that one calls. Call this job directly or from a task."
            ) from None

    def _get_from_folder(self, paths: list[str], directory: Path) -> dict[str, Path]:
        prefix = shared_prefix(paths)
        listed = self._list(prefix)
        for path in paths:
            if path not in listed:
                raise NotStaged(path, zipped=f"{path}.gz" in listed)
        spare = [listed[path] for path in listed.keys() - set(paths)]
        # GET flattens folders, so of two files with one name, one would overwrite the other.
        distinct = len(set(map(base_name, listed))) == len(listed)
        if distinct and len(spare) <= len(paths) and sum(f.size for f in spare) <= _SPARE_BYTES:
            return self._download(prefix, paths, directory)
        copies: dict[str, Path] = {}
        for path in paths:
            if not any(other != path and other.startswith(path) for other in listed):
                copies |= self._download(path, [path], directory)
            elif self._in_procedure:
                copies[path] = self._download_stream(path, directory)
            else:
                pattern, _ = self._isolate(path, [path])
                copies |= self._download(path, [path], directory, pattern=pattern)
        return copies

    def _download(
        self, prefix: str, paths: list[str], directory: Path, pattern: str | None = None
    ) -> dict[str, Path]:
        inbox = _new_directory(directory)
        self._session.file.get(
            self._location(prefix), inbox.as_posix(), parallel=self._threads, pattern=pattern
        )
        copies = {path: inbox / base_name(path) for path in paths}
        for path, copy in copies.items():
            if not copy.is_file():
                raise JobError(f"the stage did not deliver {path}.")
        return copies

    def _download_stream(self, path: str, directory: Path) -> Path:
        """Inside a procedure GET takes no pattern, and only a stream names one exact file."""
        copy = _new_directory(directory) / base_name(path)
        stream = self._session.file.get_stream(self._location(path), parallel=self._threads)
        with stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        return copy

    def _put_directory(self, directory: Path, folder: str, overwrite: bool) -> dict[str, str]:
        # A file's own name never goes to PUT, which would read wildcards in it. `*` skips dotfiles.
        wildcards = {".*" if file.name.startswith(".") else "*" for file in directory.iterdir()}
        return {
            base_name(result.target): result.status
            for wildcard in sorted(wildcards)
            for result in self._session.file.put(
                f"file://{directory.as_posix()}/{wildcard}",
                self._location(f"{folder}/".lstrip("/")),
                parallel=self._threads,
                auto_compress=False,
                # Detection refuses the formats that Snowflake cannot load, such as .xz.
                source_compression="NONE",
                overwrite=overwrite,
            )
        }


@contextmanager
def scratch_directory() -> Iterator[Path]:
    with TemporaryDirectory(prefix="snoweaver-") as name:
        yield Path(name)


def _new_directory(parent: Path) -> Path:
    directory = parent / uuid4().hex
    directory.mkdir()
    return directory


def _link(source: Path, name: Path) -> None:
    """Give a file a second name, without a second copy where the system allows."""
    for link in (name.hardlink_to, name.symlink_to):
        with suppress(OSError):
            link(source.resolve(strict=True))
            return
    shutil.copyfile(source, name)
