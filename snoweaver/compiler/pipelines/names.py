"""The names of a pipeline's objects, as Snowflake stores them.

No name in a project holds `$`, and no task's starts with `_`, so these never collide.
deploy.sql carries this file's text, so it may import only the standard library.
"""

FINALIZER = "finally"
DEPLOY_RECORD = "_deploying"


def root_name(pipeline: str) -> str:
    return pipeline.upper()


def member_name(pipeline: str, member: str) -> str:
    return f"{pipeline}${member}".upper()


def root_of(stored: str) -> str:
    return stored.partition("$")[0]
