"""Every form of window, and connections. Each function puts the records in one more scope."""

from dataclasses import dataclass, field, replace

from model.streams import END, Stamp, Window, with_history

SECOND = 1000  # the model counts milliseconds


def later(stamp, delay):
    return Stamp(stamp.restarts, stamp.clock + delay)


def by_time(records, size, step, wait):
    windows, opened, placed = {}, {}, []
    for record in records:
        for start in range((record["ts"] - size) // step * step + step, record["ts"] + 1, step):
            # The keys of a session share its windows, whose rows stay together.
            session = record.window if record.window and record.window.is_session else None
            rank = opened.setdefault((record.stamp.restarts, session, start), len(opened))
            window = Window(start, Stamp(record.stamp.restarts, start + size + wait), (start + size, rank))
            placed.append(record.within(windows.setdefault((record.stamp.restarts, record.scopes, start), window)))
    return placed


def moving(records, rows=None, time=None):
    placed = []
    for record, history in with_history(records):
        if rows:
            members = history[-rows:] if len(history) >= rows else []
        else:
            members = [each for each in history if later(each.stamp, time) > record.stamp]
        window = Window(record["ts"], record.stamp)
        placed += [replace(member.within(window), stamp=record.stamp) for member in members]
    return placed


def sessions(records, rows=None, idle=None, longest=None, starts=None, ends=None):
    current, placed = {}, []
    for record in records:
        window, members = current.get(record.scopes, (None, []))
        if window and window.closes > record.stamp and starts and starts(record):
            window.closes = record.stamp._replace(turn=record.stamp.turn - 0.5)
        if not window or window.closes <= record.stamp:
            window, members = current[record.scopes] = Window(record["ts"], END, (len(placed),), is_session=True), []
        members.append(record)
        window.closes = min(
            later(record.stamp, idle) if idle else END,
            later(members[0].stamp, longest) if longest else END,
            record.stamp if len(members) == rows or (ends and ends(record)) else END,
        )
        placed.append(record.within(window))
    return placed


def cut_short(records, packets):
    """The sessions still open at a restart or at the end of input all close at that one moment."""
    last_clocks = {packet.stamp.restarts: packet.stamp.clock for packet in packets}
    for window in {record.window for record in records}:
        if window.closes != END and window.closes.clock > last_clocks[window.closes.restarts]:
            window.closes = Stamp(window.closes.restarts, END.clock)


@dataclass
class Connection:
    """Side 0 has the low port. Every packet of the traces acknowledges the number 0."""

    window: Window
    client: int
    starts: dict = field(default_factory=dict)  # by side: the number before its first data
    sent: dict = field(default_factory=dict)  # by side: the end of its data so far
    spoken: set = field(default_factory=set)
    opened: set = field(default_factory=set)  # the sides that sent a SYN
    finished: set = field(default_factory=set)
    deadline: Stamp = END

    def is_ended_by(self, flags, side, seq):
        if "S" not in flags or self.starts.get(side) == seq:
            return False
        if flags == "SA":
            return side in self.starts and self.starts.get(1 - side) != -1
        return side in self.starts or bool(self.finished) or 1 - side not in self.opened

    def note(self, flags, side, seq, stamp):
        self.spoken.add(side)
        if "S" in flags:
            if flags == "SA" and self.opened == {1 - side}:
                self.finished, self.deadline = set(), END
            self.starts[side] = seq
            self.opened.add(side)
        elif flags:
            self.starts.setdefault(side, seq - 1)
        if "A" in flags:
            self.starts.setdefault(1 - side, -1)
        self.finished |= {0, 1} if "R" in flags else {side} if "F" in flags else set()
        if len(self.finished) == 2:
            self.deadline = min(self.deadline, later(stamp, 5 * SECOND))

    def is_remembered_at(self, stamp):
        memory = (300 if len(self.finished) == 2 else 24 * 3600) * SECOND
        return len(self.spoken) == 2 and later(self.window.closes, memory) > stamp


def client_of(flags, side, earlier, stamp):
    if "S" in flags:
        return side ^ (flags == "SA")
    return earlier.client if earlier and earlier.is_remembered_at(stamp) else 1


def connections(packets, idle):
    current, placed = {}, []
    for packet in packets:
        flags, side, key = packet["flags"], packet["side"], (packet.scopes, packet["flow"])
        old = current.get(key)
        if old and old.window.closes > packet.stamp and old.is_ended_by(flags, side, packet["n"]):
            old.window.closes = packet.stamp._replace(turn=packet.stamp.turn - 0.5)
        if not old or old.window.closes <= packet.stamp:
            current[key] = Connection(
                Window(packet["ts"], END, is_session=True), client_of(flags, side, old, packet.stamp)
            )
        connection = current[key]
        connection.note(flags, side, packet["n"], packet.stamp)
        connection.window.closes = min(connection.deadline, later(packet.stamp, idle))

        repeats = False
        if flags and packet["size"]:
            end = packet["n"] + packet["size"]
            repeats = end <= connection.sent.get(side, -1)
            connection.sent[side] = max(end, connection.sent.get(side, -1))
        packet = packet.having(from_client=side == connection.client, retransmission=repeats)
        placed.append(packet.within(connection.window))
    return placed
