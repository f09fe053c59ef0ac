"""The side panel of a pipeline: its schedule and settings, or those of one task."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from nicegui import ui

from snoweaver.console import dialogs, widgets
from snoweaver.console.components import Code, Prose
from snoweaver.console.context import PageContext
from snoweaver.console.file_editor import FileEditor
from snoweaver.console.forms.form import Form, take_fields
from snoweaver.console.pages.pipelines.deployed import PipelineWatcher
from snoweaver.console.pages.pipelines.next_runs import draw_next_runs
from snoweaver.console.widgets import box, button, captioned
from snoweaver.editing.changes import read_file
from snoweaver.editing.field_paths import FieldPath
from snoweaver.editing.forms import form_fields
from snoweaver.editing.pipelines import (
    GraphEditor,
    plain_path,
    remove_task,
    rename_task,
    sql_files,
)
from snoweaver.errors import UsageError
from snoweaver.project import Project
from snoweaver.project.pipelines.kinds import TASK_KINDS
from snoweaver.project.pipelines.models import HANDLERS, PipelineSettings, TaskAction, TaskSettings
from snoweaver.project.pipelines.outline import work_kind
from snoweaver.project.wording import find_name

# The node that stands for the pipeline itself. No task can have this name.
START = "(start)"

_OUTPUT_HINT = "In SQL, Bind and When, `{{ output_of('task') }}` is what an earlier task returned."
_HANDLER_TITLES = {"on_failure": "When a run fails", "finally": "At the end of every run"}


class PipelinePanel:
    """`on_typed` is called when a value changes. `on_edited` is called when the graph does, with
    the node to select next."""

    def __init__(
        self,
        context: PageContext,
        editor: FileEditor,
        watcher: PipelineWatcher,
        selected: str,
        on_typed: Callable[[], None],
        on_edited: Callable[[str], None],
    ) -> None:
        self._context, self._draft, self._watcher = context, editor.draft, watcher
        self._values, self._project = editor.draft.settings, context.project
        self._graph, self._name = GraphEditor(self._values), selected
        self._on_typed, self._on_edited = on_typed, on_edited
        self._path = FieldPath(self._values)
        if selected != START:
            is_task = selected in self._graph.tasks
            self._path = self._path / "tasks" / selected if is_task else self._path / selected
        options = {
            str(self._path / "job"): list(self._project.job_files),
            str(self._path / "after"): [name for name in self._graph.tasks if name != selected],
            str(self._path / "targets"): self._project.target_names,
        }
        self.form = Form(editor, lambda key, _: options.get(key), self._changed, {})
        self._next_runs_of: object = None
        self._draw_pipeline() if selected == START else self._draw_task()

    def _changed(self, key: str) -> None:
        if key == "schedule":
            self.show_next_runs()
        elif key in (str(self._path / "job"), str(self._path / "sql_file")):
            self._show_subject()
        self._on_typed()

    def _draw_pipeline(self) -> None:
        rest = dict(form_fields(PipelineSettings))
        take_fields(rest, "tasks", *HANDLERS)
        with box("subhead"):
            ui.label("Schedule and settings").classes("subtitle")
        with box("body flush"), box("form"):
            with box("body"):
                self.form.add_fields(self._path, take_fields(rest, "schedule"))
                self._coming = box("stack")
                self.show_next_runs()
                self.form.add_fields(
                    self._path, take_fields(rest, "description", "when", "timezone")
                )
                with box("stack tight"):
                    for key in HANDLERS:
                        if self._values.get(key) is None:
                            self._offer_handler(key)
            inputs = take_fields(rest, "streams", "config")
            self.form.add_section("Streams and config", self._path, inputs, False)
            self.form.add_section("More settings", self._path, list(rest.values()), False)

    def _offer_handler(self, key: str) -> None:
        def add() -> None:
            ask_new_task(self._graph, self._project, self._on_edited, key)

        text = f"Add a step {_HANDLER_TITLES[key].lower()}"
        button(text, add, icon="add", look="quiet").classes("adds")

    def show_next_runs(self) -> None:
        now, schedule = self._watcher.now, self._values.get("schedule")
        shown = (schedule, now and (now.status, now.next_times))
        if self._name == START and shown != self._next_runs_of:
            self._next_runs_of = shown
            with self._coming.clear():
                draw_next_runs(self._context, now, schedule)

    def _draw_task(self) -> None:
        is_task = self._name in self._graph.tasks
        kind = work_kind(self._path.value)
        rest = dict(form_fields(TaskSettings if is_task else TaskAction))
        main = take_fields(rest, *TASK_KINDS[kind].keys, "after", "run_if", "when", "targets")
        main[0] = replace(main[0], keeps_key=True)
        take_fields(rest, *(key for each in TASK_KINDS.values() for key in each.keys))
        with box("subhead"):
            title = self._name if is_task else _HANDLER_TITLES[self._name]
            ui.label(title).classes("subtitle ellipsis")
            widgets.badge("Code" if kind == "run" else TASK_KINDS[kind].title, "plain")
            box("grow")
            if is_task:
                widgets.icon_button("edit", "Rename the task", self._ask_name)
            widgets.icon_button("delete_outline", "Remove the task", self._remove)
            widgets.icon_button("close", "Back to the schedule", lambda: self._on_edited(START))
        with box("body flush"), box("form"):
            with box("body"):
                self.form.add_fields(self._path, main[:1])
                self._subject = box("stack")
                self._show_subject()
                self.form.add_fields(self._path, main[1:])
                Prose(_OUTPUT_HINT).classes("hint")
            self.form.add_section("More settings", self._path, list(rest.values()), False)

    def _show_subject(self) -> None:
        """The job or the SQL file that the task names."""
        project, kind = self._project, work_kind(self._path.value)
        subject = str(self._path.mapping.get(kind) or "")
        with self._subject.clear():
            if is_subject_broken(project, kind, subject):
                widgets.notice(f"{subject} has a problem, so this task cannot run.")
            if kind == "job" and (name := find_name(subject, project.job_files)):
                if job := project.jobs.get(name):
                    described = (
                        f"`{key}` ({variable.type}{', optional' * variable.has_default})"
                        for key, variable in job.variables.items()
                    )
                    Prose(f"Its variables: {', '.join(described) or 'none'}.").classes("hint")
                ui.link("Open the job", self._context.path("jobs", name=name))
            elif kind == "sql_file" and (file := plain_path(subject)) in sql_files(project):
                with widgets.reporting():
                    Code(file, read_file(project.root, file), "SQL")
                ui.link("Edit the SQL file", self._context.path("macros", name=file))

    def _ask_name(self) -> None:
        async def rename(name: str) -> None:
            rename_task(self._draft, self._name, name)
            self._on_edited(name)

        dialogs.ask_name(f"Rename {self._name}", "Rename", self._name, rename)

    def _remove(self) -> None:
        remove_task(self._draft, self._name)
        self._on_edited(START)


def ask_new_task(
    graph: GraphEditor, project: Project, on_added: Callable[[str], None], handler: str = ""
) -> None:
    # By kind, so that what was typed outlives a change of kind.
    subjects: dict[str, str] = defaultdict(str)

    def set_subject(text: str | None) -> None:
        subjects[kind.value] = text or ""
        # Not the field's placeholder: an update of the field could undo what is being typed in it.
        suggestion.set_text(f"Left empty, it is named {suggested_name()}.")

    def suggested_name() -> str:
        stem = "" if kind.value == "sql" else PurePosixPath(subjects[kind.value]).stem
        return graph.free_name(stem)

    def draw_subject() -> None:
        set_subject(subjects[kind.value])
        caption, example = TASK_KINDS[kind.value].title, TASK_KINDS[kind.value].example
        subject = subjects[kind.value]
        with holder.clear(), captioned(caption):
            if kind.value == "sql":
                Code(caption, subject, "SQL", set_subject, placeholder=example).classes("tall")
            elif kind.value == "job":
                jobs = list(project.job_files)
                choice = widgets.select(caption, jobs, subject or None, with_input=True)
                choice.on_value_change(lambda event: set_subject(event.value))
            else:
                field = widgets.text_input(caption, subject, example)
                field.on_value_change(lambda event: set_subject(event.value))

    async def add() -> None:
        if not subjects[kind.value].strip():
            raise UsageError("Say what the task runs.")
        work = {kind.value: subjects[kind.value]}
        if handler:
            graph.settings_of(handler).update(work)
        on_added(handler or graph.add(widgets.entered(name) or suggested_name(), work))

    with dialogs.dialog(_HANDLER_TITLES.get(handler, "Add a task"), "Add", add):
        titles = {key: each.title for key, each in TASK_KINDS.items()}
        kind = widgets.select_field("Kind", titles, "job", on_change=draw_subject)
        holder = box("stack")
        with captioned("Name") as naming:
            name = widgets.text_input("Name")
            suggestion = ui.label().classes("hint")
        naming.set_visibility(not handler)
        draw_subject()


def is_subject_broken(project: Project, kind: str, subject: str) -> bool:
    """Whether the job or the file that a task names has a problem of its own."""
    if kind == "job":
        name = find_name(subject, project.job_files)
        return name is not None and name not in project.jobs
    file = plain_path(subject.partition(":")[0] if kind == "run" else subject)
    return kind != "sql" and any(problem.file == file for problem in project.problems)
