#include "output/charts/plot.h"

#include <cmath>

#include "types/escape.h"

namespace tq {
namespace {

constexpr size_t kMostSeriesPoints = 1024;
constexpr size_t kMostSeriesLabels = 64;
constexpr size_t kMostSeriesShown = 8;
constexpr size_t kFewestSeriesPoints = 16;
constexpr size_t kWidestPlotCell = 200;

// Numbers that name something rather than measure it.
bool is_identifier(const Field& field) {
  const std::string_view name = field.name;
  return field.type->is_integer() && (name.ends_with("port") || name.ends_with(".id") || name.ends_with("_id") ||
                                      name.ends_with("number") || name == "vci" || name == "vpi");
}

}  // namespace

void Series::add(Point point, size_t most_points) {
  total_ += point.amount;
  points_.push_back(point);
  if (points_.size() < 2 * most_points) return;
  while (true) {
    const auto bin = [this](const Point& each) { return each.time >> shift_; };
    std::ranges::sort(points_, {}, [&](const Point& each) { return std::pair(bin(each), -each.amount); });
    const auto share_bin = [&](const Point& a, const Point& b) { return bin(a) == bin(b); };
    points_.erase(std::unique(points_.begin(), points_.end(), share_bin), points_.end());
    if (points_.size() <= most_points) return;
    ++shift_;
  }
}

std::vector<double> Series::resampled(int64_t first, int64_t last, size_t count) const {
  std::vector<double> samples(count, NAN);
  const Int128 span = std::max<Int128>(Int128{last} - first, 1);
  for (const Point& point : points_) {
    double& sample = samples[static_cast<size_t>(((Int128{point.time} - first) * (count - 1) + span / 2) / span)];
    sample = std::fmax(sample, point.amount);
  }
  return samples;
}

Plot::Plot(const Presentation& presentation, size_t most_rows)
    : presentation_(presentation), exact_(presentation.style), most_rows_(most_rows) {
  const Schema& schema = presentation.schema;
  is_timed_ = !schema.empty() && schema[0].type->kind == Kind::Time;
  for (size_t i = is_timed_; i < schema.size(); ++i) {
    // The first column of a histogram is its bin.
    const bool is_measure = is_amount(schema[i]) && !is_identifier(schema[i]) && (i > 0 || schema.size() == 1);
    if (is_measure) measure_columns_.push_back(i);
    if (!is_measure && measure_columns_.empty()) label_columns_.push_back(i);
  }
  is_timed_ &= !measure_columns_.empty();
  // Half of the memory is for the series, each of which grows to twice its points before it is thinned.
  const size_t series = has_labelled_series() ? kMostSeriesLabels : std::max<size_t>(measure_columns_.size(), 1);
  most_points_ = std::bit_floor(std::clamp(presentation.memory / 2 / series / (2 * sizeof(Series::Point)),
                                           kFewestSeriesPoints, kMostSeriesPoints));
}

void Plot::add(std::span<const Column> columns, Rows rows) {
  for (const Row row : rows) {
    if (is_timed_ && !columns[0].nulls[row]) add_to_series(columns, row);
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
  const int64_t time = columns[0].as<int64_t>()[row];
  if (row_count_ > 0 && time > previous_time_) step_ = std::min(step_, static_cast<uint64_t>(time) - previous_time_);
  previous_time_ = time;
  first_time_ = std::min(first_time_, time);
  last_time_ = std::max(last_time_, time);

  std::string label;
  for (const size_t i : label_columns_) {
    label += (label.empty() ? "" : " ") + clipped(readable_cell(presentation_.schema[i], columns[i], row, exact_), 60);
  }
  for (const size_t i : has_labelled_series() ? std::span(measure_columns_).last(1) : std::span(measure_columns_)) {
    if (columns[i].nulls[row] || !std::isfinite(amount_of(columns[i], row))) continue;
    Series& series = series_[has_labelled_series() ? label : presentation_.schema[i].name];
    series.field = &presentation_.schema[i];
    if (series.name.empty()) series.name = has_labelled_series() ? label : escaped(series.field->name);
    series.add({time, amount_of(columns[i], row)}, most_points_);
  }
  if (series_.size() > kMostSeriesLabels) {
    is_timed_ = false;
    series_.clear();
  }
}

std::vector<const Series*> Plot::series() const {
  std::vector<const Series*> shown;
  if (first_time_ >= last_time_ || (has_labelled_series() && row_count_ < 2 * series_.size())) return shown;
  for (const auto& [name, series] : series_) shown.push_back(&series);
  if (has_labelled_series()) {
    std::ranges::stable_sort(shown, std::greater(), &Series::total);
  } else {
    std::ranges::sort(shown, {}, &Series::field);
  }
  shown.resize(std::min(shown.size(), kMostSeriesShown));
  return shown;
}

std::vector<double> Plot::samples(const Series& series, size_t most) const {
  const uint64_t steps = (static_cast<uint64_t>(last_time_) - first_time_) / step_;
  return series.resampled(first_time_, last_time_, std::clamp<uint64_t>(steps, 1, most - 1) + 1);
}

std::string Plot::time_text(int64_t time) {
  std::string text;
  exact_.append(type_of(Kind::Time), &time, text);
  return without_trailing_zeros(text);
}

std::string Plot::first_time() { return time_text(first_time_); }
std::string Plot::last_time() { return time_text(last_time_); }

std::optional<size_t> Plot::bar_column() const {
  if (rows_.size() < 2 || measure_columns_.empty()) return {};
  const auto falls = [this](size_t i) {
    return rows_.front()[i].amount > rows_.back()[i].amount &&
           std::ranges::is_sorted(rows_, std::greater(), [i](const Cells& row) { return row[i].amount; });
  };
  const auto ranked = std::ranges::find_if(measure_columns_, falls);
  const auto ranked_size = std::ranges::find_if(
      measure_columns_, [&](size_t i) { return presentation_.schema[i].unit == Unit::Bytes && falls(i); });
  if (ranked_size != measure_columns_.end()) return *ranked_size;
  return ranked != measure_columns_.end() ? *ranked : measure_columns_.front();
}

std::string Plot::label_of(const Cells& row) const {
  std::string label;
  for (const size_t i : label_columns_) label += (label.empty() ? "" : " ") + row[i].text;
  return label_columns_.empty() ? row[0].text : label;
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
