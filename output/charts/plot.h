// What there is to draw of a result, in bounded memory: its first rows, and its time series.
//
// A result whose first column is a time is a time series: one for each amount, or, if it has labels that recur, one for
// each label. Any other result with several rows is a ranking or histogram, with a bar for each row.
#pragma once

#include <map>

#include "output/readable_text.h"

namespace tq {

// Amounts over time. When there are too many, neighbours give way to the highest of them, so peaks stay.
class Series {
 public:
  struct Point {
    int64_t time = 0;
    double amount = 0;
  };

  void add(Point point, size_t most_points);
  // The highest amount in each of `count` equal parts of [first, last]; NaN where there is none.
  std::vector<double> resampled(int64_t first, int64_t last, size_t count) const;
  double total() const { return total_; }

  std::string name;
  const Field* field = nullptr;

 private:
  std::vector<Point> points_;
  int shift_ = 0;  // times that agree above this many bits are neighbours
  double total_ = 0;
};

class Plot {
 public:
  struct Cell {
    std::string text;
    double amount = 0;  // NaN unless it is an amount or a time
  };
  using Cells = std::vector<Cell>;

  Plot(const Presentation& presentation, size_t most_rows);
  void add(std::span<const Column> columns, Rows rows);

  const std::vector<Cells>& rows() const { return rows_; }
  uint64_t row_count() const { return row_count_; }

  // Empty unless the result is a time series. Of labelled ones, the largest come first.
  std::vector<const Series*> series() const;
  bool has_labelled_series() const { return !label_columns_.empty(); }
  // As Series::resampled(), over the whole time, with at most one part for each step between times.
  std::vector<double> samples(const Series& series, size_t most) const;
  std::string first_time();
  std::string last_time();

  // The column that bars show: the one that the rows are ranked by, or else the first measure.
  std::optional<size_t> bar_column() const;
  // The columns that say what a row is about.
  std::string label_of(const Cells& row) const;

 private:
  void add_to_series(std::span<const Column> columns, Row row);
  std::string time_text(int64_t time);

  const Presentation& presentation_;
  ExactText exact_;
  size_t most_rows_;
  size_t most_points_ = 0;
  std::vector<size_t> label_columns_;
  std::vector<size_t> measure_columns_;
  std::vector<Cells> rows_;
  size_t held_bytes_ = 0;
  uint64_t row_count_ = 0;

  bool is_timed_ = false;
  std::map<std::string, Series> series_;
  int64_t first_time_ = INT64_MAX;
  int64_t last_time_ = INT64_MIN;
  int64_t previous_time_ = 0;
  uint64_t step_ = UINT64_MAX;  // the least between one row's time and the next
};

// Of the values that are not NaN, and zero.
std::pair<double, double> range_with_zero(std::span<const double> values);

}  // namespace tq
