"""A job's test cases: what the outside world says, and what the job must then do."""

from datetime import UTC, datetime
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from snoweaver.project.models.base import Line, Model, Scalar, Structure, invalid, one_or_more
from snoweaver.project.models.load import column_type
from snoweaver.project.wording import describe


def _inside_project(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or PureWindowsPath(text).drive or ".." in path.parts:
        raise invalid(f"leads outside the project: {describe(text)}.", "Start from its root.")
    return path.as_posix()


def _recording(path: str) -> str:
    if not path.lower().endswith(".json"):
        raise invalid("must name a .json file.", "Write it like recordings/get_user.json.")
    return path


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value).strip().upper())
    except ValueError:
        remedy = "Write it like 2026-01-31T09:00:00Z."
        raise invalid(f"is not a time: {describe(value)}.", remedy) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _text_or_keys(value: Any) -> Any:
    return {"text": value or ""} if isinstance(value, str | None) else value


def _rows(value: Any) -> Any:
    if isinstance(value, list):
        return value
    if str(value).isdecimal():
        return int(value)
    raise invalid(f"cannot be {describe(value)}.", "Give a count, or the list of rows.")


def _table_rows(value: Any) -> Any:
    if isinstance(value, list) and not all(isinstance(row, dict) for row in value):
        raise invalid("holds a row that is no mapping.", "Write each like {id: 1, name: Ada}.")
    return _rows(value)


def _column_type(text: str) -> str:
    return text if text == "<any>" else column_type(text)


ProjectPath = Annotated[Line, AfterValidator(_inside_project)]
Moment = Annotated[datetime, PlainValidator(_moment, json_schema_input_type=str)]
_Rows = Annotated[Any, PlainValidator(_rows, json_schema_input_type=int | list[Any])]


class CannedReply(Model):
    """What a server answers: a web reply, or the outcome of an SSH command."""

    status: int = Field(200, ge=100, le=599, description="The HTTP status.")
    headers: dict[str, str] = Field({}, description="The reply's headers.")
    body: Structure = Field(None, description="Text, sent as it is, or a structure, sent as JSON.")
    file: ProjectPath | None = Field(None, description="A file in the project that holds the body.")
    fails: Literal["connect", "timeout"] | None = Field(
        None, description="No reply comes: the request is never sent, or it is sent in vain."
    )
    stdout: str = Field("", description="What an SSH command prints.")
    stderr: str = Field("", description="What an SSH command writes to standard error.")
    exit_code: int = Field(0, ge=0, le=255, description="An SSH command's exit code.")
    times: int = Field(1, ge=1, le=10_000, description="How many requests in a row get this reply.")


class CannedFile(Model):
    """A file on the stage or on an SFTP server. Plain text stands for `{text: ...}`."""

    text: str = Field("", description="The content.")
    file: ProjectPath | None = Field(None, description="A file in the project with the content.")
    modified: Moment | None = Field(
        None, description="When a file on the server last changed. Default: long ago."
    )


class CannedCall(Model):
    """One `call_proc` that the job must make, and its outcome."""

    job: Line = Field(description="The job that is called.")
    args: dict[str, Any] = Field({}, description="Arguments that the call must have.")
    result: Structure = Field(None, description="What it returns. A structure becomes JSON text.")
    error: Line | None = Field(None, description="The message that it fails with instead.")


class ExpectedRequest(Model):
    """One request or command. Only the keys that are given are compared."""

    nullable: ClassVar[frozenset[str]] = frozenset({"body"})

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] | None = Field(
        None, description="The HTTP method."
    )
    url: Line | None = Field(None, description="The whole URL, as it is sent.")
    path: Line | None = Field(None, description="The URL's path, as it is sent.")
    params: dict[str, Any] | None = Field(None, description="All of the query parameters.")
    headers: dict[str, str | None] | None = Field(
        None, description="Some of the headers. One that is null must be absent."
    )
    body: Any = Field(None, description="The body: text, or the structure of JSON or of a form.")
    command: str | None = Field(None, description="An SSH job's command, as the shell gets it.")


class Expectation(Model):
    """What must be true when the job has run. `<any>` matches any value, or any run of text."""

    nullable: ClassVar[frozenset[str]] = frozenset({"output", "cursor"})

    requests: Annotated[list[ExpectedRequest], one_or_more(ExpectedRequest)] | None = Field(
        None, description="Every request or command, in order."
    )
    output: Any = Field(None, description="What the job returns; a table function's OUTPUT values.")
    output_includes: Any = Field(None, description="Like `output`, but objects may have more keys.")
    error: Line | None = Field(None, description="Text that the job's error must hold.")
    rows: _Rows = Field(
        None, description="The OUTPUT of each row saved in RESULTS, or the count of rows."
    )
    table: Annotated[
        Any, PlainValidator(_table_rows, json_schema_input_type=int | list[dict[str, Any]])
    ] = Field(
        None,
        description="The loaded table's rows in any order, each with some of its columns; "
        "or the count of rows.",
    )
    columns: dict[Line, Annotated[Line, AfterValidator(_column_type)] | None] = Field(
        {}, description="The types of some of the table's columns. One that is null must be absent."
    )
    rejects: _Rows = Field(
        None, description="Each record that `bad_values: reject` sets aside, or their count."
    )
    each: dict[Line, Literal["done", "failed", "rejected", "unknown"]] | None = Field(
        None, description="The status of every row of `for_each`, by its key."
    )
    cursor: Any = Field(None, description="The cursor that an incremental job saves.")
    files: dict[Line, str | None] = Field(
        {}, description="The text of files on the DATA stage. One that is null must be absent."
    )
    remote_files: dict[Line, str | None] = Field(
        {}, description="The text of files on the SFTP server. One that is null must be absent."
    )


_Files = dict[
    Line,
    Annotated[CannedFile, BeforeValidator(_text_or_keys, json_schema_input_type=CannedFile | str)],
]


class Case(Model):
    """One test of a job. It runs with nothing sent."""

    name: Line = Field(description="What the case shows.")
    args: dict[str, Any] = Field({}, description="Arguments. Others take their test values.")
    for_each: list[dict[Line, Structure]] = Field(
        [], description="The rows that `for_each` reads, in place of its table or query."
    )
    replies: Annotated[list[CannedReply], one_or_more(CannedReply)] = Field(
        [], description="A reply for each request or command, in order."
    )
    token: dict[str, Structure] = Field(
        {}, description="More fields for the OAuth token reply, such as `instance_url`."
    )
    calls: list[CannedCall] = Field([], description="Each `call_proc`, in order.")
    files: _Files = Field({}, description="Files on the DATA stage, besides stage_assets/.")
    remote_files: _Files = Field({}, description="Files on the SFTP server, by path.")
    recording: Annotated[ProjectPath, AfterValidator(_recording)] | None = Field(
        None, description="A file that `test --record` writes, in place of canned replies."
    )
    since: Scalar = Field(None, description="The value of `_since`. Default: `initial`.")
    now: Moment | None = Field(
        None, description="The time that `now()` gives, and at which the last window ends."
    )
    secrets: dict[Line, Structure] = Field(
        {}, description="Made-up values for secrets whose form matters. Never real ones."
    )
    expect: Expectation = Field(
        default_factory=lambda: Expectation.model_validate({}),
        description="What must be true afterwards. Without `error`, the job must succeed.",
    )
