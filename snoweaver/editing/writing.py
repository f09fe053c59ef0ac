"""Puts several files on disk as one change. Each keeps its BOM, line ends and permissions."""

import codecs
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from difflib import SequenceMatcher
from pathlib import Path

from snoweaver.project.files import Overlay, plain_text


def write_together(
    root: Path, texts: Overlay, origins: Mapping[str, str], last_check: Callable[[], None]
) -> None:
    """None removes a file. `last_check` may still call the change off, by raising."""
    removed = [root / file for file, text in texts.items() if text is None]
    with _without_empty_folders(root / file for file in texts), ExitStack() as cleanup:
        # All are written before the first is moved in, so a full disk changes nothing.
        ready = dict(
            _write_beside(root / file, root / origins.get(file, file), text, cleanup)
            for file, text in texts.items()
            if text is not None
        )
        backups = {
            path: _backup(path, cleanup)
            for path in (*ready.values(), *removed)
            if os.path.lexists(path)
        }
        last_check()
        try:
            for temporary, path in ready.items():
                temporary.replace(path)
            # Last, so that even a power cut leaves a moved file under one of its names.
            for path in removed:
                _remove(path, list(ready.values()))
        except BaseException:
            # Ctrl-C, or a file that is locked, must not leave half of a change.
            for path in (*ready.values(), *removed):
                with suppress(OSError):
                    if path in backups:
                        backups[path].replace(path)
                    else:
                        path.unlink()
            raise


@contextmanager
def _without_empty_folders(paths: Iterable[Path]) -> Iterator[None]:
    """Takes away the folders that were made for files which never arrived."""
    missing = {folder for path in paths for folder in path.parents if not folder.exists()}
    try:
        yield
    finally:
        for folder in sorted(missing, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def _backup(path: Path, cleanup: ExitStack) -> Path:
    backup = _name_beside(path, cleanup)
    if not path.is_symlink():
        # The file may hold secrets, and its permissions are copied only after its text.
        backup.touch(0o600)
    shutil.copy2(path, backup, follow_symlinks=False)
    return backup


def _name_beside(path: Path, cleanup: ExitStack) -> Path:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    cleanup.callback(temporary.unlink, missing_ok=True)
    return temporary


def _write_beside(path: Path, model: Path, text: str, cleanup: ExitStack) -> tuple[Path, Path]:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _name_beside(path, cleanup)
    temporary.touch(0o600 if path.name.startswith(".env") else 0o666, exist_ok=False)
    with temporary.open("wb") as stream:
        if model.exists():
            shutil.copymode(model, temporary)
        stream.write(_encode_like(model.read_bytes() if model.exists() else b"", plain_text(text)))
        stream.flush()
        os.fsync(stream.fileno())
    return temporary, path


def _encode_like(old: bytes, text: str) -> bytes:
    bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
    endings = re.findall(rb"\r\n?|\n", old)
    usual = max(sorted(set(endings)), key=endings.count, default=b"\n")
    lines = text.encode().replace(b"\n", usual).splitlines(keepends=True)
    if len(set(endings)) > 1:
        old_lines = old.removeprefix(bom).splitlines(keepends=True)
        uniform = [re.sub(rb"\r\n?|\n", usual, line) for line in old_lines]
        for source, target, size in SequenceMatcher(None, uniform, lines).get_matching_blocks():
            lines[target : target + size] = old_lines[source : source + size]
    return bom + b"".join(lines)


def _remove(path: Path, written: list[Path]) -> None:
    # Where letter case is ignored, a rename from A.yml to a.yml has just written this very file.
    twin = next((new for new in written if path.exists() and path.samefile(new)), None)
    if twin:
        path.rename(twin)
    else:
        path.unlink(missing_ok=True)
