"""A job's variables, which become its routine's arguments."""

from decimal import Decimal
from typing import Any, ClassVar

from pydantic import Field, TypeAdapter, ValidationError, ValidationInfo, field_validator

from snoweaver.project.models.base import Model, invalid, to_number
from snoweaver.project.wording import describe
from snoweaver.project.yaml.scalars import typed
from snoweaver.runtime.definition import VariableType

_PRECISION = 38
_EXPECTED = {
    "text": "text",
    "boolean": "true or false",
    "object": "a mapping",
    "array": "a list",
}
_BOOLEAN = TypeAdapter(bool)


class Variable(Model):
    """One argument of a job."""

    nullable: ClassVar[frozenset[str]] = frozenset({"default", "test_value"})

    type: VariableType = Field(description="The argument's type.")
    scale: int = Field(12, ge=0, le=37, description="A number's digits after the point.")
    default: Any = Field(
        None, description="Makes the argument optional. `null` is a default like any other."
    )
    test_value: Any = Field(None, description="The value for previews and test calls.")
    description: str = Field("", description="What the argument means.")

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @property
    def has_test_value(self) -> bool:
        return "test_value" in self.model_fields_set

    @field_validator("default", "test_value")
    @classmethod
    def _of_own_type(cls, value: Any, info: ValidationInfo) -> Any:
        if "type" not in info.data:
            return value
        return to_variable_type(value, info.data["type"], info.data.get("scale", 12))


def to_variable_type(value: Any, kind: VariableType, scale: int = 12) -> Any:
    """A value from YAML as a variable of this type holds it. Raises `invalid`, a ValueError."""
    if value is None:
        return None
    if kind == "number":
        return _within_precision(to_number(value), scale)
    if kind == "text" and isinstance(value, str):
        return str(value)
    if (kind, type(value)) in (("object", dict), ("array", list)):
        return typed(value)
    if kind == "boolean":
        try:
            return _BOOLEAN.validate_python(value)
        except ValidationError:
            pass
    raise invalid(
        f"must be {_EXPECTED[kind]}, not {describe(value)}.",
        f"Change the value, or the variable's type, which is {kind}.",
    )


def _within_precision(number: int | Decimal, scale: int) -> int | Decimal:
    whole, _, fraction = f"{Decimal(number):f}".lstrip("-0").partition(".")
    if len(fraction.rstrip("0")) > scale or len(whole) > _PRECISION - scale:
        raise invalid(
            f"does not fit NUMBER({_PRECISION},{scale}).",
            "Change the value or the variable's `scale`.",
        )
    return number
