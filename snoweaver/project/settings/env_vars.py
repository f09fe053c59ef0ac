"""Fills in the `env_var` templates of snoweaver.yml."""

from collections.abc import Callable, Mapping
from typing import Any

from snoweaver.project.report import Report
from snoweaver.project.settings.environment import SECRET_PREFIX, env_file
from snoweaver.project.wording import is_template
from snoweaver.project.yaml.scalars import as_written
from snoweaver.project.yaml.source import Document, KeyPath, dotted
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import CHECK_SECONDS, Templates

_NO_DEFAULT: Any = object()


class _Unavailable(Exception):
    pass


class EnvVars:
    """Renders for one target. A key that this target does not need is checked, but left empty."""

    def __init__(
        self,
        document: Document,
        target: str,
        environment: Mapping[str, str],
        is_needed: Callable[[KeyPath], bool],
        report: Report,
    ) -> None:
        self._document, self._target, self._environment = document, target, environment
        self._is_needed, self._report = is_needed, report
        self._templates = Templates(seconds=CHECK_SECONDS)
        # The keys whose values are not known.
        self.unfilled: list[KeyPath] = []

    def fill(self, text: str, path: KeyPath) -> Any:
        if not is_template(text) or path == ("description",):
            return text
        # Holds the variable's name while `env_var` runs, so that a failure can name it.
        asked: list[str] = []

        def env_var(name: str, default: Any = _NO_DEFAULT) -> Any:
            asked.append(str(name))
            if str(name).strip().upper().startswith(SECRET_PREFIX) or not self._is_needed(path):
                raise _Unavailable
            if (value := self._environment.get(name, default)) is _NO_DEFAULT:
                raise _Unavailable
            asked.pop()
            return value

        try:
            return as_written(self._templates.value(text, dotted(path))({"env_var": env_var}))
        except (JobError, _Unavailable) as error:
            self.unfilled.append(path)
            self._explain(path, asked[-1] if asked else None, error)
            return None

    def _explain(self, path: KeyPath, variable: str | None, error: Exception) -> None:
        if variable is None:
            cause = f"`{dotted(path)}` cannot be rendered: {getattr(error, 'cause', error)}"
            remedy = "Templates in this file can call `env_var(NAME, default)` and use filters."
        elif variable.strip().upper().startswith(SECRET_PREFIX):
            cause = f"`env_var` cannot read {variable}: the secret would end up in deployed code."
            remedy = "Declare it under `secrets`, and use `_secrets` in the job."
        elif self._is_needed(path):
            cause = f"The environment variable {variable} is not set."
            remedy = f"Export it, add it to {env_file(self._target)}, or give `env_var` a default."
        else:
            return
        self._report.error(self._document.problem(path, cause, remedy))
