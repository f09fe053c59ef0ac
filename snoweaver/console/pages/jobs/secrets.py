"""The project's secrets, beside the keys that name them."""

import re
from collections.abc import Callable

from nicegui import ui

from snoweaver.console import widgets
from snoweaver.console.components import Prose
from snoweaver.console.dialogs import dialog
from snoweaver.console.widgets import box, button, captioned
from snoweaver.editing.drafts import Draft, NewSecret
from snoweaver.errors import UsageError

_TYPES = {"generic_string": "A token or a key", "password": "A user name and a password"}


def secret_names(draft: Draft) -> list[str]:
    return [*draft.project.secrets, *draft.secrets]


def add_secret_list(draft: Draft, on_use: Callable[[str], None]) -> None:
    """`on_use` gets the name of a secret that was picked or added."""
    project = draft.project
    with box("line-up wraps secret-list"):
        for name in secret_names(draft):
            secret = project.secrets.get(name)
            is_unset = secret and secret.type != "oauth2" and project.secret_value(name) is None
            text = f"{name} (no value here)" if is_unset else name
            use = button(text, lambda name=name: on_use(name), icon="key")  # type: ignore[misc]
            widgets.labelled(use.classes("chip"), f"Use the secret {name}")
        button("Add a secret", lambda: ask_secret(draft, on_use), icon="add", look="quiet")


def ask_secret(draft: Draft, on_added: Callable[[str], None]) -> None:
    async def add() -> None:
        wanted = widgets.entered(name)
        if not re.fullmatch(r"[A-Za-z_]\w{0,119}", wanted, re.ASCII):
            raise UsageError("Use letters, digits and underscores, and start with a letter.")
        if wanted.lower() in map(str.lower, secret_names(draft)):
            raise UsageError(f"The name {wanted} is taken. Choose another.")
        fields = [username, value] if kind.value == "password" else [value]
        draft.secrets[wanted] = NewSecret(kind.value, tuple(f.value or None for f in fields))
        on_added(wanted)

    with dialog("Add a secret", "Add", add):
        name = widgets.text_field("Name", placeholder="api_token").props("autofocus")
        kind = widgets.select_field("Kind", _TYPES, "generic_string")
        with captioned("User name") as user_field:
            username = widgets.text_input("User name")
        user_field.set_visibility(False)
        kind.on_value_change(lambda event: user_field.set_visibility(event.value == "password"))
        with captioned("Value"):
            # A box of several lines, since a password field would flatten a private key.
            value: ui.input = widgets.text_input("Value").props("autogrow").classes("concealed")
            hint = "Saving the job declares it in snoweaver.yml, and puts its value in `.env`."
            Prose(hint).classes("hint")
