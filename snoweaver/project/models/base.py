"""The base of every file's model, and the kinds of value that its keys hold.

Validators raise `invalid(cause, remedy)`. The loader adds the file, the line and the key.
"""

import codecs
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from snoweaver.project.wording import describe
from snoweaver.project.yaml.scalars import NUMBER, typed


def invalid(cause: str, remedy: str = "") -> PydanticCustomError:
    """An error whose cause completes a sentence that starts with the key's name."""
    return PydanticCustomError("snoweaver", "{cause}", {"cause": cause, "remedy": remedy})


def spelling(choice: object) -> str:
    """One form for `Table Function`, `table-function` and `TABLE_FUNCTION`."""
    return re.sub(r"[\s-]+", "_", str(choice).strip().lower())


class Model(BaseModel):
    """Refuses unknown keys, matches choices in any case, and takes an empty key as absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # Keys for which null is a value of its own.
    nullable: ClassVar[frozenset[str]] = frozenset()
    _keys: ClassVar[dict[str, tuple[str, ...]]] = {}

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls._keys = {
            field.alias or name: choices_of(field.annotation)
            for name, field in cls.model_fields.items()
        }

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        return {
            key: next((c for c in cls._keys.get(key, ()) if spelling(c) == spelling(value)), value)
            for key, value in data.items()
            if value is not None or key in cls.nullable or key not in cls._keys
        }


def choices_of(annotation: Any) -> tuple[str, ...]:
    """The words that a key accepts, if it is a choice."""
    if get_origin(annotation) is Literal:
        return tuple(choice for choice in get_args(annotation) if isinstance(choice, str))
    if get_origin(annotation) in (list, dict):
        return ()
    return tuple(choice for part in get_args(annotation) for choice in choices_of(part))


def by_type(kinds: Mapping[str, object]) -> Discriminator:
    """Picks a union's member by its `type` key. Members are tagged `<name>`."""

    def pick(value: Any) -> str:
        kind = value.get("type") if isinstance(value, dict) else getattr(value, "type", None)
        return f"<{spelling(kind)}>"

    return Discriminator(
        pick, custom_error_type="unknown_type", custom_error_message=" ".join(kinds)
    )


def to_number(value: Any) -> int | Decimal:
    if isinstance(value, int | float | Decimal | str) and NUMBER.fullmatch(str(value).strip()):
        text = str(value).strip()
        return int(text) if text.lstrip("-").isdigit() else Decimal(text)
    raise invalid(f"must be a number, not {describe(value)}.", "Write it like 42 or 0.5.")


def to_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def one_or_more(item: Any) -> BeforeValidator:
    """Lets a key that holds a list take one item without brackets."""
    return BeforeValidator(to_list, json_schema_input_type=list[item] | item)


def matching(pattern: str, what: str, remedy: str) -> Callable[[str], str]:
    compiled = re.compile(pattern)

    def check(value: str) -> str:
        if not compiled.fullmatch(value.strip()):
            raise invalid(f"is not {what}: {describe(value)}.", remedy)
        return value.strip()

    return check


def _not_blank(value: str) -> str:
    if not value.strip():
        raise invalid("is blank.", "Give it a value.")
    return value.strip()


def _scalar(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise invalid(f"must be text or a number, not {describe(value)}.", "Give one value.")
    return typed(value)


NAME_PART = r'(?:[A-Za-z_][A-Za-z0-9_$]{0,254}|"(?:[^"\x00-\x1f]|""){1,255}")'
QUALIFIED_NAME = rf"{NAME_PART}(?:\.{NAME_PART}){{0,2}}"
_NAME_RULE = "Use letters, digits and underscores, and start with a letter"

# Text whose surrounding spaces mean nothing.
Line = Annotated[str, AfterValidator(_not_blank)]
# Any YAML value. Unquoted numbers and booleans get their type, and numbers keep their digits.
Structure = Annotated[Any, BeforeValidator(typed)]
Scalar = Annotated[Any, BeforeValidator(_scalar), WithJsonSchema({"type": ["string", "number"]})]
Number = Annotated[Any, PlainValidator(to_number), WithJsonSchema({"type": "number"})]
Seconds = Annotated[float, Field(gt=0, le=604_800, allow_inf_nan=False)]
Names = Annotated[list[Line], one_or_more(str)]
Identifier = Annotated[
    str,
    AfterValidator(
        matching(NAME_PART, "a Snowflake name", f"""{_NAME_RULE}, or quote it: '"my name"'.""")
    ),
]
QualifiedName = Annotated[
    str,
    AfterValidator(
        matching(
            QUALIFIED_NAME, "a Snowflake name", "Write NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME."
        )
    ),
]
# A name that serves in SQL, in templates and in environment variables alike.
Name = Annotated[
    str,
    AfterValidator(matching(r"[A-Za-z_][A-Za-z0-9_]{0,254}", "a usable name", f"{_NAME_RULE}.")),
]


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise invalid(
            f"is not a known encoding: {describe(name)}.", "Write it like utf-8 or windows-1252."
        ) from None
    return codecs.lookup(name).name


Encoding = Annotated[Line, AfterValidator(_text_encoding)]
