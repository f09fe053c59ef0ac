"""The statements that move files: PUT, GET, LIST, REMOVE and COPY."""

from collections.abc import Sequence
from email.utils import formatdate
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import statement
from snoweaver.local.errors import EngineError, compilation_error, unsupported
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.stages import transfers
from snoweaver.local.stages.locations import StageLocation, locate
from snoweaver.local.stages.options import checked
from snoweaver.local.stages.storage import StoredFile
from snoweaver.local.syntax.reader import Reader

_PUT_OPTIONS = {key.upper(): value for key, value in vars(transfers.PutOptions()).items()}


@statement("PUT")
def put(context: Context, reader: Reader) -> Result:
    if context.depth:
        raise _not_in_procedures("PUT_FILES")
    source, place = _file_url(reader), locate(context, reader.location())
    options = checked(reader.final_options(), _PUT_OPTIONS, "PUT")
    put_options = transfers.PutOptions(**{key.lower(): value for key, value in options.items()})
    return _result(transfers.PutResult._fields, transfers.put_files(source, place, put_options))


@statement("GET")
def get(context: Context, reader: Reader) -> Result:
    if context.depth:
        raise _not_in_procedures("GET_FILES")
    place, directory = locate(context, reader.location()), _file_url(reader)
    options = checked(reader.final_options(), {"PARALLEL": 10, "PATTERN": ""}, "GET")
    transfers.check_parallel(options.get("PARALLEL", 10))
    results = transfers.get_files(place, directory, options.get("PATTERN"))
    if not results:
        raise EngineError(
            "While getting file(s) there was an error: the file does not exist.", 253006
        )
    return _result(transfers.GetResult._fields, results)


@statement("LIST", "LS")
def list_files(context: Context, reader: Reader) -> Result:
    place, files = _read_selection(context, reader)
    rows = [
        (
            place.name_of(file),
            place.stored_size(file),
            place.stored_md5(file),
            formatdate(file.modified, usegmt=True),
        )
        for file in files
    ]
    return _result(("name", "size", "md5", "last_modified"), rows)


@statement("REMOVE", "RM")
def remove(context: Context, reader: Reader) -> Result:
    if context.owner_rights:
        raise _not_in_procedures("REMOVE_FILES")
    place, files = _read_selection(context, reader)
    place.storage.remove(files)
    return _result(("name", "result"), [(place.name_of(file), "removed") for file in files])


@statement("COPY FILES")
def copy_files(context: Context, reader: Reader) -> Result:
    raise unsupported("COPY FILES")


def _read_selection(context: Context, reader: Reader) -> tuple[StageLocation, list[StoredFile]]:
    place = locate(context, reader.location())
    pattern = checked(reader.final_options(), {"PATTERN": ""}, "this command").get("PATTERN")
    return place, place.files(pattern)


def _file_url(reader: Reader) -> str:
    url = reader.location()
    if transfers.local_path(url) == url:
        raise compilation_error(f"invalid URL prefix found in: '{url}'. It must be file://.")
    return url


def _result(names: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> Result:
    return Result(
        [Column(n, WHOLE_NUMBER if n.endswith("size") else "VARCHAR") for n in names], rows
    )


def _not_in_procedures(kind: str) -> EngineError:
    return EngineError(
        f"Stored procedure execution error: Unsupported statement type '{kind}'.", 90236
    )
