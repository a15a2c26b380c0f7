#include "output/charts/canvas.h"

#include <fmt/core.h>

#include <cmath>

namespace tq {
namespace {

constexpr const char* kSeriesMarks[] = {"●", "x", "+", "o", "*", "#", "%", "@"};
constexpr const char* kSeriesColors[] = {"36", "31", "32", "35", "33", "34", "91", "37"};

class Canvas {
 public:
  Canvas(const Chart& chart, size_t columns, size_t lines)
      : chart_(chart), columns_(columns), lines_(lines), cells_(columns * lines) {}

  void draw(size_t index) {
    const Series& series = *chart_.series[index];
    const std::vector<Series::Point> points = series.points();
    for (size_t i = 0; i < points.size(); ++i) {
      const Series::Point to = points[i];
      const Series::Point from = i > 0 && chart_.joins(series, points[i - 1], to) ? points[i - 1] : to;
      const Series::Point corner = series.mark == Series::Mark::Steps ? Series::Point{to.x, from.y} : from;
      draw_line(from, corner, index);
      draw_line(corner, to, index);
    }
  }

  size_t column_of(double x) const { return dot_x(x) / 2; }
  size_t line_of(double y) const { return dot_y(y) / 4; }

  std::string text_of(size_t line, const Style& style) const {
    std::string text;
    for (const Cell& cell : std::span(cells_).subspan(line * columns_, columns_)) {
      const char braille[] = {'\xe2', static_cast<char>(0xa0 | cell.dots >> 6),
                              static_cast<char>(0x80 | (cell.dots & 63)), 0};
      const char* mark = chart_.series.size() > 1 ? kSeriesMarks[cell.series] : braille;
      text += cell.dots ? colored(style, kSeriesColors[cell.series], mark) : " ";
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

 private:
  struct Cell {
    uint8_t dots = 0;
    uint8_t series = 0;
  };

  static size_t scaled(double share, size_t most) {
    return std::lround((share > 0 ? std::min(share, 1.0) : 0) * static_cast<double>(most));
  }
  // A character is 2 dots wide and 4 high. The ticks lie on the third dot of their lines.
  size_t dot_x(double x) const { return scaled(chart_.x.share_of(x), 2 * columns_ - 1); }
  size_t dot_y(double y) const { return 2 + scaled(1 - chart_.y.share_of(y), 4 * (lines_ - 1)); }

  void draw_line(Series::Point from, Series::Point to, size_t series) {
    static constexpr uint8_t kDots[2][4] = {{1, 2, 4, 0x40}, {8, 0x10, 0x20, 0x80}};
    const auto distance = [](size_t a, size_t b) { return std::max(a, b) - std::min(a, b); };
    const size_t steps =
        std::max({distance(dot_x(from.x), dot_x(to.x)), distance(dot_y(from.y), dot_y(to.y)), size_t{1}});
    for (size_t step = 0; step <= steps; ++step) {
      const double part = static_cast<double>(step) / static_cast<double>(steps);
      const size_t x = dot_x(std::lerp(from.x, to.x, part));
      const size_t y = dot_y(std::lerp(from.y, to.y, part));
      Cell& cell = cells_[y / 4 * columns_ + x / 2];
      cell = {static_cast<uint8_t>(cell.dots | kDots[x % 2][y % 4]), static_cast<uint8_t>(series)};
    }
  }

  const Chart& chart_;
  size_t columns_;
  size_t lines_;
  std::vector<Cell> cells_;
};

std::string legend_of(const Chart& chart, size_t width, const Style& style) {
  std::string legend;
  size_t used = 0;
  for (size_t i = 0; i < chart.series.size(); ++i) {
    const std::string name = clipped(chart.series[i]->name, width - 4);
    const bool wraps = used + display_width(name) + 4 > width;
    used = (wraps ? 0 : used) + display_width(name) + 4;
    legend += fmt::format("{}  {} {}", wraps ? "\n" : "", colored(style, kSeriesColors[i], kSeriesMarks[i]), name);
  }
  return legend + (chart.left_out ? fmt::format("\n  and {} smaller series\n", chart.left_out) : "\n");
}

}  // namespace

std::string draw_in_characters(const Chart& chart, size_t width, size_t height, const Style& style) {
  size_t margin = 0;
  for (const Axis::Tick& tick : chart.y.ticks) margin = std::max(margin, std::min(tick.label.size(), width / 3));
  const size_t steps = chart.y.ticks.size() - 1;
  const size_t lines = steps * std::max<size_t>(1, height / steps) + 1;
  const size_t columns = width - margin - 2;
  Canvas canvas(chart, columns, lines);
  // Dots lie over lines, and rare ones over common ones.
  std::vector<size_t> order(chart.series.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    return chart.series[i]->mark == Series::Mark::Dots ? chart.series[i]->size() : SIZE_MAX - chart.series.size() + i;
  });
  for (const size_t index : order) canvas.draw(index);

  std::string text = colored(style, "1", clipped(chart.title, width)) + '\n';
  if (chart.series.size() > 1 || chart.series[0]->name != chart.title) text += legend_of(chart, width, style);
  for (size_t line = 0; line < lines; ++line) {
    const auto tick =
        std::ranges::find(chart.y.ticks, line, [&](const Axis::Tick& each) { return canvas.line_of(each.at); });
    const bool has_tick = tick != chart.y.ticks.end();
    text += fmt::format("{} {}{}\n", padded(has_tick ? clipped(tick->label, margin) : "", margin, true),
                        has_tick ? "┤" : "│", canvas.text_of(line, style));
  }
  std::string rule = std::string(margin + 1, ' ') + "└";
  std::string labels;
  auto tick = chart.x.ticks.begin();
  for (size_t column = 0; column < columns; ++column) {
    const bool has_tick = tick != chart.x.ticks.end() && canvas.column_of(tick->at) <= column;
    rule += has_tick ? "┬" : "─";
    if (!has_tick) continue;
    const std::string& label = tick++->label;
    const size_t centre = margin + 2 + column;
    const size_t start = std::min(centre - std::min(centre, label.size() / 2), width - std::min(width, label.size()));
    if (labels.empty() || start > labels.size()) labels = padded(labels, start, false) + label;
  }
  const std::string title = clipped(chart.x.title, width);
  return text + rule + '\n' + labels + '\n' +
         padded(title, std::min(width, margin + 2 + (columns + display_width(title)) / 2), true) + '\n';
}

}  // namespace tq
