"""A run as an iterator. The engine works in a thread, so that the caller's stays free to take Ctrl-C."""

import contextlib
import json
import queue
import threading
import warnings
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tq import _engine

# Batches that may wait for the caller. Beyond them the engine waits, and a live one counts drops.
BACKLOG = 8


class TqWarning(UserWarning):
    """Something that the command would print on stderr."""


class IncompleteResultWarning(TqWarning):
    """The results lack something. `report` is the closing report, with the keys that --stats=FILE writes."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


@dataclass
class Exported:
    schema: object
    array: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema, self.array


def batches(query: _engine.Query, options: _engine.RunOptions) -> Generator[tuple[str, pa.RecordBatch], None, None]:
    """Yields each batch with its result's name. Closing the generator cancels the run."""
    # A batch, a warning, or the end: an error or None.
    events: queue.Queue[tuple[str, Exported] | str | BaseException | None] = queue.Queue(BACKLOG)
    run = _engine.Run(query, options, lambda name, *capsules: events.put((name, Exported(*capsules))), events.put)

    def work() -> None:
        try:
            run.execute()
        except BaseException as error:
            events.put(error)
        else:
            events.put(None)

    thread = threading.Thread(target=work, name="tq", daemon=True)
    thread.start()
    messages: list[str] = []
    try:
        while (event := events.get()) is not None:
            if isinstance(event, BaseException):
                raise event
            if isinstance(event, tuple):
                yield event[0], pa.record_batch(event[1])
            elif options.interfaces or options.listen:
                warnings.warn(event, TqWarning, stacklevel=4)
            else:
                messages.append(event)
    finally:
        run.cancel()
        while thread.is_alive():
            with contextlib.suppress(queue.Empty):
                events.get_nowait()
            thread.join(0.001)
    report = run.report()
    if report.is_incomplete():
        text = "\n".join([*messages, report.to_text().rstrip()])
        warnings.warn(IncompleteResultWarning(text, json.loads(report.to_json())), stacklevel=4)
    else:
        if json.loads(report.to_json()).get("mostly_tunnelled"):
            messages.append('most packets are in tunnels, and the query read the outer addresses; give before="decap"')
        for message in messages:
            warnings.warn(message, TqWarning, stacklevel=4)


def tables(query: _engine.Query, options: _engine.RunOptions) -> pa.Table | dict[str, pa.Table]:
    parts: dict[str, list[pa.RecordBatch]] = {name: [] for name in query.printed_results()}
    with contextlib.closing(batches(query, options)) as arriving:
        for name, batch in arriving:
            parts[name].append(batch)
    whole = {name: pa.Table.from_batches(part) for name, part in parts.items()}
    return next(iter(whole.values())) if len(whole) == 1 else whole
