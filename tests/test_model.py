"""Random pipelines on random packets give the same however they are run, and what the model in model/ gives.

TQ_SEEDS=1000..5000 tries other seeds.
"""

import os
import random
from collections import Counter
from decimal import Decimal

import pytest

from harness import pcap, rows, run
from model.chains import TABLE, Chain
from model.traces import GRID, random_trace

SEEDS = range(*map(int, os.environ.get("TQ_SEEDS", "0..400").split("..")))
RARE_SEEDS = [1873, 7256, 19038]  # shapes that one seed in thousands makes
SHAPES = ["ordered", "disordered", "disordered", "late", "restarting"]
VARIANTS = [
    "--threads 1",
    "--threads 1 --no-optimize --batch-size 1",
    "--threads 2 --batch-size 3 --partitions 2",
    "--threads 7 --batch-size 2 --partitions 7",
    "--threads 3 --batch-size 4 --partitions 3 --spill-after 1",
    "--threads 1 --batch-size 2 --spill-after 2",
    "--threads 2 --batch-size 5 --spill-after 1 --no-optimize",
]


def random_case(seed):
    chance = random.Random(seed)
    packets, records, clock = random_trace(chance, SHAPES[seed % len(SHAPES)])
    chain = Chain(chance, records, has_late=bool(clock.late))
    steps = [chain.grow_timed] * 3 + [chain.grow] if seed % 3 == 2 else [chain.grow]
    for _ in range(chance.randint(1, 7)):
        if not chain.is_finished:
            chance.choice(steps)()
    return packets, chain


