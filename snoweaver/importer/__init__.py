"""Converts an export of the commercial Snoweaver into a project's files."""

from snoweaver.importer.importing import Imported, import_export

__all__ = ["Imported", "import_export"]
