#include "engine/metrics.h"

#include <fmt/format.h>

#include "base/wall_clock.h"
#include "engine/memory_plan.h"
#include "output/metrics/exposition.h"

namespace tq {
namespace {

constexpr size_t kDefaultMostSeries = 10'000;
// A run that has not paused by then is stuck, and the scrape gets the last totals.
constexpr auto kLongestWaitForTotals = std::chrono::milliseconds(500);

double in_seconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / kSecond; }

std::string own_metrics(const MetricsContext& context) {
  const RunReport report = context.report();
  std::string text;
  const auto type_of_metric = [](std::string_view name) { return name.ends_with("_total") ? "counter" : "gauge"; };
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text += metric_header(name, type_of_metric(name), help) + fmt::format("{} {}\n", name, value);
  };
  const auto add_each = [&](std::string_view name, std::string_view label,
                            const std::map<std::string, uint64_t>& counts, std::string_view help) {
    text += metric_header(name, type_of_metric(name), help);
    for (const auto& [key, count] : counts) text += fmt::format("{}{{{}}} {}\n", name, metric_label(label, key), count);
  };
  add("tq_packets_total", report.packets, "Packets taken from the kernel.");
  add("tq_bytes_total", report.bytes, "Their length on the wire.");
  add_each("tq_dropped_packets_total", "by", {{"kernel", report.kernel_drops}, {"interface", report.interface_drops}},
           "Packets lost before tq could take them.");
  add_each("tq_undecoded_packets_total", "link_type", report.undecoded, "Packets of an unknown link type.");
  add("tq_late_packets_total", report.late, "Packets that came later than --lateness allows.");
  add("tq_clock_restarts_total", report.clock_restarts, "Times that the clock stepped back.");
  add("tq_incomplete_messages_total", report.incomplete_messages, "Messages that a packet held only part of.");
  add_each("tq_evicted_substreams_total", "operator", report.evicted, "Substreams closed early for lack of memory.");
  add_each("tq_dropped_records_total", "operator", report.dropped, "Records refused for lack of memory.");
  add_each("tq_flow_losses_total", "cause", report.flow_losses, "What could not be read of flow export.");
  add("tq_overflows_total", report.overflows, "Calculations that overflowed, and gave null.");
  add("tq_spilled_bytes_total", report.spilled_bytes, "State written to disk.");
  add("tq_table_reloads_total", report.table_reloads, "Files of tables that were read again.");
  add("tq_table_reload_failures_total", report.failed_table_reloads, "Files of tables that failed to be read again.");
  add("tq_resident_memory_bytes", resident_memory(), "Resident memory of the process.");
  add("tq_memory_limit_bytes", context.memory_limit, "The limit on it.");
  add("tq_state_memory_bytes", context.budget.used(), "Memory that state and buffers have taken.");
  add("tq_lag_seconds", in_seconds(std::max<int64_t>(wall_clock_now() - context.status.reached, 0)),
      "How long ago the packets arrived that tq is now taking.");
  add("tq_uptime_seconds", report.seconds, "Time since the run began.");
  return text;
}

}  // namespace

// Passes a result's rows on without the columns that only its gauges need.
class Metrics::Tee final : public Sink {
 public:
  Tee(const Result& result, Sink& next) : result(result), next_(next) {}

  void write(std::span<const Column> columns, Rows written) override {
    if (!is_previewed_) rows += written.size();
    if (gauges && gauges->has_windows()) gauges->write(columns, written);
    next_.write(columns.first(result.schema.size() + result.path_keys.size() + result.has_window_id), written);
  }
  void close_window(int64_t window_id) override {
    if (gauges) gauges->close_window(window_id);
    if (result.has_window_id) next_.close_window(window_id);
  }
  void begin_preview() override {
    is_previewed_ = true;
    next_.begin_preview();
  }
  void flush() override { next_.flush(); }
  bool is_abandoned() const override { return next_.is_abandoned(); }

