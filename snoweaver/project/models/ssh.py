"""The SSH and SFTP jobs."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    field_serializer,
)

from snoweaver.project.models import templates
from snoweaver.project.models.base import (
    Encoding,
    Line,
    Model,
    Names,
    invalid,
    one_or_more,
    spelling,
)
from snoweaver.project.models.common import NetworkJob
from snoweaver.project.models.durations import Duration, to_seconds
from snoweaver.project.models.files import FileKeys
from snoweaver.project.models.for_each import RowKeys
from snoweaver.project.packages import SPECIFIER_REMEDY, for_snowflake
from snoweaver.project.wording import describe, is_template

# The keys of a login that name a project secret.
LOGIN_SECRET_KEYS = ("account_secret", "passphrase_secret", "password_secret")


def _port(value: Any) -> int | str:
    text = str(value).strip()
    if isinstance(value, str) and is_template(text):
        return text
    if text.isdecimal() and len(text) <= 5 and 1 <= int(text) <= 65_535:
        return int(text)
    raise invalid(f"is not a port: {describe(value)}.", "Give 1 to 65535, or a template.")


def _packages(entries: list[str]) -> list[str]:
    packages = []
    for entry in entries:
        if not (package := for_snowflake(entry)):
            raise invalid(f"cannot hold {describe(entry)}.", SPECIFIER_REMEDY)
        packages.append(package)
    return packages


class LoginJob(NetworkJob):
    endpoint: Annotated[Line, templates.SSH_ENDPOINT] = Field(
        description="The server's host name or address."
    )
    port: Annotated[
        Any, PlainValidator(_port, json_schema_input_type=int | str), templates.SSH_PORT
    ] = Field(22, description="The server's port.")
    auth_type: Literal["password", "key"] = Field(
        "password", description="Whether `account_secret` holds a password or a private key."
    )
    account_secret: Line = Field(
        description="A password secret with the user name and the password or key; "
        "or a generic secret, if the job gives `username`."
    )
    username: Annotated[Line | None, templates.SSH_TEXT] = Field(
        None, description="The user name, when `account_secret` is a generic secret."
    )
    passphrase_secret: Line | None = Field(
        None, description="A generic secret that unlocks the private key."
    )
    password_secret: Line | None = Field(
        None, description="A generic secret with a password, for servers that want one after a key."
    )
    # Left optional here so that `trust` can load the job it is about to pin.
    host_key: Annotated[Names, templates.SSH_TEXT] = Field(
        [],
        description="Required. The server's public key or SHA256 fingerprint, or a list of them. "
        "`snoweaver trust JOB` fills it in.",
    )
    prehook: Annotated[str | None, templates.SSH_PREHOOK] = Field(
        None, description="Runs first. Later templates see its output and the names it sets."
    )
    packages: Annotated[Names, AfterValidator(_packages)] = Field(
        [], description="Bounds on the job's packages, such as `paramiko<5` for an old server."
    )


class SshJob(RowKeys, LoginJob):
    """Runs a command over SSH."""

    type: Literal["ssh"] = Field(description="Runs a command over SSH.")
    command: Annotated[str, templates.COMMAND] = Field(
        min_length=1, description="The command. Values reach the shell as literal text."
    )
    shell: Literal["posix", "cmd", "powershell"] | None = Field(
        None,
        description="The shell that values are quoted for. Default: POSIX, but on a Windows server "
        "a value that needs quoting is refused.",
    )
    encoding: Encoding = Field("utf-8", description="The encoding of the command's output.")
    accept_exit: Annotated[list[Annotated[int, Field(ge=0, le=255)]], one_or_more(int)] = Field(
        [0], min_length=1, description="The exit codes that count as success."
    )
    concurrency: int = Field(
        8, ge=1, le=256, description="Commands in flight for each handler process."
    )
    max_seconds: Duration | None = Field(
        None, description="With `for_each`: stop after this long. The next run carries on."
    )


class MoveTo(Model):
    """Moves the source aside."""

    move_to: Annotated[Line, templates.FILE_PATH] = Field(
        description="The folder that the source moves to."
    )


def _after_kind(value: Any) -> str:
    return "<move>" if isinstance(value, dict | MoveTo) else "<delete>"


def _after(value: Any) -> Any:
    if isinstance(value, dict | MoveTo):
        return value
    if spelling(value) != "delete":
        raise invalid(f"cannot be {describe(value)}.", "Write `delete` or `{move_to: FOLDER}`.")
    return "delete"


def _age(value: Any) -> int | float:
    return 0 if re.fullmatch(r"0+(\.0+)?\s*[a-z]*", str(value).strip()) else to_seconds(value)


_Age = Annotated[float | None, PlainValidator(_age, json_schema_input_type=float | str | None)]
_After = Annotated[
    Annotated[Literal["delete"], Tag("<delete>")] | Annotated[MoveTo, Tag("<move>")],
    Discriminator(_after_kind),
    BeforeValidator(_after),
]


class SftpJob(FileKeys, LoginJob):
    """Moves or lists files over SFTP."""

    type: Literal["sftp"] = Field(description="Moves or lists files over SFTP.")
    operation: Literal["download", "upload", "list"] = Field(description="What to do.")
    remote_path: Annotated[Line, templates.FILE_PATH] = Field(
        description="The file on the server; a folder with `match` or `list`."
    )
    match: Annotated[Line | None, templates.SSH_TEXT] = Field(
        None, description="A pattern such as `*.csv`. With it, both paths are folders."
    )
    filter: Annotated[Line | None, templates.RECORD_CONDITION] = Field(
        None, description="With `read`: true for a record to keep."
    )
    only_new: bool = Field(
        False,
        description="With `match`: skip files that were moved before and have not changed. A job "
        "that saves what it reads does so by default.",
    )
    min_age: _Age = Field(
        None,
        description="Leave files that changed less than this long ago. Default: 60 seconds for a "
        "download that has `after` or saves what it reads, and otherwise 0.",
    )
    min_files: int = Field(0, ge=0, description="With `match`: fail if there are fewer files.")
    after: _After | None = Field(
        None, description="What becomes of the source once its copy is safe."
    )
    verify_size: bool = Field(
        True, description="Check each copy's size. Turn off if the server converts files."
    )
    read_ahead: int = Field(
        64, ge=0, le=1024, description="Requests in flight. 0 sends one at a time."
    )
    direct_write: bool = Field(
        False, description="Upload under the final name, for servers that refuse a rename."
    )

    @field_serializer("only_new")
    def _only_new_or_default(self, given: bool) -> bool:
        if "only_new" in self.model_fields_set or not self.read or self.after:
            return given
        # A file that stays on the server would otherwise be loaded by every run.
        return self.load.mode != "replace" if self.load else self.save_results

    @field_serializer("min_age")
    def _min_age_or_default(self, given: float | None) -> float:
        # A new file may still be on its way to the server. Moving or deleting it would lose the
        # rest, and loading it would load its first rows twice.
        is_final = self.after or (self.read and (self.load or self.save_results))
        usual = 60 if self.operation == "download" and is_final else 0
        return usual if given is None else given
