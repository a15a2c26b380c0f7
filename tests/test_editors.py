"""The syntax files for Vim and VS Code know the language's words, and tell them from columns."""

import json
import re
import subprocess

import pytest

from harness import ROOT
from harness.marks import needs_programs

VIM = ROOT / "editors" / "vim"
GRAMMAR = ROOT / "editors" / "vscode" / "syntaxes" / "tq.tmLanguage.json"
# What is highlighted stands in angle quotes.
MARKED = """\
«out» x = «agg» top = «count»(), last = window + «1» «by» stream_id | «top» «3» «by» top «asc» «# "why"»
«where» t.in «is» «not» «null» «and» src «in» [«fe80::1», «10.0.0.0/8»] «or» ts > «2023-11-14T22:13:20Z»
  | «left join» «one» b «on» `a b` == «"#\\""» «last» «5» «rows»; «param» n = «r"\\d"»
«type» t «extends» udp «when» x == «0x12» { a: u16 «le» «at» «bit» «3», next = a }
«stream_qual» {p1.vci.gt «5»} p2
""".replace("`a b`", "«`a b`»")
TEXT = re.sub("[«»]", "", MARKED)


def marked(is_highlighted):
    """TEXT with each run of highlighted characters in angle quotes, given a flag for each character."""
    flags = [False, *is_highlighted, False]
    return "".join(
        "«" * (flags[i + 1] > flags[i]) + c + "»" * (flags[i + 1] > flags[i + 2]) for i, c in enumerate(TEXT)
    )


@pytest.mark.parametrize("path", [VIM / "syntax" / "tq.vim", GRAMMAR], ids=["vim", "vscode"])
def test_every_keyword_is_known(path):
    keywords = set(re.findall(r'\{"(\w+)", Tok::', (ROOT / "lang" / "syntax" / "token.cc").read_text()))
    statements = re.search(r"^VERB +(.*)", (ROOT / "lang" / "syntax" / "scanner.l").read_text(), re.MULTILINE)[1]
    keywords |= {
        *re.findall(r"\w+", statements),
        "decap",
        "defrag",
        "reassemble",
        "messages",
        "message_heads",
        "stream_data",
        "tag_fragments",
    }
    assert len(keywords) > 70
    assert keywords - set(re.findall(r"\w+", re.sub(r"\\+[a-z]", " ", path.read_text()))) == set()


@needs_programs("vim")
def test_vim(folder):
    (folder / "q.tq").write_text(TEXT)
    group = "{_, c -> synIDattr(synIDtrans(synID(l, c, 1)), 'name') !~ '^\\(tqMember\\)\\=$'}"
    flags = f"map(range(1, line('$')), {{_, l -> join(map(range(1, col([l, '$'])), {group}), '')}})"
    setup = f"set runtimepath^={VIM} | filetype on | syntax on"
    command = ["vim", "-Nes", "-u", "NONE", "-i", "NONE", "--cmd", setup, "-c", f"call writefile({flags}, 'out') | q"]
    subprocess.run([*command, "q.tq"], stdin=subprocess.DEVNULL, timeout=30, check=False)
    assert marked(flag == "1" for flag in "".join((folder / "out").read_text().split())) == MARKED


def test_vscode():
    """As TextMate does it: the earliest match on the rest of the line, and of those the first pattern's."""
    patterns = [(re.compile(each["match"]), "captures" in each) for each in json.loads(GRAMMAR.read_text())["patterns"]]
    flags = []
    for line in TEXT.splitlines():
        at, highlighted = 0, set()
        while found := [(match, int(inner)) for pattern, inner in patterns if (match := pattern.search(line, at))]:
            match, group = min(found, key=lambda each: each[0].start())
            highlighted.update(range(*match.span(group)))
            at = match.end()
        flags += [i in highlighted for i in range(len(line) + 1)]
    assert marked(flags) == MARKED