def cells(line):
    """Times become milliseconds."""
    return [None if not cell else int(Decimal(cell) * 1000) if "." in cell else int(cell) for cell in line.split(",")]


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_SEEDS}))
def test_chain(seed, tmp_path):
    packets, chain = random_case(seed)
    (tmp_path / "in.pcap").write_bytes(pcap(packets))
    (tmp_path / "q.tq").write_text(chain.text())
    (tmp_path / "t.csv").write_text("k,v\n" + "".join(f"{k},{v}\n" for k, v in TABLE))
    modelled = [[record[column] for column in chain.columns()] for record in chain.records]
    expected = modelled if chain.is_modelled else None
    # The first two edits leave the model's columns as they are.
    edits = ["truncate headers", "anonymize", "dedup 500ms", "shift 750ms", "shift -3s"]
    before = ["--before", edits[seed // 4 % len(edits)]] * (seed % 4 == 3 and seed % 7 < 3)
    if before and before[1] not in edits[:2]:
        expected = None
    for i, variant in enumerate(VARIANTS):
        cpu = ["avx2", "portable"][(seed // len(SHAPES) + i) % 2]
        flags = ["--no-header", "--time", "epoch", *variant.split(), *before]
        outcome = run("q.tq", "-r", "in.pcap", *flags, cwd=tmp_path, env=os.environ | {"TQ_CPU": cpu})
        context = f"in {tmp_path}, with TQ_CPU={cpu} {variant} {before}:\n{chain.text()}\n{outcome.stderr}"
        assert outcome.status == 0 or (outcome.status == 3 and chain.has_late), context
        found = [cells(line) for line in outcome.stdout.splitlines()]
        expected = found if expected is None else expected
        assert found == expected, context


@pytest.mark.parametrize("seed", range(20))
def test_a_late_packet_still_counts_in_its_own_window(seed):
    chance = random.Random(seed)
    packets, records, clock = random_trace(chance, ["late", "restarting"][seed % 2])
    step, overlap = GRID * chance.randint(1, 8), chance.randint(1, 3)
    expected = Counter((each["ts"] // step - i) * step for each in records for i in range(overlap))
    query = f"window {step * overlap}ms step {step}ms | agg count()"
    results = [
        rows("-e", query, "-r", "-", *each.split(), stdin=pcap(packets), status=3 * bool(clock.late))
        for each in VARIANTS
    ]
    found = Counter()
    for start, count in results[0]:
        found[cells(start)[0]] += int(count)
    assert found == expected and all(result == results[0] for result in results)


def test_the_seeds_cover_every_form():
    forms = set().union(*(random_case(seed)[1].forms for seed in range(400)))
    kinds = ["join ", "join one ", "left join ", "left join one ", "semi join ", "anti join "]
    joins = {kind + reach for kind in kinds for reach in ["rows", "last", "next", "within", "all", "table"]}
    windows = {
        "fixed",
        "fill",
        "step",
        "rows",
        "moving rows",
        "moving time",
        "idle",
        "longest",
        "starts",
        "ends",
        "conns",
    }
    assert (joins | windows | {"union", "look-back"}) - forms == set()


@pytest.mark.parametrize("seed", range(len(SEEDS) // 10))
def test_panes_change_no_result(seed, tmp_path):
    chance = random.Random(seed)
    (tmp_path / "in.pcap").write_bytes(pcap(random_trace(chance, SHAPES[seed % len(SHAPES)])[0]))
    step, keys = GRID * chance.randint(1, 4), chance.choice(["", "by sport", "by sport, dport"])
    sizes = [step * chance.randint(3, 5) + chance.choice([0, GRID]), step * chance.randint(1, 6)]
    calls = "n = count(), a = first(len), z = last(len where dport > 1)"
    windows = [
        f"(window {size}ms step {chance.choice([step, size]) if i else step}ms | agg {calls} {keys})"
        for i, size in enumerate(sizes)
    ]
    query = f"mux({', '.join(windows)})" + chance.choice(["", f" | window {step}ms | agg count(), last(n), sum(a + z)"])
    assert "panes of" in run("explain", "-e", query).stdout
    expected = run("-e", query, "-r", "in.pcap", "--disable-pass", "panes", cwd=tmp_path)
    for variant in VARIANTS:
        found = run("-e", query, "-r", "in.pcap", *variant.split(), cwd=tmp_path)
        assert (found.status, found.stdout) == (expected.status, expected.stdout), f"{variant} {query}"


@pytest.mark.parametrize("seed", range(len(SEEDS) // 5))
def test_a_shared_table_changes_no_result(seed, tmp_path):
    chance = random.Random(seed)
    (tmp_path / "in.pcap").write_bytes(pcap(random_trace(chance, SHAPES[seed % len(SHAPES)])[0]))
    size = GRID * chance.randint(1, 6)
    stem, keys = chance.choice(
        [
            ("", "by k = sport"),
            (f"| window {size}ms", "by k = dport"),
            (f"| window {2 * size}ms step {size}ms", "by k = sport"),
            (f"| conns idle {size}ms", ""),
        ]
    )
    # Only filters that pass many of the same packets are given one table.
    broad = ["tcp", "proto != UDP"] + ["not (dport == 1 and udp)", "sport > 1 or ip.id > 40"] * bool(keys)
    filters = [chance.choice(["true", "proto != ICMP" if stem else "true"]), *chance.sample(broad, 2)]
    filters += [chance.choice(["udp", "ip.id > 60", "dport == 1"])] * chance.randint(0, 1)
    chance.shuffle(filters)
    calls = ["count()", "first(ip.id)", "sum(ip.id * 2 where dport > 1)"] + ["median(ip.id)"] * bool(keys)
    ends = ["", "| where n > 1", "| top 2 by n", "| sort n", "| agg n = last(n)"]
    arms = [
        f"where {each} {stem} | agg n = int({chance.choice(calls)}) {keys} {chance.choice(ends)} | select i = {i}, n"
        for i, each in enumerate(filters)
    ]
    # A `mux` also shows when each row comes.
    merged = f"out merged = mux({', '.join(f'({arm})' for arm in arms)})"
    query = merged if seed % 3 else "\n".join(f"out arm{i} = {arm}" for i, arm in enumerate(arms))
    assert "first_record" in run("explain", "-e", query).stdout, query

    def results(flags):
        folder = tmp_path / flags.replace(" ", "")
        folder.mkdir()
        status = run("-e", query, "-r", "../in.pcap", "-o", ".", *flags.split(), cwd=folder).status
        return status, {path.name: path.read_text() for path in folder.iterdir()}

    expected = results("--disable-pass share-tables")
    assert expected[0] in (0, 3) and expected[1]
    for variant in VARIANTS:
        assert results(variant) == expected, f"{variant} {query}"
