"""The paths that a stage can hold safely, and their forms in SQL."""

import re
from collections.abc import Collection, Iterable

from ..errors import JobError
from ..quoting import sql_string

MAX_NAME_BYTES = 255
# Cloud storage allows keys of 1,024 bytes, and Snowflake puts a prefix of its own on each.
MAX_PATH_BYTES = 900

_UNSTORABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\\\ud800-\udfff]")


def folder_path(text: str) -> str:
    """A folder from the stage's root, with no slash at either end. The root is ''."""
    names = [name for name in text.split("/") if name not in ("", ".")]
    path = "/".join(names)
    if found := _UNSTORABLE.search(text):
        hint = " Separate folders with /." if found[0] == "\\" else ""
        raise JobError(f"the stage path {text[:200]!r} cannot hold {found[0]!r}.{hint}")
    if ".." in names:
        raise JobError(f"the stage path {text[:200]!r} cannot climb with '..'.")
    if len(path.encode()) > MAX_PATH_BYTES or any(len(n.encode()) > MAX_NAME_BYTES for n in names):
        raise JobError(
            f"the stage path {text[:60]!r}... is too long: a path may have {MAX_PATH_BYTES} bytes, "
            f"and each name in it {MAX_NAME_BYTES}."
        )
    return path


def file_path(text: str) -> str:
    """A file from the stage's root."""
    path = folder_path(text)
    if text.rpartition("/")[2] in ("", "."):
        raise JobError(f"the stage path {text!r} needs a file name.")
    # Snowpark trims a location, which would then name another file.
    if path != path.rstrip():
        raise JobError(f"the stage path {text!r} cannot end with a space.")
    return path


def by_folder(paths: Iterable[str]) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(path.rpartition("/")[0], []).append(path)
    return folders


def shared_prefix(paths: Collection[str]) -> str:
    """The longest location that covers all the paths, and that Snowpark will not trim."""
    first, last = min(paths), max(paths)
    length = next((i for i, letter in enumerate(first) if letter != last[i]), len(first))
    return first[:length].rstrip()


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def sql_pattern(paths: Iterable[str], excluding: Iterable[str] = ()) -> str:
    """A PATTERN for these paths, whatever Snowflake puts before them when it matches."""
    wanted, unwanted = ("|".join(map(re.escape, group)) for group in (paths, excluding))
    guard = f"(?!(.*/)?({unwanted})$)" if unwanted else ""
    return sql_string(f"{guard}(.*/)?({wanted})")
