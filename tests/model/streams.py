"""Records, scopes, and the operators that need no clock. Each takes a list of records, one at a time."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple


class Stamp(NamedTuple):
    """When something happens. A timer has the turn -1: it fires before the records of its time."""

    restarts: float
    clock: float
    turn: float = -1


END = Stamp(inf, inf)


@dataclass(eq=False)
class Window:
    ts: int
    closes: Stamp
    end: tuple = ()  # orders those that close together: a fixed or stepped window's end, then the first record
    is_session: bool = False


@dataclass
class Record:
    stamp: Stamp
    columns: dict
    scopes: tuple = ()  # a key's value, or a Window, for each open scope
    packet: int | None = None

    def __getitem__(self, name):
        return self.columns[name]

    def having(self, **columns):
        return replace(self, columns=self.columns | columns)

    def within(self, scope):
        return replace(self, scopes=(*self.scopes, scope))

    @property
    def window(self):
        return next((scope for scope in reversed(self.scopes) if isinstance(scope, Window)), None)

    @property
    def closes(self):
        return min([scope.closes for scope in self.scopes if isinstance(scope, Window)], default=END)


@dataclass
class Clock:
    lateness: int
    now: float = -inf
    restarts: int = 0
    late_in_a_row: int = 0
    late: list = field(default_factory=list)

    def stamp(self, ts, turn):
        is_late = ts < self.now - self.lateness
        self.late_in_a_row = self.late_in_a_row + 1 if is_late else 0
        if is_late:
            self.late.append(turn)
        if self.late_in_a_row == 100:
            self.now, self.restarts, self.late_in_a_row = ts, self.restarts + 1, 0
        self.now = max(self.now, ts)
        return Stamp(self.restarts, self.now, turn)


def groups(records):
    """The records of each substream and window, in the order in which those end.

    At one moment, the windows that end by their own rule come before those that an outer window cuts short.
    """

    def ending(group):
        first, window = group[0], group[0].window
        return (first.closes, window.closes > first.closes, window.end) if window else (first.closes, False, ())

    found = {}
    for record in records:
        found.setdefault(record.scopes, []).append(record)
    return sorted(found.values(), key=ending)


def close_scopes(records, count):
    return [replace(record, scopes=record.scopes[: len(record.scopes) - count]) for record in records]


def with_history(records):
    """Each record, with those of its substream and window so far, itself included."""
    seen = {}
    for record in records:
        seen.setdefault(record.scopes, []).append(record)
        yield record, seen[record.scopes]


def aggregate(records, compute, keys):
    rows = []
    for group in groups(records):
        first = group[0]
        # A row in two windows has a column for each, and `ts` is the outer one's.
        ts = next((scope.ts for scope in first.scopes if isinstance(scope, Window)), None)
        columns = {key: first[key] for key in keys} | {"ts": ts} | compute(group)
        rows.append(Record(first.closes, columns, first.scopes))
    return rows


def order(records, column, descending, limit=None):
    def rank(record):
        return (True, 0) if record[column] is None else (False, -record[column] if descending else record[column])

    return [replace(each, stamp=each.closes) for group in groups(records) for each in sorted(group, key=rank)[:limit]]
