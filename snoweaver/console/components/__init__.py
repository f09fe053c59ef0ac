"""Parts that run in the browser, each a Vue component in the file of the same name."""

from collections.abc import Callable
from typing import Any, Literal

from nicegui import ui

Language = Literal["Jinja", "YAML", "JSON", "SQL", "Python", "diff", ""]

# In characters. Longer text would block the websocket.
_MOST_SHOWN = 2_000_000


class _Component(ui.element):
    def show(self, **props: Any) -> None:
        for name, value in props.items():
            if self.props.get(name) != value:
                self.props[name] = value


class Code(_Component, component="code.js"):
    """An editor, or without `on_change` a viewer. Unless it `fills`, it grows with its text.

    A viewer truncates very long text. Mask it first, as the guard would miss half of a secret.
    """

    def __init__(
        self,
        label: str,
        text: str,
        language: Language,
        on_change: Callable[[str], Any] | None = None,
        *,
        fills: bool = False,
        placeholder: str = "",
    ) -> None:
        super().__init__()
        if not on_change and len(text) > _MOST_SHOWN:
            text = text[:_MOST_SHOWN] + "\n… The rest is too long to show."
        self.show(label=label, text=text, language=language, fills=fills, placeholder=placeholder)
        self.show(readonly=not on_change)
        if on_change:
            self.on("edit", lambda event: on_change(event.args))


class Prose(_Component, component="prose.js"):
    """Text in which `backticks` mark code."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.show(text=text)


class Picker(_Component, component="picker.js"):
    """A list that is searched in the browser. Items have `id`, `name`, `tag`, `note`, `broken`."""

    def __init__(self, label: str, on_pick: Callable[[str], Any]) -> None:
        super().__init__()
        self.show(label=label, items=[], selected="")
        self.on("pick", lambda event: on_pick(event.args))


class Canvas(_Component, component="canvas.js"):
    """A graph that lays itself out. Emits `pick`, `link` and `unlink`."""


class Timeline(_Component, component="timeline.js"):
    """A bar for each of a run's tasks. Emits `pick` and `details`."""


class Changes(_Component, component="changes.js"):
    """A plan's changes with their diffs, and how far a deploy has come."""


class Grid(_Component, component="grid.js"):
    """Rows to pick by mouse or keyboard. A cell is its text and a class. Emits `pick`."""


class HealthTable(_Component, component="health.js"):
    """The overview's jobs and pipelines, each with a chart of its recent runs."""
