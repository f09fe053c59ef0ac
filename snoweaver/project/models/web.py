"""The web job."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, field_serializer

from snoweaver.project.models import templates
from snoweaver.project.models.auth import Auth
from snoweaver.project.models.base import Encoding, Line, Name, invalid, one_or_more
from snoweaver.project.models.common import NetworkJob
from snoweaver.project.models.durations import Duration
from snoweaver.project.models.files import FileKeys
from snoweaver.project.models.for_each import RowKeys
from snoweaver.project.models.paging import (
    Checkpoint,
    Incremental,
    Paginate,
    Poll,
    RateLimit,
    Retry,
    parse_rate,
    status_range,
)
from snoweaver.project.wording import describe
from snoweaver.project.yaml.scalars import typed
from snoweaver.runtime.settings import READ_RECORDS


def _mapping_or_text(value: Any) -> Any:
    if not isinstance(value, dict | str | None):
        raise invalid(
            f"must be a mapping or a template of JSON, not {describe(value)}.",
            "Write `name: value` lines, without dashes.",
        )
    return _body(value)


def _body(value: Any) -> Any:
    return str(value) if isinstance(value, str) else typed(value)


_Fields = Annotated[
    Any,
    BeforeValidator(_mapping_or_text),
    WithJsonSchema({"type": ["object", "string", "null"]}),
    templates.REQUEST_PART,
]
_StatusRanges = Annotated[
    list[Annotated[list[int], BeforeValidator(status_range)]],
    one_or_more(int | str),
]


class WebJob(RowKeys, FileKeys, NetworkJob):
    """Sends an HTTP request."""

    type: Literal["web"] = Field(description="Sends an HTTP request.")
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = Field(
        "GET", description="The HTTP method."
    )
    endpoint: Annotated[Line, templates.WEB_ENDPOINT] = Field(
        description="The URL. Values are percent-encoded, except those of `_proj` and `_auth`."
    )
    secrets: dict[Name, Line] = Field(
        {}, description="Project secrets, each under the alias that follows `_secrets.`."
    )
    auth: Auth | None = Field(None, description="How the request is authenticated.")
    prehook: Annotated[str | None, templates.WEB_PREHOOK] = Field(
        None, description="Runs first. Later templates see its output and the names it sets."
    )
    params: _Fields = Field(
        None, description="Query parameters. A null one is left out and a list repeats."
    )
    headers: _Fields = Field(None, description="Request headers. A null one is left out.")
    payload_format: Literal["json", "text", "form", "file", "multipart"] = Field(
        "json", description="How the payload is sent. `file` sends the file at `filepath`."
    )
    payload: Annotated[Any, BeforeValidator(_body), templates.REQUEST_PART] = Field(
        None, description="The request's body, as a structure or one template."
    )
    omit_nulls: bool = Field(False, description="Leave null fields out of a structured payload.")
    response_format: Literal["json", "xml", "text", "file"] = Field(
        "json", description="How the reply is read. `file` stores it at `filepath`."
    )
    encoding: Encoding | None = Field(
        None, description="The reply's encoding. Default: the one it declares, else UTF-8."
    )
    max_response_mb: int = Field(
        128, ge=1, description="The largest reply, in megabytes once inflated. Files are exempt."
    )
    accept_status: _StatusRanges = Field(
        [[200, 299]],
        min_length=1,
        json_schema_extra={"default": ["200-299"]},
        description="The statuses that count as success, such as `[200-299, 404]`.",
    )
    fail_when: Annotated[Line | None, templates.REPLY_CONDITION] = Field(
        None, description="Fails the job on a reply for which it is true."
    )
    posthook: Annotated[str | None, templates.POSTHOOK] = Field(
        None, description="Runs on each reply."
    )
    replace_response: bool = Field(
        False, description="Return and save the post-hook's output instead of the reply."
    )
    records: Annotated[Line | None, templates.REPLY_VALUE] = Field(
        None, description="The list of records in a reply. Each becomes a row."
    )
    filter: Annotated[Line | None, templates.RECORD_CONDITION] = Field(
        None, description="True for a record to keep. Paging still counts the others."
    )
    paginate: Paginate | None = Field(None, description="How to fetch every page.")
    incremental: Incremental | None = Field(
        None,
        description="How to fetch only what is new. Needs `records`, and `load` or `save_results`.",
    )
    checkpoint: Checkpoint | None = Field(
        None,
        description="How often rows and position are committed, or `false` for all or nothing. "
        "Default: 30 seconds when `load` merges or appends or with `max_seconds` or `for_each`, "
        "else `false`.",
    )
    max_seconds: Duration | None = Field(
        None, description="Stop at a checkpoint after this long. The next run carries on."
    )
    poll: Poll | None = Field(None, description="Repeats the request until a condition holds.")
    retry: Retry = Field(
        default_factory=lambda: Retry.model_validate({}),
        description="When a request is sent again.",
    )
    rate_limit: Annotated[
        RateLimit | None, BeforeValidator(parse_rate, json_schema_input_type=str | None)
    ] = Field(None, description="The most requests for each handler process, such as `10/second`.")
    concurrency: int = Field(
        8, ge=1, le=256, description="Requests in flight for each handler process."
    )
    ca_bundle: Line | None = Field(
        None, description="A PEM file in the project with a private authority's certificates."
    )
    client_cert_secret: Line | None = Field(
        None, description="A generic secret with the client certificate for mutual TLS, as PEM."
    )
    client_key_secret: Line | None = Field(
        None, description="A generic secret with that certificate's key, unless it holds both."
    )

    @property
    def certificate_secrets(self) -> list[str]:
        return [name for name in (self.client_cert_secret, self.client_key_secret) if name]

    @property
    def all_functions(self) -> list[str]:
        signer = self.auth.project_function if self.auth else None
        return [*self.functions, signer] if signer else self.functions

    @field_serializer("records")
    def _records_or_default(self, given: str | None) -> str | None:
        return given or (READ_RECORDS if self.read else None)
