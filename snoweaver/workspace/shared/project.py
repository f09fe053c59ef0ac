"""One project, used by many threads for a long time, as the console uses it."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snoweaver.compiler import Build, compile_project
from snoweaver.deploy import Change
from snoweaver.errors import JobFailure, ProjectError, TargetError, UsageError
from snoweaver.project import Project, find_root, inspect_project
from snoweaver.project.files import Files
from snoweaver.project.report import Report
from snoweaver.project.settings.environment import SECRET_PREFIX, env_file, read_environment
from snoweaver.project.settings.targets import LOCAL
from snoweaver.runtime.secrets.masking import Masker
from snoweaver.session import Session, query
from snoweaver.testing.calls import TestCall
from snoweaver.workspace.monitor import Overview
from snoweaver.workspace.shared.watching import FolderWatch
from snoweaver.workspace.targets import local_session
from snoweaver.workspace.workspace import Workspace

if TYPE_CHECKING:
    from snoweaver.local import Engine

_SECONDS_TO_CLOSE = 5


@dataclass
class _LoadedProject:
    """The project as its files stood at one moment."""

    version: int
    project: Project
    _build: Build | None = None
    _compiling: threading.Lock = field(default_factory=threading.Lock)

    def build(self) -> Build:
        with self._compiling:
            self._build = self._build or compile_project(self.project)
            return self._build


class SharedProject:
    """Lends each thread a workspace of its own. They share one copy of the project, which is
    read again when a file changes, and one connection to each target."""

    def __init__(self, directory: Path | str = ".") -> None:
        self.root = find_root(Path(directory))
        # A serial number and the text. The number lets a page notice a repeated message.
        self.last_notice = (0, "")
        self._masker = Masker()
        # Each value, by its variable and where that is set.
        self._secrets: dict[str, str] = {}
        self._watch = FolderWatch(self.root)
        self._loaded: dict[str, _LoadedProject] = {}
        self._connections: dict[str, _ConnectionOwner] = {}
        self._overviews: dict[str, tuple[float, Overview]] = {}
        self._loading = threading.Lock()
        self._locks: dict[tuple[str, str], threading.RLock] = {}

    def project(self, target: str = LOCAL) -> Project:
        """Broken files are left out, and listed in `problems`."""
        return self._read(target).project

    @contextmanager
    def open(self, target: str = LOCAL, *, deploys: bool = False) -> Iterator[Workspace]:
        """With `deploys`, running something on `local` first deploys what changed."""
        with _ThreadWorkspace(self, self._read(target), deploys) as workspace:
            try:
                yield workspace
            except TargetError as error:
                if not workspace.is_local and not isinstance(error, JobFailure):
                    self._forget_if_dead(target)
                raise

    def deploy(
        self,
        target: str,
        shown: list[Change],
        prune: bool,
        on_change: Callable[[Change], None],
        check_access: bool = True,
    ) -> None:
        """Apply a plan that a person has read, provided that it is still the plan."""
        with self._lock("deploy", target), self.open(target) as workspace:
            if workspace.project.problems and not workspace.is_local:
                # Jobs that are left out would lose their hosts and secrets.
                raise ProjectError(workspace.project.problems)
            plan = workspace.plan(prune=prune, check_access=check_access)
            if list(map(_summary, plan.changes)) != list(map(_summary, shown)):
                raise UsageError(
                    f"The project or {target} has changed since this plan was made, so nothing "
                    "was deployed. Read the new plan."
                )
            workspace.apply(plan, on_change)

    def overview(self, target: str, *, max_age: float = 0) -> Overview:
        """What `status` prints. One that was read less than `max_age` seconds ago will do."""
        read_at, overview = self._overviews.get(target, (0, None))
        if overview is None or time.monotonic() - read_at >= max_age:
            with self.open(target) as workspace:
                overview = workspace.monitor.overview()
            self._overviews[target] = time.monotonic(), overview
        return overview

    def test_call(self, target: str, job: str, arguments: Mapping[str, Any]) -> TestCall:
        """In a session of its own, so that its temporary routines shadow no deployed ones."""
        with self.open(target) if target == LOCAL else Workspace(self.root, target) as workspace:
            workspace.project = self.project(target)
            call = workspace.testing.test_call(job, arguments)
        return replace(call, output=self.mask_data(call.output))

    def mask(self, value: Any) -> Any:
        """Masks every target's secrets in text or JSON. Short ones stay, as they may be words."""
        return self._masker.mask_output(value)

    def mask_data(self, value: Any) -> Any:
        """Masks short secrets too. Use it only on values that are never saved again."""
        return self._masker.mask_value(value)

    def secrets_in(self, text: str) -> list[str]:
        """The secrets that `mask` would hide in the text, each as "VARIABLE in SOURCE"."""
        if self.mask(text) == text:
            return []
        found = []
        for source, value in self._secrets.items():
            masker = Masker()
            masker.add(value)
            if masker.mask_output(text) != text:
                found.append(source)
        return found

    def close(self) -> None:
        """Cancels local runs. A call that is stuck on a server is not waited for long."""
        connections, self._connections = self._connections, {}
        if LOCAL in connections:
            from snoweaver.local.tasks.runner import runner_of

            runner_of(connections[LOCAL].engine).cancel()
        for connection in connections.values():
            closing = threading.Thread(target=connection.close, daemon=True)
            closing.start()
            closing.join(_SECONDS_TO_CLOSE)

    def _notify(self, message: str) -> None:
        self.last_notice = (self.last_notice[0] + 1, message)

    def _read(self, target: str) -> _LoadedProject:
        with self._loading:
            version, known = self._watch.version(), self._loaded.get(target)
            if known is None or known.version != version:
                known = _LoadedProject(version, inspect_project(self.root, target))
                self._learn_secrets(known.project)
                self._loaded[target] = known
            return known

    def _learn_secrets(self, project: Project) -> None:
        secrets, masker = {}, Masker()
        for target in project.target_names:
            for name, value in read_environment(Files(self.root), target, Report()).items():
                if name.startswith(SECRET_PREFIX) and not name.endswith("_USERNAME"):
                    source = "the environment" if name in os.environ else env_file(target)
                    secrets[f"{name} in {source}"] = value
                    masker.add(value)
        self._secrets, self._masker = secrets, masker

    def _lock(self, purpose: str, target: str) -> threading.RLock:
        return self._locks.setdefault((purpose, target), threading.RLock())

    def _engine(self) -> "Engine":
        with self._lock("connect", LOCAL):
            return self._connections.setdefault(LOCAL, _ConnectionOwner(self, LOCAL)).engine

    def _account_session(self, project: Project) -> Session:
        """Snowpark's sessions are thread-safe, and each new one may ask the user to log in."""
        name = project.target.name
        with self._lock("connect", name):
            connection = self._connections.get(name)
            if connection and connection.settings != project.target:
                connection.close()
                connection = None
            self._connections[name] = connection or _ConnectionOwner(self, name)
            return self._connections[name].session

    def _forget_if_dead(self, target: str) -> None:
        connection = self._connections.get(target)
        if connection and "session" in vars(connection):
            try:
                query(connection.session, "SELECT 1")
            except TargetError:
                self._connections.pop(target, None)


