"""Queries over network traffic, with results as Arrow tables."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

import pyarrow as pa

from tq import _engine
from tq._batches import IncompleteResultWarning, TqWarning, batches, tables
from tq._engine import ForeignFileError, QueryError, RunError
from tq._inputs import Feed, Inputs
from tq._options import Options, Path, Paths, query_options, run_options
from tq._parquet import ParquetFiles

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "ForeignFileError",
    "IncompleteResultWarning",
    "Options",
    "QueryError",
    "RunError",
    "TqWarning",
    "run",
    "stream",
    "to_parquet",
]
__version__ = _engine.version()


def _compile(query: Paths, feed: Feed, options: Options) -> _engine.Query:
    with feed.samples() as samples:
        compiled = _engine.Query(query_options(query, options, samples))
    for message in compiled.warnings():
        warnings.warn(message, TqWarning, stacklevel=3)
    return compiled


def run(query: Paths, inputs: Inputs | None = None, **options: Unpack[Options]) -> pa.Table | dict[str, pa.Table]:
    """Runs a query to its end, and returns its result, or a dict of them by name if it has several.

    `query` is text, a path or the name of a shipped query, or a list of those. `inputs` are files, folders or globs,
    Parquet among them, or Arrow tables and data frames. Raises QueryError if the query or an option is wrong, and
    RunError if input, output or memory fails. Warns with IncompleteResultWarning if something was lost.
    """
    feed = Feed(inputs)
    compiled = _compile(query, feed, options)
    with feed.paths() as paths:
        return tables(compiled, run_options(paths, options))


def stream(
    query: Paths, inputs: Inputs | None = None, **options: Unpack[Options]
) -> Generator[pa.RecordBatch, None, None]:
    """As run(), but yields record batches as they come, from files or from `interface=`.

    Each batch's schema names its result in the metadata key `result`. Closing the generator ends the run.
    """
    feed = Feed(inputs)
    compiled = _compile(query, feed, options)

    def labelled() -> Generator[pa.RecordBatch, None, None]:
        with feed.paths() as paths, closing(batches(compiled, run_options(paths, options))) as arriving:
            for name, batch in arriving:
                yield batch.replace_schema_metadata({"result": name})

    return labelled()


def to_parquet(query: Paths, inputs: Inputs | None, path: Path, **options: Unpack[Options]) -> None:
    """As run(), but streams the result to a Parquet file; or several, each to `path/NAME.parquet`.

    The files appear only if the whole run succeeds.
    """
    feed = Feed(inputs)
    compiled = _compile(query, feed, options)
    with (
        ParquetFiles(path, compiled.printed_results()) as files,
        feed.paths() as paths,
        closing(batches(compiled, run_options(paths, options))) as arriving,
    ):
        for name, batch in arriving:
            files.add(name, batch)
