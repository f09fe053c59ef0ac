"""Plans the secrets and integrations that jobs are bound to.

An administrator creates them, so a plan only reports what is wrong. On `local`, the option
`administer` has the plan create them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from snoweaver.compiler import Build
from snoweaver.compiler.access import Integration, listed_hosts
from snoweaver.compiler.marks import read_mark
from snoweaver.compiler.secrets import SecretObject
from snoweaver.compiler.sql import Location, create_schema, name_parts, quoted, schema_of
from snoweaver.deploy.changes import Change, Plan, run_admin_script
from snoweaver.deploy.secrets import deployed_secrets, secret_obstacle
from snoweaver.errors import TargetError
from snoweaver.session import Session, query

_STAND_IN_RENEWER = "OAUTH_STAND_IN"


class Access:
    """The secrets and integrations that a target has, read in at most two queries."""

    def __init__(self, session: Session, build: Build) -> None:
        self._session, self._build = session, build
        self._used = [secret for secret in build.secrets.values() if secret.is_used]
        self._secrets = deployed_secrets(session, build) if self._used else {}
        shown = query(session, "SHOW EXTERNAL ACCESS INTEGRATIONS") if build.integrations else []
        self._integrations = {quoted(row["name"]): row for row in shown}

    @property
    def is_outdated(self) -> bool:
        """Whether admin.sql has changed since it last ran, as far as an integration tells."""
        return any(each.is_own and not self._is_current(each) for each in self._build.integrations)

    def secret_obstacles(self, *, own_only: bool = False) -> list[str]:
        obstacles = (
            secret_obstacle(self._build, secret, self._secrets.get(secret.full_name))
            for secret in self._used
            if secret.is_own or not own_only
        )
        return list(filter(None, obstacles))

    def integration_obstacles(self, *, thorough: bool) -> Iterator[str]:
        """`thorough` also checks the allowed hosts and secrets, at a query per integration."""
        for integration in self._build.integrations:
            row = self._integrations.get(integration.name)
            remedy = run_admin_script(self._build)
            if row is None:
                cause = "does not exist, or this role cannot use it"
            elif str(row["enabled"]).lower() != "true":
                cause, remedy = "is disabled", "Ask an administrator to enable it."
            elif thorough and (lacking := self._not_allowed(integration, row)):
                cause = f"does not allow {', '.join(lacking)}"
                remedy = remedy if integration.is_own else "Ask its owner to allow that."
            else:
                continue
            yield f"The integration {integration.name} {cause}. {remedy}"

    def _not_allowed(self, integration: Integration, row: dict[str, Any]) -> list[str]:
        lacking = []
        if integration.is_own:
            listed = listed_hosts(row["comment"])
            lacking += [host for host in integration.hosts if host not in listed]
        if not integration.secrets:
            return lacking
        try:
            described = query(self._session, f"DESCRIBE INTEGRATION {integration.name}")
        except TargetError:
            # Snowflake checks the secrets itself when a routine is created.
            return lacking
        values = {each["property"]: each["property_value"] or "" for each in described}
        needs = {
            "ALLOWED_AUTHENTICATION_SECRETS": [s.full_name for s in integration.secrets],
            "ALLOWED_API_AUTHENTICATION_INTEGRATIONS": integration.renewers * integration.is_own,
        }
        for key, names in needs.items():
            allowed = {_plain(entry) for entry in re.split(r"[\[\],]", values.get(key, "ALL"))}
            lacking += [
                name
                for name in names
                if not allowed & {"ALL", _plain(name), _plain(name_parts(name)[-1])}
            ]
        return lacking

    def _is_current(self, integration: Integration) -> bool:
        mark = read_mark(self._integrations.get(integration.name, {}).get("comment"))
        return mark.digest == integration.mark.digest

    def administer(self, plan: Plan) -> None:
        """Plans every secret and integration, with stand-ins for those the project only names."""
        for secret in {secret.full_name: secret for secret in self._used}.values():
            found = self._secrets.get(secret.full_name)
            if found is None or found.type != secret.type:
                steps = _stand_in(secret, self._build.location)
                plan.changes.append(
                    Change("change" if found else "create", "secret", secret.name.upper(), steps)
                )
        for integration in self._build.integrations:
            if not self._is_current(integration):
                exists = integration.name in self._integrations
                steps = [*map(_create_renewer, integration.renewers), *integration.statements()]
                plan.changes.append(
                    Change("change" if exists else "create", "integration", integration.name, steps)
                )


def _plain(name: str) -> str:
    return name.replace('"', "").strip().upper()


def _stand_in(secret: SecretObject, location: Location) -> list[str]:
    statements = []
    if not secret.is_own:
        statements += [*create_schema(schema_of(secret.full_name)), f"USE SCHEMA {location}"]
    if secret.type == "oauth2":
        renewer = secret.renewer or _STAND_IN_RENEWER
        secret = replace(secret, renewer=renewer)
        statements.append(_create_renewer(renewer))
    return [*statements, secret.create(None, replace=True)]


def _create_renewer(name: str) -> str:
    return (
        f"CREATE SECURITY INTEGRATION IF NOT EXISTS {name} "
        "TYPE = API_AUTHENTICATION AUTH_TYPE = OAUTH2 ENABLED = TRUE"
    )
