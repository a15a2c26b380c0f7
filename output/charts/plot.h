// What there is to draw of a result, in bounded memory: its first rows, and its series.
//
// A result whose first column is a time has a series for each amount and label. One with many rows whose first two
// columns are amounts is a scatter plot. Any other with several rows is a ranking or histogram, with a bar for each.
#pragma once

#include <map>

#include "output/charts/axis.h"
#include "output/readable_text.h"

namespace tq {

// When there are too many points, neighbours give way to the highest of them, so peaks and outliers stay.
class Series {
 public:
  enum class Mark : uint8_t { Line, Steps, Dots };
  struct Point {
    double x = 0;
    double y = 0;
  };

  void add(Point point, size_t most_points);
  // Ordered by `x`.
  std::vector<Point> points() const;
  size_t size() const { return points_.size(); }

  std::string name;
  const Field* field = nullptr;
  Mark mark = Mark::Line;
  double total = 0;
  double grain = 0;  // points that were nearer in `x` may have been merged

 private:
  std::vector<Point> points_;
};

// Series that share their axes.
struct Chart {
  // Whether a series' line goes from one point to the next. A missing window leaves a gap.
  bool joins(const Series& one, Series::Point from, Series::Point to) const {
    return one.mark == Series::Mark::Steps ||
           (one.mark == Series::Mark::Line && to.x - from.x <= 1.5 * step + 2 * one.grain);
  }

  std::string title;
  std::vector<const Series*> series;
  size_t left_out = 0;  // smaller series
  double step = 0;
  Axis x;
  Axis y;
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

  // Empty unless the result is a time series or a scatter plot.
  std::vector<Chart> charts(size_t x_steps, size_t y_steps) const;
  // Whether those, or else its bars, show all of its columns.
  bool charts_show_all() const;
  bool bars_show_all() const { return measure_columns_.size() == 1 && !has_other_columns(); }
  std::string x_text(double x);

  // The column that bars show: the one that the rows are ranked by, or else the first measure.
  std::optional<size_t> bar_column() const;
  // The columns that say what a row is about.
  std::string label_of(const Cells& row) const;

 private:
  void add_to_series(std::span<const Column> columns, Row row);
  bool has_other_columns() const;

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
  bool has_series_ = false;
  std::map<std::pair<size_t, std::string>, Series> series_;  // by column and label
  std::optional<int64_t> origin_;
  int64_t first_time_ = INT64_MAX;
  int64_t last_time_ = INT64_MIN;
  double previous_x_ = 0;
  double step_ = 1e30;  // the least between one row's time and the next
};

// Of the values that are not NaN, and zero.
std::pair<double, double> range_with_zero(std::span<const double> values);

}  // namespace tq
