"""Checks that a target could take a build. It creates nothing but temporary functions."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from uuid import uuid4

from snoweaver.compiler import Build
from snoweaver.compiler.probes import package_probe
from snoweaver.deploy.access import Access
from snoweaver.deploy.changes import Options, run_admin_script
from snoweaver.deploy.findings import Finding, examine
from snoweaver.deploy.planner import compare
from snoweaver.deploy.privileges import Privileges
from snoweaver.deploy.storage import require_schema
from snoweaver.errors import TargetError
from snoweaver.session import Session, query


def check_account(session: Session, build: Build) -> Iterator[Finding]:
    privileges = Privileges(session, build)
    warehouse = privileges.warehouse or ""
    yield examine("warehouse", lambda: [privileges.warehouse_obstacle()], warehouse)
    schema = examine("schema", partial(_schema_faults, session, build), str(build.location))
    yield schema
    if schema.status == "failed":
        return
    plan, access = compare(session, build, Options(diffs=False))
    yield examine("privileges", partial(privileges.obstacles, plan.changes), privileges.role)
    yield check_packages(session, build)
    yield examine("secrets", access.secret_obstacles)
    names = ", ".join(integration.name for integration in build.integrations)
    yield examine("integration", partial(_integration_faults, access, build), names)
    pending = f"{len(plan.changes)} to deploy" if plan.changes else "up to date"
    yield examine("objects", lambda: plan.blockers, pending)


def check_packages(session: Session, build: Build) -> Finding:
    """Only Snowflake can tell whether a set of packages resolves, so each set is tried."""
    users = {routine.packages: name for name, routine in build.routines.items()}
    # A subset of packages that resolve together needs no check of its own.
    widest = [own for own in users if not any(set(own) < set(other) for other in users)]

    def faults() -> Iterator[str]:
        for packages in widest:
            name = build.location.name(f"SNOWEAVER$PROBE_{uuid4().hex}")
            try:
                query(session, package_probe(name, build.settings, packages))
                query(session, f"SELECT {name}()")
            except TargetError as error:
                yield (
                    f"The packages of {users[packages]} could not be loaded: {error}\n"
                    "Check the versions that its functions ask for, or try another `python` or "
                    "`package_repository` on the target."
                )
            finally:
                with suppress(TargetError):
                    query(session, f"DROP FUNCTION IF EXISTS {name}()")

    settings = build.settings
    return examine("packages", faults, f"Python {settings.python}, {settings.package_repository}")


def _schema_faults(session: Session, build: Build) -> list[str]:
    require_schema(session, build)
    return []


def _integration_faults(access: Access, build: Build) -> list[str]:
    faults = list(access.integration_obstacles(thorough=True))
    if access.is_outdated and not faults:
        return [f"It is out of date, and may allow more than jobs need. {run_admin_script(build)}"]
    return faults
