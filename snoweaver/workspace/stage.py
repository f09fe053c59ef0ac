"""The files on the DATA stage."""

from collections.abc import Sequence
from pathlib import Path

from snoweaver.errors import UsageError
from snoweaver.operate.stage import DataStage, path_errors
from snoweaver.runtime.stages.paths import base_name, file_path, folder_path
from snoweaver.runtime.stages.stage import StagedFile
from snoweaver.workspace.base import Area


class StageFiles(Area):
    """A path starts at the stage's root, with or without `@DATA/`. It names one file or folder,
    and is never matched as a prefix."""

    def ls(self, path: str = "") -> list[StagedFile]:
        """The file at a path, and every file in the folder of that name."""
        stage, path = self._stage(), _from_root(path)
        file = stage.file(path)
        return [*([file] if file else []), *stage.folder(path)]

    def put(self, files: Sequence[Path], path: str = "", *, overwrite: bool = False) -> list[str]:
        """Upload files into a folder, or one file to a path of its own, and give their paths."""
        for file in files:
            if not file.is_file():
                cause = "is a folder. Name its files" if file.is_dir() else "is not a file"
                raise UsageError(f"{file} {cause}.")
        stage, path = self._stage(), _from_root(path)
        into_folder = len(files) > 1 or base_name(path) in ("", ".")
        into_folder = into_folder or bool(not stage.file(path) and stage.folder(path))
        with path_errors():
            sources = {file_path(f"{path}/{f.name}" if into_folder else path): f for f in files}
        if len(sources) < len(set(files)):
            raise UsageError("Two of these files have the same name, so one would be lost.")
        stage.upload(sources, overwrite)
        return list(sources)

    def get(self, path: str, target: Path, *, overwrite: bool = False) -> dict[str, Path]:
        """Download a file to `target` or into it, or a folder into it. Say where each went."""
        stage, path = self._stage(), _from_root(path)
        if file := stage.file(path):
            target = _inside(target, base_name(file.path)) if target.is_dir() else target
            directory, targets = target.parent, {file.path: target}
        else:
            files = stage.folder(path)
            if not files:
                raise _missing(stage, path)
            start = len(folder_path(path))
            directory, targets = target, {f.path: _inside(target, f.path[start:]) for f in files}
        stage.download(targets, directory, overwrite)
        return targets

    def select(self, paths: Sequence[str], *, recursive: bool = False) -> list[str]:
        """The files that `rm` would remove. Every path must name something."""
        stage, selected = self._stage(), []
        for path in map(_from_root, paths):
            if not path:
                raise UsageError("The path is empty. The whole stage is /.")
            files = [file] if (file := stage.file(path)) else stage.folder(path)
            if not files:
                raise _missing(stage, path)
            if not file and not recursive:
                raise UsageError(f"{path} is a folder. Add --recursive to remove its files.")
            selected += [file.path for file in files]
        return list(dict.fromkeys(selected))

    def rm(self, paths: Sequence[str], *, recursive: bool = False) -> list[str]:
        return self.remove_files(self.select(paths, recursive=recursive))

    def remove_files(self, paths: Sequence[str]) -> list[str]:
        """Remove exactly these files, and give the paths of those that were there."""
        return self._stage().remove(paths)

    def _stage(self) -> DataStage:
        return DataStage(self._workspace.ready(), self._workspace.location)


def _from_root(path: str) -> str:
    stage, slash, rest = path.partition("/")
    return slash + rest if stage.upper() == "@DATA" else path


def _inside(directory: Path, staged: str) -> Path:
    """A staged file's name is untrusted, so it must not lead out of the folder."""
    with path_errors():
        relative = file_path(staged)
    if Path(relative).drive:
        raise UsageError(f"{staged} cannot be a file's name on this system.")
    return directory / relative


def _missing(stage: DataStage, path: str) -> UsageError:
    hint = f" There is {path}.gz." if stage.file(f"{path}.gz") else " `stage ls` lists what is."
    return UsageError(f"{path or 'A file'} is not on the stage.{hint}")
