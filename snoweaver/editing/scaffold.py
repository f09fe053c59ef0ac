"""Starts a new project."""

from pathlib import Path

from snoweaver.editing.schema_files import missing_schemas, schema_path, with_modeline
from snoweaver.errors import UsageError
from snoweaver.project.files import Files
from snoweaver.project.sql_names import usable_name
from snoweaver.project.wording import describe
from snoweaver.project.yaml.writer import flow

_PROJECT = """\
name: {name}

# Templates read these as _proj.NAME.
variables:
  greeting: Hello

# Declare each secret here. Its value goes in .env, as SNOWEAVER_SECRET_API_TOKEN=...
# secrets:
#   api_token: {{type: generic_string}}

# The target `local` always exists. Add one for each Snowflake schema that you deploy to.
# targets:
#   prod:
#     connection: default
#     database: TOOLS
#     warehouse: ETL_WH
"""

_HELLO = """\
# Try it: snoweaver sql "CALL hello('Ada')"
type: generic
description: Greets someone
variables:
  name: {type: text, default: world}
output: "{{ _proj.greeting }}, {{ _vars.name }}!"

# Run these with: snoweaver test
tests:
  - name: greets by name
    args: {name: Ada}
    expect: {output: "Hello, Ada!"}
"""

_LOAD_SAMPLE = """\
# Try it: snoweaver sql "CALL load_sample(); SELECT * FROM sample_orders"
# To load from an API, use `type: web`, with `endpoint` and `records` in place of the output.
type: generic
description: Loads two made-up orders into a table
output_format: json
output: |
  [
    {"id": 1, "customer": "Ada", "amount": 12.50, "orderedOn": "2026-03-01"},
    {"id": 2, "customer": "Grace", "amount": 30, "orderedOn": "2026-03-02"}
  ]
load: {table: sample_orders, key: id}

tests:
  - name: makes a typed row of each order
    expect:
      table: [{id: 1, customer: Ada}, {id: 2, customer: Grace}]
      columns: {ordered_on: DATE}
"""

_JOBS = {"hello": _HELLO, "load_sample": _LOAD_SAMPLE}
_IGNORED = (".snoweaver/", ".env", ".env.*", "build/", "__pycache__/")


def init_project(directory: Path, name: str | None = None) -> list[Path]:
    """Write a working project, named after its folder by default. Returns the files written.

    A file that exists keeps its content; .gitignore gains the lines that it lacks.
    """
    directory = directory.resolve()
    if found := Files(directory).project_files():
        raise UsageError(f"{directory / found[0]} exists already, so nothing was changed.")
    usable = usable_name(name or directory.name, "project")
    if name and name.lower() != usable:
        raise UsageError(f"{describe(name)} cannot name a project. Try `{usable}`.")
    try:
        (directory / "jobs").mkdir(parents=True, exist_ok=True)
        written = _ignore_private_files(directory / ".gitignore")
        taken = {path.stem.lower() for path in (directory / "jobs").rglob("*")}
        (directory / schema_path("job")).parent.mkdir(exist_ok=True)
        contents = missing_schemas(directory)
        for job, text in _JOBS.items():
            if job not in taken:
                contents[f"jobs/{job}.yml"] = with_modeline(text, f"jobs/{job}.yml", "job")
        # Last, so that `init` can be run again if it fails on the way.
        settings = _PROJECT.format(name=flow(name or usable))
        contents["snoweaver.yml"] = with_modeline(settings, "snoweaver.yml", "project")
        for file, text in contents.items():
            with (directory / file).open("x", encoding="utf-8") as stream:
                stream.write(text)
            written.append(directory / file)
    except OSError as error:
        raise UsageError(f"A project cannot be made in {directory}: {error.strerror}.") from None
    return written[::-1]


def _ignore_private_files(path: Path) -> list[Path]:
    old = path.read_bytes() if path.exists() else b""
    missing = [line.encode() for line in _IGNORED if line.encode() not in old.splitlines()]
    if not missing:
        return []
    ending = b"\r\n" if b"\r\n" in old else b"\n"
    with path.open("ab") as stream:
        if old and not old.endswith(b"\n"):
            stream.write(ending)
        stream.writelines(line + ending for line in missing)
    return [path]
