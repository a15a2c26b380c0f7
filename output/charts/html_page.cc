#include "output/charts/html_page.h"

#include <fmt/core.h>

namespace tq {
namespace {

constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #667085; --rule: #e1e5ec; --paper: #fff; --mark: #2b6cb0; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --faint: #98a2b3; --rule: #313946; --paper: #14181f; --mark: #63a4e8; }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 70rem;
       margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem; }
p, figcaption, .axis { color: var(--faint); }
section { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: start; }
section h2, section p { flex: 100%; }
.charts:not(:has(figure)) { display: none; }
.charts { flex: 1 1 24rem; display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 0 2rem; }
figure { margin: 0 0 1rem; }
figcaption b { color: var(--ink); }
svg { display: block; width: 100%; height: 7rem; fill: var(--mark); border-bottom: 1px solid var(--faint); }
.axis { display: flex; justify-content: space-between; font-size: .8rem; }
.bars { display: grid; grid-template-columns: minmax(8rem, max-content) minmax(30%, 1fr) minmax(4rem, max-content); gap: 2px .7rem; align-items: center; }
.bars span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.bars div { height: .9rem; background: var(--mark); }
.rows { min-width: min(19rem, 100%); max-height: 19rem; max-width: 100%; overflow: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .7rem; text-align: left; white-space: nowrap; border-bottom: 1px solid var(--rule); }
th { position: sticky; top: 0; background: var(--paper); }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: 2px solid var(--mark); }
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
  return fmt::format("<h2>Closing report</h2>\n<pre>{}</pre>\n<script>{}</script>\n</html>\n",
                     html_escaped(closing_report), kPageScript);
}

}  // namespace tq
