#include "output/charts/html_page.h"

#include <fmt/core.h>

namespace tq {
namespace {

constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5f6b80; --rule: #e1e5ec; --paper: #fff; --tint: #f3f5f9;
        --s0: #2b6cb0; --s1: #d9531e; --s2: #1a8a5a; --s3: #8e44ad; --s4: #a67c00; --s5: #0e8a9a; --s6: #c2417a; --s7: #6b7280; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --faint: #98a2b3; --rule: #313946; --paper: #14181f; --tint: #1d232d; --s0: #63a4e8;
          --s1: #f58a5b; --s2: #4cc38a; --s3: #c08be0; --s4: #e0b93a; --s5: #4cc4d4; --s6: #ee7fb0; --s7: #a3aab6; }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 70rem;
       margin: 2rem auto; padding: 0 1rem; display: grid; gap: 0 3rem; align-content: start;
       grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
h1, .wide, footer { grid-column: 1 / -1; }
section, footer { min-width: 0; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; margin: 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
p, figcaption, dt, .x, .y { color: var(--faint); }
p { margin: .4rem 0; }
pre { white-space: pre-wrap; }
.findings { list-style: none; padding: 0; margin: 0; }
.findings li { background: var(--tint); border-left: 3px solid var(--s1); padding: .5rem .8rem; margin: .4rem 0; overflow-wrap: anywhere; }
.findings code { display: block; color: var(--faint); font-size: .8rem; user-select: all; }
dl { display: flex; flex-wrap: wrap; gap: .6rem 2.4rem; margin: 0; }
dd { margin: 0; font-size: 1.15rem; overflow-wrap: anywhere; }
figure { margin: 0 0 1rem; }
figcaption { display: flex; flex-wrap: wrap; gap: 0 1rem; }
figcaption i { display: inline-block; width: .7em; height: .7em; margin-right: .3em; background: var(--c); }
.plot { position: relative; height: 13rem; margin: 1rem 2rem 1.8rem 4.6rem; font-size: .75rem; }
.plot svg { width: 100%; height: 100%; overflow: visible; }
.plot path { fill: none; stroke: var(--c); stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round;
             vector-effect: non-scaling-stroke; }
.plot .grid { stroke: var(--rule); stroke-width: 1; }
.plot .dots { stroke-width: 5; }
.x, .y, .tip { position: absolute; white-space: nowrap; }
.x { top: 100%; transform: translate(-50%, .3rem); }
.y { right: 100%; transform: translate(-.5rem, 50%); }
.tip { background: var(--ink); color: var(--paper); padding: .2rem .5rem; pointer-events: none; white-space: pre; z-index: 1; }
.tip:empty { display: none; }
.range { text-align: center; font-size: .75rem; }
@media (max-width: 40rem) { .x:nth-of-type(even) { display: none; } }
.bars { display: grid; grid-template-columns: minmax(4rem, max-content) minmax(25%, 1fr) max-content; gap: 2px .7rem; align-items: center; }
.bars span { overflow-wrap: anywhere; }
.bars div { height: .9rem; min-width: 1px; background: var(--s0); }
.rows { max-height: 24rem; overflow: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .7rem; text-align: left; white-space: nowrap; border-bottom: 1px solid var(--rule); }
th { position: sticky; top: 0; background: var(--paper); }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: 2px solid var(--s0); }
th[aria-sort=ascending]::after { content: " ▲"; }
th[aria-sort=descending]::after { content: " ▼"; }
.n { text-align: right; }
)";

constexpr std::string_view kPageScript = R"(
const collator = new Intl.Collator("en", {numeric: true});
for (const head of document.querySelectorAll("th")) head.addEventListener("click", () => {
  const sign = head.ariaSort === "descending" || (!head.ariaSort && head.className !== "n") ? 1 : -1;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = head.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((first, second) => {
    const a = first.cells[head.cellIndex], b = second.cells[head.cellIndex];
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    return sign * (a.dataset.v - b.dataset.v || collator.compare(a.textContent, b.textContent));
  }));
});
for (const plot of document.querySelectorAll(".plot")) {
  const tip = plot.querySelector(".tip"), points = JSON.parse(plot.dataset.points);
  plot.addEventListener("pointerleave", () => tip.textContent = "");
  plot.addEventListener("pointermove", event => {
    const box = plot.getBoundingClientRect();
    const distance = ([x, y]) => Math.hypot(box.left + box.width * x / 100 - event.clientX,
                                            (box.top + box.height * y / 100 - event.clientY) / 3);
    const [x, y, text] = points.reduce((best, point) => distance(point) < distance(best) ? point : best);
    tip.textContent = text;
    tip.style = `left: ${x}%; top: ${y}%; transform: translate(${-x}%, -115%)`;
  });
}
)";

}  // namespace

std::string html_escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    switch (c) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += c;
    }
  }
  return safe;
}

std::string html_page_start(std::string_view title) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
)",
                     html_escaped(title), kPageStyle);
}

std::string html_page_end(std::string_view closing_report) {
  return fmt::format("<footer><h2>Closing report</h2>\n<pre>{}</pre></footer>\n<script>{}</script>\n</html>\n",
                     html_escaped(closing_report), kPageScript);
}

}  // namespace tq
