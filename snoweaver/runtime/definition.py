"""What the compiler writes into a routine's body, and the runtime reads back."""

from typing import Any, Literal, NotRequired, TypedDict

from .settings import JobSettings

VariableType = Literal["text", "boolean", "number", "object", "array"]

# Ends the name of the temporary procedure that a test call runs in place of a called job's own.
TEST_CALL_SUFFIX = "$TEST_CALL"
# How long JOB_RUNS keeps a run.
KEPT_DAYS = 90

# How long Snowflake lets a function spend on one row, as far as is known.
ROW_LIMIT_SECONDS = 600

_EVERY_JOB = {
    "START_TIME": "TIMESTAMP_TZ",
    "END_TIME": "TIMESTAMP_TZ",
    "OUTPUT": "VARIANT",
    "ERROR": "VARCHAR",
}
# A table function's columns, by job type. OUTPUT is VARCHAR for a job that returns text.
TABLE_COLUMNS = {
    "generic": _EVERY_JOB,
    "web": _EVERY_JOB | {"STATUS_CODE": "INTEGER", "HEADERS": "VARIANT"},
    "ssh": _EVERY_JOB | {"EXIT_CODE": "INTEGER", "STDERR": "VARCHAR"},
    "sftp": _EVERY_JOB,
}


class Parameter(TypedDict):
    name: str
    type: VariableType
    scale: NotRequired[int]
    default: NotRequired[Any]


class Definition(TypedDict):
    project: str
    target: str
    name: str
    # DATABASE.SCHEMA, quoted for SQL.
    schema: str
    parameters: list[Parameter]
    job: JobSettings
    returns_text: bool
    project_variables: dict[str, Any]
    macros: dict[str, str]
    functions: dict[str, str]
    # The type of each project secret that the routine is bound to, by the secret's name.
    secret_types: dict[str, str]
    # The "host:port" entries that the job may reach.
    hosts: list[str]
    # False when the job names an integration, whose network rules then decide what it may reach.
    own_integration: bool
    # PEM text.
    ca_bundle: str | None
    # Armoured PGP keys, by the paths that the job gives.
    public_keys: dict[str, str]
    # The parameters of each procedure that `call_proc` may call.
    procedures: dict[str, list[Parameter]]
    # Those of them that return a VARIANT.
    json_procedures: list[str]
    # The full name of the table that the job loads, and the role that may read it, quoted for SQL.
    load_table: str | None
    reader_role: str
    # What `for_each` selects from: pieces of SQL, with a variable's name between each two.
    row_source: list[str]
    # A test call saves no results or state, and writes its files apart from the job's.
    test_call: bool


def stored_name(definition: Definition) -> str:
    """The job's name on its rows and files, which a rename leaves as it was."""
    return definition["job"]["stored_as"] or definition["name"]


def only_merges(job: JobSettings) -> bool:
    """Whether the job's records are only merged by key, so saving one twice does no harm."""
    load = job["load"]
    return load is not None and load["mode"] == "merge" and not job["save_results"]
