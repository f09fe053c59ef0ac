"""The kinds of task."""

from snoweaver.project.pipelines.kinds import job, run, sql

TASK_KINDS = {kind.key: kind for kind in (job.JOB, sql.SQL, sql.SQL_FILE, run.RUN)}
