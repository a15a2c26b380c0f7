"""Inputs that only pyarrow can read. Each reaches the engine as an Arrow stream, through a pipe."""

import contextlib
import glob
import itertools
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa

from tq._engine import RunError
from tq._options import Path

# A path, or anything with Arrow's C stream interface, such as a table or a data frame.
Input: TypeAlias = Path | Any
Inputs: TypeAlias = Input | Iterable[Input]

BATCH_ROWS = 8192
SAMPLED_INPUTS = 32


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".pq"))


def expanded(path: str) -> list[str]:
    """The Parquet files of a folder or a glob; any other path is left to the engine."""
    pattern = os.path.join(glob.escape(path), "**") if os.path.isdir(path) else path
    is_plain = os.path.isfile(path) or not (os.path.isdir(path) or is_parquet(path))
    return [path] if is_plain else sorted(filter(is_parquet, glob.glob(pattern, recursive=True))) or [path]


class Rows:
    """Small batches of one input. Its first can be looked at before all are read."""

    def __init__(self, source: Input) -> None:
        self.source = source
        self.name = os.path.basename(source) if isinstance(source, str) else "table"
        self.opened: tuple[pa.Schema, list[pa.RecordBatch], Iterator[pa.RecordBatch]] | None = None

    def write(self, file: Any, is_sample: bool) -> None:
        if not self.opened:
            if isinstance(self.source, str):
                import pyarrow.parquet as pq  # noqa: PLC0415

                parquet = pq.ParquetFile(self.source, pre_buffer=False, buffer_size=1 << 20)
                schema, whole = parquet.schema_arrow, parquet.iter_batches(BATCH_ROWS)
            else:
                whole = pa.RecordBatchReader.from_stream(self.source)
                schema = whole.schema
            rest = (each.slice(at, BATCH_ROWS) for each in whole for at in range(0, each.num_rows, BATCH_ROWS))
            self.opened = schema, list(itertools.islice(rest, 1)), rest
        schema, first, later = self.opened
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in first if is_sample else itertools.chain(first, later):
                writer.write_batch(batch)


class Feed:
    def __init__(self, inputs: Inputs | None) -> None:
        is_one = isinstance(inputs, str | os.PathLike) or hasattr(inputs, "__arrow_c_stream__")
        self.entries: list[str | Rows] = []
        listed: Any = [] if inputs is None else [inputs] if is_one else inputs
        for each in listed:
            if isinstance(each, str | os.PathLike):
                paths = expanded(os.fspath(each))
                self.entries += [Rows(path) if is_parquet(path) and os.path.isfile(path) else path for path in paths]
            elif hasattr(each, "__arrow_c_stream__"):
                self.entries.append(Rows(each))
            else:
                raise TypeError(f"an input is a path, an Arrow table or a data frame, not {type(each).__name__}")

    @contextlib.contextmanager
    def samples(self) -> Iterator[list[str]]:
        """Paths from which a query can learn the columns."""
        paths = [each for each in self.entries if isinstance(each, str)]
        with contextlib.ExitStack() as stack:
            for rows in [each for each in self.entries if isinstance(each, Rows)][:SAMPLED_INPUTS]:
                file = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".arrows"))
                try:
                    rows.write(file, is_sample=True)
                except (OSError, pa.ArrowException) as error:
                    raise RunError(f"{rows.name}: {error}") from error
                file.flush()
                paths.append(file.name)
            yield paths

    @contextlib.contextmanager
    def paths(self) -> Iterator[list[str]]:
        """Paths for one run. Raises RunError at the end if an input could not be read in full."""
        errors: list[str] = []
        with contextlib.ExitStack() as stack:
            yield [each if isinstance(each, str) else piped(each, stack, errors) for each in self.entries]
        if errors:
            raise RunError(errors[0])


def piped(rows: Rows, stack: contextlib.ExitStack, errors: list[str]) -> str:
    """A link gives the pipe a name that says in the engine's messages which input it is."""
    reading, writing = os.pipe()

    def work() -> None:
        try:
            with contextlib.suppress(BrokenPipeError), open(writing, "wb") as file:
                rows.write(file, is_sample=False)
        except Exception as error:
            errors.append(f"{rows.name}: {error}")

    thread = threading.Thread(target=work, name="tq input", daemon=True)
    thread.start()
    stack.callback(thread.join)
    stack.callback(os.close, reading)
    path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), rows.name)
    os.symlink(f"/dev/fd/{reading}", path)
    return path
