"""Builds as one Snowflake DCM project, from the same objects that a deploy creates."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from snoweaver.compiler.build import Build
from snoweaver.compiler.marks import digest
from snoweaver.compiler.pipelines.bundles import Bundle
from snoweaver.compiler.pipelines.graphs import TaskGraph
from snoweaver.compiler.privileges import Grant
from snoweaver.compiler.scripts.admin import admin_script
from snoweaver.compiler.scripts.layout import comment, script
from snoweaver.compiler.sql import identifier
from snoweaver.errors import UsageError

# DCM's limits on a project's assets.
MAX_ASSET_BYTES = 50_000_000
MAX_ASSETS = 5000
MAX_TOTAL_ASSET_BYTES = 512_000_000

_VARIABLE = "snoweaver_target"
_JINJA_OPENING = re.compile(r"\{(?=[{%#])")
_README = """\
# {project} as a DCM project

`snoweaver build --dcm` wrote this folder, and replaces its files each time. Run the commands here.

DCM drops whatever is no longer defined. So tables, stages, secrets, integrations and roles are not
defined here: admin.sql makes them, and jobs make the tables that they load. Removing a stream, or
its pipeline, drops the stream and loses the changes that it has not delivered.
"""


@dataclass
class DcmProject:
    # By path. Text, bytes, or a file to copy.
    files: dict[str, str | bytes | Path] = field(default_factory=dict)
    # What the export cannot express.
    notes: list[str] = field(default_factory=list)


def dcm_project(builds: Sequence[Build]) -> DcmProject:
    export, assets = DcmProject(), {}
    configurations = {_configuration(build): build.target for build in builds}
    if len(configurations) < len(builds):
        raise UsageError("DCM cannot tell apart targets that differ only in case, - or _.")
    for build in builds:
        export.files |= _definitions(build) | _outside_dcm(build)
        export.notes += _notes(build)
        for bundle in build.bundles:
            folder = f"bundles/{_asset(build, bundle)}"
            assets[_asset(build, bundle)] = {"path": f"{folder}/**/*"}
            export.files |= {f"{folder}/{path}": source for path, source in bundle.sources.items()}
    _check_asset_sizes(export)
    manifest = {
        "manifest_version": 2,
        "type": "DCM_PROJECT",
        "targets": {build.target: _target(build) for build in builds},
        "templating": {
            "configurations": {name: {_VARIABLE: target} for name, target in configurations.items()}
        },
        **({"assets": assets} if assets else {}),
    }
    export.files["manifest.yml"] = yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True)
    sections = [_README.format(project=builds[0].project), *map(_instructions, builds)]
    export.files["README.md"] = "\n".join(sections)
    return export


def _configuration(build: Build) -> str:
    """A target's name as an identifier, which EXECUTE DCM PROJECT needs."""
    return f"TARGET_{build.target.replace('-', '_').upper()}"


def _target(build: Build) -> dict[str, str]:
    account = build.settings.account_identifier
    return {
        **({"account_identifier": account} if account else {}),
        "project_name": build.location.name(build.project),
        "project_owner": identifier(build.settings.role or build.roles.developer),
        "templating_config": _configuration(build),
    }


def _asset(build: Build, bundle: Bundle) -> str:
    """An asset's name may not hold `$`. The hash keeps names apart, and is the same each time."""
    readable = bundle.name.replace("$", "_").lower()[:100]
    return f"{readable}_{digest(build.target, bundle.name)[:8]}"


def _definitions(build: Build) -> dict[str, str]:
    # DEFINE acts as CREATE OR ALTER, which keeps grants and refuses COPY GRANTS.
    routines = (
        "DEFINE" + routine.create.removeprefix("CREATE OR REPLACE").replace("COPY GRANTS\n", "", 1)
        for routine in (*build.routines.values(), build.checker)
        if routine
    )
    groups = {"routines": list(routines)}
    groups |= {f"pipelines/{name}": list(_graph(build, g)) for name, g in build.graphs.items()}
    return {
        f"sources/definitions/{build.target}/{name}.sql": _for_target(build.target, statements)
        for name, statements in groups.items()
    }


def _graph(build: Build, graph: TaskGraph) -> Iterator[str]:
    yield from (f"DEFINE STREAM {stream.full_name} {stream.clauses}" for stream in graph.streams)
    for bundle in graph.bundles:
        name, asset = build.location.name(bundle.name), _asset(build, bundle)
        yield f"DEFINE CODE BUNDLE {name} FROM 'asset://{asset}' COMMENT = {bundle.comment}"
    # With no state of its own, the root stays as `pipeline resume` or `suspend` left it.
    yield graph.root.definition("DEFINE", graph.root.condition)
    yield from (task.definition("DEFINE", task.condition, "STARTED") for task in graph.members)


