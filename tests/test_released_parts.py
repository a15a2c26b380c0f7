"""Partial states that a release stored from the sample capture, beside the results that it printed for them.

If a change to a protocol's declaration fails `every-field`, put the released one in queries/released/*/protocols/.
"""

import pytest

from harness import ROOT, TQ, run, tq

RELEASED = ROOT / "tests" / "released" / "70d69e9"
SAMPLE = TQ.parent / "sample.pcap"


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("*.csv")))
def test_they_still_merge(name):
    query = RELEASED / f"{name}.tq" if (RELEASED / f"{name}.tq").exists() else name
    outcome = run("merge", query, *sorted(RELEASED.glob(f"{name}.*.tqp")))
    assert (outcome.status, outcome.stdout) == (0, (RELEASED / f"{name}.csv").read_text()), outcome.stderr
    assert ("which fields of repeated records" in outcome.stderr) == (name == "repeats")


def test_parts_of_two_releases_with_other_states_are_refused(tmp_path):
    tq("conversations", "-r", SAMPLE, "--share", "2/2", "--partial", "new.tqp", cwd=tmp_path)
    outcome = run("merge", "conversations", RELEASED / "conversations.1.tqp", "new.tqp", cwd=tmp_path)
    assert outcome.status == 2 and "stored by release 70d69e9" in outcome.stderr


def test_a_released_part_is_refused_for_another_query():
    query = (RELEASED / "repeats.tq").read_text().replace("== 53", "== 54")
    assert "another query" in run("merge", "-e", query, RELEASED / "repeats.1.tqp").stderr


def test_todays_parts_tell_the_fields_of_repeated_records_apart(tmp_path):
    query = (RELEASED / "repeats.tq").read_text()
    tq("-e", query, "-r", SAMPLE, "--partial", "new.tqp", cwd=tmp_path)
    with_more = "type unused { a: u8, b: u8[a] }\n" + query
    assert tq("merge", "-e", with_more, "new.tqp", cwd=tmp_path) == (RELEASED / "repeats.csv").read_text()
    outcome = run("merge", "-e", query.replace("kind: u16", "kind: u16 le"), "new.tqp", cwd=tmp_path)
    assert outcome.status == 2 and "another query" in outcome.stderr