class _ConnectionOwner(Workspace):
    """Holds a target's engine or session open, for the threads' workspaces to borrow."""

    def __init__(self, shared: SharedProject, target: str) -> None:
        super().__init__(shared.root, target, notify=shared._notify)
        self._loaded = shared._loaded
        self.settings = self.project.target

    @property
    def project(self) -> Project:
        return self._loaded[self.target].project


class _ThreadWorkspace(Workspace):
    def __init__(self, shared: SharedProject, loaded: _LoadedProject, deploys: bool) -> None:
        super().__init__(shared.root, loaded.project.target.name, tolerant=True)
        self._shared, self._loaded, self._deploys = shared, loaded, deploys
        self.project = loaded.project

    @cached_property
    def build(self) -> Build:
        is_same = self.project is self._loaded.project
        return self._loaded.build() if is_same else compile_project(self.project)

    @cached_property
    def engine(self) -> "Engine":
        return self._shared._engine() if self.is_local else super().engine

    @cached_property
    def session(self) -> Session:
        if self.is_local:
            return local_session(self.engine, self.project)
        return self._shared._account_session(self.project)

    def ready(self) -> Session:
        if not self._deploys or not self.is_local:
            return self.session
        with self._shared._lock("deploy", LOCAL):
            return super().ready()

    def close(self) -> None:
        if self.is_local and (session := vars(self).pop("session", None)):
            session.close()


def _summary(change: Change) -> tuple[str, ...]:
    return change.action, change.kind, change.name, change.diff