def _for_target(target: str, statements: list[str]) -> str:
    """DCM renders every file with Jinja, which must leave the jobs' own templates alone."""
    shielded = _JINJA_OPENING.sub("{{ '{' }}", "".join(f"{each};\n\n" for each in statements))
    guard = f"{{% if {_VARIABLE} == '{target}' %}}"
    return f"-- Written by snoweaver build --dcm.\n{guard}\n{shielded}{{% endif %}}\n"


def _outside_dcm(build: Build) -> dict[str, str | bytes | Path]:
    may_create = Grant(
        build.roles.developer, ("CREATE DCM PROJECT",), "SCHEMA", str(build.location)
    )
    files: dict[str, str | bytes | Path] = {
        "admin.sql": admin_script(replace(build, grants=[*build.grants, may_create]))
        + _watched_tables(build),
        **dict(_uploads(build)),
    }
    if statements := _after_deploy(build):
        files["after_deploy.sql"] = script(*statements)
    return {f"targets/{build.target}/{path}": content for path, content in files.items()}


def _watched_tables(build: Build) -> str:
    """Loaded tables that a stream needs. A DEFINE would drop the columns that their jobs add."""
    tables = dict.fromkeys(stream.create_table for stream in build.streams if stream.create_table)
    if not tables:
        return ""
    reason = comment("\nStreams watch these tables. Their jobs add the columns, and must own them.")
    return script(reason, f"USE ROLE {build.roles.developer}", *tables)


def _uploads(build: Build) -> Iterator[tuple[str, bytes | Path]]:
    bundled = {file.path for bundle in build.bundles for file in bundle.files}
    for file in build.files:
        if file.stage != "CODE" or file.path not in bundled:
            yield f"{file.stage}/{file.path}", file.source


def _after_deploy(build: Build) -> list[str]:
    return [each for graph in build.graphs.values() if (each := graph.root.set_completion)]


def _notes(build: Build) -> Iterator[str]:
    if not build.settings.account_identifier:
        yield (
            f"The target {build.target} has no `account_identifier` in snoweaver.yml, which "
            "Snowflake documents as required in a manifest. Add it, as MYORG-MYACCOUNT."
        )
    for graph in build.graphs.values():
        if graph.root.set_completion:
            yield (
                f"DCM cannot express the target completion time of {graph.pipeline}, a serverless "
                f"pipeline. Give it a warehouse, or run targets/{build.target}/after_deploy.sql "
                "after each deploy, while it is suspended."
            )


def _instructions(build: Build) -> str:
    target, folder = build.target, f"targets/{build.target}"
    connection = build.settings.connection
    as_admin = f" --connection {shlex.quote(connection)}" if connection else ""
    as_owner = f"{as_admin} --role {shlex.quote(_target(build)['project_owner'])}"
    stages = dict.fromkeys(path.partition("/")[0] for path, _ in _uploads(build))
    commands = [
        "# Once, and again when admin.sql changes. An administrator runs the first.",
        f"snow sql -f {folder}/admin.sql{as_admin}",
        *[f"snoweaver secrets push --target {target}"] * bool(build.own_secrets),
        f"snow dcm create --if-not-exists --target {target}{as_owner}",
        "# For each deploy. DCM uploads nothing to a stage, and the routines import from CODE.",
        *(
            f"snow stage copy {folder}/{stage} {shlex.quote(f'@{build.location.name(stage)}')} "
            f"--recursive --overwrite{as_owner}"
            for stage in stages
        ),
        f"snow dcm plan --target {target}{as_owner}",
        f"snow dcm deploy --target {target}{as_owner}",
        *[f"snow sql -f {folder}/after_deploy.sql{as_owner}"] * bool(_after_deploy(build)),
    ]
    if startable := [name for name, graph in build.graphs.items() if graph.can_start]:
        commands.append("# A new pipeline is suspended.")
        commands += [f"snoweaver pipeline resume {name} --target {target}" for name in startable]
    notes = "".join(f"\n{note}\n" for note in _notes(build))
    return "\n".join([f"## {target}\n", "```sh", *commands, f"```\n{notes}"])


def _check_asset_sizes(export: DcmProject) -> None:
    sizes = {
        path: source.stat().st_size if isinstance(source, Path) else len(source)
        for path, source in export.files.items()
        if path.startswith("bundles/")
    }
    limits = "DCM takes 5,000 files for Code Bundles, of 50 MB each and 512 MB in all"
    remedy = "Give each `run` file a folder that holds only what it needs."
    for path, size in sizes.items():
        if size > MAX_ASSET_BYTES:
            raise UsageError(f"{limits}, and {path.split('/', 2)[2]} is larger. {remedy}")
    if len(sizes) > MAX_ASSETS or sum(sizes.values()) > MAX_TOTAL_ASSET_BYTES:
        raise UsageError(f"{limits}. {remedy} Or export one --target at a time.")
