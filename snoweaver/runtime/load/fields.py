"""Tells a file reader about the columns of the table that a job loads."""

import re
from collections.abc import Callable

from ..column_types import NOTHING, ColumnHint, FieldColumns
from ..settings import JobSettings
from .batch import Batch
from .naming import OWN_COLUMNS


class LoadedColumns(FieldColumns):
    """Any thread may ask, since the current batch is only ever replaced, and never changed."""

    def __init__(self, job: JobSettings, current_batch: Callable[[], Batch]) -> None:
        assert job["load"]
        self._current_batch = current_batch
        templates = [column["value"] for column in job["load"]["columns"].values()]
        if job["type"] == "web":
            templates += [job["records"], job["posthook"]]
        self._templates = [str(text) for text in templates if text]

    def hint(self, field: str) -> ColumnHint | None:
        batch = self._current_batch()
        name = batch.column_of(field)
        if (declared := batch.spec.declared.get(name)) and declared.value:
            return None
        if contract := batch.contract(name):
            # The load itself applies a column's `format`.
            base = "VARCHAR" if contract.format else contract.type.base
            return ColumnHint(base, strict=not batch.spec.rejects)
        # An inferred column that already holds text keeps each cell as it is written.
        existing, extent = batch.existing.get(name), batch.extents.get(name, NOTHING)
        has_values = extent != NOTHING or (existing and not existing.origin.get("empty"))
        is_text = has_values and batch.type_of(name).base == "VARCHAR"
        return ColumnHint("VARCHAR") if is_text else None

    def has_column(self, field: str) -> bool | None:
        batch = self._current_batch()
        name = batch.column_of(field)
        # A template may put a field in a column of another name.
        texts = [text for text in self._templates if field in text]
        is_read = any(re.search(rf"[.'\"]{re.escape(field)}(?!\w)", text) for text in texts)
        if is_read or name in batch.existing or name in batch.spec.declared:
            return True
        return False if batch.existing.keys() - OWN_COLUMNS else None
