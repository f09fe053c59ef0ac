"""Asks for one of a job's keys, checks the answer, and declares what it newly uses."""

import re
from typing import Any

from snoweaver.cli.display.output import say
from snoweaver.cli.job_editor.questions import ask_choice, ask_hidden, ask_text, ask_yes
from snoweaver.editing.drafts import NewSecret
from snoweaver.editing.field_paths import FieldPath
from snoweaver.editing.forms import FormField, job_fields
from snoweaver.editing.job_drafts import JobDraft, Undeclared
from snoweaver.editing.typed_values import typed_value
from snoweaver.project.shapes import model_at
from snoweaver.project.yaml.scalars import typed
from snoweaver.project.yaml.values import map_texts
from snoweaver.project.yaml.writer import flow

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NAME_RULE = "Use letters, digits and underscores, and start with a letter."
_NEW, _TYPO, _DONE, _NONE = "(a new one)", "(a typo: go back)", "(done)", "(none)"


class TerminalForm:
    """A key is given as its dotted path."""

    def __init__(self, job: JobDraft) -> None:
        self.job = job

    def get(self, key: str) -> Any:
        return _path(self.job.settings, key).value

    def put(self, key: str, value: Any) -> None:
        self.job.settings = self._settings_with(key, value)

    def fields(self, key: str = "") -> dict[str, FormField]:
        path = key.split(".") if key else []
        model = self.job.model and model_at(self.job.model, self.job.settings, path)
        return job_fields(model, self.job.settings) if model else {}

    def ask(self, key: str, question: str = "", hint: str = "", *, required: bool = False) -> Any:
        parent, _, last = key.rpartition(".")
        field = self.fields(parent)[last]
        if not question:
            say(field.description, "dim")
        question = question or f"{key}:"
        if field.names_secret:
            is_login = key == "account_secret" and not self.get("username")
            self.put(key, self.pick_secret(question, key, is_login, optional=not field.is_required))
        elif field.kind == "choice":
            self.choose(key, question, dict.fromkeys(field.choices, ""))
        elif field.kind == "flag":
            default = field.default == "true"
            current = (
                default if self.get(key) is None else typed(self.get(key)) in (True, "yes", "on")
            )
            answer = ask_yes(question, current)
            self.put(key, None if answer == default else answer)
        elif field.kind == "group":
            self._ask_group(key, field)
        elif field.kind == "entries":
            self._ask_entries(key, field)
        else:
            hint = hint or (field.default and f"default: {field.default}")
            self._ask_text(key, field, question, hint, required or field.is_required)
        return self.get(key)

    def choose(self, key: str, question: str, notes: dict[str, str]) -> str:
        """Asks for one of a key's choices. The default choice is not written to the file."""
        parent, _, last = key.rpartition(".")
        field = self.fields(parent)[last]
        answer = ask_choice(question, notes, field.choice_for(self.get(key)) or field.default)
        if answer != field.choice_for(self.get(key)):
            self.put(key, None if answer == field.default else answer)
        return answer

    def pick_key(self, question: str, parent: str = "", done: str = _DONE) -> str | None:
        """One of a mapping's keys. Those that are set come first, with their values."""
        given = _path(self.job.settings, parent).mapping
        fields = self.fields(parent)
        keys = {key: flow(value)[:50] for key, value in given.items()}
        keys |= {key: fields[key].description for key in fields if key not in given}
        choices = {
            key: note for key, note in keys.items() if parent or key not in ("type", "tests")
        }
        answer = ask_choice(question, {done: ""} | choices)
        if answer == done:
            return None
        key = f"{parent}.{answer}".lstrip(".")
        if answer in fields:
            return key
        if ask_yes(f"{answer} is not a key here. Remove it?", True):
            self.put(key, None)
        return self.pick_key(question, parent, done)

    def pick_secret(
        self, question: str, suggestion: str, is_login: bool, *, optional: bool = False
    ) -> str | None:
        """A declared secret of the right type, or a new one."""
        fitting = [
            n for n, kind in self.job.secret_types.items() if (kind == "password") == is_login
        ]
        # A new secret comes first, so that a hasty Enter cannot pick another service's.
        choices = dict.fromkeys([_NEW, *fitting, *[_NONE] * optional], "")
        current = self.get(suggestion) if suggestion.endswith("_secret") else None
        current = current or suggestion
        answer = ask_choice(question, choices, current) if len(choices) > 1 else _NEW
        if answer != _NEW:
            return None if answer == _NONE else answer
        taken = {name.lower() for name in self.job.secret_types}
        ending = (
            suggestion.replace("account_secret", "login").removesuffix("_secret").replace(".", "_")
        )
        name = ask_text(
            "Name the new secret:",
            f"{self.job.name}_{ending}",
            lambda text: _name_error(text, taken),
        )
        self.job.secrets[name] = self._new_secret(name, is_login)
        return name

    def declare_used(self) -> bool:
        """Declare what the templates use. False if the user would rather correct the template."""
        return all(self._declare(use) for use in self.job.undeclared())

    def _new_secret(self, name: str, is_login: bool) -> NewSecret:
        kind = "password" if is_login else "generic_string"
        if any(key in self.job.project.environment for key in NewSecret(kind).variables(name)):
            return NewSecret(kind)
        later = "for .env (Enter to set it later):"
        values = [ask_text(f"User name, {later}") if is_login else ask_hidden(f"Value, {later}")]
        if is_login and values[0]:
            values.append(ask_hidden(f"Password or key, {later}"))
        return NewSecret(kind, tuple(value or None for value in values))

    def _declare(self, use: Undeclared) -> bool:
        if use.root == "_vars":
            return self._add_variable(use.name, may_be_typo=True)
        if use.root == "_secrets":
            question = f"Which secret is _secrets.{use.name}?"
            self.put(f"secrets.{use.name}", self.pick_secret(question, use.name, use.is_login))
            return True
        value = ask_text(f"_proj.{use.name} is new. Its value:", hint="Enter to go back")
        if value:
            self.job.project_variables[use.name] = value
        return bool(value)

    def _add_variable(self, name: str, *, may_be_typo: bool = False) -> bool:
        types = dict.fromkeys(["text", "number", "boolean", "object", "array"], "")
        kind = ask_choice(
            f"Type of the argument {name}:", types | {_TYPO: ""} if may_be_typo else types
        )
        if kind == _TYPO:
            return False
        self.job.add_variable(name, kind)
        self.ask(f"variables.{name}.test_value", f"A test value for {name}:", "optional")
        return True

    def _ask_entries(self, key: str, field: FormField) -> None:
        is_variables = key == "variables"
        noun = "argument" if is_variables else field.key.removesuffix("s")
        while True:
            entries = _path(self.job.settings, key).mapping
            given = {name: flow(value)[:50] for name, value in entries.items()}
            name = ask_choice(f"Which {noun}?", {_DONE: "", _NEW: ""} | given)
            if name == _DONE:
                return
            if name == _NEW:
                name = self._ask_name("Its name:", {each.lower() for each in given})
                self._add_variable(name) if is_variables else self._ask_keys_of(f"{key}.{name}")
            elif ask_choice(f"{name}:", {"change": "", "remove": ""}) == "remove":
                self.put(f"{key}.{name}", None)
            else:
                self._expand_short_form(f"{key}.{name}", field)
                self._ask_keys_of(f"{key}.{name}")
                self.job.put_defaults_last()

    def _ask_name(self, question: str, taken: set[str]) -> str:
        return ask_text(question, check=lambda text: _name_error(text, taken))

    def _ask_keys_of(self, parent: str) -> None:
        while key := self.pick_key(f"Which key of {parent}?", parent):
            self.ask(key)

    def _expand_short_form(self, key: str, field: FormField) -> None:
        """Turn `load: orders` into the mapping that it stands for."""
        if field.short_key and isinstance(text := self.get(key), str):
            self.put(key, {field.short_key: text})

    def _ask_group(self, key: str, field: FormField) -> None:
        current = self.get(key)
        if field.choices:
            was = (
                current.get("type", next(iter(current), ""))
                if isinstance(current, dict)
                else current
            )
            kind = ask_choice(f"{key}:", dict.fromkeys([_NONE, *field.choices], ""), was)
            if kind not in field.models:
                self.put(key, None if kind == _NONE else kind)
                return
            if kind != was:
                self.put(
                    key, {"type": kind} if "type" in field.models[kind].model_fields else {kind: ""}
                )
        elif current and ask_choice(f"{key}:", {"change": "", "remove": ""}) == "remove":
            self.put(key, None)
            return
        self._expand_short_form(key, field)
        for name, inner in self.fields(key).items():
            if inner.is_required and not self.get(f"{key}.{name}"):
                self.ask(f"{key}.{name}")
        self._ask_keys_of(key)

    def _ask_text(
        self, key: str, field: FormField, question: str, hint: str, required: bool
    ) -> None:
        before = self.get(key)
        shown = text = field.to_text(before)

        def read(text: str) -> Any:
            if text == shown:
                return before
            return typed_value(self.job.settings, key, text) if text.strip() else None

        def check(text: str) -> str | None:
            if not text.strip():
                return "This needs an answer." if required else None
            settings = self._settings_with(key, read(text))
            return None if self.job.undeclared(settings) else self._error_in(key, settings)

        while True:
            text = ask_text(question, text, check, hint)
            self.put(key, read(text))
            if not self.job.undeclared() or key.startswith("variables."):
                return
            if self.declare_used():
                if not (error := self._error_in(key, self.job.settings)):
                    return
                say(error, "red")

    def _error_in(self, key: str, settings: dict[str, Any]) -> str | None:
        for problem in self.job.problems(settings):
            is_here = problem.file == self.job.file and f"{problem.key}.".startswith(f"{key}.")
            # A templated host needs `hosts`, which is a later question, so that is no error yet.
            if is_here and (key == "hosts" or "`hosts`" not in problem.remedy):
                return problem.message
        return None

    def _settings_with(self, key: str, value: Any) -> dict[str, Any]:
        """The settings with one key changed. None takes it out, and any mapping that it empties."""
        # Unlike deepcopy, this separates mappings that a YAML alias shares.
        settings: dict[str, Any] = map_texts(self.job.settings, lambda text, _: text)
        path = _path(settings, key)
        if value is not None:
            path.set(value)
            return settings
        path.unset()
        while (path := path.parent).keys and not path.mapping:
            path.unset()
        return settings


def _path(settings: dict[str, Any], key: str) -> FieldPath:
    return FieldPath(settings, tuple(key.split(".")) if key else ())


def _name_error(text: str, taken: set[str]) -> str | None:
    if text.strip().lower() in taken:
        return "That name is taken."
    return None if _NAME.fullmatch(text.strip()) else _NAME_RULE
