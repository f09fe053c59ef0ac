"""The mark that ends an object's comment: whose it is, and a hash of its definition.

Marks are all the state that a deploy keeps.
"""

import hashlib
import re
from dataclasses import dataclass

DIGEST_LENGTH = 16

_MARK = re.compile(r"\[snoweaver (\w+) ((?:[0-9a-f]{16})+)\]\Z")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:DIGEST_LENGTH]


@dataclass(frozen=True)
class Mark:
    """An object that no project created has an empty mark, which is false."""

    project: str
    digest: str

    def __bool__(self) -> bool:
        return bool(self.project)

    def comment(self, description: str = "") -> str:
        return f"{description.strip()} [snoweaver {self.project.lower()} {self.digest}]".lstrip()

    def belongs_to(self, project: str) -> bool:
        return self.project.lower() == project.lower()


def read_mark(comment: str | None) -> Mark:
    match = _MARK.search(comment or "")
    return Mark(match[1], match[2]) if match else Mark("", "")
