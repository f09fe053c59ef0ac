"""Which of a web job's variables hold a credential, which saved state must not depend on."""

from collections.abc import Iterator, Mapping
from typing import Any

from .secrets.credential_names import is_credential_name
from .templates import analyse


def credential_variables(job: Mapping[str, Any], variables: list[str]) -> set[str]:
    """In lower case: variables named like a credential, or that alone fill a field named so."""
    found = {name.lower() for name in variables if is_credential_name(name, in_body=True)}
    for source in _credential_templates(job):
        analysis = analyse(source)
        if len(analysis.names) == 1:
            found |= {key.name.lower() for key in analysis.keys if key.root == "_vars"}
    return found


def _credential_templates(job: Mapping[str, Any]) -> Iterator[str]:
    for part in ("auth", "headers", "params"):
        for name, source in job[part].items() if isinstance(job[part], dict) else ():
            if isinstance(source, str) and is_credential_name(name, in_body=True):
                yield source
