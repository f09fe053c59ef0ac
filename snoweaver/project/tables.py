"""Which table a job's `load` or `for_each` names."""

import re
from collections.abc import Mapping
from typing import Any

from snoweaver.project.models import Target
from snoweaver.project.models.base import QUALIFIED_NAME
from snoweaver.project.sql_names import FullName, full_name
from snoweaver.project.wording import describe, is_template
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import CHECK_SECONDS, Templates, Trusted


def table_named(name: str, variables: Mapping[str, Any], target: Target) -> FullName:
    """Raises JobError unless `name` is a Snowflake name, or a template that gives one."""
    if is_template(name):
        render = Templates(seconds=CHECK_SECONDS).text(name, "table")
        name = render({"_proj": Trusted(dict(variables))})
    if not re.fullmatch(QUALIFIED_NAME, name.strip()):
        raise JobError(f"is not a Snowflake name: {describe(name)}")
    return full_name(name.strip(), target.database, target.schema_name)
