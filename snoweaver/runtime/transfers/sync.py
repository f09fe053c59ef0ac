"""Moves files in either direction, in an order that is safe to interrupt at any point.

1. Copy the file to where nobody looks: a scratch folder, or a temporary name.
2. Record it in the ledger as `placing`.
3. Give it its final name.
4. Record it as `copied`.
5. Apply `after` to the source.
6. When every file has got this far, mark them done and return the paths.

So a path is returned once, by the first run that succeeds, whichever run copied the file.
When runs overlap, the earlier one fails at its next write to the ledger.
"""

import posixpath
import shlex
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from ..errors import JobError
from ..run import Run
from ..ssh.connection import ConnectionLost
from ..ssh.sftp.session import SftpError
from .direction import Direction
from .file_transfer import FileTransfer, InDoubt, SourceChanged, groups, raise_failures, unfailed
from .ledger import Ledger, LedgerEntry, Progress, copies_of
from .paths import is_named_after, matches
from .selection import check_count, old_enough

# Joins a source's path and version, in the key of a file whose name a newer one has taken.
# No path can hold it.
_SUPERSEDED = "\n"


class Sync:
    def __init__(self, direction: Direction, run: Run) -> None:
        self._spec = spec = direction.spec
        self._direction = direction
        self._run = run
        under = posixpath.join(direction.source, "") if spec.match else direction.source
        if spec.skips_copied:
            run.state.take_turn(f"running {direction.key_prefix}{under}{spec.match or ''}", run.id)
        self._ledger = Ledger(run.state, direction.key_prefix, under)

    def run(self) -> list[str]:
        """The paths of the copies."""
        try:
            return self._finish(self._copy())
        except BaseException:
            self._end_turn()
            raise

    def _copy(self) -> list[str]:
        """Transfer what is due. Gives the sources whose copies this run is to return."""
        found = self._direction.find()
        _refuse_shared_targets(found)
        self._recover_uploads(found)
        unreported = self._unreported()
        files = old_enough(self._spec, [file for file in found if self._is_due(file)], self._run)
        earlier = unreported - {file.source for file in files}
        if not self._spec.match and not found and not earlier:
            raise self._direction.missing()
        check_count(self._spec, len(files) + len(earlier), len(found))
        # Before anything is read, since a mailbox server hands a file over only once.
        if not self._spec.overwrite:
            self._direction.check_targets([f for f in unfailed(files) if not f.owns_target])
        earlier |= self._keep_superseded(files)
        self._wait_for_writers(files)
        self._transfer_all(files)
        raise_failures(files)
        return [*earlier, *(file.source for file in files)]

    def _transfer_all(self, files: Sequence[FileTransfer]) -> None:
        done = 0
        for group in groups(unfailed(files)):
            self._transfer(group, last=done + len(group) == len(files) == len(unfailed(files)))
            if any(isinstance(file.error, ConnectionLost) for file in group):
                break
            done += len(group)
            self._run.progress(f"{done:,} of {len(files):,} files")

    def _recover_uploads(self, found: Sequence[FileTransfer]) -> None:
        """Learn what became of the files that a failed run was about to deliver."""
        entries, delivered = self._ledger.entries, set()
        files = [
            file
            for file in found
            if (entry := entries.get(file.source))
            and "temporary" in entry
            and entry["version"] == file.version
        ]

        def check(file: FileTransfer) -> None:
            if self._direction.was_delivered(file, entries[file.source]["temporary"]):
                delivered.add(file.source)

        self._direction.in_parallel(files, check)
        self._record([file for file in unfailed(files) if file.source in delivered], "copied")
        self._record([file for file in unfailed(files) if file.source not in delivered], "placing")
        for file in files:
            if isinstance(file.error, InDoubt):
                job, key = self._run.definition["name"], shlex.quote(self._ledger.key(file.source))
                file.error.cause += f" If not, run `snoweaver state reset {job} --key {key}`."

    def _unreported(self) -> set[str]:
        """The sources whose copies a failed run made, but never returned."""
        pattern, place = self._spec.match, self._direction.source

        def is_wanted(source: str) -> bool:
            source = source.partition(_SUPERSEDED)[0]
            folder, name = posixpath.split(source)
            return folder == place and matches(name, pattern) if pattern else source == place

        copies = {
            source: copies_of(entry)
            for source, entry in self._ledger.entries.items()
            if entry["progress"] == "copied" and is_wanted(source)
        }
        lost = self._direction.lost_copies([path for paths in copies.values() for path in paths])
        self._ledger.forget(source for source, paths in copies.items() if lost.intersection(paths))
        return copies.keys() & self._ledger.entries.keys()

    def _is_due(self, file: FileTransfer) -> bool:
        """Whether this run has work to do on a file. It also marks what earlier runs did."""
        spec, entry = self._spec, self._ledger.entries.get(file.source)
        if entry is None:
            return True
        progress, unchanged = entry["progress"], entry["version"] == file.version
        file.members = entry.get("members")
        same_target = is_named_after(entry["target"], file.target)
        if progress == "copied" and unchanged and (same_target or spec.only_new):
            file.copied, file.owns_target, file.target = True, True, entry["target"]
            return True
        # A source that `after` took away, and that is there again, is a new delivery.
        if progress == "done" and unchanged and spec.only_new and not entry["released"]:
            return False
        if spec.has_after:
            # A finished copy is protected like any other file: `after` may have deleted its source.
            file.owns_target = same_target and progress == "placing"
        else:
            file.owns_target = same_target and (spec.only_new or progress != "done")
        if file.owns_target:
            file.target = entry["target"]
        return True

    def _keep_superseded(self, files: Sequence[FileTransfer]) -> set[str]:
        """Keep the entry of an unreported copy under another key when a new file has its name."""
        entries = {
            f"{file.source}{_SUPERSEDED}{entry['version']}": entry
            for file in unfailed(files)
            if (entry := self._ledger.entries.get(file.source))
            and entry["progress"] == "copied"
            and not (file.copied or file.owns_target)
            and entry["target"]
        }
        self._ledger.write(entries)
        return set(entries)

    def _wait_for_writers(self, files: Sequence[FileTransfer]) -> None:
        """Wait until each file is `min_age` old. One that changes meanwhile fails its download."""
        spec = self._spec
        if spec.operation == "download" and (spec.skips_copied or spec.all_or_none):
            now = self._run.clock.now().timestamp()
            # SFTP gives times in whole seconds, so a second write within one would not show.
            quiet = max(spec.min_age, 1)
            waits = (
                file.modified + quiet - now for file in files if file.modified and not file.copied
            )
            if (wait := min(max(waits, default=0), quiet)) > 1:
                self._run.log(f"waiting {wait:.0f} seconds for writing to end (`min_age`)")
            self._run.clock.sleep(max(wait, 0))

    def _transfer(self, group: Sequence[FileTransfer], *, last: bool) -> None:
        direction, has_after = self._direction, self._spec.has_after
        new = [file for file in group if not file.copied]
        with direction.prepare(new) if new else nullcontext({}) as local:
            placing = unfailed(new)
            if not self._spec.overwrite or any(file.temporary for file in placing):
                self._record(placing, "placing", with_temporary=True)
            direction.publish(placing, local)
            # Skip a write that `_finish` would replace at once: each costs a statement.
            ends_run = last and not (has_after or self._run.sink or any(f.error for f in group))
            self._record(unfailed(group), "copied", released=has_after, save=not ends_run)
            refused = [file for file in placing if isinstance(file.error, SftpError)]
            unsent = [file for file in placing if file.error and not file.temporary]
            self._record([*(file for file in refused if file.owns_target), *unsent], "placing")
            # The server refused the name, so a file that has it is someone else's.
            self._ledger.forget(file.source for file in refused if not file.owns_target)
        self._apply_after(group)

    def _apply_after(self, group: Sequence[FileTransfer]) -> None:
        if self._spec.has_after and (copied := unfailed(group)):
            self._direction.apply_after(copied)
            kept = [f for f in copied if f.error and not isinstance(f.error, ConnectionLost)]
            # Back to `placing`, so that the next run replaces the copy of a half-written file.
            self._record([f for f in kept if isinstance(f.error, SourceChanged)], "placing")
            self._record([f for f in kept if not isinstance(f.error, SourceChanged)], "copied")

    def _record(
        self,
        files: Sequence[FileTransfer],
        progress: Progress,
        *,
        released: bool = False,
        with_temporary: bool = False,
        save: bool = True,
    ) -> None:
        entries = {}
        for file in files:
            entries[file.source] = entry = LedgerEntry(
                progress=progress, version=file.version, target=file.target, released=released
            )
            if with_temporary and file.temporary:
                entry["temporary"] = file.temporary
            if file.members is not None:
                entry["members"] = file.members
        self._ledger.write(entries, save=save)

    def _finish(self, sources: Sequence[str]) -> list[str]:
        entries = self._ledger.entries
        unreported = sorted(s for s in sources if s in entries and entries[s]["progress"] != "done")
        paths = [path for source in unreported for path in copies_of(entries[source])]
        # Paths that are saved as results count as returned only once they are committed.
        with self._run.state.deferring() if self._run.sink else nullcontext():
            self._mark_done(unreported)
            self._end_turn()
        return list(dict.fromkeys(paths))

    def _mark_done(self, sources: Sequence[str]) -> None:
        entries = self._ledger.entries
        kept = [path for path in sources if self._spec.only_new and _SUPERSEDED not in path]
        self._ledger.write({path: {**entries[path], "progress": "done"} for path in kept})
        self._ledger.forget({*sources} - {*kept})

    def _end_turn(self) -> None:
        # A leftover turn blocks no other run, so failing to remove it is no failure.
        with suppress(Exception):
            self._run.state.end_turn()


def _refuse_shared_targets(files: Sequence[FileTransfer]) -> None:
    """With gzip on the way, `a.csv` and `a.csv.gz` would land on each other."""
    first: dict[str, FileTransfer] = {}
    for file in unfailed(files):
        if file.target and (other := first.setdefault(file.target, file)) is not file:
            raise JobError(f"{other.source} and {file.source} would both become {file.target}.")
