"""Completes and checks a Code Bundle's specification, which Snowflake reads only at a run."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from snoweaver.project.models import Target
from snoweaver.project.models.base import NAME_PART, QUALIFIED_NAME
from snoweaver.project.wording import describe, listing, suggest
from snoweaver.project.yaml.scalars import read_unquoted, typed

FILE_NAME = "code_bundle.yml"
# Every account has it.
DEFAULT_POOL = "SYSTEM_COMPUTE_POOL_CPU"
# Runtime 3 is the first that returns values.
DEFAULT_POOL_RUNTIME = "V3-CPU-PY3.12"

_WAREHOUSE_PYTHONS = ("3.10", "3.11", "3.12", "3.13")
_REQUIREMENTS = "requirements.txt"
_PYPI = "snowflake.snowpark.pypi_shared_repository"
_MAPPINGS = ("compute_options", "properties", "stage_mounts")
_NAME_LISTS = ("secrets", "external_access_integrations", "artifact_repositories")
_KEYS = ("type", "compute_type", "language", "env_vars", *_MAPPINGS, *_NAME_LISTS)
_ML_KEYS = {
    "compute_options": (
        *("compute_pool", "query_warehouse", "runtime_version", "language_version"),
        *("target_instances", "min_instances"),
    ),
    "properties": ("result_stage", "enable_metrics"),
}

Specification = dict[str, Any]
# The keys that lead to it, its cause and its remedy.
Mistake = tuple[tuple[str, ...], str, str]


def shape_mistakes(written: Specification) -> Iterator[Mistake]:
    """Unknown keys and values of the wrong type. The other checks need these mended first."""
    for key, value in written.items():
        if key not in _KEYS:
            remedy = suggest(key, _KEYS, f"The keys are {listing(_KEYS)}.")
            yield (key,), f"A bundle has no key {describe(key)}.", remedy
        elif value is None:
            continue
        elif key in _MAPPINGS and not isinstance(value, dict):
            yield (key,), f"`{key}` must be a mapping.", "Write `key: value` lines."
        elif key in _NAME_LISTS and not (isinstance(value, list) and all(map(_is_name, value))):
            yield (key,), f"`{key}` must be a list of Snowflake names.", "Write it like [a, b]."
        elif key == "env_vars" and not _is_list_of_mappings(value):
            yield (key,), "`env_vars` must be a list.", "Write `- NAME: value` for each."


def complete(
    written: Specification, files: Collection[str], entry_point: str, target: Target
) -> Specification:
    """Fills in the defaults of the keys that Snowflake needs. `target` has the task's warehouse."""
    options, properties = _given(written.get("compute_options")), _given(written.get("properties"))
    kind = str(written.get("type") or "custom").strip().lower()
    needs_pool = kind == "ml" or is_notebook(entry_point) or "compute_pool" in options
    compute = written.get("compute_type") or ("compute_pool" if needs_pool else "warehouse")
    specification = _given(written) | {
        "type": kind,
        "compute_type": str(compute).strip().lower(),
        "language": str(written.get("language") or "python").strip().lower(),
    }
    if specification["compute_type"] == "warehouse":
        options.setdefault("runtime_version", min(target.python, _WAREHOUSE_PYTHONS[-1]))
    elif warehouse := target.warehouse or ("LOCAL" if target.name == "local" else None):
        options.setdefault("query_warehouse", warehouse)
    if kind == "custom" and specification["compute_type"] == "compute_pool":
        options = {"compute_pool": DEFAULT_POOL, "runtime_version": DEFAULT_POOL_RUNTIME} | options
    if _REQUIREMENTS in files and kind == "custom":
        properties.setdefault("requirements_file", _REQUIREMENTS)
    if _REQUIREMENTS in files and kind == "ml" and not written.get("external_access_integrations"):
        specification.setdefault("artifact_repositories", [_PYPI])
    if stage := re.fullmatch(rf"@?({NAME_PART})", str(properties.get("result_stage", ""))):
        properties["result_stage"] = f"@{target.database}.{target.schema_name}.{stage[1]}"
    for key in options.keys() & {"runtime_version", "language_version"}:
        # As text, since YAML would read 3.10 as 3.1.
        options[key] = str(options[key])
    for section, key in (
        (options, "target_instances"),
        (options, "min_instances"),
        (properties, "enable_metrics"),
    ):
        if isinstance(section.get(key), str):
            section[key] = typed(read_unquoted(section[key].strip()))
    specification |= {"compute_options": options, "properties": properties}
    return {key: value for key, value in specification.items() if value}


