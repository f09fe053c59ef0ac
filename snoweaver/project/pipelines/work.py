"""What every kind of task provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from snoweaver.project.pipelines.models import TaskAction
from snoweaver.project.pipelines.sql_reader import SqlReader
from snoweaver.project.pipelines.sql_text import Sql
from snoweaver.project.yaml.source import KeyPath


class SqlWriter(Protocol):
    """The compiler's help in writing one task's body."""

    @property
    def bundle_name(self) -> str: ...

    def value(self, value: Any) -> str:
        """A literal, or the text of a `Sql`."""

    def call(self, job: str, arguments: Mapping[str, Any]) -> str: ...


@dataclass(frozen=True)
class BundleSource:
    # By their paths inside the bundle.
    files: dict[str, Path]
    entry_point: str
    specification: dict[str, Any]


class Work(ABC):
    """What a task or a handler does, checked and resolved."""

    @property
    def bundle(self) -> BundleSource | None:
        """The Code Bundle to deploy for it."""
        return None

    @property
    def user_sql(self) -> Sequence[Sql]:
        """The statements and expressions that the project's author wrote."""
        return ()

    @property
    def has_return(self) -> bool:
        return any(sql.split_at_return() for sql in self.user_sql)

    @abstractmethod
    def write(self, writer: SqlWriter) -> list[str]:
        """The statements that do it. Its output is a RETURN's value, or the last statement's."""

    @abstractmethod
    def why_no_output(self) -> tuple[str, str] | None:
        """If it has no output: a cause, worded to follow the task's name, and a remedy."""


@dataclass(frozen=True)
class TaskKind:
    # Its keys in `TaskAction`. The first one selects it.
    keys: tuple[str, ...]
    # Reports what is wrong, and gives None if the work cannot be resolved.
    read: Callable[[SqlReader, KeyPath, TaskAction], Work | None]
    # For the console.
    title: str
    icon: str
    example: str = ""

    @property
    def key(self) -> str:
        return self.keys[0]
