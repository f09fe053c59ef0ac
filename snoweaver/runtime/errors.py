"""The one exception that leaves a handler."""

import re

_REPORTED = re.compile(r"\bJobError: (.*?)(?:\n in function \S+ with handler .*)?\Z", re.DOTALL)


class JobError(Exception):
    """A failure with a cause fit to show, and the step of the job that met it."""

    def __init__(self, cause: str, step: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.step = step

    def __str__(self) -> str:
        return f"{self.step}: {self.cause}" if self.step else self.cause


class step:
    """Names the step in any failure that has none yet. `contextmanager` would be slower."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, JobError):
            error.step = error.step or self._name
        elif isinstance(error, Exception):
            raise JobError(describe(error), self._name) from None


def describe(error: Exception) -> str:
    """The text of any exception, without the traceback that Snowflake wraps a job's error in."""
    if isinstance(error, JobError):
        return str(error)
    # Snowpark's errors keep the server's own words in `message`.
    message = getattr(error, "message", None)
    if isinstance(message, str):
        return job_message(message) or message
    return f"{type(error).__name__}: {error}"


def job_message(statement_error: str) -> str | None:
    """A job's own message, out of the error of the statement that ran it."""
    match = _REPORTED.search(statement_error)
    return match[1].strip() if match else None
