"""Every form of join, by nested loops."""

from model.windows import later


def candidates(record, others, reach, size):
    if reach == "rows":
        return [other for other in others if other.stamp < record.stamp][-size:]
    if reach == "last":
        return [other for other in others if other.stamp < record.stamp < later(other.stamp, size)]
    if reach in ("next", "within"):
        earliest = record["ts"] - (size if reach == "within" else 0)
        return [other for other in others if earliest <= other["ts"] <= record["ts"] + size]
    return others


def join(records, others, kind, one, condition, reach, size):
    """Gives each record the column `match`: the other's `v`."""
    joined = []
    for record in records:
        matches = [
            other
            for other in candidates(record, others, reach, size)
            if condition(record, other) and (other.packet is None or other.packet != record.packet)
        ]
        if one and reach == "last":
            matches.sort(key=lambda other: (-other.stamp.restarts, -other.stamp.clock))
        elif one and reach != "table":
            matches.sort(key=lambda other: (abs(other["ts"] - record["ts"]), other["ts"]))
        if kind in ("semi", "anti"):
            joined += [record] if bool(matches) == (kind == "semi") else []
        elif matches:
            joined += [record.having(match=other["v"]) for other in matches[: 1 if one else None]]
        elif kind == "left":
            joined.append(record.having(match=None))
    return joined
