"""A target's environment: its .env file, which the process's own variables override."""

import io
import os
from collections import UserDict

from dotenv.parser import parse_stream

from snoweaver.errors import Problem
from snoweaver.project.files import Files
from snoweaver.project.models import Secret
from snoweaver.project.report import Report

SECRET_PREFIX = "SNOWEAVER_SECRET_"


def env_file(target: str) -> str:
    return ".env" if target == "local" else f".env.{target}"


class Environment(UserDict[str, str]):
    """A mapping that never prints its values."""

    __repr__ = object.__repr__


def read_environment(files: Files, target: str, report: Report) -> Environment:
    file = env_file(target)
    text = files.read_text(file, report) if files.exists(file) else None
    values: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(text or "")):
        written = entry.original.string
        line = entry.original.line + written.count("\n", 0, len(written) - len(written.lstrip()))
        if entry.error or (entry.key and entry.value is None):
            # The line may hold a secret, so the message quotes none of it.
            remedy = "Write NAME=value. Put a value of several lines in quotes, and close them."
            report.error(Problem(file, line, "This line does not set a variable.", remedy))
        elif entry.key and entry.value is not None:
            is_secret = entry.key.upper().startswith(SECRET_PREFIX)
            values[entry.key.upper() if is_secret else entry.key] = entry.value
    return Environment(values | dict(os.environ))


def secret_variables(name: str, secret: Secret) -> list[str]:
    base = f"{SECRET_PREFIX}{name.upper()}"
    return [f"{base}_USERNAME", f"{base}_PASSWORD"] if secret.type == "password" else [base]
