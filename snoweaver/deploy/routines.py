"""Plans the procedures and functions."""

from functools import partial

from snoweaver.compiler import Build
from snoweaver.compiler.marks import DIGEST_LENGTH
from snoweaver.compiler.routines.signatures import Deployed, Signature, deployed_routines, supersede
from snoweaver.compiler.routines.statements import Routine, runtime_package
from snoweaver.deploy.changes import Change, Options, Plan, Step, not_ours, text_diff
from snoweaver.session import Session, query


def plan_routines(session: Session, build: Build, plan: Plan, options: Options) -> list[Change]:
    """Add creations and changes to the plan. Drops are returned, to come after all else."""
    schema = str(build.location)
    deployed = deployed_routines(partial(query, session), schema)
    for routine in build.routines.values():
        wanted = Signature(routine.kind, schema, routine.name, routine.argument_types)
        namesakes = deployed.pop(routine.name, [])
        ours = [found for found in namesakes if found.mark.belongs_to(build.project)]
        if any(f not in ours and f.rules_out(wanted, routine.required) for f in namesakes):
            plan.blockers.append(not_ours(routine.kind, f"{schema}.{routine.name}"))
        elif change := _change(session, routine, wanted, ours, options):
            plan.changes.append(change)
    if build.checker:
        _plan_checker(build.checker, deployed.pop(build.checker.name, []), schema, plan)
    leftovers = [
        found.signature
        for namesakes in deployed.values()
        for found in namesakes
        if found.mark.belongs_to(build.project)
    ]
    if options.prune:
        return [Change("drop", old.kind, old.name, [f"DROP {old}"]) for old in leftovers]
    for old in leftovers:
        plan.add_leftover(old.kind, old.name, "has no job any more")
    return []


def _plan_checker(checker: Routine, namesakes: list[Deployed], schema: str, plan: Plan) -> None:
    """Projects in one schema share CHECK_JOBS. Only the project that created it replaces it."""
    wanted = Signature(checker.kind, schema, checker.name, ())
    found = next((found for found in namesakes if found.rules_out(wanted, 0)), None)
    if found is None:
        plan.changes.append(Change("create", checker.kind, checker.name, [checker.create]))
    elif not found.mark or found.signature != wanted:
        plan.blockers.append(not_ours(checker.kind, f"{schema}.{checker.name}"))
    elif found.mark.belongs_to(checker.mark.project) and found.mark.digest != checker.mark.digest:
        plan.changes.append(Change("change", checker.kind, checker.name, [checker.create]))


def _change(
    session: Session, routine: Routine, wanted: Signature, ours: list[Deployed], options: Options
) -> Change | None:
    if not ours:
        return Change("create", routine.kind, routine.name, [routine.create], routine.signature)
    superseded = [found.signature for found in ours if found.signature != wanted]
    step: Step = routine.create
    if superseded:
        step = partial(_supersede, create=routine.create, new=wanted, superseded=superseded)
    elif ours[0].mark.digest == routine.mark.digest:
        return None
    diff = _diff(session, ours[0], routine) if options.diffs else ""
    return Change("change", routine.kind, routine.name, [step], diff)


def _diff(session: Session, deployed: Deployed, routine: Routine) -> str:
    if deployed.mark.digest == routine.mark.digest:
        return "An earlier deploy stopped midway, and this one finishes it."
    if deployed.mark.digest[:DIGEST_LENGTH] == routine.mark.digest[:DIGEST_LENGTH]:
        return f"Only the runtime changes, to {runtime_package()}."
    rows = query(session, f"DESCRIBE {deployed.signature}")
    body = next((row["value"] for row in rows if row["property"] == "body"), None)
    return text_diff(body, routine.body) if body else "This role cannot read what is deployed."


def _supersede(session: Session, create: str, new: Signature, superseded: list[Signature]) -> None:
    supersede(partial(query, session), create, new, superseded)
