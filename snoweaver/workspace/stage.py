"""The files on the DATA stage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from snoweaver.errors import UsageError
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.stages.paths import base_name, file_path, folder_path
from snoweaver.runtime.stages.stage import AlreadyStaged, Stage, StagedFile
from snoweaver.session import target_errors
from snoweaver.workspace.base import Area


class StageFiles(Area):
    """A path starts at the stage's root, with or without `@DATA/`. It names one file or folder,
    and is never matched as a prefix."""

    def ls(self, path: str = "") -> list[StagedFile]:
        """The file at a path, and every file in the folder of that name."""
        path = _from_root(path)
        file = self._file(path)
        return [*([file] if file else []), *self._folder(path)]

    def put(self, files: Sequence[Path], path: str = "", *, overwrite: bool = False) -> list[str]:
        """Upload files into a folder, or one file to a path of its own, and give their paths."""
        for file in files:
            if not file.is_file():
                cause = "is a folder. Name its files" if file.is_dir() else "is not a file"
                raise UsageError(f"{file} {cause}.")
        path = _from_root(path)
        into_folder = len(files) > 1 or base_name(path) in ("", ".")
        into_folder = into_folder or bool(not self._file(path) and self._folder(path))
        with _path_errors():
            sources = {file_path(f"{path}/{f.name}" if into_folder else path): f for f in files}
        if len(sources) < len(set(files)):
            raise UsageError("Two of these files have the same name, so one would be lost.")
        with self._stage() as stage:
            stage.put(sources, overwrite=overwrite)
        return list(sources)

    def get(self, path: str, target: Path, *, overwrite: bool = False) -> dict[str, Path]:
        """Download a file to `target` or into it, or a folder into it. Say where each went."""
        path = _from_root(path)
        if file := self._file(path):
            target = _inside(target, base_name(file.path)) if target.is_dir() else target
            directory, targets = target.parent, {file.path: target}
        else:
            files = self._folder(path)
            if not files:
                raise self._missing(path)
            start = len(folder_path(path))
            directory, targets = target, {f.path: _inside(target, f.path[start:]) for f in files}
        self._download(targets, directory, overwrite)
        return targets

    def select(self, paths: Sequence[str], *, recursive: bool = False) -> list[str]:
        """The files that `rm` would remove. Every path must name something."""
        selected = []
        for path in map(_from_root, paths):
            if not path:
                raise UsageError("The path is empty. The whole stage is /.")
            files = [file] if (file := self._file(path)) else self._folder(path)
            if not files:
                raise self._missing(path)
            if not file and not recursive:
                raise UsageError(f"{path} is a folder. Add --recursive to remove its files.")
            selected += [file.path for file in files]
        return list(dict.fromkeys(selected))

    def rm(self, paths: Sequence[str], *, recursive: bool = False) -> list[str]:
        return self.remove_files(self.select(paths, recursive=recursive))

    def remove_files(self, paths: Sequence[str]) -> list[str]:
        """Remove exactly these files, and give the paths of those that were there."""
        with self._stage() as stage:
            return stage.remove(paths)

    @contextmanager
    def _stage(self) -> Iterator[Stage]:
        """Any error inside is blamed on the path or the target, so keep local file work outside."""
        session, name = self._workspace.ready(), self._workspace.location.name("DATA")
        with target_errors(), _path_errors():
            yield Stage(session, name, in_procedure=False)

    def _file(self, path: str) -> StagedFile | None:
        """The file at exactly this path. A path that ends with a slash is a folder's."""
        with self._stage() as stage:
            is_file_path = folder_path(path) and not path.endswith(("/", "/."))
            return stage.find(path) if is_file_path else None

    def _folder(self, path: str) -> list[StagedFile]:
        with self._stage() as stage:
            return stage.files(path, recursive=True)

    def _download(self, targets: Mapping[str, Path], directory: Path, overwrite: bool) -> None:
        """Each target lies under `directory`, and appears whole or not at all."""
        for target in targets.values():
            _check_free(target, overwrite)
        directory.mkdir(parents=True, exist_ok=True)
        # Beside the targets, since a rename is one step only within a file system.
        with TemporaryDirectory(prefix=".snoweaver-", dir=directory) as scratch:
            with self._stage() as stage:
                copies = stage.get(targets, Path(scratch).resolve())
            for path, target in targets.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                _check_free(target, overwrite)
                copies[path].replace(target)

    def _missing(self, path: str) -> UsageError:
        hint = f" There is {path}.gz." if self._file(f"{path}.gz") else " `stage ls` lists what is."
        return UsageError(f"{path or 'A file'} is not on the stage.{hint}")


def _from_root(path: str) -> str:
    stage, slash, rest = path.partition("/")
    return slash + rest if stage.upper() == "@DATA" else path


def _inside(directory: Path, staged: str) -> Path:
    """A staged file's name is untrusted, so it must not lead out of the folder."""
    with _path_errors():
        relative = file_path(staged)
    if Path(relative).drive:
        raise UsageError(f"{staged} cannot be a file's name on this system.")
    return directory / relative


@contextmanager
def _path_errors() -> Iterator[None]:
    try:
        yield
    except AlreadyStaged as error:
        raise UsageError(_taken(f"{error.path} is already on the stage")) from None
    except JobError as error:
        raise UsageError(error.cause[0].upper() + error.cause[1:]) from None


def _check_free(target: Path, overwrite: bool) -> None:
    if target.is_dir():
        raise UsageError(f"{target} is a folder, so no file can take its name.")
    if not overwrite and (target.exists() or target.is_symlink()):
        raise UsageError(_taken(f"{target} exists already"))


def _taken(cause: str) -> str:
    return f"{cause}. Add --overwrite to replace it."
