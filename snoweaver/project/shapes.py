"""Follows raw YAML data through a model's annotations, whether or not the data is valid."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from snoweaver.project.models import JOB_TYPES, Job
from snoweaver.project.models.base import choices_of, spelling
from snoweaver.project.models.templates import Template, template_of


@cache
def keys_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """A model's fields, by their YAML keys."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def job_model(keys: Mapping[str, Any]) -> type[Job] | None:
    """The model that a job's `type` names."""
    return JOB_TYPES.get(spelling(keys.get("type")))


def model_at(
    model: type[BaseModel], data: Any, path: Sequence[str | int]
) -> type[BaseModel] | None:
    """The model that describes the mapping at `path`."""
    annotation: Any = model
    for part in path:
        if owner := _model_for(annotation, data):
            field = keys_of(owner).get(str(part))
            annotation = field.annotation if field else None
        else:
            holders = [a for a in alternatives(annotation) if get_origin(a) in (dict, list)]
            annotation = get_args(holders[0])[-1] if holders else None
        try:
            data = data[part]
        except (LookupError, TypeError):
            data = None
    return _model_for(annotation, data)


def templates_in(
    model: type[BaseModel], data: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Template, Any]]:
    """Each template key that the data gives: its path, its `Template` and its raw value."""
    fields = keys_of(model)
    for key, value in data.items():
        if key not in fields:
            continue
        if template := template_of(fields[key]):
            yield (*path, key), template, value
        elif isinstance(value, dict) and (inner := _model_for(fields[key].annotation, value)):
            yield from templates_in(inner, value, (*path, key))
        elif isinstance(value, dict) and get_origin(fields[key].annotation) is dict:
            for name, entry in value.items():
                inner = _model_for(get_args(fields[key].annotation)[1], entry)
                if inner and isinstance(entry, dict):
                    yield from templates_in(inner, entry, (*path, key, name))


def alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    else:
        yield annotation


def models_in(annotation: Any) -> list[type[BaseModel]]:
    members = alternatives(annotation)
    return [each for each in members if isinstance(each, type) and issubclass(each, BaseModel)]


def _model_for(annotation: Any, data: Any) -> type[BaseModel] | None:
    models = models_in(annotation)
    if len(models) > 1:
        kind = spelling(data.get("type")) if isinstance(data, dict) else None
        models = [
            model
            for model in models
            if "type" in keys_of(model) and kind in choices_of(keys_of(model)["type"].annotation)
        ]
    return models[0] if models else None
