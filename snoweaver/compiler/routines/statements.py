"""A job as a CREATE PROCEDURE or CREATE FUNCTION statement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from snoweaver.compiler.access import integration_of
from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.routines.bodies import batch_size, entry_point, write_body
from snoweaver.compiler.routines.definitions import define, reached_from
from snoweaver.compiler.routines.health import freshness_note
from snoweaver.compiler.secrets import secret_object
from snoweaver.compiler.sql import identifier, literal, location_of, stored_name, string
from snoweaver.compiler.storage import runtime_archive
from snoweaver.errors import Problem, ProjectError
from snoweaver.project import Project
from snoweaver.project.models import Job, SftpJob, SshJob, Target, WebJob
from snoweaver.runtime.definition import TABLE_COLUMNS, Definition, Parameter

MAX_DEFINITION_BYTES = 1_000_000

SQL_TYPES = {
    "text": "VARCHAR",
    "boolean": "BOOLEAN",
    "number": "NUMBER",
    "object": "OBJECT",
    "array": "ARRAY",
}
# Earlier Jinja releases have known ways out of the sandbox, and escaping extends 3.1's compiler.
_TEMPLATE_PACKAGES = ["jinja2>=3.1.6,<3.2", "tzdata"]
# We use private parts of urllib3 and paramiko, which their next major releases may change.
_PACKAGES = {
    "generic": [],
    # Earlier urllib3 releases inflate a compressed reply without bound.
    "web": ["certifi", "urllib3>=2.6,<3"],
    "ssh": ["paramiko<6"],
    "sftp": ["paramiko<6"],
}
# Python's own library reads the other formats.
_FORMAT_PACKAGES = {"json": ["ijson>=3.4,<4"], "xlsx": ["python-calamine>=0.12,<1"]}
_PGP_PACKAGES = ["cryptography>=47", "rpgp-py>=0.20,<0.21"]


@dataclass(frozen=True)
class Routine:
    # "procedure" or "function"; a table function is a function.
    kind: str
    # As Snowflake stores it.
    name: str
    # With the name, these are the routine's identity.
    argument_types: tuple[str, ...]
    # How many arguments have no default.
    required: int
    # For people: GET_USER(USER_ID NUMBER(38,12)) RETURNS VARIANT.
    signature: str
    packages: tuple[str, ...]
    # OWNER or CALLER, for a procedure.
    rights: str | None
    body: str
    mark: Mark
    create: str


def compile_routine(project: Project, name: str) -> Routine:
    job, location = project.jobs[name], location_of(project)
    definition = define(project, name)
    kind = "procedure" if job.instance == "procedure" else "function"
    packages = packages_of(project, job)
    clauses = handler_clauses(project, name, packages)
    rights = rights_of(project, name) if kind == "procedure" else None
    description = job.description + freshness_note(job.freshness)
    notes = {**clauses, "EXECUTE AS": rights, "COMMENT": description}
    body = write_body(definition, runtime_package(), entry_point(job), notes)
    parameters = f"({', '.join(map(declare, definition['parameters']))})"
    returns = f"RETURNS {return_type(definition)}"
    # In two parts, so that a plan can tell a new runtime from an edit without fetching the body.
    own_part = digest(kind, parameters, returns, body.replace(runtime_package(), ""))
    mark = Mark(project.name, own_part + digest(runtime_package()))
    opening = f"CREATE OR REPLACE {kind.upper()} {location.name(name)}{parameters}\nCOPY GRANTS"
    clauses["COMMENT"] = string(mark.comment(description))
    create = python_routine(f"{opening}\n{returns}", clauses, body, rights)
    if len(create.encode()) > MAX_DEFINITION_BYTES:
        raise ProjectError([_too_large(project, name)])
    return Routine(
        kind=kind,
        name=stored_name(name),
        argument_types=tuple(SQL_TYPES[variable.type] for variable in job.variables.values()),
        required=sum(not variable.has_default for variable in job.variables.values()),
        signature=f"{identifier(name)}{parameters} {returns}",
        packages=packages,
        rights=rights,
        body=body,
        mark=mark,
        create=create,
    )


def rights_of(project: Project, name: str) -> str:
    """Owner's rights, unless the job or one that it may call removes staged files.

    Snowflake refuses REMOVE under owner's rights, and in whatever such a procedure calls.
    """
    for reached in (name, *reached_from(project, name)):
        job = project.jobs[reached]
        if isinstance(job, SftpJob) and job.operation == "upload" and job.after:
            return "CALLER"
    return "OWNER"


def runtime_package() -> str:
    return runtime_archive().path.removesuffix(".zip")


def packages_of(project: Project, job: Job) -> tuple[str, ...]:
    packages = [*_TEMPLATE_PACKAGES, *_PACKAGES[job.type]]
    if job.instance == "procedure":
        packages.append("snowflake-snowpark-python")
    if batch_size(job):
        # Snowpark supports no later one.
        packages.append("pandas<3")
    if isinstance(job, WebJob) and job.auth:
        packages += job.auth.packages
    if isinstance(job, SshJob | SftpJob):
        packages += job.packages
    if isinstance(job, WebJob | SftpJob):
        packages += _FORMAT_PACKAGES.get(job.read.format, []) if job.read else []
        packages += _PGP_PACKAGES if job.decrypt or job.encrypt else []
    for function in job.all_functions:
        packages += project.functions[function].packages
    return _merged(packages)


def _merged(packages: list[str]) -> tuple[str, ...]:
    """One entry for each package, with all of its specifiers."""
    specifiers: dict[str, set[str]] = {}
    for package in packages:
        name = package.translate(str.maketrans("<>=", "   ")).split()[0]
        wanted = specifiers.setdefault(name.lower(), set())
        wanted.update(filter(None, package[len(name) :].replace(" ", "").split(",")))
    return tuple(name + ",".join(sorted(specifiers[name])) for name in sorted(specifiers))


def python_clauses(target: Target, packages: Sequence[str]) -> dict[str, str]:
    return {
        "RUNTIME_VERSION": string(target.python),
        "ARTIFACT_REPOSITORY": f"snowflake.snowpark.{target.package_repository}_shared_repository",
        "PACKAGES": f"({', '.join(map(string, packages))})",
    }


def python_routine(opening: str, clauses: Mapping[str, str], body: str, rights: str | None) -> str:
    """A CREATE statement. `opening` runs from CREATE to the return type."""
    lines = [opening, "LANGUAGE PYTHON", *(f"{key} = {value}" for key, value in clauses.items())]
    if rights:
        lines.append(f"EXECUTE AS {rights}")
    return "\n".join([*lines, f"AS $${body}$$"])


def handler_clauses(project: Project, name: str, packages: tuple[str, ...]) -> dict[str, str]:
    archive = runtime_archive()
    archive_path = f"@{location_of(project).name(archive.stage)}/{archive.path}"
    clauses = {
        **python_clauses(project.target, packages),
        "IMPORTS": f"({string(archive_path)})",
        "HANDLER": "'handler'",
    }
    if integration := integration_of(project, name):
        clauses["EXTERNAL_ACCESS_INTEGRATIONS"] = f"({integration})"
    if secrets := project.secrets_of(name):
        bound = (f"{string(secret)} = {secret_object(project, secret)}" for secret in secrets)
        clauses["SECRETS"] = f"({', '.join(bound)})"
    return clauses


def declare(parameter: Parameter) -> str:
    declaration = f"{identifier(parameter['name'])} {SQL_TYPES[parameter['type']]}"
    if "scale" in parameter:
        declaration += f"(38,{parameter['scale']})"
    if "default" in parameter:
        declaration += f" DEFAULT {literal(parameter['default'])}"
    return declaration


def return_type(definition: Definition) -> str:
    value = "VARCHAR" if definition["returns_text"] else "VARIANT"
    if definition["job"]["instance"] != "table_function":
        return value
    columns = TABLE_COLUMNS[definition["job"]["type"]] | {"OUTPUT": value}
    return f"TABLE({', '.join(f'{name} {kind}' for name, kind in columns.items())})"


def _too_large(project: Project, name: str) -> Problem:
    return Problem(
        project.relative(project.job_files[name]),
        1,
        "With its macros, functions and the project's variables, this job passes the 1 MB that "
        "Snowflake allows a routine.",
        "Move large data into stage_assets/ or a table.",
    )