def mistakes(given: Specification, files: Collection[str], entry_point: str) -> Iterator[Mistake]:
    """What Snowflake would refuse in a specification that `complete` has filled in."""
    choices = {
        "type": ("custom", "ml", "spark"),
        "compute_type": ("warehouse", "compute_pool"),
        "language": ("python",),
    }
    for key, known in choices.items():
        if given[key] not in known:
            cause = f"`{key}` cannot be {describe(given[key])}."
            yield (key,), cause, f"Use {listing(known, 'or')}."
            return
    options, properties = given.get("compute_options", {}), given.get("properties", {})
    for key in ("compute_pool", "query_warehouse"):
        if key in options and not _is_name(options[key]):
            cause = f"`{key}` is not a Snowflake name: {describe(options[key])}."
            yield ("compute_options", key), cause, "Use letters, digits and underscores."
    if given["compute_type"] == "warehouse" and (given["type"] == "ml" or is_notebook(entry_point)):
        subject = "An ML Job" if given["type"] == "ml" else "A notebook"
        yield ("compute_type",), f"{subject} runs only on a compute pool.", "Remove `compute_type`."
    elif given["type"] == "ml":
        yield from _ml_mistakes(given, entry_point)
    elif given["type"] == "custom":
        yield from _runtime_mistakes(given["compute_type"], options["runtime_version"])
        if "result_stage" in properties:
            yield ("properties", "result_stage"), "Only an ML Job has this key.", "Add `type: ml`."
        if is_notebook(entry_point) and "query_warehouse" not in options:
            remedy = "Give the target a `warehouse`, or set `compute_options.query_warehouse`."
            yield ("compute_options",), "A notebook needs a warehouse for its queries.", remedy
        if (file := properties.get("requirements_file")) and str(file) not in files:
            cause = f"The folder of {entry_point.partition(':')[0]} has no {describe(file)}."
            yield ("properties", "requirements_file"), cause, "Give its path from that folder."
    repositories = " ".join(given.get("artifact_repositories", ())).lower()
    if given["compute_type"] == "compute_pool" and "anaconda_shared_repository" in repositories:
        yield ("artifact_repositories",), "A compute pool cannot use Anaconda.", f"Use {_PYPI}."


def is_notebook(entry_point: str) -> bool:
    return entry_point.lower().endswith(".ipynb")


def _runtime_mistakes(compute_type: str, version: str) -> Iterator[Mistake]:
    path = ("compute_options", "runtime_version")
    cause = (
        f"`runtime_version` cannot be {describe(version)} on a {compute_type.replace('_', ' ')}."
    )
    if compute_type == "warehouse" and version not in _WAREHOUSE_PYTHONS:
        yield path, cause, f"Use {listing(_WAREHOUSE_PYTHONS, 'or')}."
    elif compute_type == "compute_pool" and not re.match(r"[Vv]\d", version):
        yield path, cause, f"Write it like {DEFAULT_POOL_RUNTIME}."


def _ml_mistakes(given: Specification, entry_point: str) -> Iterator[Mistake]:
    if not entry_point.lower().endswith(".py"):
        cause = f"An ML Job runs a whole .py file, not {describe(entry_point)}."
        yield ("type",), cause, "Name such a file in `run`, or give this task another `bundle`."
    for section, known in _ML_KEYS.items():
        for key in given.get(section, {}).keys() - known:
            remedy = suggest(key, known, f"It takes {listing(known)}.")
            if key == "requirements_file":
                remedy = f"Remove it: a {_REQUIREMENTS} beside the file is installed."
            yield (section, key), f"An ML Job has no `{section}.{key}`.", remedy
    options, properties = given.get("compute_options", {}), given.get("properties", {})
    if "compute_pool" not in options:
        cause = "An ML Job needs `compute_options.compute_pool`."
        yield ("compute_options",), cause, f"Name one, such as {DEFAULT_POOL}."
    stage = properties.get("result_stage")
    if not (isinstance(stage, str) and stage.startswith("@") and _is_name(stage[1:])):
        cause = "An ML Job needs a stage in `properties.result_stage`."
        yield ("properties", "result_stage"), cause, "Write '@DATA', or '@DB.SCHEMA.STAGE'."
    version = re.fullmatch(r"(\d{1,4})\.(\d{1,4})\.\d+", options.get("runtime_version", "2.9.0"))
    if not version or (int(version[1]), int(version[2])) < (2, 9):
        cause = f"An ML Job cannot run on {describe(options['runtime_version'])}."
        yield ("compute_options", "runtime_version"), cause, "Write it like '2.9.0', or later."
    if not re.fullmatch(r"3\.\d+", options.get("language_version", "3.12")):
        cause = "`language_version` is not a version of Python."
        yield ("compute_options", "language_version"), cause, "Write it like '3.12'."
    most = options.get("target_instances", 1)
    for key in ("target_instances", "min_instances"):
        if type(count := options.get(key, 1)) is not int or count < 1:
            cause = f"`{key}` must be a whole number, not {describe(count)}."
            yield ("compute_options", key), cause, "Make it at least 1."
        elif isinstance(most, int) and count > most > 0:
            cause = f"`{key}` is above `target_instances`, which is {most}."
            yield ("compute_options", key), cause, "Lower it, or ask for more instances."
    if not isinstance(properties.get("enable_metrics", False), bool):
        cause = "`enable_metrics` must be true or false."
        yield ("properties", "enable_metrics"), cause, "Write `true` or `false`."


def _given(mapping: Specification | None) -> Specification:
    return {key: value for key, value in (mapping or {}).items() if value is not None}


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(QUALIFIED_NAME, value))


def _is_list_of_mappings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
