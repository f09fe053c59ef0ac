"""Which keys are templates, and which names each may use.

A key is a template when its annotation holds a `Template`. Checks and forms read it with
`template_of`, and JSON Schemas carry it as `x-template`.
"""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import GetJsonSchemaHandler
from pydantic.fields import FieldInfo

# What each name is, in words that fit "NAME is ...".
NAMES = {
    "_vars": "the job's variables",
    "_proj": "the project's variables",
    "_sys": "facts about the run",
    "_secrets": "the job's secrets",
    "_prehook": "the pre-hook's output",
    "_page": "the current page number, offset or cursor",
    "_since": "the cursor that the last run saved",
    "_until": "the end of the window that is being read",
    "_auth": "the OAuth token reply, without its tokens",
    "_status_code": "the reply's status",
    "_headers": "the reply's headers",
    "_response": "the reply's body",
    "_record": "one record",
    "_row": "one row of `for_each`",
    "_rows": "a batch of rows of `for_each`",
    "_item": "what the reply says of one row",
}
SYSTEM_KEYS = ("project", "target", "job", "run_id", "idempotency_key")

Kind = Literal["text", "url", "shell", "path", "json", "value", "condition"]


@dataclass(frozen=True)
class Template:
    """Marks a key as a template. One that may use `_prehook` also gets the pre-hook's names."""

    kind: Kind
    names: tuple[str, ...]

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler(schema) | {"x-template": {"kind": self.kind, "names": list(self.names)}}


def template_of(field: FieldInfo) -> Template | None:
    return next((mark for mark in field.metadata if isinstance(mark, Template)), None)


EVERYWHERE = ("_vars", "_proj", "_sys")
_ROWS = ("_row", "_rows")
AFTER_PREHOOK = (*EVERYWHERE, "_prehook", *_ROWS)
# All rows share one login.
_LOGIN = (*EVERYWHERE, "_prehook", "_secrets")
_LOOP = ("_page", "_since", "_until")
_REPLY = (*AFTER_PREHOOK, *_LOOP, "_status_code", "_headers", "_response")

OUTPUT = Template("text", EVERYWHERE)
HOSTS = Template("text", ("_proj",))
FILE_PATH = Template("path", AFTER_PREHOOK)

WEB_PREHOOK = Template("text", (*EVERYWHERE, *_ROWS, "_secrets"))
WEB_ENDPOINT = Template("url", (*EVERYWHERE, *_ROWS, *_LOOP, "_auth"))
REQUEST_PART = Template("json", (*AFTER_PREHOOK, *_LOOP, "_auth", "_secrets"))
AUTH_TEXT = Template("text", _LOGIN)
AUTH_URL = Template("url", _LOGIN)
AUTH_CLAIMS = Template("json", _LOGIN)
POSTHOOK = Template("text", _REPLY)
REPLY_VALUE = Template("value", _REPLY)
REPLY_CONDITION = Template("condition", _REPLY)
RECORD_VALUE = Template("value", (*AFTER_PREHOOK, "_record"))
RECORD_CONDITION = Template("condition", RECORD_VALUE.names)
ITEM_VALUE = Template("value", (*_REPLY, "_item"))
ITEM_CONDITION = Template("condition", ITEM_VALUE.names)

LOAD_TABLE = Template("text", ("_proj",))

SSH_PREHOOK = Template("text", (*EVERYWHERE, *_ROWS))
SSH_ENDPOINT = Template("text", (*EVERYWHERE, *_ROWS))
SSH_PORT = Template("value", AFTER_PREHOOK)
SSH_TEXT = Template("text", AFTER_PREHOOK)
COMMAND = Template("shell", AFTER_PREHOOK)
