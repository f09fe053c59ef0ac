"""The small parts that pages are made of. None of them reads its text as HTML."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from nicegui import ui

from snoweaver.console.components import Prose
from snoweaver.console.remedies import for_page
from snoweaver.errors import SnoweaverError

Tone = Literal["error", "warning", "info", "success"]
Look = Literal["plain", "primary", "danger", "quiet"]

_ICONS = {"error": "error", "warning": "warning", "info": "info", "success": "check_circle"}
STATE_WORDS = {"started": "active", "suspended": "paused", "manual": "runs by hand"}
_FIELD = "outlined dense hide-bottom-space"


def box(classes: str, tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def labelled(element: Any, label: str) -> Any:
    """Sets the accessible name. Calling `props()` would parse the label's quotes."""
    element.props["aria-label"] = label
    return element


def button(
    text: str,
    action: Callable[[], Any] | None = None,
    *,
    icon: str | None = None,
    look: Look = "plain",
) -> ui.button:
    """It shows that it is busy while its action runs, and reports a failure."""
    element = ui.button(text, color=None, icon=icon).classes(f"button {look}")
    element.props("unelevated no-caps no-wrap :ripple=false")

    async def act() -> None:
        if element.props.get("loading") or action is None:
            return
        # The action may delete the button, so its dialogs and toasts belong to the page.
        with element.client.content, reporting():
            # Not `isawaitable`: `dialog.close` returns the dialog, which is awaitable too.
            if inspect.iscoroutine(pending := action()):
                element.props("loading")
                try:
                    await pending
                finally:
                    if not element.is_deleted:
                        element.props(remove="loading")

    return element.on_click(act) if action else element


def icon_button(icon: str, label: str, action: Callable[[], Any] | None = None) -> ui.button:
    element = button("", action, icon=icon, look="quiet").classes("square")
    element.props["title"] = element.props["aria-label"] = label
    return element


def actions_menu(items: Mapping[str, Callable[[], Awaitable[None]]]) -> None:
    async def act(action: Callable[[], Awaitable[None]]) -> None:
        with opener.client.content, reporting():
            await action()

    opener = icon_button("more_vert", "More actions")
    with opener, ui.menu().props(":transition-duration=80"):
        for text, action in items.items():
            ui.menu_item(text, lambda action=action: act(action))


@contextmanager
def reporting() -> Iterator[None]:
    try:
        yield
    except SnoweaverError as error:
        toast(str(error), "error")


def toast(text: str, tone: Tone = "success") -> None:
    stays = tone != "success"
    text, links = for_page(text)
    ui.notify(
        " ".join([text, *(f"{link}." for link in links)]),
        position="bottom-right",
        icon=_ICONS[tone],
        classes=f"toast {tone}",
        timeout=12_000 if stays else 2500,
        close_button="Close" if stays else False,
    )


def notice(text: str, tone: Tone = "error") -> ui.element:
    text, links = for_page(text)
    with box(f"notice {tone}") as element:
        ui.icon(_ICONS[tone])
        Prose(text).classes("grow")
        for label, path in links.items():
            ui.link(label, path)
    return element.props("role=alert" if tone == "error" else "role=status")


def empty(icon: str, title: str, hint: str) -> ui.element:
    with box("empty") as element:
        ui.icon(icon)
        ui.label(title).classes("empty-title")
        Prose(hint).classes("hint")
    return element


def waiting(text: str) -> ui.element:
    with box("waiting") as element:
        box("spinner")
        ui.label(text)
    return element


@contextmanager
def filling(place: ui.element, text: str) -> Iterator[None]:
    """Shows a spinner in `place` until the block replaces it. If the block fails, shows why."""
    with place.clear():
        waiting(text)
    try:
        yield
    except SnoweaverError as error:
        if not place.is_deleted:
            with place.clear():
                notice(str(error)).classes("failure")


def badge(text: str, state: str = "") -> ui.label:
    return set_badge(ui.label(), text, state or text)


def set_badge(label: ui.label, text: str, state: str) -> ui.label:
    """Without text, it is hidden."""
    hidden = "" if text else "hidden"
    return label.set_text(text).classes(replace=f"badge is-{state.replace(' ', '-')} {hidden}")


def facts(pairs: Mapping[str, object]) -> None:
    with box("facts"):
        for name, value in pairs.items():
            ui.label(name).classes("muted")
            ui.label(str(value))


def text_input(label: str, value: str = "", placeholder: str = "") -> ui.input:
    element = ui.input(value=value, placeholder=placeholder or None)
    labelled(element, label).props(f"{_FIELD} spellcheck=false autocomplete=off")
    return element


def select(
    label: str, options: Sequence[str] | Mapping[str, str], value: Any, **more: Any
) -> ui.select:
    shown = dict(options) if isinstance(options, Mapping) else list(options)
    element = ui.select(shown, value=value, **more)
    labelled(element, label).props(f"{_FIELD} options-dense :transition-duration=80")
    return element


@contextmanager
def captioned(caption: str) -> Iterator[ui.element]:
    with box("field") as element:
        ui.label(caption).classes("caption")
        yield element


def text_field(caption: str, value: str = "", placeholder: str = "") -> ui.input:
    with captioned(caption):
        return text_input(caption, value, placeholder)


def select_field(
    caption: str, options: Sequence[str] | Mapping[str, str], value: Any, **more: Any
) -> ui.select:
    with captioned(caption):
        return select(caption, options, value, **more)


def checkbox(text: str, value: bool = False) -> ui.checkbox:
    return ui.checkbox(text, value=value).props("dense size=sm")


def entered(field: ui.input) -> str:
    return (field.value or "").strip()


def tabs(names: Sequence[str], on_change: Callable[[str], Any], chosen: str = "") -> ui.tabs:
    element = ui.tabs().classes("tabs").set_value(chosen or names[0])
    with element.props("no-caps dense align=left"):
        for name in names:
            ui.tab(name).props(":ripple=false")
    element.on_value_change(lambda event: on_change(str(event.value)))
    return element


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
