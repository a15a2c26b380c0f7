"""Results as Parquet files, written a row group at a time."""

import os
from typing import Any

import pyarrow as pa

from tq._options import Path

ROW_GROUP_BYTES = 16 << 20


class ParquetFiles:
    """Each file has a hidden name until the `with` block ends without an error."""

    def __init__(self, path: Path, results: list[str]) -> None:
        path = os.fspath(path)
        if len(results) > 1:
            os.makedirs(path, exist_ok=True)
        self.paths = {name: os.path.join(path, f"{name}.parquet") if len(results) > 1 else path for name in results}
        self.writers: dict[str, Any] = {}
        self.held: dict[str, list[pa.RecordBatch]] = {name: [] for name in results}

    def draft_of(self, name: str) -> str:
        folder, file = os.path.split(self.paths[name])
        return os.path.join(folder, f".{file}.{os.getpid()}.part")

    def add(self, name: str, batch: pa.RecordBatch) -> None:
        import pyarrow.parquet as pq  # noqa: PLC0415

        if name not in self.writers:
            self.writers[name] = pq.ParquetWriter(self.draft_of(name), batch.schema)
        self.held[name].append(batch)
        if sum(each.nbytes for each in self.held[name]) >= ROW_GROUP_BYTES:
            self.flush(name)

    def flush(self, name: str) -> None:
        if self.held[name]:
            self.writers[name].write_table(pa.Table.from_batches(self.held[name]))
            self.held[name] = []

    def __enter__(self) -> "ParquetFiles":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            for name, writer in self.writers.items():
                self.flush(name)
                writer.close()
            for name in [] if error else self.writers:
                os.replace(self.draft_of(name), self.paths[name])
        finally:
            for draft in filter(os.path.exists, map(self.draft_of, self.writers)):
                os.remove(draft)
