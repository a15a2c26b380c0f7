#include "output/charts/svg.h"

#include <fmt/core.h>

#include "output/charts/html_page.h"
#include "types/escape.h"

namespace tq {

std::string draw_in_svg(const Chart& chart, Plot& plot) {
  const auto across = [&](double x) { return 100 * chart.x.share_of(x); };
  const auto down = [&](double y) { return 100 - 100 * chart.y.share_of(y); };
  std::string caption =
      chart.series[0]->name == escaped(chart.series[0]->field->name) ? "" : "<b>" + html_escaped(chart.title) + "</b>";
  std::string grid;
  std::string labels;
  for (const Axis::Tick& tick : chart.x.ticks) {
    grid += fmt::format("M{:.2f} 0V101", across(tick.at));
    labels += fmt::format(R"(<span class="x" style="left:{:.2f}%">{}</span>)", across(tick.at), tick.label);
  }
  for (const Axis::Tick& tick : chart.y.ticks) {
    grid += fmt::format("M0 {:.2f}H100", down(tick.at));
    labels += fmt::format(R"(<span class="y" style="bottom:{:.2f}%">{}</span>)", 100 - down(tick.at), tick.label);
  }
  std::string lines;
  std::string marks;
  std::string values;
  for (size_t index = 0; index < chart.series.size(); ++index) {
    const Series& series = *chart.series[index];
    caption += fmt::format(R"(<span><i style="--c:var(--s{0}) "></i>{1}</span>)", index, html_escaped(series.name));
    const std::vector<Series::Point> points = series.points();
    std::string line;
    std::string dots;
    for (size_t i = 0; i < points.size(); ++i) {
      const double x = across(points[i].x);
      const double y = down(points[i].y);
      const bool continues = i > 0 && chart.joins(series, points[i - 1], points[i]);
      const bool is_alone = !continues && (i + 1 == points.size() || !chart.joins(series, points[i], points[i + 1]));
      const bool is_step = continues && series.mark == Series::Mark::Steps;
      (is_alone ? dots : line) += fmt::format("{}{:.2f}{}{:.2f}{}",
                                              is_step     ? 'H'
                                              : continues ? 'L'
                                                          : 'M',
                                              x, is_step ? 'V' : ' ', y, is_alone ? "h0" : "");
      values += fmt::format("{}[{:.2f},{:.2f},", values.empty() ? "" : ",", x, y);
      append_json_string(
          fmt::format("{}: {}\n{}", series.name, readable_amount(*series.field, points[i].y), plot.x_text(points[i].x)),
          values);
      values += ']';
    }
    if (!line.empty()) lines += fmt::format(R"(<path style="--c:var(--s{0}) " d="{1}"/>)", index, line);
    if (!dots.empty()) marks += fmt::format(R"(<path class="dots" style="--c:var(--s{0}) " d="{1}"/>)", index, dots);
  }
  return fmt::format(R"(<figure><figcaption>{}</figcaption>
<div class="plot" data-points="[{}]">
<svg role="img" aria-label="{}" viewBox="0 0 100 100" preserveAspectRatio="none"><path class="grid" d="{}"/>{}{}</svg>
{}<output class="tip"></output></div><p class="range">{}</p></figure>
)",
                     caption, html_escaped(values), html_escaped(chart.title), grid, lines, marks, labels,
                     html_escaped(chart.x.title));
}

}  // namespace tq
