"""A job file's keys as the runtime gets them, with every default filled in.

These mirror the models in `project/models`, and a test holds them equal.
"""

from typing import Any, Literal, TypedDict

# A web job's `records` when it has `read`, which makes `_response` the list of them.
READ_RECORDS = "{{ _response }}"


class ReadSettings(TypedDict):
    format: Literal["csv", "jsonl", "json", "xml", "xlsx"]
    encoding: str | None
    delimiter: str | None
    quote: str
    decimal: Literal[".", ","] | None
    header: list[str] | None
    skip_lines: int | None
    skip_footer: int | None
    sheet: str | None
    element: str | None
    member: str | None


class DecryptSettings(TypedDict):
    key_secret: str
    passphrase_secret: str | None
    signed_by: str | None


class EncryptSettings(TypedDict):
    recipient: str
    sign_secret: str | None
    passphrase_secret: str | None
    armor: bool


class LoadColumnSettings(TypedDict):
    type: str | None
    value: str | None
    format: str | None


class LoadSettings(TypedDict):
    table: str
    key: list[str]
    mode: Literal["merge", "append", "replace"] | None
    columns: dict[str, LoadColumnSettings]
    delete_when: str | None
    new_fields: Literal["add", "ignore", "fail"]
    bad_values: Literal["fail", "reject"]


class ForEachSettings(TypedDict):
    table: str | None
    query: str | None
    key: list[str]
    repeat: Literal["changed", "always"]
    batch: int | None
    max_failures: int


class OutcomeSettings(TypedDict):
    items: str | None
    ok: str
    error: str | None


class RowSettings(TypedDict):
    for_each: ForEachSettings | None
    outcome: OutcomeSettings | None


class PaginateSettings(TypedDict):
    # A key of `PAGINATORS`.
    type: str
    next: str | None
    stop: str | None
    total: str | None
    start: Any
    max_pages: int
    steady: bool | None


class IncrementalSettings(TypedDict):
    cursor: str | None
    token: str | None
    initial: Any
    key: str | None
    # A number of the cursor's units, or text such as `60 seconds`.
    lookback: Any
    window: Any
    per: list[str] | None


class PollSettings(TypedDict):
    until: str
    every: float
    timeout: float


class RetrySettings(TypedDict):
    attempts: int
    unsafe: bool
    statuses: list[int]
    when: str | None
    wait: str | None


class RateLimitSettings(TypedDict):
    count: int
    seconds: float


class BaseSettings(TypedDict):
    instance: Literal["procedure", "function", "table_function"]
    save_results: bool
    keep_results: float | None
    load: LoadSettings | None
    scope: str | None
    stored_as: str | None
    on_error: Literal["fail", "continue"]


class GenericSettings(BaseSettings):
    type: Literal["generic"]
    output: str
    output_format: Literal["text", "json"]


class NetworkSettings(BaseSettings):
    timeout: float
    hosts: list[str]
    integration: str | None
    prehook: str | None


class FileSettings(TypedDict):
    filepath: str | None
    threads: int
    auto_compress: bool
    auto_decompress: bool
    overwrite: bool
    read: ReadSettings | None
    unzip: bool
    decrypt: DecryptSettings | None
    encrypt: EncryptSettings | None


class WebSettings(RowSettings, FileSettings, NetworkSettings):
    type: Literal["web"]
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    endpoint: str
    secrets: dict[str, str]
    # Each module in web/auth types its own.
    auth: dict[str, Any] | None
    params: Any
    headers: Any
    payload_format: Literal["json", "text", "form", "file", "multipart"]
    payload: Any
    omit_nulls: bool
    response_format: Literal["json", "xml", "text", "file"]
    encoding: str | None
    max_response_mb: int
    accept_status: list[list[int]]
    fail_when: str | None
    posthook: str | None
    replace_response: bool
    records: str | None
    filter: str | None
    paginate: PaginateSettings | None
    incremental: IncrementalSettings | None
    checkpoint: bool | float | None
    max_seconds: float | None
    poll: PollSettings | None
    retry: RetrySettings
    rate_limit: RateLimitSettings | None
    concurrency: int
    ca_bundle: str | None
    client_cert_secret: str | None
    client_key_secret: str | None


class LoginSettings(NetworkSettings):
    endpoint: str
    port: Any
    auth_type: Literal["password", "key"]
    account_secret: str
    username: str | None
    passphrase_secret: str | None
    password_secret: str | None
    host_key: list[str]


class SshSettings(RowSettings, LoginSettings):
    type: Literal["ssh"]
    command: str
    shell: Literal["posix", "cmd", "powershell"] | None
    encoding: str
    accept_exit: list[int]
    concurrency: int
    max_seconds: float | None


class MoveToSettings(TypedDict):
    move_to: str


class SftpSettings(FileSettings, LoginSettings):
    type: Literal["sftp"]
    operation: Literal["download", "upload", "list"]
    remote_path: str
    match: str | None
    filter: str | None
    only_new: bool
    min_age: float | None
    min_files: int
    after: Literal["delete"] | MoveToSettings | None
    verify_size: bool
    read_ahead: int
    direct_write: bool


JobSettings = GenericSettings | WebSettings | SshSettings | SftpSettings
