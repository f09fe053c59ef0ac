"""The runtime's settings say what the compiler writes: the models' keys, with the same types."""

import types
import typing

import pytest
from pydantic import BaseModel

from snoweaver.compiler.routines.definitions import LEFT_OUT
from snoweaver.project.models import GenericJob, SftpJob, SshJob, WebJob
from snoweaver.project.models.auth import AUTH_TYPES
from snoweaver.project.models.durations import Duration
from snoweaver.project.models.paging import PAGING_STYLES, Paginate
from snoweaver.runtime import settings
from snoweaver.runtime.settings import PaginateSettings
from snoweaver.runtime.web.auth import SCHEMES
from snoweaver.runtime.web.paging import PAGINATORS


def shape(annotation, left_out=()):
    """A type as plain data, in which a model and a TypedDict look alike."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Duration:
        return float
    if origin is typing.Annotated:
        return shape(arguments[0])
    if origin in (typing.Union, types.UnionType):
        options = [shape(argument) for argument in arguments]
        flat = [each for o in options for each in (o if isinstance(o, list) else [o])]
        return typing.Any if typing.Any in flat else sorted(flat, key=repr)
    if origin is typing.Literal:
        return ("one of", *sorted(arguments, key=repr))
    if origin:
        return (origin, *map(shape, arguments))
    if typing.is_typeddict(annotation):
        fields = typing.get_type_hints(annotation)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {name: field.annotation for name, field in annotation.model_fields.items()}
    else:
        return annotation
    return {name: shape(fields[name]) for name in sorted(fields) if name not in left_out}


@pytest.mark.parametrize(
    ("model", "typed"),
    [
        (GenericJob, settings.GenericSettings),
        (WebJob, settings.WebSettings),
        (SshJob, settings.SshSettings),
        (SftpJob, settings.SftpSettings),
    ],
)
def test_settings_mirror_the_model(model, typed):
    assert shape(typed, ["auth", "paginate"]) == shape(model, {*LEFT_OUT, "auth", "paginate"})


def test_paging_mirrors_its_model_and_every_style_has_a_paginator():
    assert shape(PaginateSettings, ["type"]) == shape(Paginate, ["type"])
    assert PAGINATORS.keys() == PAGING_STYLES.keys()


@pytest.mark.parametrize("name", sorted({*AUTH_TYPES, *SCHEMES}))
def test_an_auth_type_reads_its_models_keys(name):
    scheme, model = SCHEMES[name], shape(AUTH_TYPES[name], ["type", "renew_when"])
    typed = shape(typing.get_type_hints(scheme.__init__)["settings"])
    read = dict.fromkeys(scheme.text_keys, str) | (typed if isinstance(typed, dict) else {})
    assert {key: read.get(key) for key in model} == model
