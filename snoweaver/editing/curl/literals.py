"""Credentials that were typed into a new job's keys, or that a curl command left in them."""

import re
from collections.abc import Callable
from typing import Any

from snoweaver.editing.curl.bodies import decoded_field
from snoweaver.editing.curl.credentials import (
    credentials_in,
    is_credential,
    may_be_credential,
    secret_path_start,
)
from snoweaver.editing.curl.values import TemplateWriter
from snoweaver.editing.drafts import Draft
from snoweaver.project.models.base import spelling
from snoweaver.project.wording import is_template
from snoweaver.runtime.templates.usage import texts_in


def hide_credentials(draft: Draft) -> None:
    """Turn the credentials in a web job's headers, query, `auth` and webhook path into secrets.

    Values that the file held before this draft are left as they are.
    """
    settings, values = draft.settings, TemplateWriter(draft, {})
    is_valid = all(isinstance(settings.get(key) or {}, dict) for key in ("secrets", "params"))
    if not is_valid or spelling(settings.get("type", "web")) != "web":
        return
    values.aliases = dict(settings.get("secrets") or {})

    def is_new_text(value: Any) -> bool:
        return isinstance(value, str) and not is_template(value) and value not in saved

    def auth_value(name: str, value: str) -> str:
        return values.secret("webhook", value) if name == "path" else values.named(name, value)

    before = [draft.saved_settings(), draft.inherited]
    saved = [text for _, text, is_key in texts_in(before) if not is_key]
    is_new_url = settings.get("endpoint") not in saved
    if is_new_url:
        _move_out_of_endpoint(settings)
    url, mark, query = str(settings.get("endpoint") or "").partition("?")
    is_open = is_new_url and not (is_template(url) or settings.get("auth"))
    if is_open and (webhook := values.webhook(url)):
        settings["endpoint"] = webhook[0] + mark + query
        settings["auth"] = {"type": "url_path", "path": webhook[1]}

    def hide(mapping: Any, hidden: Callable[[str, str], str]) -> None:
        for name, value in mapping.items() if isinstance(mapping, dict) else ():
            if is_new_text(value) and value.strip():
                template = hidden(name, value)
                mapping[name] = template if "_secrets." in template else value
            elif isinstance(value, dict):
                hide(value, values.named)

    hiders = {"headers": values.header, "params": values.named, "auth": auth_value}
    for key, hidden in hiders.items():
        hide(settings.get(key), hidden)
    if values.aliases:
        settings["secrets"] = values.aliases


def doubtful_keys(settings: dict[str, Any]) -> list[str]:
    """The dotted keys of a request that hold what may be a credential."""
    found = []
    for section in ("auth", "params", "headers", "payload"):
        for path, text, is_key in texts_in(settings.get(section), (section,)):
            key = ".".join(part for part in path if isinstance(part, str))
            if not is_key and _is_doubtful(key.rpartition(".")[2], text):
                found.append(key)
    endpoint = str(settings.get("endpoint") or "")
    pieces = re.split(r"[/?&=]", endpoint)
    hook = secret_path_start(endpoint) and not settings.get("auth")
    return ["endpoint"] * bool(hook or any(may_be_credential("", p) for p in pieces)) + found


def _move_out_of_endpoint(settings: dict[str, Any]) -> None:
    """Move the query's credentials to `params`, since an endpoint cannot read a secret."""
    base, _, query = str(settings.get("endpoint") or "").partition("?")
    # A tag may hold signs of its own, or stand around several fields.
    if "{%" in query or "#" in query or base.count("{{") != base.count("}}"):
        return
    kept = []
    for field in query.split("&"):
        pair = None if is_template(field) else decoded_field(field)
        if pair and is_credential(*pair) and pair[0] not in (settings.get("params") or {}):
            settings["params"] = (settings.get("params") or {}) | dict([pair])
        else:
            kept.append(field)
    if (rest := "&".join(kept)) != query:
        settings["endpoint"] = base + f"?{rest}" * bool(rest)


def _is_doubtful(name: str, text: str) -> bool:
    if is_template(text):
        return False
    is_named = is_credential(name, text, in_body=True)
    return is_named or may_be_credential(name, text) or any(credentials_in(text))
