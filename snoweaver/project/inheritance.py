"""Merges a job's keys over its base's, and works out which keys a job must write itself."""

import re
from typing import Any

from snoweaver.project.shapes import job_model, keys_of, model_at
from snoweaver.project.yaml.scalars import typed

Keys = dict[str, Any]

# `load: orders` is short for `load: {table: orders}`.
_SHORT_FOR = {"load": "table", "read": "format"}
_PATH_AND_QUERY = re.compile(r"((?:\{\{.*?\}\}|\{%.*?%\}|[^?])*)\??(.*)", re.DOTALL)


def extended(inherited: Keys, own: Keys) -> Keys:
    """Mappings merge key by key, the job wins, and null removes."""
    inherited, own = _spelt_out(inherited, own), _spelt_out(own, inherited)
    keys = _merged(_with_header_spellings(inherited, own), own)
    if adds_to_endpoint(own) and isinstance(inherited.get("endpoint"), str):
        keys["endpoint"] = _joined(inherited["endpoint"], own["endpoint"])
    if isinstance(variables := keys.get("variables"), dict) and inherited.get("variables"):
        keys["variables"] = with_defaults_last(variables)
    for key in own.keys() & inherited.keys() & keys.keys():
        _drop_keys_of_replaced_type(keys, key, own[key])
    return keys


def own_keys(inherited: Keys, wanted: Keys, written: Keys) -> Keys:
    """The keys that a job must write to get `wanted`.

    A key that is `written` already stays as it is, if it gives the wanted value.
    """
    own = _difference(inherited, wanted, written)
    base, endpoint = inherited.get("endpoint"), own.get("endpoint")
    if isinstance(base, str) and isinstance(endpoint, str):
        added = endpoint.removeprefix(base.strip().rstrip("/"))
        if added.startswith("/") and _joined(base, added) == endpoint:
            own["endpoint"] = added
    as_written = extended(inherited, written)
    for key in written:
        if _same(as_written.get(key), wanted.get(key)):
            own[key] = written[key]
    return own


def adds_to_endpoint(keys: Keys) -> bool:
    endpoint = keys.get("endpoint")
    return isinstance(endpoint, str) and endpoint.lstrip().startswith("/")


def with_defaults_last(variables: Keys) -> Keys:
    return dict(
        sorted(
            variables.items(), key=lambda item: isinstance(item[1], dict) and "default" in item[1]
        )
    )


def _merged(inherited: Keys, own: Keys) -> Keys:
    keys = dict(inherited)
    for key, value in own.items():
        if value is None and key in inherited:
            del keys[key]
        elif isinstance(value, dict) and isinstance(inherited.get(key), dict):
            keys[key] = _merged(inherited[key], value)
        else:
            keys[key] = value
    return keys


def _difference(inherited: Keys, wanted: Keys, written: Keys) -> Keys:
    own: Keys = {}
    for key in {**written, **wanted, **inherited}:
        value, before = wanted.get(key), inherited.get(key)
        if key not in inherited:
            own |= {key: value} if key in wanted else {}
        elif isinstance(value, dict) and isinstance(before, dict):
            inner = written[key] if isinstance(written.get(key), dict) else {}
            own |= {key: found} if (found := _difference(before, value, inner)) else {}
        elif not _same(value, before) or (key in written and _same(value, written[key])):
            own[key] = value
    return own


def _same(one: Any, other: Any) -> bool:
    return bool(typed(one) == typed(other))


def _spelt_out(keys: Keys, other: Keys) -> Keys:
    """Expands each short form that must merge with a mapping in `other`."""
    return keys | {
        key: {inner: keys[key]}
        for key, inner in _SHORT_FOR.items()
        if isinstance(keys.get(key), str) and isinstance(other.get(key), dict)
    }


def _with_header_spellings(inherited: Keys, own: Keys) -> Keys:
    """A job's `accept` replaces or removes its base's `Accept`."""
    headers, given = inherited.get("headers"), own.get("headers")
    if not (isinstance(headers, dict) and isinstance(given, dict)):
        return inherited
    spellings = {str(name).lower(): name for name in given}
    respelt = {
        name if name in given else spellings.get(str(name).lower(), name): value
        for name, value in headers.items()
    }
    return inherited | {"headers": respelt}


def _joined(base: str, added: str) -> str:
    (start, first), (end, second) = (
        _PATH_AND_QUERY.findall(text.strip())[0] for text in (base, added)
    )
    query = "&".join(filter(None, (first, second)))
    return f"{start.rstrip('/')}{end}{'?' if query else ''}{query}"


def _drop_keys_of_replaced_type(keys: Keys, key: str, own: Any) -> None:
    """A job that turns its base's `auth` from bearer to basic has no use for the token."""
    job = job_model(keys)
    if job and isinstance(own, dict) and "type" in own and (model := model_at(job, keys, (key,))):
        keys[key] = {k: v for k, v in keys[key].items() if k in own or k in keys_of(model)}
