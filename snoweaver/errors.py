"""The failures that Snoweaver expects, each with a message fit to show as it is.

SnoweaverError
├── UsageError        a bad call or argument
│   └── ProjectError  every problem in a project's files
└── TargetError       a target refused a connection or a statement
    └── JobFailure    a job ran and failed
"""

from collections.abc import Sequence
from dataclasses import dataclass

# The exit code after Ctrl-C.
INTERRUPTED = 130


@dataclass(frozen=True, order=True)
class Problem:
    """Something wrong or doubtful at one place in a project."""

    file: str
    line: int
    cause: str
    remedy: str = ""
    # The dotted YAML key, so that a form can show the problem beside its field.
    key: str = ""

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}".rstrip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class SnoweaverError(Exception):
    exit_code = 1


class UsageError(SnoweaverError):
    exit_code = 2


class ProjectError(UsageError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


class TargetError(SnoweaverError):
    pass


class JobFailure(TargetError):
    pass
