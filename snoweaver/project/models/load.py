"""The keys that load a job's records into a typed table."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, GetJsonSchemaHandler, model_validator

from snoweaver.project.models import templates
from snoweaver.project.models.base import Line, Model, Names, invalid
from snoweaver.project.wording import describe, listing, suggest
from snoweaver.runtime.column_types import BASES, parse_type
from snoweaver.runtime.load.contracts import strptime_format


def column_type(text: str) -> str:
    if parse_type(text):
        return text
    base = text.partition("(")[0].strip().upper()
    if parse_type(base):
        remedy = "Write it like NUMBER(12,2) or VARCHAR(80). Within { }, put it in quotes."
    else:
        remedy = suggest(base, BASES, f"The types are {listing(BASES)}.")
    raise invalid(f"is not a column type: {describe(text)}.", remedy)


def _time_format(text: str) -> str:
    try:
        strptime_format(text)
    except ValueError as error:
        remedy = "Write it like DD/MM/YYYY or YYYY-MM-DD HH24:MI:SS."
        raise invalid(f"is not a format: {error}.", remedy) from None
    return text


class _Shortened(Model):
    """Text in place of the mapping stands for its first key."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {next(iter(cls.model_fields)): data} if isinstance(data, str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        mapping = handler(schema)
        handler.resolve_ref_schema(mapping)["type"] = ["object", "string"]
        return mapping


class LoadColumn(_Shortened):
    """A column of a loaded table. A type alone stands for `{type: ...}`."""

    type: Annotated[Line, AfterValidator(column_type)] | None = Field(
        None, description="A SQL type that every value must fit. Default: inferred."
    )
    value: Annotated[Line | None, templates.RECORD_VALUE] = Field(
        None, description="The column's value. Default: the record's field of that name."
    )
    format: Annotated[Line, AfterValidator(_time_format)] | None = Field(
        None, description="How the source spells a date or time, such as `DD/MM/YYYY`."
    )


class Load(_Shortened):
    """Loads the records into a table with a column for each field. A name alone is the `table`."""

    table: Annotated[Line, templates.LOAD_TABLE] = Field(
        description="The table, in the project's schema unless it is qualified. The job makes it."
    )
    key: Names = Field([], description="The column or columns that tell one row from another.")
    mode: Literal["merge", "append", "replace"] | None = Field(
        None, description="How records become rows. Default: `merge` with a key, else `append`."
    )
    columns: dict[Line, LoadColumn] = Field(
        {}, description="Columns with a fixed type or a value of their own. The rest are inferred."
    )
    delete_when: Annotated[Line | None, templates.RECORD_CONDITION] = Field(
        None, description="True for a record that says that its row is gone."
    )
    new_fields: Literal["add", "ignore", "fail"] = Field(
        "add", description="What becomes of a field that has no column, declared or existing."
    )
    bad_values: Literal["fail", "reject"] = Field(
        "fail", description="With `reject`, a record that does not fit goes to JOB_REJECTS."
    )

    @model_validator(mode="before")
    @classmethod
    def _default_mode(cls, data: Any) -> Any:
        data = {"table": data} if isinstance(data, str) else data
        if isinstance(data, dict) and data.get("mode") is None:
            return data | {"mode": "merge" if data.get("key") else "append"}
        return data
