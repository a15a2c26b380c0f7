#include "output/charts/plot.h"

#include <cmath>

#include "types/escape.h"

namespace tq {
namespace {

constexpr size_t kMostSeriesPoints = 1500;
constexpr size_t kMostSeries = 64;
constexpr size_t kMostRowsAsBars = 30;
constexpr size_t kMostSeriesShown = 8;
constexpr size_t kFewestSeriesPoints = 16;
constexpr size_t kWidestPlotCell = 400;

// Numbers that name something rather than measure it.
bool is_identifier(const Field& field) {
  const std::string_view name = field.name;
  return field.type->is_integer() && (name.ends_with("port") || name.ends_with(".id") || name.ends_with("_id") ||
                                      name.ends_with("number") || name == "vci" || name == "vpi");
}

bool is_plottable(const Field& field) {
  return is_amount(field) && !is_identifier(field) && field.look.bin_width.is_null();
}

}  // namespace

void Series::add(Point point, size_t most_points) {
  total += point.y;
  points_.push_back(point);
  if (points_.size() < 2 * most_points) return;
  const auto [left, right] = std::ranges::minmax(points_, {}, &Point::x);
  const auto [bottom, top] = std::ranges::minmax(points_, {}, &Point::y);
  for (auto cells = static_cast<double>(most_points - 1); points_.size() > most_points; cells *= 0.8) {
    grain = (right.x / 2 - left.x / 2) / cells * 2;
    const double height = mark == Mark::Dots ? (top.y / 2 - bottom.y / 2) / cells * 4 : 0;
    const auto cell_of = [&, from = Point{left.x, bottom.y}](const Point& each) {
      const auto index = [](double value, double low, double size) {
        return size > 0 && std::isfinite(size) ? std::floor(value / size - low / size) : 0;
      };
      return std::pair(index(each.x, from.x, grain), index(each.y, from.y, height));
    };
    std::ranges::sort(points_, {}, [&](const Point& each) { return std::pair(cell_of(each), -each.y); });
    const auto share_cell = [&](const Point& a, const Point& b) { return cell_of(a) == cell_of(b); };
    points_.erase(std::unique(points_.begin(), points_.end(), share_cell), points_.end());
  }
}

std::vector<Series::Point> Series::points() const {
  std::vector<Point> ordered = points_;
  std::ranges::stable_sort(ordered, {}, &Point::x);
  return ordered;
}

Plot::Plot(const Presentation& presentation, size_t most_rows)
    : presentation_(presentation), exact_(presentation.style), most_rows_(most_rows) {
  const Schema& schema = presentation.schema;
  is_timed_ = !schema.empty() && schema[0].type->kind == Kind::Time;
  for (size_t i = is_timed_; i < schema.size(); ++i) {
    // The first column of a histogram is its bin.
    const bool is_measure = is_plottable(schema[i]) && (i > 0 || schema.size() == 1);
    if (is_measure) measure_columns_.push_back(i);
    if (!is_measure && measure_columns_.empty()) label_columns_.push_back(i);
  }
  has_series_ = !measure_columns_.empty() && (is_timed_ || (is_plottable(schema[0]) && measure_columns_[0] == 1));
  // Half of the memory is for the series, each of which grows to twice its points before it is thinned.
  const size_t series =
      is_timed_ && !label_columns_.empty() ? kMostSeries : std::max<size_t>(measure_columns_.size(), 1);
  most_points_ = std::clamp(presentation.memory / 2 / series / (4 * sizeof(Series::Point)), kFewestSeriesPoints,
                            kMostSeriesPoints);
}

void Plot::add(std::span<const Column> columns, Rows rows) {
  for (const Row row : rows) {
    if (has_series_ && !columns[0].nulls[row]) add_to_series(columns, row);
    ++row_count_;
    if (rows_.size() >= most_rows_ || held_bytes_ > presentation_.memory / 2) continue;
    Cells& cells = rows_.emplace_back();
    cells.reserve(presentation_.schema.size());
    for (size_t i = 0; i < presentation_.schema.size(); ++i) {
      const Field& field = presentation_.schema[i];
      const bool has_amount = !columns[i].nulls[row] && (is_amount(field) || field.type->kind == Kind::Time);
      const std::string text = readable_cell(field, columns[i], row, exact_);
      cells.push_back({field.type->kind == Kind::Time ? without_trailing_zeros(text) : clipped(text, kWidestPlotCell),
                       has_amount ? amount_of(columns[i], row) : NAN});
      held_bytes_ += sizeof(Cell) + cells.back().text.capacity();
    }
  }
}

void Plot::add_to_series(std::span<const Column> columns, Row row) {
  double x = amount_of(columns[0], row);
  std::string label;
  if (is_timed_) {
    const int64_t time = columns[0].as<int64_t>()[row];
    origin_ = origin_.value_or(time);
    x = static_cast<double>(Int128{time} - *origin_);
    if (x > previous_x_) step_ = std::min(step_, x - previous_x_);
    previous_x_ = x;
    first_time_ = std::min(first_time_, time);
    last_time_ = std::max(last_time_, time);
    for (const size_t i : label_columns_)
      label +=
          (label.empty() ? "" : " ") + clipped(readable_cell(presentation_.schema[i], columns[i], row, exact_), 60);
  }
  for (const size_t i : measure_columns_) {
    if (columns[i].nulls[row] || !std::isfinite(amount_of(columns[i], row)) || !std::isfinite(x)) continue;
    Series& series = series_[{i, label}];
    if (!series.field) {
      series.field = &presentation_.schema[i];
      series.name = label.empty() ? escaped(series.field->name) : label;
      series.mark = !is_timed_                       ? Series::Mark::Dots
                    : series.field->look.is_level    ? Series::Mark::Steps
                    : presentation_.view.is_windowed ? Series::Mark::Line
                                                     : Series::Mark::Dots;
    }
    series.add({x, amount_of(columns[i], row)}, most_points_);
  }
  if (series_.size() > std::max(kMostSeries, measure_columns_.size())) {
    has_series_ = false;
    series_.clear();
  }
}

std::vector<Chart> Plot::charts(size_t x_steps, size_t y_steps) const {
  const bool is_labelled = is_timed_ && !label_columns_.empty();
  const bool has_enough = is_timed_
                              ? first_time_ < last_time_ && row_count_ * measure_columns_.size() >= 2 * series_.size()
                              : row_count_ > kMostRowsAsBars;
  std::vector<Chart> charts;
  if (!has_enough) return charts;
  for (const auto& [key, series] : series_) {
    const Field& field = *series.field;
    const auto shared = std::ranges::find_if(charts, [&](const Chart& chart) {
      const Field& other = *chart.series[0]->field;
      return is_labelled ? &other == &field
                         : other.type == field.type && other.look.unit == field.look.unit &&
                               chart.series.size() < kMostSeriesShown;
    });
    Chart& chart = shared == charts.end() ? charts.emplace_back() : *shared;
    if (!is_labelled || chart.title.empty()) chart.title += (chart.title.empty() ? "" : ", ") + escaped(field.name);
    chart.series.push_back(&series);
  }
  for (Chart& chart : charts) {
    if (is_labelled) std::ranges::stable_sort(chart.series, std::greater(), &Series::total);
    chart.left_out = chart.series.size() - std::min(chart.series.size(), kMostSeriesShown);
    chart.series.resize(chart.series.size() - chart.left_out);
    chart.step = step_;
    std::vector<double> xs;
    std::vector<double> ys;
    for (const Series* series : chart.series) {
      for (const auto [x, y] : series->points()) xs.push_back(x), ys.push_back(y);
    }
    const auto [bottom, top] = range_with_zero(ys);
    const auto [left, right] = range_with_zero(xs);
    chart.y = amount_axis(*chart.series[0]->field, bottom, top, y_steps);
    chart.x = is_timed_ ? time_axis(origin_.value_or(0), first_time_, last_time_, x_steps, presentation_.style)
                        : amount_axis(presentation_.schema[0], left, right, x_steps);
    if (!is_timed_) chart.x.title = escaped(presentation_.schema[0].name);
  }
  return charts;
}

bool Plot::has_other_columns() const {
  return is_timed_ + label_columns_.size() + measure_columns_.size() < presentation_.schema.size();
}

bool Plot::charts_show_all() const {
  const bool is_labelled = is_timed_ && !label_columns_.empty();
  return !has_other_columns() && (!is_labelled || (presentation_.view.is_windowed &&
                                                   series_.size() <= kMostSeriesShown * measure_columns_.size()));
}

std::string Plot::x_text(double x) {
  if (!is_timed_) return readable_amount(presentation_.schema[0], x);
  const auto time = static_cast<int64_t>(origin_.value_or(0) + static_cast<Int128>(x));
  std::string text;
  exact_.append(type_of(Kind::Time), &time, text);
  return without_trailing_zeros(text);
}

std::optional<size_t> Plot::bar_column() const {
  if (rows_.size() < 2 || measure_columns_.empty()) return {};
  const auto falls = [this](size_t i) {
    return rows_.front()[i].amount > rows_.back()[i].amount &&
           std::ranges::is_sorted(rows_, std::greater(), [i](const Cells& row) { return row[i].amount; });
  };
  const auto ranked = std::ranges::find_if(measure_columns_, falls);
  const auto ranked_size = std::ranges::find_if(
      measure_columns_, [&](size_t i) { return presentation_.schema[i].look.unit == Unit::Bytes && falls(i); });
  if (ranked_size != measure_columns_.end()) return *ranked_size;
  return ranked != measure_columns_.end() ? *ranked : measure_columns_.front();
}

std::string Plot::label_of(const Cells& row) const {
  std::string label;
  for (const size_t i : label_columns_) label += (label.empty() ? "" : " ") + row[i].text;
  return label_columns_.empty() ? row[0].text : is_timed_ ? row[0].text + " " + label : label;
}

std::pair<double, double> range_with_zero(std::span<const double> values) {
  double low = 0;
  double high = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high > low ? high : low + 1};
}

}  // namespace tq
