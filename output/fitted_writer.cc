// `fit`: merges the rows of a time series until they are few enough to read. Counts are added, and rates averaged.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <utility>

#include "output/readable_text.h"
#include "output/writers.h"

namespace tq {
namespace {

// For each column; null while every value has been.
using Sums = std::vector<std::optional<double>>;

void add_to(std::optional<double>& sum, std::optional<double> amount) {
  if (amount) sum = sum.value_or(0) + *amount;
}

class FittedWriter final : public ResultWriter {
 public:
  FittedWriter(const Presentation& presentation, ByteWriter& out)
      : shown_(presentation),
        out_(out),
        step_(std::exchange(shown_.view.fitted_step, 0)),
        width_(step_),
        most_(presentation.style.format == Format::Table ? 60 : 400) {}

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      const int64_t time = columns[0].as<int64_t>()[row];
      first_ = std::min(first_, time);
      last_ = std::max(last_, time);
      while (last_ / width_ - first_ / width_ >= most_) widen();
      Sums& sums = sums_[width_ == step_ ? time : start_of(time)];
      sums.resize(shown_.schema.size());
      for (size_t i = 1; i < sums.size(); ++i) {
        if (!columns[i].nulls[row]) add_to(sums[i], amount_of(columns[i], row));
      }
    }
  }

  void finish() override {
    if (width_ != step_) {
      shown_.note = fmt::format("Each {} covers {}.", shown_.style.format == Format::Table ? "row" : "point",
                                readable_duration(static_cast<double>(width_)));
    }
    const std::unique_ptr<ResultWriter> writer = make_row_writer(shown_, out_);
    std::vector<ColumnBuffer> buffers;
    for (const Field& field : shown_.schema) buffers.emplace_back(field.type);
    // A gap of over a million windows is not filled by the query.
    for (Int128 start = start_of(first_); width_ != step_ && start < last_; start += width_)
      sums_[static_cast<int64_t>(start)].resize(buffers.size(), 0);
    for (const auto& [start, sums] : sums_) {
      const Int128 covered = std::min(Int128{start} + width_, Int128{last_} + step_) - std::max(start, first_);
      buffers[0].set(0, start);
      for (size_t i = 1; i < sums.size(); ++i) {
        const double sum = sums[i].value_or(0);
        const bool is_rate =
            shown_.schema[i].name.ends_with("per_second") || shown_.schema[i].look.unit == Unit::BitRate;
        const double value = is_rate ? sum * static_cast<double>(step_) / static_cast<double>(covered) : sum;
        shown_.schema[i].type->kind == Kind::Float ? buffers[i].set(0, value)
                                                   : buffers[i].set(0, int64_t{std::llround(value)});
        if (!sums[i]) buffers[i].set_null(0);
      }
      std::vector<Column> columns;
      for (ColumnBuffer& buffer : buffers) columns.push_back(buffer.view());
      writer->write(columns, first_rows(1));
    }
    writer->finish();
  }

 private:
  int64_t start_of(int64_t time) const {
    return static_cast<int64_t>(std::max<Int128>(INT64_MIN, time - (Int128{time % width_} + width_) % width_));
  }

  // Each width divides the next, so a merged row is never split.
  void widen() {
    int64_t wider = 2 * width_;
    for (const int64_t seconds : {86400, 43200, 21600, 3600, 1800, 600, 300, 60, 30, 10, 5, 1}) {
      if (seconds * kSecond > width_ && seconds * kSecond % width_ == 0) wider = seconds * kSecond;
    }
    width_ = wider;
    for (const auto& [start, sums] : std::exchange(sums_, {})) {
      Sums& merged = sums_[start_of(start)];
      merged.resize(sums.size());
      for (size_t i = 0; i < sums.size(); ++i) add_to(merged[i], sums[i]);
    }
  }

  Presentation shown_;
  ByteWriter& out_;
  const int64_t step_;
  int64_t width_;
  const Int128 most_;
  int64_t first_ = INT64_MAX;
  int64_t last_ = INT64_MIN;
  std::map<int64_t, Sums> sums_;
};

}  // namespace

bool can_fit(const Presentation& presentation) {
  const Schema& schema = presentation.schema;
  const auto adds_up = [](const Field& field) {
    return field.type->kind == Kind::Int || field.type->kind == Kind::Float;
  };
  return presentation.view.fitted_step >= 1000 && !presentation.style.is_live && schema[0].type->kind == Kind::Time &&
         std::all_of(schema.begin() + 1, schema.end(), adds_up);
}

std::unique_ptr<ResultWriter> make_fitted_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<FittedWriter>(presentation, out);
}

}  // namespace tq
