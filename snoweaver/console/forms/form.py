"""A form, and its fields that hold one value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nicegui import ui

from snoweaver.console.components import Code, Language, Prose
from snoweaver.console.dialogs import causes
from snoweaver.console.file_editor import FileEditor
from snoweaver.console.forms.nested import Entries, Group, caption_of, is_switched
from snoweaver.console.remedies import for_page
from snoweaver.console.widgets import box, button, select, text_input
from snoweaver.editing.drafts import UnparsedText, read_values, write_values
from snoweaver.editing.field_paths import FieldPath
from snoweaver.editing.forms import FormField, example_of
from snoweaver.errors import Problem, ProjectError
from snoweaver.project.models.base import spelling

_SQL_KEYS = {"sql", "when", "query"}
_TALL_KEYS = {"output", "command", "sql", "query"}
_WIDE_KEYS = {"description", "schedule"}


@dataclass(frozen=True)
class _DrawnField:
    holder: ui.element
    error: Prose
    path: FieldPath
    field: FormField | None = None
    # Holds "from BASE" or "Reset to BASE".
    origin: ui.element | None = None


class Form:
    """Keys are given by their dotted paths. `options` lists what a key may name, `extras` draws
    more under its field, and `on_change` gets the key that was edited."""

    def __init__(
        self,
        editor: FileEditor,
        options: Callable[[str, FormField], Sequence[str] | None],
        on_change: Callable[[str], None],
        extras: Mapping[str, Callable[[], None]],
    ) -> None:
        self._editor, self._options, self._on_change = editor, options, on_change
        self._extras = extras
        self.draft = editor.draft
        self._drawn: dict[str, _DrawnField] = {}
        self._titles: set[str] = set()

    def add_section(
        self, title: str, path: FieldPath, fields: Sequence[FormField], is_open: bool
    ) -> None:
        """Its fields are made when it is first opened."""

        def fill() -> None:
            if section.value and not section.default_slot.children:
                with section:
                    self.add_fields(path, fields)
                if self._editor.checked and (self._editor.checked.problems or self.draft.inherited):
                    self._editor.check()

        if fields:
            self._titles.add(title.lower())
            is_open = is_open or any(self.draft.unparsed_under(str(path / f.key)) for f in fields)
            section = ui.expansion(title, value=is_open).classes("section").props(":duration=120")
            section.on_value_change(fill)
            fill()

    def add_fields(self, path: FieldPath, fields: Iterable[FormField]) -> ui.element:
        with box("form-grid") as grid:
            for field in fields:
                self.add_field(path / field.key, field)
        return grid

    def add_field(self, path: FieldPath, field: FormField) -> ui.element:
        is_wide = _is_code(field) or field.kind in ("structure", "group", "entries")
        is_wide = is_wide or str(path) in self._extras
        is_wide = is_wide or (field.key in _WIDE_KEYS and "variables" not in path.keys)
        holder = box("field wide" if is_wide else "field")
        holder.props["data-key"] = str(path)
        if {"variables", "columns"} & set(path.keys[:-1]):
            holder.props["title"] = field.description
        self._fill(holder, path, field)
        self._show_scale(path.parent)
        return holder

    def redraw(self, path: FieldPath, field: FormField | None = None) -> None:
        """Show a value that was set from outside its field."""
        drawn = self._drawn.get(str(path))
        if drawn and drawn.field and not drawn.holder.is_deleted:
            self._fill(drawn.holder, drawn.path, field or drawn.field)

    def add_error_label(self, path: FieldPath, holder: ui.element) -> None:
        """For a control that edits no value, such as the box for an entry's name."""
        self._drawn[str(path)] = _DrawnField(holder, Prose().classes("field-error"), path)

    def changed(self, path: FieldPath) -> None:
        self._editor.changed()
        self._show_scale(path.parent)
        self._on_change(str(path))

    def show_problems(self, problems: Sequence[Problem]) -> list[Problem]:
        """Put each beside its field, and give back those that have none."""
        self._drawn = {key: each for key, each in self._drawn.items() if not each.holder.is_deleted}
        texts: dict[str, list[str]] = {}
        unplaced = []
        for problem in problems:
            key = problem.key
            while key and key not in self._drawn and not isinstance(problem, UnparsedText):
                key = key.rpartition(".")[0]
            if key in self._drawn:
                is_own = problem.file == self.draft.file
                text = problem.message if is_own else str(problem)
                texts.setdefault(key, []).append(for_page(text)[0])
            else:
                unplaced.append(problem)
        for key, drawn in self._drawn.items():
            drawn.error.show(text="\n".join(texts.get(key, ())))
            drawn.holder.classes(**{"add" if key in texts else "remove": "invalid"})
        self._show_origins()
        return unplaced

    def _show_origins(self) -> None:
        of_base, base = self.draft.base_keys(), self.draft.settings.get("extends")
        for drawn in self._drawn.values():
            is_inherited = of_base.get(drawn.path.keys)
            if not drawn.origin or drawn.origin.props.get("data-inherited") == is_inherited:
                continue
            drawn.origin.props["data-inherited"] = is_inherited
            with drawn.origin.clear():
                if is_inherited:
                    ui.label(f"from {base}").classes("tag")
                elif is_inherited is not None:
                    revert = partial(self._revert, drawn.path)
                    button(f"Reset to {base}", revert, look="quiet").classes("adds")

    def _revert(self, path: FieldPath) -> None:
        self.draft.revert_to_base(path.keys)
        self.redraw(path)
        self.changed(path)

    def _fill(self, holder: ui.element, path: FieldPath, field: FormField) -> None:
        is_nested = field.kind in ("group", "entries")
        options = self._options(str(path), field)
        with holder.clear():
            # If a section has this key's name, its title serves as the caption.
            has_caption = str(path) not in self._titles and not is_switched(field)
            if has_caption and field.kind not in ("flag", "structure"):
                ui.label(caption_of(field)).classes("caption")
            if is_nested:
                (Group if field.kind == "group" else Entries)(self, path, field)
            elif field.kind == "flag":
                self._add_flag(path, field)
            elif field.kind == "choice" or options is not None:
                self._add_choice(path, field, field.choices or options or ())
            elif field.kind == "structure":
                self._add_structure(path, field)
            else:
                self._add_text(path, field)
            error = Prose().classes("field-error")
            origin = box("origin line-up") if self.draft.inherited else None
            self._drawn[str(path)] = _DrawnField(holder, error, path, field, origin)
            if not is_nested:
                Prose(for_page(field.description)[0]).classes("hint")
            if extra := self._extras.get(str(path)):
                extra()

    def _show_scale(self, variable: FieldPath) -> None:
        """Hide a variable's `scale` field unless the variable is a number."""
        drawn = self._drawn.get(str(variable / "scale"))
        if drawn and not drawn.holder.is_deleted:
            is_number = spelling(variable.mapping.get("type")) == "number"
            drawn.holder.set_visibility(is_number or (variable / "scale").is_given)

    def _setter(self, path: FieldPath, field: FormField) -> Callable[[Any, bool], None]:
        """An empty value removes its key, and a parent mapping that was made only for that key."""
        had_parent = path.parent.value is not None

        def write(value: Any, is_empty: bool) -> None:
            if not is_empty or field.keeps_key:
                path.set(value)
            else:
                path.unset()
                if not had_parent and not path.parent.mapping:
                    path.parent.unset()
            self.changed(path)

        return write

    def _add_flag(self, path: FieldPath, field: FormField) -> None:
        write, was_given = self._setter(path, field), path.is_given
        default = field.default == "true"
        is_on = str(path.value).lower() in ("true", "yes", "on", "1") if was_given else default
        switch = ui.switch(caption_of(field), value=is_on).props("dense size=sm")
        switch.on_value_change(lambda e: write(e.value, e.value == default and not was_given))

    def _add_choice(self, path: FieldPath, field: FormField, choices: Sequence[str]) -> None:
        write, was_given, given = self._setter(path, field), path.is_given, path.value
        if field.kind == "list":
            value: Any = field.from_text(field.to_text(given) or field.default)
            value = named = [str(name) for name in value]
        else:
            value = field.choice_for(given) if given is not None else None
            value = value or field.to_text(given) or field.default or None
            named = [value] if value else []
        options = list(dict.fromkeys([*choices, *named]))
        control = select(
            caption_of(field),
            options,
            value,
            multiple=field.kind == "list",
            with_input=len(options) > 12,
            clearable=not (field.is_required or field.default or field.kind == "list"),
        )
        if field.kind == "list":
            control.props("use-chips")
        control.on_value_change(
            lambda e: write(
                e.value, not e.value or (field.to_text(e.value) == field.default and not was_given)
            )
        )

    def _add_text(self, path: FieldPath, field: FormField) -> None:
        write, is_code = self._setter(path, field), _is_code(field)
        is_null = field.kind == "value" and path.is_given and path.value is None
        text = "null" if is_null else field.to_text(path.value)

        def typed(text: str) -> None:
            reader = replace(field, kind="text") if _holds_text(path) and text != "null" else field
            write(reader.from_text(text), not text.strip())

        if is_code or ("\n" in text and str(path) != "description"):
            language: Language = "Jinja" if field.template else "SQL" if is_code else ""
            code = Code(caption_of(field), text, language, typed, placeholder=field.default)
            code.classes("tall" if field.key in _TALL_KEYS else "")
        else:
            control = text_input(caption_of(field), text, field.default)
            control.props("autogrow" if str(path) == "description" else "")
            control.on_value_change(lambda event: typed(event.value or ""))

    def _add_structure(self, path: FieldPath, field: FormField) -> None:
        """A YAML editor. If the key can also be one template, a switch chooses between the two."""
        write, original = self._setter(path, field), path.value
        unparsed = self.draft.unparsed.get(str(path))
        is_text = bool(field.template) and isinstance(original, str) and not unparsed
        text = original if is_text else write_values(original) if original else ""
        text = unparsed.text if unparsed else text

        def typed(new_text: str) -> None:
            nonlocal text
            text = new_text
            self.draft.unparsed.pop(str(path), None)
            try:
                value = text if is_text else read_values(f"{text}\n")
            except ProjectError as error:
                self.draft.keep_unparsed(str(path), text, causes(error))
                # Go back to the original: the last text that parsed was only half typed.
                value = original
            write(value, value is None or not text.strip())

        def draw() -> None:
            example = example_of(field.key, self.draft.settings.get("type"))
            hint = "{{ template }}" if is_text else example
            with slot.clear():
                language: Language = "Jinja" if is_text else "YAML"
                Code(caption_of(field), text, language, typed, placeholder=hint)

        def switch(to_text: bool) -> None:
            nonlocal is_text
            is_text = to_text
            draw()
            typed(text)

        with box("line-up"):
            ui.label(caption_of(field)).classes("caption grow")
            if field.template and len(path.keys) == 1:
                modes = ui.toggle({False: "YAML", True: "Template"}, value=is_text)
                modes.props("flat dense no-caps text-color=grey-6")
                modes.on_value_change(lambda event: switch(bool(event.value)))
        slot = box("stack")
        draw()


def take_fields(fields: dict[str, FormField], *keys: str) -> list[FormField]:
    """Remove the fields of these keys and return them, so that no key is drawn twice."""
    return [fields.pop(key) for key in keys if key in fields]


def _is_code(field: FormField) -> bool:
    return field.kind != "list" and bool(field.template or field.key in _SQL_KEYS)


def _holds_text(path: FieldPath) -> bool:
    """Whether it is a text variable's value, in which brackets are only characters."""
    is_variable = path.parent.parent.keys == ("variables",)
    return is_variable and spelling(path.parent.mapping.get("type")) == "text"
