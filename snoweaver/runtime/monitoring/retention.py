"""`keep_results`."""

import logging
from datetime import timedelta

from ..database import TIMESTAMP, timestamp_text
from ..definition import stored_name
from ..errors import describe
from ..run import Run


def expire_results(run: Run) -> None:
    """Deletes the job's older rows. A failure is only a warning, as the next run tries again."""
    definition = run.definition
    seconds = definition["job"]["keep_results"]
    if not seconds or definition["test_call"]:
        return
    oldest = timestamp_text(run.start_time - timedelta(seconds=seconds))
    delete = f"DELETE FROM {definition['schema']}.RESULTS WHERE JOB = ? AND END_TIME < {TIMESTAMP}"
    try:
        run.database.write(delete, stored_name(definition), oldest)
    except Exception as error:
        run.report(f"keep_results deleted nothing: {describe(error)}", "warning", logging.WARNING)
