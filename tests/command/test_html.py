"""HTML pages, in a real browser."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

from harness import packets, pcap, tq
from harness.marks import needs_programs

MARKUP = "<img src=x onerror=document.title='hit'>"
QUERY = """
out names = where dns | agg n = count(), bytes = sum(len) by dns.qry.name
out hosts = where http | window 1s | agg n = count() by http.host
out rate = window 1s | agg bytes = sum(len)
"""
# Runs after the page's own script, and puts what it finds in the title.
PROBE = """<script>
const column = i => [...document.querySelector("tbody").rows].map(row => row.cells[i].textContent);
const found = {title: document.title, images: document.images.length, names: column(0)};
for (const order of ["down", "up"]) { document.querySelectorAll("th")[2].click(); found[order] = column(2); }
found.parts = [...document.querySelectorAll("section")].map(each => each.querySelectorAll("table, figure").length);
found.tips = [...document.querySelectorAll(".plot")].map(plot => {
  const box = plot.getBoundingClientRect();
  plot.dispatchEvent(new PointerEvent("pointermove", {clientX: box.right, clientY: box.top}));
  return plot.querySelector(".tip").textContent;
});
found.caption = document.querySelector("section:nth-of-type(2) figcaption span").textContent;
found.overflows = document.documentElement.scrollWidth > innerWidth;
document.title = encodeURIComponent(JSON.stringify(found));
</script>"""


def dns_query(time, label, repeat):
    message = bytes.fromhex("000101000001000000000000") + bytes([len(label)]) + label.encode() + b"\0\0\1\0\1"
    return f"{time} udp 10.0.0.1:999 > 10.0.0.2:53 hex={message.hex()} len=100 repeat={repeat}"


def page():
    request = f"GET / HTTP/1.1\r\nHost: </script>{MARKUP}\r\n\r\n".encode().hex()
    http = [f"{time} tcp 10.0.0.1:999 > 10.0.0.2:80 hex={request} len=200" for time in (1, 2)]
    lines = [dns_query(1, MARKUP, 8), *http, dns_query(2, "b", 2000), dns_query(2, "c", 498)]
    return tq("-r", "-", "-e", QUERY, "--format", "html", stdin=pcap(packets("\n".join(lines))))


def test_a_page_needs_no_other_file_and_ends_in_the_report():
    html = page()
    assert html.count("<!DOCTYPE") == html.count("</html>") == 1
    assert "<img" not in html and "href" not in html
    assert re.search(r"Closing report.*2,508 packets", html, re.DOTALL)


@needs_programs("chromium")
def test_markup_stays_text_and_columns_sort_by_value(folder):
    (folder / "page.html").write_text(page() + PROBE)
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update".split()
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={folder}/profile", "--dump-dom", (folder / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    found = json.loads(unquote(re.search("<title>(.*?)</title>", dom)[1]))
    assert (found["title"], found["images"], found["names"]) == ("-", 0, [MARKUP, "b", "c"])
    assert found["caption"] == "</script>" + MARKUP
    assert found["down"] == found["up"][::-1] == ["200 kB", "49.8 kB", "800 B"]
    assert (found["parts"], found["overflows"]) == ([1, 1, 1], False)
    assert found["tips"] == [f"</script>{MARKUP}: 1\n1970-01-01T00:00:02Z", "bytes: 250 kB\n1970-01-01T00:00:02Z"]
