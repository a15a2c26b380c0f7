"""Grows a random pipeline, as text and on the model at once.

It makes every shape that the language accepts. Where the model cannot say what is right, it goes on only to keep count
of the records, and says so in `is_modelled`; all ways of running the query must then still agree.
"""

from dataclasses import replace

from model import joins, streams, windows
from model.expressions import CONDITIONS, JOIN_CONDITIONS, KEYS, UNMODELLED_AGGREGATES, random_aggregate
from model.streams import Record, Stamp
from model.traces import COLUMNS, GRID, LATENESS

WINDOW = None  # in `Chain.scopes`, beside the names of keys
TABLE = [(0, 7), (2, 11), (0, 50), (5, 3)]
FAR = 10**12


class Chain:
    def __init__(self, chance, packets, has_late, name="s"):
        self.name = name
        self.chance, self.packets, self.records, self.has_late = chance, packets, packets, has_late
        self.operators, self.scopes, self.forms = ["base"], [], set()
        self.has_ts = self.is_packets = True
        self.is_prompt = True  # no record has been held back, so the clock at each is known
        self.is_finished = False
        self.is_modelled = True
        self.streams = []  # that the pipeline names

    def text(self):
        columns = ", ".join(self.columns())
        return f'table t = "t.csv"\nstream base = {COLUMNS}\n{"".join(self.streams)}' + "\n  | ".join(
            [*self.operators, f"select {columns}"]
        )

    def columns(self):
        return ["ts", "k", "v", "n"] if self.has_ts else ["k", "v", "n"]

    def grow(self):
        steps = [self.where, self.demux, self.demux, self.agg, self.order, self.head, self.distinct, self.look_back]
        steps += [self.unnest, self.sample, self.table_join] + [self.mux] * bool(self.scopes)
        if self.has_ts:
            steps += [self.counted_window, self.moving_window, self.moving_window, self.session, self.session]
            steps += [self.time_window] * 3 + [self.join] * 4 + [self.union] * (not self.scopes)
        if self.is_packets:
            steps += [self.conns]
        self.chance.choice(steps)()

    def grow_timed(self):
        """Adds a step that goes by the clock and holds its rows back. Those in a row are the hardest to get right."""
        if not self.has_ts:
            return
        if self.chance.random() < 0.5:
            self.demux()
        windows = [self.session, self.session, self.counted_window, self.time_window, self.moving_window]
        others = [self.join, self.join] + [self.conns] * 2 * self.is_packets + [self.union] * (not self.scopes)
        self.chance.choice(windows + others)()
        if self.scopes[-1:] == [WINDOW] and self.chance.random() < 0.8:
            self.chance.choice([self.agg, self.agg, self.agg, self.order])()
        if self.scopes and self.chance.random() < 0.6:
            self.mux()

    def add(self, text, records, form=None):
        self.operators.append(text)
        self.records = records
        self.forms.add(form or text.split()[0])

    def needs(self, condition):
        """The model is right about this step only if `condition` holds."""
        self.is_modelled &= bool(condition)

    def pick(self, choices):
        return self.chance.choice(list(choices.items()))

    def span(self):
        return GRID * self.chance.choice([1, 2, 4, 6, 12, 40])

    def keys(self):
        return [scope for scope in self.scopes if scope]

    def close(self, count):
        del self.scopes[len(self.scopes) - count :]
        self.records = streams.close_scopes(self.records, count)

    def where(self):
        text, passes = self.pick(CONDITIONS)
        self.add(f"where {text}", list(filter(passes, self.records)))

    def open_key(self):
        (text, key), name = self.pick(KEYS), f"g{len(self.operators)}"
        self.scopes.append(name)
        self.records = [record.having(**{name: key(record)}).within(key(record)) for record in self.records]
        # Keys that were the same expression would rightly be taken for one.
        return f"{name} = {text} + {len(self.operators)}"

    def demux(self):
        self.add(f"demux {self.open_key()}", self.records)

    def mux(self):
        keys = len(self.scopes) if WINDOW not in self.scopes else self.scopes[::-1].index(WINDOW)
        one = keys > 1 and self.chance.random() < 0.5
        self.add(f"mux {self.scopes[-1]}" if one else "mux", self.records)
        self.close(1 if one else keys or 1)

    def head(self):
        count = self.chance.randint(1, 5)
        self.add(f"head {count}", [each for each, seen in streams.with_history(self.records) if len(seen) <= count])
        if not self.scopes:
            self.hold()  # it may end the input early

    def sample(self):
        every = self.chance.randint(2, 3)
        history = streams.with_history(self.records)
        self.add(f"sample 1/{every}", [each for each, seen in history if len(seen) % every == 0])

    def distinct(self):
        text, key = self.pick(KEYS)
        history = streams.with_history(self.records)
        self.add(f"distinct {text}", [each for each, seen in history if key(each) not in map(key, seen[:-1])])

    def unnest(self):
        name = f"e{len(self.operators)}"
        records = [each.having(v=v or 0) for each in self.records for v in (each["n"], each["v"])]
        self.add(f"unnest {name} = [n, v] | set v = {name} ?? 0", records)
        self.hold(self.is_packets)

    def look_back(self):
        text, compute = random_aggregate(self.chance, plain=True)
        if not self.is_modelled and self.chance.random() < 0.3:
            text = self.chance.choice(UNMODELLED_AGGREGATES)
            return self.add(f"set n = {text.replace('<', 'running(').replace('>', ')')}", self.records, "look-back")
        if self.chance.random() < 0.5:
            text, compute = "prev(n)", lambda seen: seen[-2]["n"] if len(seen) > 1 else None
        records = [each.having(n=compute(seen)) for each, seen in streams.with_history(self.records)]
        self.add(f"set n = {text}" if text == "prev(n)" else f"set n = running({text})", records, "look-back")
        self.is_packets = False

    def hold(self, is_packets=False):
        self.is_prompt, self.is_packets = False, is_packets

    def order(self):
        column, descending, limit = (
            self.chance.choice("vn"),
            self.chance.random() < 0.5,
            self.chance.choice([None, 1, 3]),
        )
        text = (
            f"top {limit} by {column}{'' if descending else ' asc'}"
            if limit
            else f"sort {column}{' desc' * descending}"
        )
        self.add(text, streams.order(self.records, column, descending, limit))
        self.hold()

    def agg(self, may_group=True, empty_windows=()):
        (v_text, v), (n_text, n) = random_aggregate(self.chance), random_aggregate(self.chance)
        if not self.is_modelled and self.chance.random() < 0.3:
            n_text = self.chance.choice(UNMODELLED_AGGREGATES).replace("<", "").replace(">", "")
        by = f" by {self.open_key()}" if may_group and self.chance.random() < 0.4 else ""

        def compute(group):
            return {"k": len(group) % 3, "v": (v(group) or 0) % 1000, "n": n(group)}

        rows = streams.aggregate(self.records, compute, self.keys())
        empty = [Record(each.closes, {"ts": each.ts} | compute([]), (each,)) for each in empty_windows]
        if not self.scopes and not rows:
            rows = [Record(streams.END, compute([]))]
        rows = sorted(rows + empty, key=lambda row: row.stamp)
        self.add(f"agg k = count() % 3, v = ({v_text} ?? 0) % 1000, n = {n_text}{by}", rows)
        self.has_ts, self.is_finished = WINDOW in self.scopes, not self.scopes
        self.hold()
        if by or self.scopes[-1:] == [WINDOW]:
            self.close(1)
        elif self.scopes:
            # Each substream has one row now, so nothing more could be done with it.
            self.add("mux", self.records)
            self.close(len(self.scopes) if WINDOW not in self.scopes else self.scopes[::-1].index(WINDOW))

    def open_window(self, text, form, place, **arguments):
        if self.scopes[-1:] == [WINDOW]:
            self.close(1)
        # The order in which inner windows end depends on the clock, and three deep the model does not follow it.
        self.needs(self.scopes.count(WINDOW) < (2 if self.is_prompt else 1))
        self.add(text, place(self.records if self.is_prompt else self.numbered(), **arguments), form)
        self.scopes.append(WINDOW)
        if self.is_prompt and place in (windows.sessions, windows.connections):
            windows.cut_short(self.records, self.packets)

    def numbered(self):
        """Rows that were held back keep their order, which is all that later windows may go by."""
        return [replace(each, stamp=Stamp(0, 0, turn)) for turn, each in enumerate(self.records)]

    def time_window(self):
        self.needs(not self.has_late)
        step, form = self.span(), self.chance.choice(["fixed", "fixed", "step", "fill"])
        if form == "fill" and self.scopes:
            form = "fixed"
        size = step * self.chance.randint(1, 3) + self.chance.choice([0, 0, GRID]) if form == "step" else step
        text = f"window {size}ms" + {"fixed": "", "step": f" step {step}ms", "fill": " fill"}[form]
        self.open_window(text, form, windows.by_time, size=size, step=step, wait=LATENESS if self.is_prompt else FAR)
        if form == "step":
            self.agg()
        elif form == "fill":
            used = {each.window.ts: each.window for each in self.records}
            starts = [start for start in range(min(used), max(used), size) if start not in used] if used else []
            lag = used and used[min(used)].closes.clock - min(used)
            self.agg(False, [streams.Window(start, Stamp(0, start + lag)) for start in starts])

    def counted_window(self):
        rows, (text, passes) = self.chance.randint(1, 5), self.pick(CONDITIONS)
        forms = {f"{rows} rows": {"rows": rows}, f"from {text}": {"starts": passes}, f"until {text}": {"ends": passes}}
        text, arguments = self.pick(forms)
        self.open_window(f"window {text}", next(iter(arguments)), windows.sessions, **arguments)

    def session(self):
        self.needs(self.is_prompt)
        idle, longest, (first, starts), (last, ends) = (
            self.span(),
            self.span(),
            self.pick(CONDITIONS),
            self.pick(CONDITIONS),
        )
        parts = [(f"idle {idle}ms", "idle", idle), (f"max {longest}ms", "longest", longest)]
        parts += [(f"from {first}", "starts", starts), (f"until {last}", "ends", ends)]
        parts = [part for part in parts if self.chance.random() < 0.5] or parts[:1]
        text = " ".join(text for text, _, _ in parts)
        self.open_window(f"window {text}", parts[0][1], windows.sessions, **{name: value for _, name, value in parts})

    def moving_window(self):
        rows, time = self.chance.randint(1, 6), self.span()
        if self.chance.random() < 0.5:
            self.needs(self.is_prompt)
            self.open_window(f"window {time}ms moving", "moving time", windows.moving, time=time)
        else:
            self.open_window(f"window {rows} rows moving", "moving rows", windows.moving, rows=rows)
        if self.chance.random() < 0.3:
            self.where()
        self.agg()

    def conns(self):
        self.needs(self.is_prompt and not self.scopes)
        idle = self.span() * 4
        if self.scopes[-1:] == [WINDOW]:
            self.scopes.append(WINDOW)  # `conns` closes no window
            self.records = [each.within(None) for each in self.records]
        self.open_window(f"conns idle {idle}ms", "conns", windows.connections, idle=idle)
        records = [
            each.having(v=each["v"] * 4 + each["from_client"] * 2 + each["retransmission"]) for each in self.records
        ]
        self.add("set v = v * 4 + int(from_client) * 2 + int(retransmission)", records)
        if self.chance.random() < 0.3:
            self.head()
        self.agg(may_group=False)

    def union(self):
        self.needs(self.is_prompt and self.is_packets)
        other, others = self.other_stream()
        self.needs(other.startswith("(base | where"))
        ours = " | ".join(self.operators)
        records = sorted(self.records + others, key=lambda each: each.stamp)
        self.operators = []
        self.add(f"mux(({ours} | select ts, k, v, n), ({other} | select ts, k, v, n))", records, "union")
        self.hold()

    def join(self):
        reach = self.chance.choice(["all", "rows", "last", "next", "within"])
        self.needs(reach == "all" or (self.is_prompt if reach in ("rows", "last") else not self.has_late))
        size = self.chance.randint(1, 6) if reach == "rows" else self.span()
        if reach in ("next", "within") and self.chance.random() < 0.3:
            size = 0
        limit = {"rows": f"last {size} rows", "all": "all"}.get(reach, f"{reach} {size}ms")
        self.add_join(*self.other_stream(), self.pick(JOIN_CONDITIONS), reach, size, limit)

    def other_stream(self):
        return self.chance.choice(
            [self.some_packets] * 4 + [self.window_rows, self.session_rows] * 2 + [self.any_rows]
        )()

    def any_rows(self):
        self.needs(False)
        other = Chain(self.chance, self.packets, self.has_late, f"{self.name}{len(self.operators)}_")
        for _ in range(self.chance.randint(1, 3)):
            if not other.is_finished:
                self.chance.choice([other.grow, other.grow_timed])()
        if not other.has_ts:
            return self.some_packets()
        self.streams += other.streams
        text = f"stream {other.name}{len(self.streams)} = {' | '.join(other.operators)} | select ts, k, v, n\n"
        self.streams.append(text)
        return text.split()[1], streams.close_scopes(other.records[:200], len(other.scopes))

    def session_rows(self):
        """A session's row has the time of its first record, and comes when the session ends."""
        idle = self.span()
        keyed = windows.sessions([each.within(each["k"]) for each in self.packets], idle=idle)
        windows.cut_short(keyed, self.packets)
        self.needs(not self.has_late)
        rows = streams.aggregate(keyed, lambda group: {"v": sum(r["v"] for r in group), "n": len(group)}, ["k"])
        return f"(base | demux k | window idle {idle}ms | agg v = sum(v), n = count())", rows

    def some_packets(self):
        text, passes = self.pick(CONDITIONS)
        return f"(base | where {text})", list(filter(passes, self.packets))

    def window_rows(self):
        """A window's row counts from the window's end, whatever the lateness."""
        self.needs(not self.has_late)
        step = self.span()
        keyed = [each.within(each["k"]) for each in windows.by_time(self.packets, step, step, wait=0)]
        rows = streams.aggregate(keyed, lambda group: {"v": sum(r["v"] for r in group), "n": len(group)}, ["k"])
        return f"(base | window {step}ms | agg v = sum(v), n = count() by k)", rows

    def table_join(self):
        others = [Record(streams.END, {"k": k, "v": v}) for k, v in TABLE]
        conditions = {text: test for text, test in JOIN_CONDITIONS.items() if "b.n" not in text}
        self.add_join("t", others, self.pick(conditions), "table", 0, "")

    def add_join(self, other, others, condition, reach, size, limit):
        kind, name = self.chance.choice(["", "left", "semi", "anti"]), f"b{len(self.operators)}"
        one = kind in ("", "left") and self.chance.random() < 0.5
        self.needs(not (one and reach == "rows" and self.has_late))
        records = joins.join(self.records, others, kind, one, condition[1], reach, size)
        text = f"{kind} join {'one ' * one}{other} as {name} {condition[0].replace('b.', name + '.')} {limit}".strip()
        if kind in ("", "left"):
            text += f" | set n = {name}.v"
            records = [each.having(n=each["match"]) for each in records]
        self.add(text, records, f"{kind} join {'one ' * one}{reach}".strip())
        self.is_packets = False
        if reach in ("next", "within", "all") or (kind in ("", "left") and not one):
            self.hold()
        if len(records) > 1000:
            self.is_finished = True
