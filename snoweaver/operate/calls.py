"""Calls a deployed job, whatever its instance type."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from snoweaver.compiler.sql import CALL_FORMS
from snoweaver.errors import TargetError
from snoweaver.operate.tables import Table, read_table
from snoweaver.runtime.definition import Parameter
from snoweaver.runtime.procedures import bind_arguments
from snoweaver.session import Session

# An error about the zip itself, rather than a traceback through a file in it.
_BAD_RUNTIME = re.compile(r"snoweaver_runtime_\w+\.zip(?![/\\])|named 'snoweaver_runtime_")


def call_routine(
    session: Session,
    full_name: str,
    instance: str,
    parameters: Sequence[Parameter],
    arguments: Mapping[str, Any],
) -> Table:
    placeholders, binds = bind_arguments(parameters, arguments)
    statement = CALL_FORMS[instance].format(f"{full_name}({placeholders})")
    try:
        return read_table(session, statement, binds)
    except TargetError as error:
        if not _BAD_RUNTIME.search(str(error)):
            raise
        remedy = "The runtime on the stage CODE is missing or damaged. Deploy to upload it again."
        raise type(error)(f"{error}\n{remedy}") from None
