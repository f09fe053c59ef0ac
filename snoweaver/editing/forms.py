"""What a form needs to know of a model's keys, read from the model itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from snoweaver.project.models import Template, template_of
from snoweaver.project.models.base import choices_of, spelling
from snoweaver.project.shapes import alternatives, keys_of, models_in
from snoweaver.project.yaml.edits import parse_value
from snoweaver.project.yaml.scalars import read_unquoted
from snoweaver.project.yaml.writer import flow

Kind = Literal["choice", "flag", "text", "value", "list", "structure", "group", "entries"]

_EXAMPLES = {
    "secrets": "token: api_token",
    "bind": "day: CURRENT_DATE\ntext: \"{{ output_of('load') }}\"",
}
_TEST_EXAMPLES = {
    "web": "- name: returns the user\n  replies: {body: {id: 7}}\n  expect: {output: {id: 7}}",
    "generic": "- name: greets\n  expect: {output: Hello}",
    "ssh": "- name: reports a failure\n  replies: {exit_code: 2, stderr: Gone}\n"
    "  expect: {error: Gone}",
    "sftp": "- name: fetches the file\n  remote_files: {/out/a.csv: id}",
}


@dataclass(frozen=True)
class FormField:
    key: str
    kind: Kind
    description: str
    is_required: bool
    # Whether it has no value when it is left out, as opposed to a default one.
    is_optional: bool
    # As it would be typed. Empty where there is none.
    default: str
    template: Template | None = None
    choices: tuple[str, ...] = ()
    # The model of a group or of each entry. Where there are several, by the choice that picks it.
    models: dict[str, type[BaseModel]] = field(default_factory=dict)
    # Whether the key stays in the file when it is emptied. A task's `sql` does: it sets the kind.
    keeps_key: bool = False

    @property
    def names_secret(self) -> bool:
        return self.key.endswith("_secret") and not self.template

    @property
    def short_key(self) -> str:
        """The key that text stands for, in place of a group's or an entry's mapping."""
        return next(iter(keys_of(self.models[""]))) if "" in self.models else ""

    def choice_for(self, value: Any) -> str | None:
        """The choice that a value means, however it is spelt."""
        return next((c for c in self.choices if spelling(c) == spelling(value)), None)

    def to_text(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return str(value or "")
        if self.kind == "list" and isinstance(value, list):
            line = ", ".join(map(str, value))
            if self.from_text(line) == value:
                return line
        return flow(value)

    def from_text(self, text: str) -> Any:
        if self.kind == "text":
            return text
        value = parse_value(text)
        if self.kind != "list" or isinstance(value, list):
            return value
        items = [text] if "{" in text else text.split(",")
        return [read_unquoted(item.strip()) for item in items if item.strip()]


def example_of(key: str, job_type: Any) -> str:
    """YAML that a structure's empty field shows."""
    if key == "tests":
        return _TEST_EXAMPLES.get(spelling(job_type), "- name: works")
    return _EXAMPLES.get(key, "name: value")


@cache
def form_fields(model: type[BaseModel]) -> dict[str, FormField]:
    return {key: _describe(key, info) for key, info in keys_of(model).items()}


def job_fields(model: type[BaseModel], settings: Mapping[str, Any]) -> dict[str, FormField]:
    """With the defaults that depend on the job's other keys."""
    fields = dict(form_fields(model))
    load = settings.get("load")
    replaces = isinstance(load, dict) and spelling(load.get("mode")) == "replace"
    saves = not replaces if load else settings.get("save_results")
    if "only_new" in fields and settings.get("read") and saves and not settings.get("after"):
        fields["only_new"] = replace(fields["only_new"], default="true")
    return fields


def _describe(key: str, info: FieldInfo) -> FormField:
    types = [member for member in alternatives(info.annotation) if member is not NoneType]
    models = models_in(info.annotation)
    plain = FormField(
        key,
        "value",
        info.description or "",
        info.is_required(),
        info.default is None,
        "",
        template_of(info),
        choices_of(info.annotation),
    )
    if models and not _is_written_as_text(info):
        return _group(plain, models)
    if get_origin(types[0]) is dict:
        entries = models_in(get_args(types[0])[1])
        return replace(plain, kind="entries" if entries else "structure", models=_named(entries))
    described = replace(plain, kind=_kind_of(plain, types[0]))
    extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
    default = None if info.is_required() else extra.get("default", info.default)
    if isinstance(default, list):
        default = [str(item) for item in default] or None
    return replace(described, default=described.to_text(default))


def _kind_of(described: FormField, annotation: Any) -> Kind:
    if described.choices:
        return "choice"
    if described.template and described.template.kind == "json":
        return "structure"
    if get_origin(annotation) is list:
        return "structure" if models_in(get_args(annotation)[0]) else "list"
    # A checkbox cannot tell false from unset.
    is_flag = annotation is bool and not described.is_optional
    return "flag" if is_flag else "text" if annotation is str else "value"


def _group(described: FormField, models: list[type[BaseModel]]) -> FormField:
    if len(models) == 1 and not described.choices:
        return replace(described, kind="group", models=_named(models))
    # A model is picked by its `type`, or else known by its first key, as `move_to` is.
    by_choice = {}
    for model in models:
        key, info = next(iter(keys_of(model).items()))
        by_choice[choices_of(info.annotation)[0] if key == "type" else key] = model
    choices = (*described.choices, *by_choice)
    return replace(described, kind="group", choices=choices, models=by_choice)


def _named(models: list[type[BaseModel]]) -> dict[str, type[BaseModel]]:
    return {"": models[0]} if models else {}


def _is_written_as_text(info: FieldInfo) -> bool:
    """True for a key such as `rate_limit`, whose text `10/second` is read into a model."""
    marks = (mark for mark in info.metadata if isinstance(mark, BeforeValidator))
    return any(not models_in(mark.json_schema_input_type) for mark in marks)
