"""The approximate aggregates keep to their stated errors, and the exact ones stay exact on many values."""

import json
import math
import random
import struct
from collections import Counter

import pytest

from harness import rows, tq

RECORDS = "type r record 8 { x: i64 }\n"


def aggregate(values, expressions, folder, *flags):
    (folder / "values").write_bytes(struct.pack(f">{len(values)}q", *values))
    return rows("-e", f"{RECORDS}agg {expressions}", "--type", "r", "-r", folder / "values", *flags)[0]


@pytest.mark.parametrize("count", [1, 767, 768, 5_000, 40_000, 1_000_000])
def test_approx_distinct_is_within_2_percent(count, tmp_path):
    values = [*range(count), *range(count // 2)]
    for estimate in aggregate(values, "approx_distinct(x), approx_distinct(addr(x)), approx_distinct(x, 7)", tmp_path):
        assert int(estimate) == pytest.approx(count, rel=0.02 if count > 767 else 0)


def test_quantiles_of_skewed_values(tmp_path):
    chance = random.Random(1)
    values = [round(chance.lognormvariate(10, 4)) * chance.choice([1, 1, 1, -1]) for _ in range(100_000)]
    for q in (0.001, 0.2, 0.5, 0.9, 0.999):
        exact = sorted(values)[math.ceil(round(q * len(values), 6)) - 1]
        found = aggregate(
            values, f"quantile(x, {q}), approx_quantile(x, {q}), approx_quantile(x / 1000, {q})", tmp_path
        )
        assert int(found[0]) == exact
        assert [int(found[1]), float(found[2]) * 1000] == pytest.approx([exact, exact], rel=0.008)


def test_sketches_do_not_depend_on_how_the_input_is_split(tmp_path):
    values = [i * i % 100_003 for i in range(300_000)]
    sketches = "approx_distinct(x), approx_quantile(x, 0.3)"
    alone = aggregate(values, sketches, tmp_path, "--threads", 1)
    assert aggregate(values[::-1], sketches, tmp_path, "--threads", 3, "--batch-size", 100) == alone


def test_approx_top_finds_heavy_values_among_many_light_ones(tmp_path):
    values = [*range(100, 200_000), *(value for value in range(5) for _ in range(2000 * (value + 1)))]
    random.Random(2).shuffle(values)
    (top,) = aggregate(values, "approx_top(x, 5)", tmp_path)
    assert json.loads(top) == [value for value, _ in Counter(values).most_common(5)]


def test_one_large_group_sheds_its_values_to_disk(tmp_path):
    values = [i * 7919 % 1_500_007 for i in range(2_000_000)]
    stats = tmp_path / "stats.json"
    exact = "count_distinct(x), count_distinct(addr(x)), median(x)"
    found = aggregate(values, exact, tmp_path, "--memory", "32MiB", f"--stats={stats}")
    assert found == ["1500007", "1500007", str(sorted(values)[999_999])]
    assert json.loads(stats.read_text())["spilled_bytes"] > 0


def test_every_aggregate_survives_saving_and_merging(tmp_path):
    calls = """count(), sum(x), sum(x / 2), min(x), max(addr(x)), first(string(x)), last(x), diff(x), mean(x), var(x),
        any(x == 7), all(x > 0), bit_or(x), arg_min(string(x), x % 77), count_distinct(x), count_distinct(addr(x)),
        median(x), approx_quantile(x, 0.9), approx_distinct(x), approx_distinct(x % 9), collect(string(x), 3),
        approx_top(x // 500, 2), round(ewma(x, 0.01), 3), round(stddev(x / 2), 3)"""
    values = [i * i % 10_007 for i in range(6000)]
    query = ["-e", f"{RECORDS}agg {calls}", "--type", "r"]
    for name, part in {"a": values[:2], "b": values[2:3000], "c": values[3000:]}.items():
        (tmp_path / name).write_bytes(struct.pack(f">{len(part)}q", *part))
        tq(*query, "-r", name, "--partial", f"{name}.part", cwd=tmp_path)
    assert rows("merge", *query, "a.part", "b.part", "c.part", cwd=tmp_path) == [aggregate(values, calls, tmp_path)]
