"""admin.sql: all that a project needs from an account's administrator."""

from collections.abc import Iterator
from itertools import pairwise

from snoweaver.compiler.access import Integration
from snoweaver.compiler.build import Build
from snoweaver.compiler.scripts.layout import comment, script
from snoweaver.compiler.sql import create_schema, identifier

_ADMINISTRATOR = "USE ROLE ACCOUNTADMIN"
_HEADER = """\
Prepares {location} for the project {project}. Written by snoweaver build.
Read it, then run all of it. It holds no secret, drops nothing and is safe to run again.

Afterwards, give the roles to those who need them:
  GRANT ROLE {developer} TO USER ...;  (deploys)
  GRANT ROLE {operator} TO USER ...;  (calls jobs, writes DATA and operates tasks)
  GRANT ROLE {reader} TO USER ...;  (reads RESULTS and DATA)
Only snoweaver doctor --selftest needs these, for the scratch schema that it makes and drops:
  GRANT CREATE SCHEMA ON DATABASE {database} TO ROLE {developer};
  GRANT EXECUTE TASK ON ACCOUNT TO ROLE {developer};"""


def admin_script(build: Build) -> str:
    names = {"database": identifier(build.location.database), **build.roles._asdict()}
    return script(
        comment(_HEADER.format(location=build.location, project=build.project, **names)),
        *_prerequisites(build),
        comment("\n"),
        _ADMINISTRATOR,
        *_storage(build),
        *_roles(build),
        *_secrets(build),
        *(step for each in build.integrations if each.is_own for step in _access(build, each)),
    )


def _prerequisites(build: Build) -> Iterator[str]:
    for secret in build.own_secrets:
        if secret.renewer:
            yield comment(f"\nThe secret {secret.name} needs this integration to exist first:")
            yield comment(secret.oauth_setup())
    for integration in build.integrations:
        if not integration.is_own:
            heading = f"\nThe integration {integration.name} must exist, and allow:"
            secrets = [secret.full_name for secret in integration.secrets]
            needs = [*(integration.hosts or ["the hosts of its jobs"]), *secrets]
            yield comment("\n  ".join([heading, *needs, *integration.renewers]))


def _storage(build: Build) -> Iterator[str]:
    location = build.location
    others = {table.schema for table in build.loads} - {str(location)}
    for schema in (str(location), *sorted(others)):
        yield from create_schema(schema)
    yield comment("Snowflake's default level keeps every run out of the event table.")
    yield f"ALTER SCHEMA {location} SET LOG_LEVEL = 'INFO'"
    yield comment("These are made here so that each can be granted on its own.")
    yield from (store.create for store in build.stores)
    yield comment("Without this, only the table's owner could put a first stream on it.")
    watched = {stream.table for stream in build.streams}
    for store in build.stores:
        if store.name == "RESULTS" or location.name(store.name) in watched:
            yield f"ALTER TABLE {location.name(store.name)} SET CHANGE_TRACKING = TRUE"


def _roles(build: Build) -> Iterator[str]:
    roles = build.roles
    yield from (f"CREATE ROLE IF NOT EXISTS {role}" for role in roles)
    yield from (f"GRANT ROLE {a} TO ROLE {b}" for a, b in pairwise([*roles, "SYSADMIN"]))
    if build.settings.package_repository == "pypi":
        yield f"GRANT DATABASE ROLE SNOWFLAKE.PYPI_REPOSITORY_USER TO ROLE {roles.operator}"
    made_later = {("INTEGRATION", each.name) for each in build.integrations if each.is_own}
    for grant in build.grants:
        if (grant.kind, grant.name) not in made_later:
            yield grant.statement
        if grant.kind == "USER":
            yield comment("A task can run as a user only if that user has its owner's role.")
            yield f"GRANT ROLE {grant.role} TO USER {grant.name}"


def _secrets(build: Build) -> Iterator[str]:
    if build.own_secrets:
        yield comment(
            "An integration can allow only secrets that exist, so these wait here for\n"
            "snoweaver secrets push. One that exists already is left as it is."
        )
        yield f"USE ROLE {build.roles.developer}"
        yield from (secret.create(None) for secret in build.own_secrets)
        yield _ADMINISTRATOR


def _access(build: Build, integration: Integration) -> Iterator[str]:
    *statements, marking = integration.statements()
    yield from statements
    yield f"GRANT USAGE ON INTEGRATION {integration.name} TO ROLE {build.roles.developer}"
    # Last, since it records that the whole script ran.
    yield marking
