// A result as a picture in a terminal: its charts, or else its rows with a bar each.
#include <fmt/core.h>

#include <cmath>

#include "output/charts/canvas.h"
#include "output/writers.h"
#include "types/escape.h"

namespace tq {
namespace {

constexpr const char* kGrowingBlocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
constexpr std::string_view kChartColor = "36";

std::string repeated(std::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

// Anything above the floor gets at least one eighth, so that it can be told from nothing.
size_t eighths_of(double amount, std::pair<double, double> range, size_t cells) {
  if (!std::isfinite(amount) || amount <= range.first) return 0;
  const double share = (amount - range.first) / (range.second - range.first);
  return std::max<size_t>(1, std::lround(share * 8 * static_cast<double>(cells)));
}

class ChartWriter final : public ResultWriter {
 public:
  ChartWriter(const Presentation& presentation, ByteWriter& out)
      : presentation_(presentation),
        out_(out),
        width_(std::max<size_t>(presentation.style.width ? presentation.style.width : 80, 40)) {
    plot_.emplace(presentation, kMostRows);
  }

  void write(std::span<const Column> columns, Rows rows) override { plot_->add(columns, rows); }

  // While the input goes on, each few rows are drawn as bars: a time series would need its end.
  void flush() override {
    if (!presentation_.style.is_live || plot_->row_count() == 0) return;
    draw_bars();
    plot_.emplace(presentation_, kMostRows);
    has_drawn_ = true;
  }

  void finish() override {
    out_.append(presentation_.note.empty() ? "" : presentation_.note + '\n');
    const std::vector<Chart> charts = plot_->charts(width_ / 16, 4);
    if (charts.empty()) return has_drawn_ && plot_->row_count() == 0 ? void() : draw_bars();
    for (const Chart& chart : charts) {
      if (&chart != charts.data()) out_.append("\n");
      out_.append(draw_in_characters(chart, width_,
                                     charts.size() > 2   ? 6
                                     : charts.size() > 1 ? 8
                                                         : 14,
                                     presentation_.style));
    }
  }

 private:
  static constexpr size_t kMostRows = 200;

  // The table, with a bar after each row.
  void draw_bars() {
    std::vector<Plot::Cells> rows = plot_->rows();
    Plot::Cells& names = *rows.emplace(rows.begin());
    for (const Field& field : presentation_.schema) names.push_back({escaped(field.name), NAN});
    std::vector<std::string> lines(rows.size());
    for (size_t i = 0; i < presentation_.schema.size(); ++i) {
      size_t width = 0;
      for (const Plot::Cells& row : rows) width = std::max(width, std::min(display_width(row[i].text), width_ / 2));
      for (size_t r = 0; r < rows.size(); ++r) {
        lines[r] += padded(clipped(rows[r][i].text, width), width, is_amount(presentation_.schema[i])) + "  ";
      }
    }
    if (const auto column = plot_->bar_column()) add_bars(rows, *column, lines);
    for (size_t r = presentation_.style.header ? 0 : 1; r < lines.size(); ++r) {
      lines[r].erase(lines[r].find_last_not_of(' ') + 1);
      out_.append((r == 0 ? colored(presentation_.style, "1", lines[r]) : lines[r]) + '\n');
    }
    if (const uint64_t more = plot_->row_count() - plot_->rows().size()) {
      out_.append(fmt::format("and {} more rows, which --format table shows\n", readable_count(more)));
    }
  }

  void add_bars(const std::vector<Plot::Cells>& rows, size_t column, std::vector<std::string>& lines) const {
    const size_t room = std::clamp<size_t>(width_ - std::min(width_, display_width(lines[0])), 10, 60);
    std::vector<double> amounts;
    for (const Plot::Cells& row : rows) amounts.push_back(row[column].amount);
    const auto range = range_with_zero(amounts);
    if (column + 1 < rows[0].size()) lines[0] += rows[0][column].text;
    for (size_t r = 1; r < rows.size(); ++r) {
      const size_t eighths = eighths_of(amounts[r], range, room);
      lines[r] += colored(presentation_.style, kChartColor, repeated("█", eighths / 8) + kGrowingBlocks[eighths % 8]);
    }
  }

  const Presentation& presentation_;
  ByteWriter& out_;
  size_t width_;
  std::optional<Plot> plot_;
  bool has_drawn_ = false;
};

}  // namespace

std::unique_ptr<ResultWriter> make_chart_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<ChartWriter>(presentation, out);
}

}  // namespace tq
