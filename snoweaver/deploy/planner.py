"""Compares a build with a target."""

from snoweaver.compiler import Build
from snoweaver.deploy.access import Access
from snoweaver.deploy.changes import Options, Plan, run_admin_script
from snoweaver.deploy.loads import plan_loads
from snoweaver.deploy.pipelines.planner import plan_pipelines
from snoweaver.deploy.privileges import Privileges, UnknownPrivileges
from snoweaver.deploy.routines import plan_routines
from snoweaver.deploy.storage import MissingSchema, plan_storage
from snoweaver.session import Session

_HOW_TO_SKIP = "If that is in place already, --skip-access-checks leaves the verdict to Snowflake."


def make_plan(session: Session, build: Build, options: Options) -> Plan:
    """Only reads."""
    try:
        plan, access = compare(session, build, options)
    except MissingSchema as error:
        return Plan(blockers=[str(error)])
    if options.administer:
        return plan
    if options.check_access:
        _find_refusals(session, build, plan, access)
    # Snowflake would take a secret that has no value yet, so this check is never skipped.
    plan.blockers += access.secret_obstacles(own_only=not options.check_access)
    return plan


def compare(session: Session, build: Build, options: Options) -> tuple[Plan, Access]:
    """The order matters: each object is made before any that refers to it."""
    plan = Plan()
    plan_storage(session, build, plan)
    access = Access(session, build)
    if options.administer:
        access.administer(plan)
    dropped_routines = plan_routines(session, build, plan, options)
    # A plan with nothing to do must stay cheap.
    if plan.changes:
        plan_loads(session, build, plan, options)
    plan_pipelines(session, build, plan, options)
    plan.changes += dropped_routines
    return plan, access


def _find_refusals(session: Session, build: Build, plan: Plan, access: Access) -> None:
    # A plan with nothing to do must stay cheap.
    thorough = bool(plan.changes) or access.is_outdated
    refusals = list(access.integration_obstacles(thorough=thorough))
    if thorough:
        privileges = Privileges(session, build)
        refusals += filter(None, [privileges.warehouse_obstacle()])
        try:
            refusals += privileges.obstacles(plan.changes)
        except UnknownPrivileges as cause:
            plan.notes.append(f"The role's privileges were not checked: {cause}")
    if access.is_outdated and not refusals:
        plan.notes.append(
            "admin.sql has changed since it last ran, though this deploy does not depend on it. "
            + run_admin_script(build)
        )
    if refusals:
        plan.blockers += [*refusals, _HOW_TO_SKIP]
