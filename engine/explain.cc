// `tq explain`: samples the input by running the query over more and more of its start, with the results thrown away.
#include "optimizer/explain.h"

#include "capture/input_paths.h"
#include "engine/compiled.h"
#include "engine/memory_plan.h"
#include "engine/option_values.h"
#include "engine/probe.h"

namespace tq {
namespace {

constexpr uint64_t kSmallestSample = 1 << 14;
constexpr uint64_t kLargestSample = 1 << 20;

class NoSink final : public Sink {
  void write(std::span<const Column> /*columns*/, Rows /*rows*/) override {}
};

RunReport run_unseen(const Query& query, RunOptions options, Profile& profile) {
  NoSink nowhere;
  Probe probe{std::vector<Sink*>(query.results().size(), &nowhere)};
  options.probe = &probe;
  Run run(query, std::move(options));
  run.execute();
  profile = std::move(probe.profile);
  return run.report();
}

Estimate sample_input(const Query& query, RunOptions options) {
  const uint64_t most = options.count.value_or(UINT64_MAX);
  options.warn = [](const std::string&) {};
  options.overflow = "spill";
  std::vector<Sample> samples;
  RunReport last;
  bool is_whole = false;
  for (uint64_t size = kSmallestSample; size <= kLargestSample && !is_whole; size *= 2) {
    options.count = std::min(size, most);
    Profile profile;
    const RunReport report = run_unseen(query, options, profile);
    // Once state is on disk, memory no longer shows how it grows.
    if (report.spilled_bytes && !samples.empty()) break;
    samples.push_back({static_cast<double>(report.packets), report.seconds, std::move(profile)});
    is_whole = report.packets < size;
    last = report;
  }
  const double scale =
      is_whole ? 1 : static_cast<double>(last.input_size) / static_cast<double>(std::max<uint64_t>(last.bytes_read, 1));
  const Graph& graph = *query.compiled().graph;
  const double total = std::min(static_cast<double>(last.packets) * scale, static_cast<double>(most));
  return estimate_run(graph, samples, total, samples.back().profile[graph.source].time_span);
}

}  // namespace

std::string explain(const Query& query, RunOptions options, bool analyzes) {
  const std::string format = std::exchange(options.format, "");
  const size_t choice =
      format.empty() || format == "table" ? 0 : choice_option("--format", format, {"text", "dot", "json"});
  const Outline& outline = query.compiled().outline();
  const MemoryPlan memory = plan_memory({.limit = options.memory,
                                         .threads = options.threads,
                                         .results = outline.results.size(),
                                         .query_memory = query.compiled().memory});
  Explanation explanation{memory.limit, memory.budget, peak_resident_memory() + memory.threads * (1 << 20)};
  const bool can_sample =
      !options.inputs.empty() && std::ranges::none_of(expand_input_paths(options.inputs), &InputPath::is_stream);
  if (!can_sample && !options.inputs.empty() && !analyzes) {
    throw UsageError("a pipe cannot be sampled\nhint: name a file, or give --analyze to read all of it");
  }
  if (analyzes && !(options.interfaces.empty() && options.listen.empty()) && !options.count &&
      options.duration.empty()) {
    throw UsageError("--analyze on an interface needs an end\nhint: give -c or --duration");
  }
  if (analyzes) {
    Profile profile;
    const RunReport report = run_unseen(query, options, profile);
    explanation.measured = {static_cast<double>(report.packets), report.seconds, report.peak_memory,
                            report.spilled_bytes, std::move(profile)};
  }
  if (can_sample) explanation.estimate = sample_input(query, options);
  explanation.filters_in_kernel = !options.interfaces.empty() && !kernel_filter_of(query.compiled(), options).empty();
  explanation.splitting = query.compiled().splitting;
  return explain(*query.compiled().graph, explanation, static_cast<ExplainFormat>(choice));
}

}  // namespace tq
