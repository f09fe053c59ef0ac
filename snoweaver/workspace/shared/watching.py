"""Notices when a project's files change."""

import shutil
import time
import weakref
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp

from watchfiles import Change, watch

from snoweaver.errors import UsageError

_NOT_SOURCE = {"__pycache__", "node_modules"}
_SECONDS_FOR_MARKER = 5


class FolderWatch:
    """For one thread at a time."""

    def __init__(self, root: Path) -> None:
        self._root, self._version = root, 0
        self._markers = Path(mkdtemp(prefix="snoweaver-")).resolve()
        weakref.finalize(self, shutil.rmtree, self._markers, ignore_errors=True)
        self._events = watch(
            *(root, self._markers),
            watch_filter=self._is_watched,
            step=1,
            rust_timeout=20,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            next(self._events)
        except OSError as error:
            remedy = "Set WATCHFILES_FORCE_POLLING=true."
            raise UsageError(f"{root} cannot be watched for changes: {error}. {remedy}") from None

    def version(self) -> int:
        """A number that grows whenever a file changes.

        Events arrive late but in order. So, like Watchman, this creates a marker file and waits
        for its event, by when all earlier changes have been reported.
        """
        deadline = time.monotonic() + _SECONDS_FOR_MARKER
        with NamedTemporaryFile(dir=self._markers) as marker:
            for batch in self._events:
                paths = {Path(path) for _, path in batch}
                is_late = time.monotonic() > deadline
                self._version += is_late or any(path.parent != self._markers for path in paths)
                if is_late or Path(marker.name) in paths:
                    break
        return self._version

    def _is_watched(self, _: Change, name: str) -> bool:
        path = Path(name)
        if path.is_relative_to(self._markers) or not path.is_relative_to(self._root):
            return path != self._markers
        parts = path.relative_to(self._root).parts
        hidden = (part.startswith(".") and not part.startswith(".env") for part in parts)
        return not any(hidden) and _NOT_SOURCE.isdisjoint(parts)
