// One result as series of Prometheus: those of its last closed window, or of its latest preview.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "base/budget.h"
#include "types/gauges.h"
#include "types/sink.h"

namespace tq {

// The rows that are shown together. Their text is charged to the budget for as long as anyone holds it.
struct ShownSeries {
  explicit ShownSeries(Budget& budget) : budget(budget) {}
  ShownSeries(const ShownSeries&) = delete;
  ~ShownSeries() { budget.refund(charged); }

  Budget& budget;
  size_t charged = 0;
  std::string lines;
  size_t count = 0;
  uint64_t cut = 0;  // series that found no room, or whose labels an earlier row had
  int64_t time = 0;  // the start of the window, or the moment of the preview
};

class GaugeSink final : public Sink {
 public:
  static constexpr std::string_view kMetric = "tq_result";

  GaugeSink(const std::string& result, const Schema& schema, Gauges gauges, size_t most_series, Budget& budget);

  bool has_windows() const { return gauges_.start_column.has_value(); }
  void write(std::span<const Column> columns, Rows rows) override;
  void close_window(int64_t window_id) override;
  // Says that every row whose time has come by this clock has been written.
  void advance(int64_t clock);
  // Shows the rows that have been written since the last call.
  void end_preview(int64_t time);

  // Safe from any thread. It is null until there is something to show.
  std::shared_ptr<const ShownSeries> shown() const;

 private:
  struct Pending {
    std::shared_ptr<ShownSeries> series;
    std::unordered_set<uint64_t> label_hashes;
  };

  Pending& pending_for(int64_t id, int64_t time);
  void add_row(std::span<const Column> columns, Row row, Pending& pending);
  void show(std::map<int64_t, Pending>::iterator pending);

  const Gauges gauges_;
  const size_t most_series_;
  Budget& budget_;
  std::vector<std::string> label_names_;
  std::vector<std::string> line_starts_;  // for each value
  std::map<int64_t, Pending> pending_;    // by the window's id, or else by its start
  size_t pending_series_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const ShownSeries> shown_;
};

}  // namespace tq
