// What --metrics serves: the run's own counters, and its results.
//
// A scrape reads text that the run has finished with, so no reader can hold the run up. Only running totals are made on
// demand, at the run's next pause, and never so often that they take more than a tenth of its time.
#pragma once

#include <condition_variable>
#include <deque>

#include "capture/live/live_source.h"
#include "engine/tq.h"
#include "executor/execute.h"
#include "output/metrics/gauge_sink.h"
#include "output/metrics/scrape_server.h"
#include "plan/outline.h"

namespace tq {

struct MetricsContext {
  const RunOptions& options;
  const LiveStatus& status;
  size_t memory_limit = 0;
  Budget& budget;
  Report& counts;
  std::function<RunReport()> report;
};

class Metrics {
 public:
  // Starts to serve. `sinks` are those of the results. Throws RunError.
  Metrics(const std::vector<Result>& results, std::span<Sink* const> sinks, MetricsContext context);
  ~Metrics();

  // They take the place of the results' own sinks, and pass every row on to those.
  std::span<Sink* const> sinks() const { return sinks_; }
  void on_pause(Pause& pause, int64_t clock);

 private:
  class Tee;

  void await_totals();
  ScrapeServer::Page page();

  MetricsContext context_;
  std::vector<std::unique_ptr<Tee>> tees_;
  std::vector<Sink*> sinks_;
  std::vector<Sink*> totals_;  // for each result: the sink of its previews, or null
  bool has_totals_ = false;

  std::mutex mutex_;
  std::condition_variable refreshed_;
  bool wants_totals_ = false;
  bool has_ended_ = false;
  std::chrono::steady_clock::time_point next_totals_;  // until then, scrapes get the last ones

  std::optional<ScrapeServer> server_;  // last, as its thread uses all the rest
};

}  // namespace tq
