"""Converts the Python functions and macro libraries that jobs call."""

import ast
import builtins
import json
import re
import symtable
import sys
import textwrap
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jinja2 import nodes

from snoweaver.importer.dialect import translate
from snoweaver.importer.export import ExportedFile, ExportedKeys
from snoweaver.importer.tokens import parse
from snoweaver.runtime.templates import analyse

_FUNCTION_KEYS = {
    "definition": ("func_definition",),
    "packages": ("func_packages",),
    "test": ("func_test", "func_validation"),
}
_LIBRARY_KEYS = {
    "macros": ("lib_macros",),
    "functions": ("lib_functions",),
    "test": ("lib_test", "lib_validation"),
}
_PACKAGE = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?(?:[ ,]*[<>=!~]=? *=?[\w.*+]+)*")
# Modules that the original's functions often use unlisted. Each has a package of the same name.
_COMMON_MODULES = frozenset({"cryptography", "jinja2", "numpy", "pandas", "pytz", "requests"})
# These can use a package that no `import` names.
_LOADERS = frozenset({"importlib", "zoneinfo"})
_TEST_NOTE = "The test is kept as a comment. `snoweaver render` runs such a template."


@dataclass
class ImportedCode:
    """A function or a library, as the text of its new file."""

    keys: ExportedKeys
    source: str
    # The export's key that held the code, and how many lines were put in front of it.
    source_key: str
    added_lines: int = 0
    functions: Collection[str] = ()


class MacroLibrary:
    """A library of the project or the export. Only the export's list the functions they need."""

    def __init__(self, source: str, functions: Collection[str] = ()) -> None:
        self.analysis = analyse(source)
        self.functions = functions
        found = parse(source).find_all(nodes.Macro)
        self.macros = {macro.name: macro for macro in found if macro.name in self.analysis.macros}


def convert_library(entry: ExportedFile, defined: Collection[str]) -> ImportedCode:
    keys = entry.keys(_LIBRARY_KEYS)
    keys.require("macros")
    source = translate(keys.text("macros"), defined).rstrip() + "\n"
    if test := _test(keys):
        source += f"\n{{# Try it with:\n{test.replace('#}', '# }')}\n#}}\n"
    return ImportedCode(keys, source, "macros", functions=keys.words("functions"))


def convert_function(entry: ExportedFile) -> ImportedCode:
    keys = entry.keys(_FUNCTION_KEYS)
    keys.require("definition")
    code = textwrap.dedent(keys.text("definition")).rstrip() + "\n"
    packages = _packages(keys)
    try:
        with warnings.catch_warnings(action="ignore"):
            imported, undefined = set(_imports(code)), _undefined_names(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # The project's checks say what is wrong with it.
        imported, undefined = set(), set()
    missing = _missing_imports(keys, undefined, packages)
    if modules := (imported | missing) - sys.stdlib_module_names:
        _add_packages(keys, modules, packages)
    elif packages and not (imported & _LOADERS or "__import__" in code):
        # An unused package that is not installed would keep the local engine from running any job.
        unused = ", ".join(packages.values())
        keys.note("packages", f"The function imports no package, so its list is dropped: {unused}.")
        packages.clear()

    head = "".join(f"import {module}\n" for module in sorted(missing)) + "\n\n" * bool(missing)
    if packages:
        head = f"# /// script\n# dependencies = {json.dumps([*packages.values()])}\n# ///\n{head}"
    if test := _test(keys):
        code += "\n\n# Try it with:\n" + "".join(f"# {line}\n" for line in test.splitlines())
    return ImportedCode(keys, head + code, "definition", head.count("\n"))


def _test(keys: ExportedKeys) -> str:
    if test := translate(keys.text("test")).strip():
        keys.note("test", _TEST_NOTE)
    return test


def _packages(keys: ExportedKeys) -> dict[str, str]:
    """Each requirement, by the module name that its package suggests."""
    text = keys.text("packages")
    if re.search(r"[^\s,;'\"\[\]()]", _PACKAGE.sub("", text)):
        keys.refuse("packages", "This is not a list of packages.", "Write `name, name>=1.0`.")
    return {
        package[1].lower().replace("-", "_"): package[0].replace(" ", "")
        for package in _PACKAGE.finditer(text)
    }


def _imports(code: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _undefined_names(code: str) -> set[str]:
    if re.search(r"\bimport +\*", code):
        return set()
    module = symtable.symtable(code, "function", "exec")
    used, scopes = set(), [module]
    while scopes:
        scopes += (scope := scopes.pop()).get_children()
        used |= {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    defined = {symbol.get_name() for symbol in module.get_symbols() if symbol.is_local()}
    return {name for name in used - defined - vars(builtins).keys() if not name.startswith("__")}


def _missing_imports(
    keys: ExportedKeys, undefined: set[str], packages: Collection[str]
) -> set[str]:
    """The original let a function use its handler's imports. Ours has a module of its own."""
    # `datetime` may be the module or the class.
    modules = undefined & ({*sys.stdlib_module_names, *_COMMON_MODULES, *packages} - {"datetime"})
    for name in sorted(undefined):
        if name in modules:
            keys.note("definition", f"`import {name}` is added, as the function uses it.")
        else:
            cause = f"The function uses `{name}`, which it neither defines nor imports."
            keys.note("definition", cause, "Add that to its new file.")
    return modules


def _add_packages(keys: ExportedKeys, modules: set[str], packages: dict[str, str]) -> None:
    # A package may be named unlike its module, as beautifulsoup4 is for bs4.
    has_unmatched = bool(packages.keys() - modules)
    for module in sorted(modules - packages.keys() - {"_snowflake", "snowflake"}):
        if module in _COMMON_MODULES:
            packages[module] = module
            keys.note("packages", f"The package {module} is added, as the function uses it.")
        elif not has_unmatched:
            cause = f"The function imports {module}, but lists no package for it."
            keys.note("packages", cause, "Add one to the `dependencies` in its new file.")