  const Result& result;
  std::unique_ptr<GaugeSink> gauges;
  std::atomic<uint64_t> rows = 0;

 private:
  Sink& next_;
  bool is_previewed_ = false;
};

Metrics::Metrics(const std::vector<Result>& results, std::span<Sink* const> sinks, MetricsContext context)
    : context_(std::move(context)) {
  const size_t shown = std::ranges::count_if(results, [](const Result& result) { return result.gauges.has_value(); });
  const size_t most = context_.options.most_series ? context_.options.most_series : kDefaultMostSeries;
  std::vector<std::string> only_counted;
  for (const Result& result : results) {
    Tee& tee = *tees_.emplace_back(std::make_unique<Tee>(result, *sinks[sinks_.size()]));
    sinks_.push_back(&tee);
    if (result.gauges)
      tee.gauges =
          std::make_unique<GaugeSink>(result.name, result.schema, *result.gauges, most / shown, context_.budget);
    if (!result.gauges && !result.is_packets()) only_counted.push_back('`' + result.name + '`');
    has_totals_ |=
        totals_.emplace_back(tee.gauges && !tee.gauges->has_windows() ? tee.gauges.get() : nullptr) != nullptr;
  }
  server_.emplace(context_.options.metrics, [this] { return page(); });
  if (only_counted.empty()) return;
  context_.counts.warn(
      fmt::format("--metrics only counts the rows of {}\nhint: a result has series if it ends in an `agg`, under a "
                  "window of time or with no window",
                  fmt::join(only_counted, ", ")));
}

Metrics::~Metrics() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  refreshed_.notify_all();
}

void Metrics::on_pause(Pause& pause, int64_t clock) {
  for (const auto& tee : tees_) {
    if (tee->gauges) tee->gauges->advance(clock);
  }
  std::unique_lock lock(mutex_);
  if (!wants_totals_) return;
  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  pause.preview_to(totals_);
  for (const auto& tee : tees_) {
    if (tee->gauges && !tee->gauges->has_windows()) tee->gauges->end_preview(wall_clock_now());
  }
  lock.lock();
  wants_totals_ = false;
  next_totals_ = start + 10 * (std::chrono::steady_clock::now() - start);
  refreshed_.notify_all();
}

void Metrics::await_totals() {
  std::unique_lock lock(mutex_);
  if (!has_totals_ || std::chrono::steady_clock::now() < next_totals_) return;
  wants_totals_ = true;
  refreshed_.wait_for(lock, kLongestWaitForTotals, [this] { return !wants_totals_ || has_ended_; });
}

ScrapeServer::Page Metrics::page() {
  await_totals();
  std::string rows = metric_header("tq_result_rows_total", "counter", "Rows that a result has written.");
  std::string cut = metric_header("tq_result_cut_series", "gauge", "Series of a result that this scrape lacks.");
  std::string times = metric_header("tq_result_timestamp_seconds", "gauge",
                                    "The start of the window shown, or when the totals were taken.");
  ScrapeServer::Page page{std::make_shared<std::string>(
      own_metrics(context_) + metric_header(GaugeSink::kMetric, "gauge", "A number in a row of a result."))};
  for (const auto& tee : tees_) {
    const std::string label = metric_label("result", tee->result.name);
    rows += fmt::format("tq_result_rows_total{{{}}} {}\n", label, tee->rows.load());
    const std::shared_ptr<const ShownSeries> series = tee->gauges ? tee->gauges->shown() : nullptr;
    if (tee->gauges) cut += fmt::format("tq_result_cut_series{{{}}} {}\n", label, series ? series->cut : 0);
    if (series && series->time)
      times += fmt::format("tq_result_timestamp_seconds{{{}}} {}\n", label, in_seconds(series->time));
    if (series) page.emplace_back(series, &series->lines);
  }
  page.push_back(std::make_shared<std::string>(rows + cut + times));
  return page;
}

}  // namespace tq
