"""The name of the column that a field fills."""

import re
import unicodedata
from functools import lru_cache

RUN_ID, LOADED_AT, FILE = OWN_COLUMNS = ("_RUN_ID", "_LOADED_AT", "_FILE")
# The field of a record that is not an object.
VALUE_FIELD = "value"
# Snowflake allows 255 characters, and a name may get a suffix.
MAX_NAME_LENGTH = 200

# Before the `A` of `updatedAt` and the `S` of `HTTPStatus`, but not inside `IDs`.
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@lru_cache(maxsize=4096)
def column_name(field: str) -> str:
    """Letters, digits and underscores, in upper case: `UPDATED_AT` for `updatedAt`."""
    text = unicodedata.normalize("NFKC", field.strip()[: MAX_NAME_LENGTH * 2])
    text = _WORD_START.sub("_", "".join(map(_plain, text)))
    name = "_".join(filter(None, text.upper().split("_")))
    if field.startswith("_") or not name[:1].isalpha():
        name = f"_{name}"
    # The local engine finds the rows to change by a hidden column of this name.
    return "ROW_ID" if name == "ROWID" else name[:MAX_NAME_LENGTH]


def _plain(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return "_"
    # A Latin letter loses its accent, so that SQL needs no quotes for the name.
    letter = unicodedata.normalize("NFD", character)[0]
    return letter if letter.isascii() else character
