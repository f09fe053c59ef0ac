"""The fields that hold other fields: a group such as `auth`, and entries such as `variables`."""

from collections.abc import Iterable
from typing import Protocol

from nicegui import ui

from snoweaver.console.components import Prose
from snoweaver.console.widgets import box, button, icon_button, select, text_input
from snoweaver.editing.drafts import Draft
from snoweaver.editing.field_paths import FieldPath
from snoweaver.editing.forms import FormField, form_fields
from snoweaver.errors import UsageError

# A model lists its common keys first. The rest of a group's are folded away until they are used.
_COMMON_KEYS = 3
_NONE = "none"
_CAPITALS = {"sql": "SQL", "url": "URL", "ca": "CA", "mb": "MB", "id": "ID"}


class ParentForm(Protocol):
    draft: Draft

    def add_field(self, path: FieldPath, field: FormField) -> ui.element: ...
    def add_fields(self, path: FieldPath, fields: Iterable[FormField]) -> ui.element: ...
    def add_error_label(self, path: FieldPath, holder: ui.element) -> None: ...
    def changed(self, path: FieldPath) -> None: ...


class Group:
    """A choice or a switch, and under it the keys of the model that it picks."""

    def __init__(self, form: ParentForm, path: FieldPath, field: FormField) -> None:
        self._form, self._path, self._field = form, path.with_short_form(field.short_key), field
        self._choice = self._choice_in_file()
        if field.choices:
            control = select(caption_of(field), [_NONE, *field.choices], self._choice or _NONE)
            control.on_value_change(lambda e: self._choose(None if e.value == _NONE else e.value))
        elif is_switched(field):
            switch = ui.switch(caption_of(field), value=self._choice is not None)
            switch.props("dense size=sm")
            switch.on_value_change(lambda event: self._choose("" if event.value else None))
        Prose(field.description).classes("hint")
        self._inner = box("nested")
        self._draw()

    def _choice_in_file(self) -> str | None:
        """The model that the file uses: its name, "" if there is no choice, or None for none."""
        field, value = self._field, self._path.value
        if not field.choices:
            return None if field.is_optional and value is None else ""
        if not isinstance(value, dict):
            return field.choice_for(value)
        return field.choice_for(value.get("type") or next(iter(value), None))

    def _choose(self, choice: str | None) -> None:
        path, set_aside = self._path, self._form.draft.set_aside
        set_aside[f"{path}:{self._choice}"], self._choice = path.value, choice
        model = self._field.models.get(choice or "")
        if choice is None:
            path.unset()
        elif model is None:
            path.set(choice)
        else:
            path.set(set_aside.get(f"{path}:{choice}") or _required_choices(form_fields(model)))
        self._draw()
        self._form.changed(path)

    def _draw(self) -> None:
        choice, path = self._choice, self._path
        self._inner.clear()
        if choice is None or not (model := self._field.models.get(choice)):
            return
        fields = [f for f in form_fields(model).values() if not (choice and f.key == "type")]
        folded = [
            field
            for field in fields[_COMMON_KEYS:]
            if not (field.is_required or (path / field.key).is_given)
            and not self._form.draft.unparsed_under(str(path / field.key))
        ]
        folded = folded if len(folded) > 1 else []

        def unfold() -> None:
            more.delete()
            with grid:
                for field in folded:
                    self._form.add_field(path / field.key, field)

        with self._inner:
            grid = self._form.add_fields(path, [f for f in fields if f not in folded])
            if folded:
                names = ", ".join(caption_of(field).lower() for field in folded)
                more = button(f"More: {names}", unfold, icon="expand_more", look="quiet")
                more.classes("adds folded").props(remove="no-wrap")


class Entries:
    """Named entries of one model, in their order."""

    def __init__(self, form: ParentForm, path: FieldPath, field: FormField) -> None:
        self._form, self._path, self._short_key = form, path, field.short_key
        self._noun, self._fields = field.key.removesuffix("s"), form_fields(field.models[""])
        Prose(field.description).classes("hint")
        self._list = box("stack")
        button(f"Add a {self._noun}", self._add, icon="add", look="quiet").classes("adds")
        self._draw()

    def _add(self) -> None:
        entries = self._path.mapping
        names = (f"{self._noun}_{n}" for n in range(1, len(entries) + 2))
        name = next(name for name in names if name not in entries)
        (self._path / name).set(_required_choices(self._fields))
        self._draw()
        self._form.changed(self._path)

    def _remove(self, name: str) -> None:
        self._form.draft.remove_key((*self._path.keys, name))
        if not self._path.mapping:
            self._path.unset()
        self._draw()
        self._form.changed(self._path)

    def _draw(self) -> None:
        with self._list.clear():
            for name in self._path.mapping:
                self._draw_entry(name)

    def _draw_entry(self, name: str) -> None:
        form, draft, owner = self._form, self._form.draft, self._path

        def rename(wanted: str) -> None:
            nonlocal name
            draft.unparsed.pop(str(owner / name), None)
            try:
                draft.rename_key(owner.keys, name, wanted)
            except UsageError as error:
                draft.keep_unparsed(str(owner / name), wanted, str(error))
            else:
                name = wanted
                draw_fields()
            form.changed(owner)

        def draw_fields() -> None:
            for stale in (*grid.default_slot.children[1:], *naming.default_slot.children[2:]):
                stale.delete()
            with naming:
                form.add_error_label(owner / name, naming)
            with grid:
                for key, field in self._fields.items():
                    form.add_field((owner / name).with_short_form(self._short_key) / key, field)

        unparsed = draft.unparsed.get(str(owner / name))
        with box("entry line-up"):
            with box("form-grid") as grid, box("field") as naming:
                ui.label("Name").classes("caption")
                text = unparsed.text if unparsed else name
                control = text_input(f"Name of the {self._noun}", text)
                control.on_value_change(lambda event: rename((event.value or "").strip()))
            icon_button("close", f"Remove the {self._noun}", lambda: self._remove(name))
        draw_fields()


def _required_choices(fields: dict[str, FormField]) -> dict[str, str]:
    """What a new group or entry starts with."""
    return {key: f.choices[0] for key, f in fields.items() if f.is_required and f.choices}


def is_switched(field: FormField) -> bool:
    return field.kind == "group" and not field.choices and field.is_optional


def caption_of(field: FormField) -> str:
    caption = " ".join(_CAPITALS.get(word, word) for word in field.key.split("_"))
    return caption[0].upper() + caption[1:]
