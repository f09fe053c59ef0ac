"""Every dialog is made by `dialog`, so all of them open, fail and close alike."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from nicegui import ui

from snoweaver.console.components import Prose
from snoweaver.console.widgets import (
    Look,
    box,
    button,
    captioned,
    entered,
    notice,
    text_input,
    toast,
)
from snoweaver.errors import ProjectError, SnoweaverError


@contextmanager
def dialog(
    title: str,
    verb: str = "",
    action: Callable[[], Awaitable[None]] | None = None,
    *,
    look: Look = "primary",
    is_wide: bool = False,
) -> Iterator[ui.dialog]:
    """The block draws the dialog's body. The dialog closes if `action` succeeds, and shows the
    error if it fails. Without an action, its only button is Close."""

    async def submit() -> None:
        assert action
        try:
            await action()
        except SnoweaverError as error:
            if element.is_deleted:
                toast(str(error), "error")
                return
            with errors.clear():
                notice(causes(error))
        else:
            if not element.is_deleted:
                element.close()

    with ui.context.client.content:
        # A stray click beside the dialog would throw away what was typed in it.
        element = ui.dialog().props("no-backdrop-dismiss :transition-duration=120")
    element.on("hide", element.delete)
    with element, box("modal wide" if is_wide else "modal") as modal:
        ui.label(title).classes("title")
        with box("stack modal-body"):
            yield element
        errors = box("stack")
        with box("actions"):
            button("Cancel" if action else "Close", element.close)
            if action:
                submitting = button(verb, submit, look=look)
                modal.on(
                    "keydown.enter",
                    lambda: submitting.run_method("click"),
                    js_handler="(event) => event.target.matches('.q-input input') && emit()",
                )
    element.open()


async def confirm(title: str, text: str, verb: str, look: Look = "danger") -> bool:
    async def accept() -> None:
        element.submit(True)

    with dialog(title, verb, accept, look=look) as element:
        Prose(text)
    return bool(await element)


def ask_name(
    title: str, verb: str, name: str, action: Callable[[str], Awaitable[None]], hint: str = ""
) -> None:
    with dialog(title, verb, lambda: action(entered(field))), captioned("Name"):
        field = text_input("Name", name).props("autofocus")
        Prose(hint).classes("hint")


def causes(error: SnoweaverError) -> str:
    """An error's message. If all its problems are in one file, without file and line."""
    if isinstance(error, ProjectError) and len({p.file for p in error.problems}) == 1:
        return "\n".join(problem.message for problem in error.problems)
    return str(error)
