"""The dialog that starts a job."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from nicegui import ui

from snoweaver.console import widgets
from snoweaver.console.components import Prose
from snoweaver.console.context import PageContext
from snoweaver.console.dialogs import dialog
from snoweaver.console.widgets import box, captioned, toast
from snoweaver.editing.curl import fill_from_curl
from snoweaver.editing.curl.literals import hide_credentials
from snoweaver.editing.drafts import NewSecret
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.project.bases import inherited_keys
from snoweaver.project.models import JOB_TYPES
from snoweaver.project.models.base import spelling
from snoweaver.workspace import Workspace

# The keys that each type of job requires, with a caption and an example for each key.
_LOGIN = {"endpoint": ("Server", "files.example.com"), "account_secret": ("Account secret", "")}
_FIRST_KEYS = {
    "web": {"endpoint": ("Endpoint, or a curl command", "https://api.example.com/customers")},
    "generic": {},
    "ssh": {**_LOGIN, "command": ("Command", "uptime")},
    "sftp": {**_LOGIN, "remote_path": ("Remote folder", "/outbox")},
}
_STARTS_WITH = {"generic": {"output": "Hello from {{ _sys.job }}"}, "sftp": {"operation": "list"}}


def ask_new_job(context: PageContext, on_created: Callable[[str], Awaitable[None]]) -> None:
    inputs: dict[str, Any] = {}
    # What was typed outlives a change of type.
    typed: dict[str, str] = {}

    def draw_inputs() -> None:
        typed.update({key: field.value for key, field in inputs.items()})
        inputs.clear()
        with needs.clear():
            ui.label(JOB_TYPES[kind.value].__doc__ or "").classes("hint")
            for key, (caption, example) in _FIRST_KEYS[kind.value].items():
                with captioned(caption):
                    if key == "account_secret":
                        inputs[key] = widgets.select(caption, list(context.project.secrets), None)
                        Prose("Left empty, a new one is declared for the job.").classes("hint")
                    else:
                        inputs[key] = widgets.text_input(caption, typed.get(key) or "", example)
                        inputs[key].props("autogrow" if kind.value == "web" else "")

    def follow_base() -> None:
        inherited = inherited_keys(context.project.root, {"extends": base.value})
        if (inherited_type := spelling(inherited.get("type"))) in JOB_TYPES:
            kind.set_value(inherited_type)

    async def create() -> None:
        given = {key: field.value for key, field in inputs.items() if field.value}
        settings = {"extends": base.value} if base.value else {}
        settings |= {"type": kind.value, **given}
        wanted = widgets.entered(name)
        draft = await context.use(lambda workspace: _create(workspace, wanted, settings))
        await on_created(wanted)
        for news in draft.secret_news():
            toast(news, "info")
        for note in draft.notes:
            toast(note, "warning")

    with dialog("New job", "Create", create):
        name = widgets.text_field("Name", placeholder="get_customer").props("autofocus")
        with captioned("Base") as base_field:
            bases = list(context.project.base_files)
            base = widgets.select("Base", bases, None, clearable=True, on_change=follow_base)
        base_field.set_visibility(bool(bases))
        kind = widgets.select_field("Type", list(JOB_TYPES), "web", on_change=draw_inputs)
        needs = box("stack")
        draw_inputs()


def _create(workspace: Workspace, name: str, settings: dict[str, Any]) -> JobDraft:
    draft, kind = workspace.jobs.draft(name, is_new=True), settings["type"]
    if kind == "web" and re.match(r"\s*(\$ )?curl(\.exe)?\s", settings.get("endpoint", "")):
        fill_from_curl(draft, settings["endpoint"])
        settings = settings | draft.settings
    draft.settings = settings
    draft.inherit()
    for key, value in _STARTS_WITH.get(kind, {}).items():
        draft.settings.setdefault(key, value)
    hide_credentials(draft)
    if "account_secret" in _FIRST_KEYS[kind] and "account_secret" not in draft.settings:
        login = draft.settings["account_secret"] = f"{name.lower()}_login"
        if login not in draft.project.secrets:
            draft.secrets[login] = NewSecret("password")
    draft.save()
    return draft
