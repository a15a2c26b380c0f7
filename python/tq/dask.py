"""Queries on a Dask cluster. Every worker must see the inputs, and any query files and tables, under the same paths."""

from __future__ import annotations

import os
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distributed import Client, Future, get_client

from tq import QueryError, RunError, TqWarning, _engine
from tq._batches import tables
from tq._inputs import Feed
from tq._options import Options, Paths, as_list, as_text, query_options, run_options

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

FAN_IN = 8
READING_OPTIONS = ("filter", "start", "end", "keylog")


@dataclass
class _Job:
    query: list[Any]
    options: Options
    paths: list[str]

    def compile(self, loads: bool = False, stores: bool = False, share: str = "") -> _engine.Query:
        """Every task takes the columns of rows from the same files, so that all agree on their types."""
        with Feed(self.paths).samples() as samples:
            options = query_options(self.query, self.options, samples)
            options.loads_states, options.stores_states, options.share = loads, stores, share
            return _engine.Query(options)

    def merging(self, parts: list[_Part], folder: str) -> _engine.RunOptions:
        paths = [Path(folder, f"part-{i}") for i in range(len(parts))]
        for path, part in zip(paths, parts, strict=True):
            path.write_bytes(part.state)
        options = run_options(paths, self.options)
        for name in READING_OPTIONS:
            setattr(options, name, "")
        return options


@dataclass
class _Task:
    paths: list[str]
    start: str = ""
    end: str = ""
    share: str = ""
    may_be_foreign: bool = False


@dataclass
class _Part:
    state: bytes  # empty for a file in a folder that is no capture
    messages: list[str]
    span: tuple[int, int] = (0, -1)


def _store(query: _engine.Query, options: _engine.RunOptions, folder: str) -> _Part:
    options.partial_file = os.path.join(folder, "out")
    messages: list[str] = []
    run = _engine.Run(query, options, lambda *_: None, messages.append)
    run.execute()
    return _Part(Path(options.partial_file).read_bytes(), messages, run.report().time_span)


def _read(job: _Job, task: _Task) -> _Part:
    temp_dir = as_text(job.options.get("temp_dir")) or None
    with Feed(task.paths).paths() as paths, tempfile.TemporaryDirectory(dir=temp_dir) as folder:
        options = run_options(paths, job.options)
        options.start, options.end = task.start or options.start, task.end or options.end
        options.input_names = task.paths
        try:
            return _store(job.compile(stores=True, share=task.share), options, folder)
        except _engine.ForeignFileError as error:
            if not task.may_be_foreign:
                raise
            return _Part(b"", [f"{str(error).splitlines()[0]}; skipped"])


def _outline(part: _Part) -> tuple[bool, _Part]:
    return bool(part.state), replace(part, state=b"")


def _merge(job: _Job, *parts: _Part) -> _Part:
    with tempfile.TemporaryDirectory(dir=as_text(job.options.get("temp_dir")) or None) as folder:
        return _store(job.compile(loads=True, stores=True), job.merging(list(parts), folder), folder)


def _seconds(time: int | None) -> str:
    return "" if time is None else f"{time // 10**9}.{time % 10**9:09}"


def _overlapping_groups(spans: dict[int, tuple[int, int]]) -> list[list[int]]:
    """The tasks in time order, with those whose packets would interleave in one group."""
    groups: list[list[int]] = []
    reached = (0, 0)
    for task in sorted(spans, key=lambda task: (spans[task][0], task)):
        earliest, latest = spans[task]
        if not groups or (earliest, task) > reached:
            groups.append([])
        groups[-1].append(task)
        reached = max(reached, (latest, task))
    return groups


def _read_by_input(client: Client, job: _Job, tasks: list[_Task], messages: list[str]) -> list[Future]:
    """Files that turn out to overlap in time are read again together, as a single run would merge them."""
    parts = [client.submit(_read, job, task, pure=False) for task in tasks]
    outlines = client.gather([client.submit(_outline, part) for part in parts])
    messages += [message for _, outline in outlines for message in outline.messages]
    spans = {i: outline.span for i, (is_capture, outline) in enumerate(outlines) if is_capture}
    if not spans:
        raise RunError("\n".join(messages))
    ordered = []
    for group in _overlapping_groups(spans):
        if len(group) == 1:
            ordered.append(parts[group[0]])
        else:
            paths = list(dict.fromkeys(tasks[i].paths[0] for i in sorted(group)))
            start, end = min(spans[i][0] for i in group), max(spans[i][1] for i in group) + 1
            ordered.append(client.submit(_read, job, _Task(paths, _seconds(start), _seconds(end)), pure=False))
    return ordered


def run(
    query: Paths,
    inputs: Paths,
    *,
    client: Client | None = None,
    piece_size: int = 1 << 30,
    shares: int | None = None,
    **options: Unpack[Options],
) -> pa.Table | dict[str, pa.Table]:
    """As tq.run(), on a cluster. `memory` and `threads` (by default 1) are for each task.

    A query is split by file, and an indexed file into pieces of about `piece_size` bytes. One that keeps ordered state
    under a key is split into `shares` by that key's hash, by default one for each thread of the cluster. Raises
    QueryError, with the operator's name, for a query that can be split in neither way.
    """
    if unfit := options.keys() & {"count", "duration", "interface", "listen"}:
        raise QueryError(f"{min(unfit)} cannot be shared out among workers")
    client = client or get_client()
    options.setdefault("threads", 1)
    sources = [Path(each).absolute() if os.path.isfile(each) else each for each in as_list(query)]
    paths = [os.path.abspath(os.path.expanduser(path)) for path in as_list(inputs)]
    if not paths:
        raise QueryError("no input")
    job = _Job(sources, options, paths)
    final = job.compile(loads=True)
    is_bounded = options.get("start") or options.get("end")
    pieces = _engine.list_pieces(paths, (1 << 62) if is_bounded else piece_size)

    messages = final.warnings()
    if final.splits_by_key():
        count = shares or sum(client.nthreads().values()) or 1
        parts = [client.submit(_read, job, _Task(paths, share=f"{i + 1}/{count}"), pure=False) for i in range(count)]
        messages += client.submit(_outline, parts[0]).result()[1].messages
    else:
        tasks = [_Task([p.path], _seconds(p.start), _seconds(p.end), may_be_foreign=p.is_in_folder) for p in pieces]
        parts = _read_by_input(client, job, tasks, messages)
    while len(parts) > FAN_IN:
        parts = [client.submit(_merge, job, *parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    states = client.gather(parts)

    for message in dict.fromkeys(messages):
        warnings.warn(message, TqWarning, stacklevel=2)
    with tempfile.TemporaryDirectory(dir=as_text(options.get("temp_dir")) or None) as folder:
        return tables(final, job.merging(states, folder))
