"""What a job's templates can call, and what they use through those calls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from jinja2 import nodes

from snoweaver.importer.tokens import parse
from snoweaver.runtime.templates import Analysis, Key, analyse


@dataclass
class Uses:
    names: set[str] = field(default_factory=set)
    keys: list[Key] = field(default_factory=list)


@dataclass(frozen=True)
class ImportedLibrary:
    analysis: Analysis
    macros: Mapping[str, nodes.Macro]
    functions: Iterable[str]

    @classmethod
    def of(cls, source: str, functions: Iterable[str] = ()) -> "ImportedLibrary":
        analysis, found = analyse(source), parse(source).find_all(nodes.Macro)
        macros = {macro.name: macro for macro in found if macro.name in analysis.macros}
        return cls(analysis, macros, functions)


@dataclass(frozen=True)
class SharedCode:
    """The libraries, and the functions' sources, of the project and the export together."""

    libraries: Mapping[str, ImportedLibrary]
    functions: Mapping[str, str]


class Scope:
    def __init__(
        self, shared: SharedCode, libraries: Iterable[str], functions: Iterable[str]
    ) -> None:
        listed = [shared.libraries[name] for name in libraries if name in shared.libraries]
        self._library_of = {name: library for library in listed for name in library.macros}
        self.macros = {name: library.macros[name] for name, library in self._library_of.items()}
        self.functions = {
            name: shared.functions[name] for name in functions if name in shared.functions
        }

    def uses(self, *sources: str) -> Uses:
        found = Uses()
        for analysis in map(analyse, sources):
            found.names.update(use.name for use in analysis.names)
            found.keys += analysis.keys
        entered: set[str] = set()
        while waiting := found.names.intersection(self.macros) - entered:
            entered |= waiting
            for macro in waiting:
                analysis, inside = self._library_of[macro].analysis, (macro, None)
                mentioned = {name.name for name in self.macros[macro].find_all(nodes.Name)}
                found.names |= mentioned.intersection(analysis.macros)
                found.names.update(use.name for use in analysis.names if use.macro in inside)
                found.keys += [key for key in analysis.keys if key.macro in inside]
        return found
