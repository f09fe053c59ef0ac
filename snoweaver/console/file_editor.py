"""One open file: checks it after each edit, saves it, and reloads it if it changes on disk."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nicegui import background_tasks, ui

from snoweaver.console import widgets
from snoweaver.console.components import Code, Language
from snoweaver.console.context import PageContext, RequestSequence, in_thread
from snoweaver.console.dialogs import confirm
from snoweaver.console.widgets import box, button, empty, notice, reporting, toast
from snoweaver.editing.changes import ChangedOnDisk, remove_file
from snoweaver.editing.drafts import Draft, UnparsedText
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.errors import Problem, ProjectError, SnoweaverError, UsageError
from snoweaver.project.wording import listing
from snoweaver.value_text import counted
from snoweaver.workspace import Workspace
from snoweaver.workspace.drafts import draft_workspace

# A pause in the typing.
_SECONDS_BEFORE_CHECK = 0.2
_NOTICES_SHOWN = 20


@dataclass(frozen=True)
class CheckResult:
    text: str
    problems: list[Problem]
    warnings: list[Problem] = field(default_factory=list)
    # The project as if this text were saved. None while a field holds text that does not parse.
    workspace: Workspace | None = None


class FileEditor:
    """`on_opened` draws the file. `on_checked` shows problems beside their fields, and returns
    those that have no field. `before_save` may still change the draft."""

    def __init__(
        self,
        context: PageContext,
        on_opened: Callable[[], None],
        on_checked: Callable[[CheckResult], Sequence[Problem]],
        before_save: Callable[[], None] = lambda: None,
    ) -> None:
        self._before_save = before_save
        self._context, self._on_opened, self._on_checked = context, on_opened, on_checked
        self._draft: Draft | None = None
        self._checks, self._openings = RequestSequence(), RequestSequence()
        self._saving = asyncio.Lock()
        self._code: Code | None = None
        self._is_outdated = False
        self._shown: object = None
        self.is_unsaved = False
        self.checked: CheckResult | None = None
        context.on_files_changed.append(self._follow_disk)

    @property
    def draft(self) -> Draft:
        assert self._draft
        return self._draft

    @property
    def is_open(self) -> bool:
        return self._draft is not None

    def add_controls(self, actions: Mapping[str, Callable[[], Awaitable[None]]]) -> None:
        self._state = widgets.badge("").props("role=button")
        self._state.on("click", js_handler="() => snoweaver.showProblem()")
        self._discard = button("Discard", self.reopen, look="quiet")
        self._save = button("Save", self._save_and_say, look="primary").classes("save")
        widgets.actions_menu(actions)
        self._show_state()

    def add_notices(self) -> None:
        self._notices, self._shown = box("stack notices"), None

    async def open(self, path: Path) -> None:
        is_wanted = self._openings.next()
        draft = await in_thread(lambda: self._read(path))
        if is_wanted():
            self._show_draft(draft)

    async def reopen(self) -> None:
        await self.open(self.draft.project.root / self.draft.file)

    def close(self) -> None:
        self._checks.next()
        self._draft = self.checked = self._code = None
        self._is_outdated = False
        self._set_unsaved(False)

    async def may_leave(self) -> bool:
        return not self.is_unsaved or await confirm(
            "Discard your changes?", f"{self.draft.file} has changes that are not saved.", "Discard"
        )

    def add_text_editor(self, language: Language) -> None:
        def retype(text: str) -> None:
            self.draft.retype(text)
            self.changed()

        text = self.draft.typed
        with reporting():
            text = self.draft.text()
        self._code = Code("Source", text, language, retype, fills=True)

    def add_yaml_error(self, view: str, tabs: ui.tabs) -> None:
        """Drawn in place of a form or a canvas while the YAML does not parse."""
        hint = f"The {view} comes back once the YAML can be read."
        with empty("code_off", "This file has a mistake in its YAML", hint):
            button("Edit the YAML", lambda: tabs.set_value("YAML"))

    def changed(self) -> None:
        self._set_unsaved(True)
        self._show_state()
        self.check(_SECONDS_BEFORE_CHECK)

    def check(self, delay: float = 0) -> None:
        background_tasks.create(self._check(self._checks.next(), delay), name="check a file")

    async def save(self) -> None:
        """Raises, with nothing written, if the file is wrong or someone else has changed it."""
        async with self._saving:
            if not self.is_unsaved:
                return
            self._before_save()
            draft, snapshot = self.draft, self.draft.snapshot()
            try:
                draft.saved = await in_thread(lambda: self._write(snapshot))
            except ChangedOnDisk:
                self._is_outdated = True
                self.check()
                raise UsageError(f"Not saved: {draft.file} has changed on disk.") from None
            except ProjectError as error:
                raise UsageError(f"Not saved.\n{error}") from None
            for name in snapshot.secrets:
                del draft.secrets[name]
            for news in snapshot.secret_news():
                toast(news, "info")
            if draft is self._draft:
                edits = [(each.typed, each.settings, each.unparsed) for each in (draft, snapshot)]
                self._set_unsaved(edits[0] != edits[1])
                self._show_state()
                self.check()
        # If the project file is broken, the banner at the top already says so.
        with suppress(SnoweaverError):
            await self._context.refresh()

    async def remove(self) -> None:
        draft = self.draft
        await in_thread(lambda: remove_file(draft.project.root, draft.file, expected=draft.saved))

    async def _save_and_say(self) -> None:
        path = self.draft.file
        await self.save()
        toast(f"Saved {path}.")

    def _read(self, path: Path) -> Draft:
        project = self._context.project
        is_job = path in (*project.job_files.values(), *project.base_files.values())
        draft = (JobDraft if is_job else Draft).read(project, path)
        # The page would receive the secret masked, and then save the mask in its place.
        self._refuse_secrets(draft.typed, f"{draft.file} is not shown, because it")
        return draft

    def _refuse_secrets(self, text: str, subject: str) -> None:
        if found := self._context.shared.secrets_in(text):
            raise UsageError(
                f"{subject} holds the value of a secret: {listing(found)}. Refer to the secret by "
                "its name. If that value is only a placeholder, set the real one there."
            )

    def _show_draft(self, draft: Draft) -> None:
        self.close()
        self._draft = draft
        self._on_opened()
        self.check()

    def _write(self, draft: Draft) -> str:
        text = draft.text()
        self._refuse_secrets(text, f"Not saved: {draft.file}")
        draft.save()
        return text

    async def _check(self, is_wanted: Callable[[], bool], delay: float) -> None:
        await asyncio.sleep(delay)
        if not is_wanted() or not self._draft:
            return
        snapshot = self.draft.snapshot()
        checked = await in_thread(lambda: self._inspect(snapshot))
        if is_wanted() and not self._context.client.is_deleted:
            self.checked = checked
            pending = bool(self.draft.unparsed or self.draft.secrets)
            self._set_unsaved(checked.text != self.draft.saved or pending)
            with self._context.client:
                self._show(checked)

    def _inspect(self, draft: Draft) -> CheckResult:
        unparsed: list[Problem] = [*draft.unparsed.values()]
        try:
            text = draft.text()
        except SnoweaverError as error:
            return CheckResult("", [Problem(draft.file, 1, str(error)), *unparsed])
        try:
            workspace = draft_workspace(draft)
        except SnoweaverError:
            # The project file is broken, which the page's banner says.
            return CheckResult(text, unparsed)
        project = workspace.project
        problems = project.problems_in(project.root / draft.file)
        warnings = [warning for warning in project.warnings if warning.file == draft.file]
        problems = [problem for problem in problems if problem.key not in draft.unparsed]
        return CheckResult(text, unparsed + problems, warnings, None if unparsed else workspace)

    def _show(self, checked: CheckResult) -> None:
        self._show_state()
        if self._code and not self._code.is_deleted:
            own = (p for p in checked.problems if p.file == self.draft.file)
            in_file = (p for p in own if not isinstance(p, UnparsedText))
            marks = [{"line": p.line, "text": p.message} for p in in_file]
            self._code.show(problems=marks)
        unplaced = list(self._on_checked(checked))[:_NOTICES_SHOWN]
        is_gone = self._is_outdated and not (self.draft.project.root / self.draft.file).exists()
        shown = (self._is_outdated, is_gone, unplaced, checked.warnings[:_NOTICES_SHOWN])
        if shown == self._shown:
            return
        self._shown = shown
        with self._notices.clear():
            if is_gone:
                text = f"{self.draft.file} is no longer on disk. Copy what you want to keep."
                notice(text, "warning")
            elif self._is_outdated:
                text = (
                    f"{self.draft.file} has changed on disk since you opened it, so your edits "
                    "cannot be saved over it. Copy what you want to keep, then reload."
                )
                with notice(text, "warning"):
                    button("Reload the file", self.reopen)
            for problem in unplaced:
                if isinstance(problem, UnparsedText):
                    self._show_unparsed(problem)
                elif problem.file == self.draft.file:
                    notice(f"Line {problem.line}: {problem.message}")
                else:
                    with notice(str(problem)):
                        ui.link("Open the base", self._context.path("macros", name=problem.file))
            for problem in checked.warnings[:_NOTICES_SHOWN]:
                notice(problem.message, "warning")

    def _show_unparsed(self, unparsed: UnparsedText) -> None:
        """Shows text that did not parse, when its field is not on the screen."""

        def discard() -> None:
            self.draft.unparsed.pop(unparsed.key, None)
            self.changed()

        text = f"`{unparsed.key}` is kept in its field until you mend it. {unparsed.cause}"
        with notice(text):
            button("Discard this text", discard)
        Code(f"Text of {unparsed.key}", unparsed.text, "YAML")

    def _show_state(self) -> None:
        count = len(self.checked.problems if self.checked else ())
        text = counted(count, "problem") if count else "Unsaved" if self.is_unsaved else ""
        widgets.set_badge(self._state, text, "failed" if count else "unsaved")
        self._discard.set_visibility(self.is_unsaved)
        self._save.set_enabled(self.is_unsaved)

    def _set_unsaved(self, is_unsaved: bool) -> None:
        if is_unsaved != self.is_unsaved:
            self.is_unsaved = is_unsaved
            with self._context.client:
                ui.run_javascript(f"snoweaver.isUnsaved = {int(is_unsaved)}")

    async def _follow_disk(self) -> None:
        async with self._saving:
            if not (draft := self._draft):
                return
            draft.project, newer = self._context.project, None
            with suppress(SnoweaverError):
                newer = await in_thread(lambda: self._read(draft.project.root / draft.file))
            if draft is not self._draft:
                return
            self._is_outdated = newer is None or newer.saved != draft.saved
            is_stale = self._is_outdated or (newer and newer.inherited != draft.inherited)
            if newer and is_stale and not self.is_unsaved:
                self._show_draft(newer)
            else:
                self.check()
