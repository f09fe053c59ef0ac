"""A handler's access to the network, the clock and other jobs. Tests and previews subclass it.

SQL and the stage need no port here: both go through the session that a procedure is called with.
"""

import logging
import sys
import threading
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from .definition import Definition
from .secrets.masking import Masker
from .templates import Templates

Port = TypeVar("Port")

logger = logging.getLogger("snoweaver")
logger.addHandler(logging.NullHandler())


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float, until: threading.Event | None = None) -> None:
        (until.wait if until else time.sleep)(seconds)


class Ports:
    """The ports of a real run.

    A job type builds its own network client, since only its routines have the libraries for it.
    It passes the client to `http` or `ssh` and uses the result, which a subclass may replace.
    """

    clock = Clock()
    # False where no server is reached, so that a job runs even if its host key's variable is unset.
    needs_host_key = True
    # True in job tests and while one is recorded. Replies are fixed, so no list is read twice.
    scripted = False
    # False where no file leaves the process. A job test gives and expects plain text.
    applies_pgp = True
    # False for test runs, which JOB_RUNS should not show.
    logs_runs = True
    # False where waits are skipped, so that they cannot use up a function's time limit.
    has_deadlines = True

    def cancel_flag(self) -> threading.Event | None:
        """Snowflake ends a cancelled handler's process. The local engine can only set a flag."""
        engine = sys.modules.get("_snowflake")
        flag: threading.Event | None = getattr(engine, "local_cancel_flag", lambda: None)()
        return flag

    def http(self, transport: Port) -> Port:
        """`send(request, timeout)`, for a web job."""
        return transport

    def rate_limiter(self, limiter: Port) -> Port:
        return limiter

    def ssh(self, client: Port) -> Port:
        """`run_command` and `open_files`, for SSH and SFTP jobs."""
        return client

    def call_proc(self, job: str, arguments: dict[str, Any], call: Callable[[], Any]) -> Any:
        """The result of another job, which `call` would run."""
        return call()

    def templates(self, definition: Definition) -> Templates:
        return Templates(definition["macros"], definition["functions"])

    def new_run_id(self) -> str:
        return str(uuid.uuid4())

    def new_masker(self, parent: Masker) -> Masker:
        """One for each run. It learns the credentials that the run meets."""
        return Masker(parent)

    def log(self, job: str, message: str, event: str, level: int, **attributes: str) -> None:
        """Snowflake's event table keeps `extra` as the record's attributes."""
        logger.log(level, "%s: %s", job, message, extra={"job": job, "event": event, **attributes})
