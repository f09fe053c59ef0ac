"""A job's form: the keys of its type, in sections."""

from collections.abc import Callable
from functools import partial
from typing import Any

from snoweaver.console.context import PageContext
from snoweaver.console.file_editor import FileEditor
from snoweaver.console.forms.form import Form, take_fields
from snoweaver.console.pages.jobs.host_key import ask_host_key
from snoweaver.console.pages.jobs.secrets import add_secret_list, ask_secret, secret_names
from snoweaver.console.widgets import box, button
from snoweaver.editing.field_paths import FieldPath
from snoweaver.editing.forms import FormField, form_fields, job_fields
from snoweaver.project.models import JOB_TYPES, GenericJob

_TYPE = FormField("type", "choice", "What the job does.", True, False, "", choices=(*JOB_TYPES,))

# These only arrange the keys. One that is not listed goes under "More settings".
_MAIN_KEYS = "method operation output_format endpoint port command output remote_path description"
_FIRST_SECRET_KEYS = ("account_secret", "decrypt.key_secret", "encrypt.sign_secret")
_SECTIONS = {
    "Variables": "variables",
    "Request": "params headers payload_format omit_nulls payload",
    "Authentication": "secrets auth client_cert_secret client_key_secret",
    "Login": "account_secret auth_type username host_key passphrase_secret password_secret",
    "Reply": "response_format accept_status records filter fail_when accept_exit encoding",
    "Paging, polling and new records": "paginate incremental poll",
    "Load into a table": "load checkpoint max_seconds",
    "For each row of a table": "for_each outcome",
    "Files": "filepath match only_new after",
    "Formats and encryption": "read decrypt encrypt unzip",
    "Transfer options": "min_age min_files overwrite auto_compress auto_decompress threads "
    "verify_size read_ahead direct_write",
    "Results and freshness": "save_results scope freshness keep_results",
    "Hooks, macros and functions": "prehook posthook replace_response macros functions",
    "Retries and limits": "timeout rate_limit concurrency max_response_mb retry",
    "Tests": "tests",
}


class JobForm:
    def __init__(self, context: PageContext, editor: FileEditor) -> None:
        self._context, self._draft = context, editor.draft
        self._job = FieldPath(self._draft.settings)
        extras: dict[str, Callable[[], None]] = {
            "secrets": lambda: add_secret_list(self._draft, self._add_alias),
            **{key: partial(self._offer_secret, key) for key in _FIRST_SECRET_KEYS},
            "host_key": self._offer_host_key,
        }
        self.form = Form(editor, self._options, self._changed, extras)
        self._holder = box("form")
        self._draw()

    def _fields(self) -> dict[str, FormField]:
        kind = _TYPE.choice_for((self._job / "type").value)
        return job_fields(JOB_TYPES[kind], self._draft.settings) if kind else {}

    def _options(self, key: str, field: FormField) -> list[str] | None:
        project = self._draft.project
        if field.names_secret:
            return secret_names(self._draft)
        names = {
            "extends": project.base_files,
            "macros": project.macro_files,
            "functions": project.function_files,
            "auth.function": project.function_files,
        }.get(key)
        return None if names is None else list(names)

    def _changed(self, key: str) -> None:
        if key == "extends":
            self._draft.inherit()
            self._draw()
        elif key == "type":
            self._set_aside_foreign_keys()
            self._draw()
        elif key in ("read", "load", "load.mode", "save_results", "after"):
            self.form.redraw(self._job / "only_new", self._fields().get("only_new"))

    def _set_aside_foreign_keys(self) -> None:
        """Keys of other types leave the file, and return if the type is changed back."""
        fields, settings, set_aside = self._fields(), self._draft.settings, self._draft.set_aside
        of_any_type = {key for model in JOB_TYPES.values() for key in form_fields(model)}
        for key in [key for key in settings if key in of_any_type and key not in fields]:
            set_aside[key] = settings.pop(key)
        for key in [key for key in set_aside if key in fields]:
            settings.setdefault(key, set_aside.pop(key))

    def _draw(self) -> None:
        rest = self._fields() | {"type": _TYPE, "extends": form_fields(GenericJob)["extends"]}
        if not (self._draft.project.base_files or "extends" in self._draft.settings):
            del rest["extends"]

        with self._holder.clear():
            with box("body"):
                main = take_fields(rest, "extends", "type", "instance", *_MAIN_KEYS.split())
                self.form.add_fields(self._job, main).classes("thirds")
            sections = {
                title: take_fields(rest, *keys.split()) for title, keys in _SECTIONS.items()
            }
            for title, fields in (sections | {"More settings": list(rest.values())}).items():
                is_used = any(f.key in self._draft.settings or f.is_required for f in fields)
                is_open = title == "Variables" or (is_used and title != "Tests")
                self.form.add_section(title, self._job, fields, is_open)

    def _set(self, key: str, value: Any) -> None:
        path = FieldPath(self._draft.settings, tuple(key.split(".")))
        path.set(value)
        self.form.redraw(path)
        self.form.changed(path)

    def _add_alias(self, secret: str) -> None:
        aliases = (self._job / "secrets").mapping
        self._set("secrets", aliases if secret in aliases.values() else {secret: secret} | aliases)

    def _offer_secret(self, key: str) -> None:
        def ask() -> None:
            ask_secret(self._draft, lambda name: self._set(key, name))

        button("Add a secret", ask, icon="add", look="quiet").classes("adds")

    def _offer_host_key(self) -> None:
        async def fetch() -> None:
            await ask_host_key(self._context, self._draft, lambda key: self._set("host_key", key))

        button("Fetch the host key", fetch, icon="fingerprint", look="quiet").classes("adds")
