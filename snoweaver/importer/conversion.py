"""Turns each file of an export into the text of a project's file."""

from collections.abc import Sequence
from dataclasses import dataclass

from snoweaver.editing.schema_files import schema_path, with_modeline
from snoweaver.errors import Problem
from snoweaver.importer.declarations import name_secrets
from snoweaver.importer.export import FUNCTION, JOB, LIBRARY, ExportedFile
from snoweaver.importer.jobs import ORIGIN_OF, ImportedJob
from snoweaver.importer.shared_code import (
    ImportedCode,
    MacroLibrary,
    convert_function,
    convert_library,
)
from snoweaver.project import Project
from snoweaver.runtime.templates import Key


@dataclass
class Converted:
    entry: ExportedFile
    path: str
    text: str
    origin: ImportedJob | ImportedCode
    library_keys: Sequence[Key] = ()

    def in_export(self, problem: Problem) -> Problem:
        """A problem of the new file, at the place in the export where it can be corrected."""
        if isinstance(self.origin, ImportedJob):
            key, line = ORIGIN_OF.get(problem.key.partition(".")[0], ""), 0
        else:
            key, line = self.origin.source_key, max(problem.line - self.origin.added_lines, 0)
        return self.origin.keys.problem(
            key, f"As {self.path}: {problem.cause}", problem.remedy, line
        )


def convert(entries: Sequence[ExportedFile], project: Project) -> list[Converted]:
    """Files with mistakes are converted too, so that one run reports everything."""

    def readable(kind: str) -> list[ExportedFile]:
        return [entry for entry in entries if entry.kind == kind and entry.document]

    converted = []
    functions = {name: function.source for name, function in project.functions.items()}
    for entry in readable(FUNCTION):
        code = convert_function(entry)
        functions[entry.name] = code.source
        converted.append(Converted(entry, f"functions/{entry.name}.py", code.source, code))

    libraries = {name: MacroLibrary(source) for name, source in project.macros.items()}
    for entry in readable(LIBRARY):
        code = convert_library(entry, functions)
        libraries[entry.name] = library = MacroLibrary(code.source, code.functions)
        path = f"macros/{entry.name}.j2"
        converted.append(Converted(entry, path, code.source, code, library.analysis.keys))

    jobs = [ImportedJob(entry, libraries, functions) for entry in readable(JOB)]
    name_secrets(project, jobs)
    has_schema = (project.root / schema_path("job")).exists()
    for job in jobs:
        path = f"jobs/{job.name}.yml"
        text = with_modeline(job.text, path, "job") if has_schema else job.text
        converted.append(Converted(job.keys.entry, path, text, job))
    return converted
