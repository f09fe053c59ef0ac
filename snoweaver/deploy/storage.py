"""Plans the stages, the tables and the staged files. Nothing here is ever dropped."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from snoweaver.compiler import Build
from snoweaver.compiler.marks import digest, read_mark
from snoweaver.compiler.sql import string
from snoweaver.compiler.storage import BuildFile, runtime_archive
from snoweaver.deploy.changes import Change, Plan, not_ours, run_admin_script
from snoweaver.errors import TargetError
from snoweaver.runtime.stages.paths import shared_prefix
from snoweaver.runtime.stages.stage import Stage, scratch_directory
from snoweaver.session import Session, is_missing, query, query_if_exists

# Each path's `md5` and `last_modified`, as LIST shows them.
Listing = Mapping[str, tuple[str, str]]


class MissingSchema(TargetError):
    pass


def require_schema(session: Session, build: Build, kind: str = "table") -> dict[str, str | None]:
    """Gives the comment of each of its tables, views or stages."""
    shown = query_if_exists(session, f"SHOW {kind.upper()}S IN SCHEMA {build.location}")
    if shown is None:
        raise MissingSchema(
            f"The schema {build.location} does not exist, or this role cannot use it. "
            f"{run_admin_script(build)}"
        )
    return {row["name"]: row["comment"] for row in shown}


def plan_storage(session: Session, build: Build, plan: Plan) -> None:
    _plan_stores(session, build, plan, "table")
    assets = [file.path for file in build.files if file.stage == "DATA"]
    code = _list(session, build, "CODE", "")
    data = _list(session, build, "DATA", shared_prefix(assets)) if assets else {}
    uploads = []
    for file in build.files:
        listed = (code if file.stage == "CODE" else data).get(file.path)
        # A bundle's files are named by their hash, and read only when the bundle is made.
        is_compared = file.stage == "DATA" or file == runtime_archive()
        if listed is None or (is_compared and not _is_staged(file, listed, code)):
            actions = (upload, _write_receipt) if is_compared else (upload,)
            steps = [partial(action, build=build, file=file) for action in actions]
            name = f"@{file.stage}/{file.path}"
            uploads.append(Change("change" if listed else "create", "file", name, steps))
    # If both stages list the project's files, they exist, and SHOW STAGES can be skipped.
    if uploads or not assets:
        _plan_stores(session, build, plan, "stage")
    # A deploy creates the view before it uploads. So with nothing to upload, the view exists.
    if uploads or plan.changes:
        _plan_stores(session, build, plan, "view")
    plan.changes += uploads


def _plan_stores(session: Session, build: Build, plan: Plan, kind: str) -> None:
    """Projects in one schema share these objects, so any project's mark is accepted."""
    comments = require_schema(session, build, kind)
    for store in build.stores:
        if store.kind != kind:
            continue
        if store.name not in comments:
            plan.changes.append(Change("create", kind, store.name, [store.create]))
        elif not read_mark(comments[store.name]):
            plan.blockers.append(not_ours(kind, build.location.name(store.name)))


def upload(session: Session, build: Build, file: BuildFile) -> None:
    stage = Stage(session, build.location.name(file.stage), in_procedure=False)
    with scratch_directory() as directory:
        source = file.source
        if not isinstance(source, Path):
            (directory / "content").write_bytes(source)
            source = directory / "content"
        stage.put({file.path: source}, overwrite=True)


def _write_receipt(session: Session, build: Build, file: BuildFile) -> None:
    listed, md5 = _list(session, build, file.stage, file.path).get(file.path), file.checksum("md5")
    if listed and listed[0] != md5:
        upload(session, build, BuildFile("CODE", _receipt(file, md5, listed), b"\n"))


def _list(session: Session, build: Build, stage: str, prefix: str) -> Listing:
    try:
        rows = query(session, f"LIST {string(f'@{build.location.name(stage)}/{prefix}')}")
    except TargetError as error:
        if is_missing(error) or "Insufficient privileges" in str(error):
            return {}
        raise
    # Each name starts with the stage's own.
    return {r["name"].partition("/")[2]: (r["md5"] or "", r["last_modified"]) for r in rows}


def _is_staged(file: BuildFile, listed: tuple[str, str], code: Listing) -> bool:
    md5 = file.checksum("md5")
    return listed[0] == md5 or _receipt(file, md5, listed) in code


def _receipt(file: BuildFile, md5: str, listed: tuple[str, str]) -> str:
    """The path of an empty file on CODE, which records that this listing has this content.

    LIST's md5 is not the content's for a large file on S3, or under a customer's key on Google.
    """
    return f"receipts/{digest(file.path, md5, *listed)}"
