"""Conditions and aggregates, each as text and as a function. Records have the ints k, v and n; n may be null."""

import math

CONDITIONS = {
    "v % 3 != 0": lambda r: r["v"] % 3 != 0,
    "v % 4 == 1": lambda r: r["v"] % 4 == 1,
    "n > 2": lambda r: r["n"] is not None and r["n"] > 2,
    "not n == 3": lambda r: r["n"] != 3,
    "(k != 1 or n is null)": lambda r: r["k"] != 1 or r["n"] is None,
    "v % 5 in [0, 2..3]": lambda r: r["v"] % 5 in (0, 2, 3),
}

KEYS = {"k": lambda r: r["k"], "v % 2": lambda r: r["v"] % 2, "n // 3": lambda r: r["n"] and r["n"] // 3}

JOIN_CONDITIONS = {
    "": lambda a, b: True,
    "on k == b.k": lambda a, b: a["k"] == b["k"],
    "on n == b.n": lambda a, b: a["n"] is not None and a["n"] == b["n"],
    "on k == b.k and v < b.v": lambda a, b: a["k"] == b["k"] and a["v"] < b["v"],
    "on (v + b.v) % 3 == 0": lambda a, b: (a["v"] + b["v"]) % 3 == 0,
}


def unless_empty(function):
    return lambda values: function(values) if values else None


def quantile(q):
    return unless_empty(lambda values: sorted(values)[math.ceil(q * len(values)) - 1])


# Of the values that are not null. `{}` is the column, and `{where}` any condition.
AGGREGATES = {
    "count({}{where})": len,
    "sum({}{where})": sum,
    "min({}{where})": unless_empty(min),
    "max({}{where})": unless_empty(max),
    "first({}{where})": unless_empty(lambda values: values[0]),
    "last({}{where})": unless_empty(lambda values: values[-1]),
    "diff({}{where})": unless_empty(lambda values: values[-1] - values[0]),
    "floor(mean({}{where}))": unless_empty(lambda values: sum(values) // len(values)),
    "median({}{where})": quantile(0.5),
    "quantile({}, 0.75{where})": quantile(0.75),
    "count_distinct({}{where})": lambda values: len(set(values)),
    "approx_distinct({} % 100{where})": lambda values: len({value % 100 for value in values}),
    "arg_max({0}, {0} % 7{where})": unless_empty(lambda values: max(values, key=lambda value: value % 7)),
    "collect({}, 2{where})[-1]": unless_empty(lambda values: list(dict.fromkeys(values))[:2][-1]),
}

# Those that round, or hold text or lists: only the ways of running are compared. The call is between < and >.
UNMODELLED_AGGREGATES = [
    "hash(<sum(v / 7 + 1e9 * k)>) % 1000",
    "hash(<ewma(v, 0.3)>) % 1000",
    "hash(<stddev(v / 3)>) % 1000",
    "<approx_top(v % 5, 2)>[0]",
    "<approx_quantile(v, 0.5)>",
    "int(<max(string(v))>)",
    "<count_distinct(string(v), k)>",
    "int(<collect(string(v), 3)>[-1])",
]


def random_aggregate(chance, plain=False):
    """A `plain` one is a single call."""
    forms = [form for form in AGGREGATES if not plain or not form.startswith(("floor", "collect"))]
    form, column = chance.choice(forms), chance.choice("vn")
    condition = chance.choice([None, None, *chance.sample(list(CONDITIONS), 1)])

    def compute(records):
        passing = filter(CONDITIONS[condition], records) if condition else records
        return AGGREGATES[form]([record[column] for record in passing if record[column] is not None])

    return form.format(column, where=f" where {condition}" if condition else ""), compute
