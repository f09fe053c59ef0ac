"""Finds the example project, or lays out a copy of it."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dotenv import set_key

from snoweaver.editing.schema_files import write_schemas
from snoweaver.errors import UsageError

_KEPT_COPY = "snoweaver-example"
_PARTS = ("bases", "jobs", "macros", "functions", "pipelines", "recordings", "stage_assets")


def _source() -> Path:
    """A wheel carries the example inside the package. In a clone, it is the repository's root."""
    packaged = Path(__file__).parent / "example"
    return packaged if packaged.is_dir() else Path(__file__).parents[2]


def _is_example(directory: Path) -> bool:
    settings = directory / "snoweaver.yml"
    return settings.is_file() and b"SAMPLE_API" in settings.read_bytes()


@contextmanager
def example_project(directory: Path | None, *, keep: bool = False) -> Iterator[Path]:
    """The example in `directory` or around the current one. Else a copy, temporary unless kept."""
    found = next(filter(_is_example, (Path.cwd(), *Path.cwd().parents)), None)
    if directory := directory or found or (Path(_KEPT_COPY) if keep else None):
        if not _is_example(directory):
            _copy_example(directory)
        yield directory.resolve()
    else:
        with tempfile.TemporaryDirectory(prefix="snoweaver-example-") as scratch:
            _copy_example(Path(scratch))
            yield Path(scratch)


def _copy_example(directory: Path) -> None:
    if directory.exists() and any(directory.iterdir()):
        raise UsageError(f"{directory} holds other files. Give the demo a new or empty folder.")
    for part in _PARTS:
        shutil.copytree(_source() / part, directory / part, ignore=shutil.ignore_patterns("__*"))
    shutil.copyfile(_source() / "snoweaver.yml", directory / "snoweaver.yml")
    (directory / ".gitignore").write_text(".snoweaver/\n.env\n.env.*\nbuild/\n")
    write_schemas(directory)


def save_environment(root: Path, environment: Mapping[str, str]) -> None:
    """Let commands in other terminals find the servers. The file's other lines are kept."""
    (root / ".env").touch(0o600)
    for name, value in environment.items():
        set_key(root / ".env", name, value)
