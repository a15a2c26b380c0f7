"""Random packets on a coarse grid of time, so that ties and exact boundaries are common."""

from harness import Packet, ethernet, ip, tcp, udp
from model.streams import Clock, Record

GRID = 250
LATENESS = 1000
START = 1_000_000
COLUMNS = "set k = least(sport, dport) - 1, v = ip.id, n = tcp.seq"


def random_times(chance, shape):
    now, times = START, []
    count = chance.choice([0, 1, 5, 30, 30, 60, 60])
    for i in range(count + 130 if shape == "restarting" else count):
        if shape == "restarting" and i == 15:
            now -= 500_000
        now += GRID * chance.choice([0, 0, 0, 1, 1, 1, 2, 4, 8, 30])
        behind = {"disordered": [0, 0, 1, 2, 4], "late": [0, 0, 0, 1, 4, 5, 20]}.get(shape, [0])
        times.append(now - GRID * chance.choice(behind))
    return times


def random_trace(chance, shape):
    """The packets, the model's records of them, and the clock that they leave."""
    clock, packets, records = Clock(LATENESS), [], []
    for turn, ts in enumerate(random_times(chance, shape)):
        k, v, side = chance.randrange(3), chance.randrange(100), chance.randrange(2)
        flags = chance.choice(["", "", "", "S", "SA", "A", "A", "A", "A", "FA", "FA", "RA"])
        n = chance.randrange(8) if flags else None
        size = chance.randrange(3) if flags == "A" else 0
        hosts, ports = ["10.0.0.1", "10.0.0.2"][:: 1 - 2 * side], [k + 1, 9000][:: 1 - 2 * side]
        body = tcp(*ports, bytes(size), flags=flags, seq=n) if flags else udp(*ports)
        packets.append(Packet(ts * 10**6, ethernet(ip(*hosts, 6 if flags else 17, body, ident=v))))
        columns = {"ts": ts, "k": k, "v": v, "n": n, "flags": flags, "side": side, "size": size, "flow": (k, not flags)}
        records.append(Record(clock.stamp(ts, turn), columns, packet=turn))
    return packets, records, clock
