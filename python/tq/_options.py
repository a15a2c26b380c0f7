"""Python's values as the engine's options."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from datetime import datetime, timedelta
from typing import Literal, TypeAlias, TypedDict

from tq import _engine

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]


class Options(TypedDict, total=False):
    """The command's flags. A string is read as on the command line."""

    params: Mapping[str, object]
    where: str | Iterable[str]  # -Y
    before: str | Iterable[str]
    only: str | Iterable[str]
    record_type: str  # --type
    columns: Mapping[str, str]  # --column
    time_column: str
    lateness: str | timedelta
    tz: str
    filter: str  # -f
    count: int  # -c
    start: str | datetime  # --from
    end: str | datetime  # --to
    duration: str | timedelta
    keylog: Path
    interface: str | Iterable[str]
    listen: str | Iterable[str]
    snap_length: int
    buffer: str | int  # -B
    promiscuous: bool
    memory: str | int
    overflow: Literal["spill", "evict", "drop", "fail"]
    temp_dir: Path
    threads: int


def as_list(paths: Paths | None) -> list[Path]:
    return [] if paths is None else [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping | bytes | bytearray):
        raise TypeError(f"tq has no value like {value!r}; give a string, a number or a list of them")
    if isinstance(value, Collection | Iterator) and not isinstance(value, str):
        elements = [as_element(each) for each in value]
        return f"[{', '.join(sorted(elements) if isinstance(value, Set) else elements)}]"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def as_element(value: object) -> str:
    """In quotes where the text would otherwise be split or trimmed."""
    text = as_text(value)
    is_plain = text and text == text.strip() and not {",", '"'} & set(text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def query_source(query: Path) -> _engine.QuerySource:
    """A single word is a shipped query or a file; so is the name of a .tq file that exists."""
    is_name = not isinstance(query, str) or re.fullmatch(r"[\w./~-]+", query)
    text = os.fspath(query)
    if is_name or (text.endswith(".tq") and os.path.isfile(text)):
        return _engine.QuerySource.named(text)
    return _engine.QuerySource.of_text(text)


def query_options(query: Paths, options: Options, inputs: Paths | None = None) -> _engine.QueryOptions:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"no option {min(unknown)!r}; there are {', '.join(Options.__annotations__)}")
    result = _engine.QueryOptions()
    result.sources = [query_source(each) for each in as_list(query)]
    result.params = [(name, as_text(value)) for name, value in (options.get("params") or {}).items()]
    result.where = [as_text(each) for each in as_list(options.get("where"))]
    result.before = [as_text(each) for each in as_list(options.get("before"))]
    result.only = [as_text(name) for name in as_list(options.get("only"))]
    result.record_type = as_text(options.get("record_type"))
    result.inputs = [as_text(path) for path in as_list(inputs)]
    result.column_types = list((options.get("columns") or {}).items())
    result.time_column = as_text(options.get("time_column"))
    result.lateness = as_text(options.get("lateness"))
    result.time_zone = as_text(options.get("tz"))
    result.memory = as_text(options.get("memory"))
    return result


def run_options(inputs: Paths | None, options: Options) -> _engine.RunOptions:
    result = _engine.RunOptions()
    result.inputs = [as_text(path) for path in as_list(inputs)]
    result.interfaces = [as_text(name) for name in as_list(options.get("interface"))]
    result.listen = [as_text(url) for url in as_list(options.get("listen"))]
    result.snap_length = options.get("snap_length")
    result.capture_buffer = as_text(options.get("buffer"))
    result.promiscuous = options.get("promiscuous", True)
    result.count = options.get("count")
    result.threads = options.get("threads") or 0
    for name in ("filter", "start", "end", "duration", "keylog", "memory", "overflow", "temp_dir"):
        setattr(result, name, as_text(options.get(name)))
    return result
