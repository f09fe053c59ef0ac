"""Starts a base, a macro library or a function, and suggests a call of the latter two."""

import keyword
import re
from pathlib import PurePosixPath

from snoweaver.editing.changes import change_files
from snoweaver.errors import UsageError
from snoweaver.project.project import Project

_MACROS = "{% macro greet(name) -%}\n  Hello, {{ name }}!\n{%- endmacro %}\n"
_FUNCTION = """\
# /// script
# dependencies = []
# ///


def {name}(text: str) -> str:
    return text.upper()
"""


def create_shared_file(project: Project, name: str, kind: str) -> str:
    """Write a small working file, and give its path."""
    if not re.fullmatch(r"[A-Za-z]\w{0,119}", name, re.ASCII) or keyword.iskeyword(name):
        raise UsageError("Use letters, digits and underscores, and start with a letter.")
    file, text = {
        "base": (f"bases/{name}.yml", "type: web\n"),
        "macros": (f"macros/{name}.j2", _MACROS),
        "function": (f"functions/{name}.py", _FUNCTION.format(name=name)),
    }[kind]
    change_files(project.root, {file: text}, expected={file: None})
    return file


def sample_call(file: str, source: str) -> str:
    """A template that calls the function, or the library's first macro, with names for values."""
    path = PurePosixPath(file)
    opening = rf"def\s+({re.escape(path.stem)})" if path.suffix == ".py" else r"macro\s+(\w+)"
    found = re.search(rf"\b{opening}\s*\(([^)]*)\)", source)
    if not found:
        return ""
    parameters = re.sub(r"\[.*?\]", "", found[2]).split(",")
    names = [name[1] for part in parameters if (name := re.fullmatch(r"\s*(\w+)[^=]*", part))]
    return f"{{{{ {found[1]}({', '.join(_sample_for(name, source) for name in names)}) }}}}"


def _sample_for(name: str, source: str) -> str:
    """An object where the source reads its keys, and otherwise text."""
    keys = dict.fromkeys(re.findall(rf"\b{name}\.(\w+)\b(?!\()", source))
    return "{" + ", ".join(f'"{key}": "{key}"' for key in keys) + "}" if keys else f'"{name}"'
