"""Choose a target, read the plan, confirm it, and watch it apply."""

from collections import Counter

from nicegui import ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.components import Changes, Code, Prose
from snoweaver.console.context import PageContext, RequestSequence, in_thread
from snoweaver.console.widgets import box, button, empty, notice
from snoweaver.errors import SnoweaverError
from snoweaver.project.wording import listing
from snoweaver.value_text import counted
from snoweaver.workspace import Change
from snoweaver.workspace.shared.deployment import Deployment, admin_sql, read_deployment


class DeployPage:
    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._plans = RequestSequence()
        self._is_deploying = False

    async def show(self) -> None:
        context = self._context
        with box("pane tinted"), box("body"), box("stack column-page"):
            ui.label("Deploy").classes("title")
            with box("targets"):
                for name in context.project.target_names:
                    self._add_target(name)
            if len(context.project.target_names) == 1:
                hint = "To deploy to Snowflake, add an account under `targets` in snoweaver.yml."
                Prose(hint).classes("hint")
            with box("line-up plan-head"):
                with box("grow"):
                    ui.label(f"The plan for {context.target}").classes("title")
                    self._summary = ui.label().classes("hint")
                self._again = button("Plan again", self._plan, icon="refresh")
                self._apply = button(f"Deploy to {context.target}", self._deploy, look="primary")
            with box("line-up wraps plan-options"):
                self._prune = widgets.checkbox("Drop what the files no longer describe")
                self._skip_checks = widgets.checkbox("Skip the access checks")
                for option in (self._prune, self._skip_checks):
                    option.on_value_change(self._plan)
                self._skip_checks.set_visibility(not context.is_local)
                if not context.is_local:
                    box("grow")
                    button("Show admin.sql", self._show_admin_sql, look="quiet")
                    button("Send secrets", self._ask_push, look="quiet")
            self._outcome = box("stack")
            self._body = box("stack")
        context.on_files_changed.append(self._follow_disk)
        await self._plan()

    def _add_target(self, name: str) -> None:
        context = self._context
        with ui.link(target=context.path("deploy", target=name)).classes("card line-up") as card:
            ui.icon("laptop" if name == "local" else "cloud")
            with box("grow"):
                ui.label(name).classes("subtitle")
                kind = "The engine on this machine" if name == "local" else "A Snowflake account"
                ui.label(kind).classes("hint")
        if name == context.target:
            card.props("aria-current=true")

    async def _follow_disk(self) -> None:
        if not self._is_deploying:
            await self._plan()

    async def _plan(self) -> None:
        self._outcome.clear()
        await self._make_plan()

    async def _make_plan(self) -> None:
        context, is_wanted = self._context, self._plans.next()
        # A broken file's objects would be dropped as though it were gone.
        self._prune.set_visibility(not context.project.problems)
        prune = bool(self._prune.value) and not context.project.problems
        options = {"prune": prune, "check_access": not self._skip_checks.value}
        self._apply.disable()
        self._summary.set_text("")
        with widgets.filling(self._body, f"Comparing the project with {context.target}"):
            deployment, schema = await context.use(
                lambda w: (read_deployment(w, diffs=True, **options), str(w.location))
            )
            if is_wanted():
                self._shown, self._schema, self._options = deployment.plan, schema, options
                self._draw(deployment)

    def _draw(self, deployment: Deployment) -> None:
        plan, is_local = deployment.plan, self._context.is_local
        counts = Counter(change.action for change in plan.changes)
        totals = ", ".join(f"{count:,} to {action}" for action, count in counts.items())
        self._summary.set_text(f"{self._schema} · {totals or 'no changes'}")
        is_blocked = bool(plan.blockers or (deployment.left_out and not is_local))
        self._apply.set_enabled(bool(plan.changes) and not is_blocked)
        with self._body.clear():
            if files := ", ".join(deployment.left_out):
                effect = "These are left out" if is_local else "Mend these before you deploy"
                text = f"{effect}, as they or what they use have problems: {files}."
                notice(text, "warning" if is_local else "error")
            for blocker in plan.blockers:
                notice(blocker)
            if names := [f"the {each.kind} {each.name}" for each in deployment.leftovers]:
                with notice(f"Still deployed, with no file: {listing(names)}.", "warning"):
                    if not deployment.left_out:
                        button("Plan to drop", lambda: self._prune.set_value(True))
            for note in deployment.notes:
                notice(note, "info")
            if plan.changes:
                self._changes = Changes()
                self._changes.show(
                    changes=[
                        {"action": c.action, "kind": c.kind, "name": c.name, "diff": c.diff}
                        for c in plan.changes
                    ]
                )
            elif deployment.matches_files:
                hint = f"{self._schema} matches the project's files."
                empty("task_alt", "Nothing to deploy", hint).classes("roomy")

    async def _show_admin_sql(self) -> None:
        script = await self._context.use(admin_sql)
        with dialogs.dialog("admin.sql", is_wide=True):
            Prose(f"An administrator runs this on {self._context.target}.").classes("hint")
            Code("admin.sql", script, "SQL")
            with box("line-up"):
                button("Download", lambda: ui.download.content(script, "admin.sql"))

    def _ask_push(self) -> None:
        async def push() -> None:
            replace = bool(replaces.value)
            pushes = await self._context.use(lambda w: w.secrets.push(replace=replace))
            await self._plan()
            lines = [f"{each.name}: {each.action}. {each.detail}".strip() for each in pushes]
            with self._outcome:
                notice("\n".join(lines) or "The project has no secrets.", "info")

        target = self._context.target
        with dialogs.dialog(f"Send secrets to {target}", "Send", push):
            Prose(f"The values come from `.env.{target}` and the environment.")
            replaces = widgets.checkbox("Replace those that have a value")

    async def _deploy(self) -> None:
        context, changes, options = self._context, self._shown.changes, self._options
        summary = f"{counted(len(changes), 'change')} to {context.target}"
        drops = sum(change.action == "drop" for change in changes)
        text = f"This changes {self._schema}"
        text += f", and drops {counted(drops, 'object')}." if drops else "."
        look: widgets.Look = "danger" if drops else "primary"
        if not await dialogs.confirm(f"Apply {summary}?", text, "Deploy", look):
            return
        started: list[Change] = []

        def show_progress() -> None:
            if started:
                self._changes.show(done=len(started) - 1, state="running")
                bar.set_value(len(started) / len(changes))

        self._apply.disable()
        self._set_deploying(True)
        with self._outcome.clear():
            bar = ui.linear_progress(0, show_value=False).props("rounded instant-feedback")
            ui.timer(0.1, show_progress)
        try:
            await in_thread(
                lambda: context.shared.deploy(
                    context.target, changes, on_change=started.append, **options
                )
            )
        except SnoweaverError as error:
            with self._outcome.clear():
                notice(str(error))
            if started:
                self._changes.show(done=len(started) - 1, state="failed")
            else:
                await self._make_plan()
        else:
            with self._outcome.clear():
                notice(f"Deployed {summary}.", "success")
            self._summary.set_text(self._schema)
            self._changes.show(done=len(changes), state="")
        finally:
            self._set_deploying(False)

    def _set_deploying(self, is_deploying: bool) -> None:
        self._is_deploying = is_deploying
        for control in (self._prune, self._skip_checks, self._again):
            control.set_enabled(not is_deploying)
