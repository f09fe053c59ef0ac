"""How a VARIANT holds what JSON cannot: a FLOAT, a date or time, BINARY, and an array's SQL NULL.

Each is a JSON string that opens with `TAG`, and the form of its text tells its type.
"""

import json
import math
import re

# Unicode sets these two code points aside for a program's own use.
TAG = "\ufdd0\ufdef"
UNDEFINED = f'"{TAG}"'
TAGGED_FLOAT = rf'"{TAG}(-?\d\.\d+e[+-]\d+)"'


def tagged_float(number: float) -> str:
    if not math.isfinite(number):
        return json.dumps(number)
    short = f"{number:.15e}"
    exact = short if float(short) == number else f"{number:.16e}"
    return f'"{TAG}{exact}"'


def untagged(text: str, undefined: str = "undefined") -> str:
    """A VARIANT's JSON as Snowflake shows it."""
    if TAG not in text:
        return text
    return re.sub(TAGGED_FLOAT, r"\1", text.replace(UNDEFINED, undefined)).replace(TAG, "")
