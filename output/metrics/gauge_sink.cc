#include "output/metrics/gauge_sink.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "base/hash.h"
#include "base/saturate.h"
#include "output/metrics/exposition.h"
#include "types/text.h"

namespace tq {
namespace {

// On average, so that long labels cannot take memory without bound.
constexpr size_t kMostBytesOfASeries = 512;
constexpr size_t kLeastSeriesRoom = 64 << 10;
// Rows of several windows can wait at once, when windows overlap or are very short.
constexpr size_t kMostPendingWindows = 4;

// Times and durations are in seconds.
std::string sample_text(const Column& column, Row row) {
  const Kind kind = column.type->kind;
  if (kind == Kind::Bool) return column.as<bool>()[row] ? "1" : "0";
  if (kind == Kind::Time || kind == Kind::Duration)
    return fmt::format("{}", static_cast<double>(column.as<int64_t>()[row]) / kSecond);
  if (kind == Kind::Int) return std::to_string(column.as<int64_t>()[row]);
  if (kind != Kind::Float) return std::to_string(column.as<uint64_t>()[row]);
  const double number = column.as<double>()[row];
  return std::isnan(number) ? "NaN" : !std::isinf(number) ? fmt::format("{}", number) : number > 0 ? "+Inf" : "-Inf";
}

}  // namespace

GaugeSink::GaugeSink(const std::string& result, const Schema& schema, Gauges gauges, size_t most_series, Budget& budget)
    : gauges_(std::move(gauges)), most_series_(most_series), budget_(budget) {
  for (const size_t column : gauges_.labels) {
    std::string name = label_name_of(schema[column].name);
    while (std::ranges::count(label_names_, name)) name += '_';
    label_names_.push_back(std::move(name));
  }
  for (const size_t column : gauges_.values) {
    line_starts_.push_back(
        fmt::format("{}{{{},{}", kMetric, metric_label("result", result), metric_label("column", schema[column].name)));
  }
}

GaugeSink::Pending& GaugeSink::pending_for(int64_t id, int64_t time) {
  Pending& pending = pending_[id];
  if (!pending.series) pending.series = std::make_shared<ShownSeries>(budget_);
  pending.series->time = time;
  return pending;
}

void GaugeSink::write(std::span<const Column> columns, Rows rows) {
  for (const Row row : rows) {
    const int64_t start = gauges_.start_column ? columns[*gauges_.start_column].as<int64_t>()[row] : 0;
    const int64_t id = gauges_.window_column ? columns[*gauges_.window_column].as<int64_t>()[row] : start;
    add_row(columns, row, pending_for(id, start));
  }
}

// A row is shown with all its numbers, or not at all. A null has no series.
void GaugeSink::add_row(std::span<const Column> columns, Row row, Pending& pending) {
  ShownSeries& series = *pending.series;
  const size_t count = std::ranges::count_if(gauges_.values, [&](size_t i) { return !columns[i].nulls[row]; });
  const bool has_room = series.count + count <= most_series_ &&
                        pending_series_ + count <= kMostPendingWindows * most_series_ &&
                        series.lines.size() < std::max(most_series_ * kMostBytesOfASeries, kLeastSeriesRoom);
  std::string labels;
  for (size_t i = 0; has_room && i < label_names_.size(); ++i) {
    const Column& column = columns[gauges_.labels[i]];
    std::string text;
    if (!column.nulls[row]) append_text(column.type, column.cell(row), text);
    labels += ',' + metric_label(label_names_[i], text);
  }
  if (count == 0 || !has_room || !pending.label_hashes.insert(hash_bytes(Bytes::of(labels), run_seed())).second) {
    series.cut += count;
    return;
  }
  for (size_t i = 0; i < line_starts_.size(); ++i) {
    const Column& column = columns[gauges_.values[i]];
    if (!column.nulls[row])
      series.lines += fmt::format("{}{}}} {}\n", line_starts_[i], labels, sample_text(column, row));
  }
  series.count += count;
  pending_series_ += count;
  budget_.charge_planned(series.lines.capacity() - std::exchange(series.charged, series.lines.capacity()));
}

void GaugeSink::show(std::map<int64_t, Pending>::iterator pending) {
  pending_series_ -= pending->second.series->count;
  const std::lock_guard lock(mutex_);
  shown_ = std::move(pending->second.series);
  pending_.erase(pending);
}

void GaugeSink::close_window(int64_t window_id) {
  if (!gauges_.window_column) return;
  // A window that closes with no rows replaces the last one too. If it has no fixed step, its start is not known.
  if (!pending_.contains(window_id) && gauges_.step == 0) pending_for(window_id, 0);
  if (const auto closed = pending_.find(window_id); closed != pending_.end()) show(closed);
}

void GaugeSink::advance(int64_t clock) {
  if (gauges_.step == 0 || clock == kLongAgo) return;
  const int64_t last_closed = floor_to(saturated_subtract(clock, gauges_.lag) - 1, gauges_.step);
  while (!gauges_.window_column && !pending_.empty() && pending_.begin()->first <= last_closed) show(pending_.begin());
  // A window in which no record fell is never opened, so only the clock tells that it has passed.
  const std::lock_guard lock(mutex_);
  if (shown_ && shown_->time >= last_closed) return;
  const auto empty = std::make_shared<ShownSeries>(budget_);
  empty->time = last_closed;
  if (shown_) shown_ = empty;
}

void GaugeSink::end_preview(int64_t time) {
  pending_for(0, time);
  show(pending_.begin());
}

std::shared_ptr<const ShownSeries> GaugeSink::shown() const {
  const std::lock_guard lock(mutex_);
  return shown_;
}

}  // namespace tq
