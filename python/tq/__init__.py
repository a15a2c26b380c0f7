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
from tq._options import Options, Paths, query_options, run_options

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
]
__version__ = _engine.version()


def _compile(query: Paths, options: Options) -> _engine.Query:
    compiled = _engine.Query(query_options(query, options))
    for message in compiled.warnings():
        warnings.warn(message, TqWarning, stacklevel=3)
    return compiled


def run(query: Paths, inputs: Paths | None = None, **options: Unpack[Options]) -> pa.Table | dict[str, pa.Table]:
    """Runs a query to its end, and returns its result, or a dict of them by name if it has several.

    `query` is text, a path or the name of a shipped query, or a list of those. `inputs` are files, folders or globs.
    Raises QueryError if the query or an option is wrong, and RunError if input, output or memory fails. Warns with
    IncompleteResultWarning if something was lost.
    """
    return tables(_compile(query, options), run_options(inputs, options))


def stream(
    query: Paths, inputs: Paths | None = None, **options: Unpack[Options]
) -> Generator[pa.RecordBatch, None, None]:
    """As run(), but yields record batches as they come, from files or from `interface=`.

    Each batch's schema names its result in the metadata key `result`. Closing the generator ends the run.
    """
    arriving = batches(_compile(query, options), run_options(inputs, options))

    def labelled() -> Generator[pa.RecordBatch, None, None]:
        with closing(arriving):
            for name, batch in arriving:
                yield batch.replace_schema_metadata({"result": name})

    return labelled()
