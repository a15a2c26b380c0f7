// A run: it opens the input and the outputs, sizes the budget, and hands them to the executor.
#include <fmt/core.h>

#include <cstdio>

#include "base/spill_file.h"
#include "capture/live/live_source.h"
#include "connections/tls/key_source.h"
#include "engine/index_keys.h"
#include "engine/memory_plan.h"
#include "engine/metrics.h"
#include "engine/option_values.h"
#include "engine/outputs.h"
#include "engine/part_file.h"
#include "engine/probe.h"
#include "engine/released_plans.h"
#include "engine/table_reloader.h"
#include "engine/tunnel_watch.h"
#include "executor/execute.h"
#include "optimizer/memory_bounds.h"

namespace tq {
namespace {

// A `source_stream` statement gives the input if no option does.
RunOptions with_input(RunOptions options, const Input& input) {
  // From here on, a socket is one more interface.
  for (const std::string& url : options.listen) {
    if (!options.inputs.empty()) throw UsageError("give -r or --listen, not both");
    if (!url.starts_with(kListenScheme))
      throw UsageError(fmt::format("--listen {}: is not udp://ADDRESS:PORT\nhint: write udp://127.0.0.1:2055", url));
    options.interfaces.push_back(url);
  }
  if (!options.inputs.empty() && !options.interfaces.empty()) throw UsageError("give -r or -i, not both");
  if (options.inputs.empty() && options.interfaces.empty()) {
    if (!input.path.empty()) options.inputs = {input.path};
    if (!input.interface.empty()) options.interfaces = {input.interface};
    if (input.path.empty() && input.interface.empty() && !input.has_only_sources) {
      throw UsageError("no input\nhint: give -r FILE, -r - for stdin, or -i INTERFACE");
    }
  }
  if (!options.interfaces.empty() && !input.rows.empty())
    throw UsageError(
        "a `source` is merged with files, not with an interface\nhint: for a lookup in a live run, use a `table`");
  if (!options.interfaces.empty() && input.records) throw UsageError("--type is for files, not for an interface");
  if (options.interfaces.empty() && (options.snap_length || !options.capture_buffer.empty())) {
    throw UsageError("-s and -B are for live capture, with -i");
  }
  if (options.interfaces.empty() && (options.fanout || options.waits_for_interfaces))
    throw UsageError("--fanout and --wait are for live capture, with -i");
  if (options.temp_dir.empty()) options.temp_dir = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
  return options;
}

void check_metrics(const RunOptions& options, const Query::Compiled& query) {
  if (options.metrics.empty() && options.most_series) throw UsageError("--metrics-series needs --metrics");
  if (options.metrics.empty()) return;
  if (options.interfaces.empty()) throw UsageError("--metrics is for a live run, with -i or --listen");
  if (query.halves.stores) throw UsageError("--partial writes no results, so it takes no --metrics");
  if (!query.options.serves_metrics) throw UsageError("metrics need a query that was compiled with `serves_metrics`");
  if (options.overflow == "spill")
    throw UsageError(
        "--metrics cannot show the groups that --overflow spill keeps on disk\nhint: choose evict, drop or fail");
  metrics_address_of(options.metrics);
}

RetentionLimits retention_of(const RunOptions& options, const std::vector<Route>& routes) {
  RetentionLimits limits;
  if (!options.keep_for.empty()) limits.age = duration_option("--keep-for", options.keep_for);
  if (!options.keep_size.empty()) limits.size = size_option("--keep-size", options.keep_size);
  if (limits.age == 0 || limits.size == 0U) throw UsageError("--keep-for and --keep-size must be more than 0");
  if (limits.any() && (options.interfaces.empty() || std::ranges::none_of(routes, &Route::rotates))) {
    throw UsageError(
        "--keep-for and --keep-size are for the rotated files of a live run, and this run has none\n"
        "hint: give -i, and -o DIR --rotate 1h, or end the query with `window 1h | write \"{ts}.pcap\"`");
  }
  return limits;
}

Limits limits_of(const RunOptions& options, const Query::Compiled& query) {
  Limits limits{.filter = options.filter, .count = options.count, .lateness = query.lateness};
  if (!options.from.empty()) limits.range.from = time_option("--from", options.from, query.zone);
  if (!options.to.empty()) limits.range.to = time_option("--to", options.to, query.zone);
  if (!options.duration.empty()) limits.duration = duration_option("--duration", options.duration);
  if (limits.range.to < limits.range.from) throw UsageError("--to is earlier than --from");
  return limits;
}

ExecuteOptions execute_options_of(const RunOptions& options, const MemoryPlan& memory) {
  ExecuteOptions execute{.threads = memory.threads,
                         .lanes_per_thread = memory.lanes_per_thread,
                         .partitions = options.partitions,
                         .temp_dir = options.temp_dir};
  if (options.batch_size) execute.batch_size = std::min<size_t>(options.batch_size, kBatchCapacity);
  if (options.spill_after) execute.spill_after = options.spill_after;
  if (!options.overflow.empty()) {
    execute.overflow =
        static_cast<Overflow>(choice_option("--overflow", options.overflow, {"spill", "evict", "drop", "fail"}));
  } else if (!options.interfaces.empty()) {
    execute.overflow = Overflow::Evict;
  }
  return execute;
}

MemoryPlan memory_plan_of(const RunOptions& options, const Query& query, const std::vector<Route>& routes) {
  const auto gathers = [](const Route& route) {
    return route.path.empty() || route.presentation.style.format >= Format::Arrow;
  };
  return plan_memory(
      {.limit = options.memory,
       .threads = options.threads,
       .results = routes.size(),
       .query_memory = query.compiled().memory,
       .gathering_results = static_cast<size_t>(std::ranges::count_if(routes, gathers)),
       .compresses = !options.partial_file.empty() ||
                     std::ranges::any_of(routes, [](auto& route) { return route.path.ends_with(".zst"); }),
       .interfaces = options.interfaces.size(),
       .capture_ring = options.capture_buffer});
}

}  // namespace

class Run::State {
 public:
  State(Query query, RunOptions options)
      : query_(query_for_parts(std::move(query), options.inputs, accepted_)),
        options_(with_input(std::move(options), outline().input)),
        limits_(limits_of(options_, query_.compiled())),
        routes_(plan_routes(query_.compiled(), options_)),
        memory_(memory_plan_of(options_, query_, routes_)),
        execute_options_(execute_options_of(options_, memory_)),
        retention_limits_(retention_of(options_, routes_)) {
    check_metrics(options_, query_.compiled());
    report_.warn = options_.warn ? options_.warn : [](const std::string& message) {
      std::fprintf(stderr, "tq: warning: %s\n", message.c_str());
    };
    inputs_ = expand_input_paths(options_.inputs, report_.warn);
    for (const std::string& path : query_.compiled().paths) protected_files_.add(path);
    protected_files_.add(options_.keylog);
    for (const InputPath& input : inputs_) {
      protected_files_.add(input.path);
      input_size_ += input.size;
    }
    if (std::ranges::any_of(inputs_, &InputPath::is_stream)) input_size_ = 0;
    // A small input is read sooner than copies of the operators are made.
    constexpr uint64_t kSmallInput = 1 << 20;
    if (input_size_ > 0 && input_size_ < kSmallInput && !options_.partitions) execute_options_.partitions = 1;
    constexpr uint64_t kShortInput = 64 << 20;
    execute_options_.may_read_far_ahead = input_size_ >= kShortInput || options_.partitions;
    for (const Route& route : routes_) protected_files_.check(route.path);
    protected_files_.check(options_.partial_file);
  }

  void execute() {
    find_rows();
    Budget budget(memory_.budget);
    const SourceContext context{budget, report_, stop_, memory_.threads, memory_.lanes_per_thread};
    open_keys(budget);
    if (halves().stores) return store_states(context);
    const std::unique_ptr<PacketSource> source = halves().loads ? open_states(context) : open_source(context);
    if (options_.before_reading) options_.before_reading();
    warn_of_unread_exports(*source);
    if (is_live()) std::ranges::for_each(warn_of_endless_growth(*query_.compiled().graph), report_.warn);
    if (Probe* probe = options_.probe) {
      execute_options_.profile = &probe->profile;
      return tq::execute(*query_.compiled().graph, *source, probe->sinks, execute_options_, budget, report_);
    }
    Retention retention(retention_limits_, report_);
    Outputs outputs(routes_, {*source, protected_files_, budget, report_, memory_.output_buffer, memory_.gathered_rows,
                              [this] { return report(); }, options_, retention_limits_.any() ? &retention : nullptr});
    execute_options_.preview = is_live() && outputs.can_preview();
    std::optional<Metrics> metrics;
    if (!options_.metrics.empty()) {
      metrics.emplace(
          outline().results, outputs.sinks(),
          MetricsContext{options_, live_status_, memory_.limit, budget, report_, [this] { return report(); }});
    }
    const std::shared_ptr<TableReloader> reloader = start_reloading(budget);
    if (metrics || retention_limits_.any() || (reloader && reloader->has_files())) {
      execute_options_.on_pause = [&](Pause& pause, int64_t clock) {
        if (reloader) reloader->on_pause(pause);
        if (metrics) metrics->on_pause(pause, clock);
        retention.enforce();
      };
    }
    try {
      execute_watching(*source, metrics ? metrics->sinks() : outputs.sinks(), budget);
      note_interruption(*source);
    } catch (const Interrupted& stop) {
      report_.input_incomplete = true;
      report_.warn(fmt::format("{}: the rows that depend on it are missing", stop.what()));
    }
    outputs.finish();
    has_reader_left_ = outputs.has_reader_left();
  }

  void cancel() {
    is_cancelled_ = true;
    report_.is_abandoned = report_.has_input_ended.load();
    stop_.raise();
  }

  void reload_tables() {
    const std::lock_guard lock(reload_mutex_);
    if (!is_live() || !query_.compiled().replaceable) return report_.warn("this run cannot read its tables again");
    is_reload_due_ = !reloader_;
    if (reloader_) reloader_->read();
  }

  RunReport report() const {
    const auto [decrypted, partial, no_key, failed] = keys_.outcomes.counts();
    // A late datagram takes back the gap that it fills.
    std::map<std::string, uint64_t> flow_losses = report_.flow_losses.counts();
    std::erase_if(flow_losses, [](const auto& loss) { return loss.second == 0; });
    return {.packets = report_.packets,
            .bytes = report_.bytes,
            .kernel_drops = report_.kernel_drops,
            .interface_drops = report_.interface_drops,
            .undecoded = report_.undecoded.counts(),
            .late = report_.late,
            .clock_restarts = report_.clock_restarts,
            .incomplete_messages = report_.incomplete_messages,
            .evicted = report_.evicted.counts(),
            .dropped = report_.dropped.counts(),
            .overflows = report_.overflows,
            .skipped_bytes = report_.skipped_bytes,
            .spilled_bytes = report_.spilled_bytes,
            .bytes_read = report_.bytes_read,
            .peak_memory = peak_resident_memory(),
            .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(),
            .input_size = input_size_,
            .time_span = {earliest_, latest_},
            .is_live = is_live(),
            .is_input_incomplete = report_.input_incomplete,
            .has_reader_left = has_reader_left_,
            .is_mostly_tunnelled = tunnels_.are_mostly_tunnelled() && !live_status_.is_narrowed,
            .tls_decrypted = decrypted,
            .tls_partial = partial,
            .tls_no_key = no_key,
            .tls_failed = failed,
            .has_rows = has_rows_,
            .flow_losses = std::move(flow_losses),
            .passed_over = passed_over_,
            .is_filtered_in_kernel = live_status_.is_narrowed,
            .table_reloads = reloads_.read,
            .failed_table_reloads = reloads_.failed};
  }

  void check_output(const std::string& path) const {
    protected_files_.check(path);
    const bool is_taken = path == options_.partial_file || std::ranges::count(routes_, path, &Route::path);
    if (is_taken && path != "-" && !path.starts_with("/dev/")) throw UsageError(path + ": a result is written to it");
  }

 private:
  const Outline& outline() const { return query_.compiled().outline(); }
  bool is_live() const { return !options_.interfaces.empty(); }
  const Halves& halves() const { return query_.compiled().halves; }

  // Other threads can use the reloader for as long as the result is held. It is null if the run has none.
  std::shared_ptr<TableReloader> start_reloading(Budget& budget) {
    if (!is_live() || !query_.compiled().replaceable) return nullptr;
    const std::lock_guard lock(reload_mutex_);
    reloader_.emplace(query_.compiled(), options_, budget, report_, reloads_);
    if (is_reload_due_) reloader_->read();
    return {&*reloader_, [this](TableReloader*) {
              const std::lock_guard ending(reload_mutex_);
              reloader_.reset();
            }};
  }

  // Only now can the run wait to see what a pipe holds.
  void find_rows() {
    if (halves().loads || is_live()) return;
    PeekedStreams peeked;
    if (std::optional<Query> query = query_for_rows(query_, options_.inputs, peeked, stop_)) {
      query_ = std::move(*query);
      routes_ = plan_routes(query_.compiled(), options_);
      memory_ = memory_plan_of(options_, query_, routes_);
    }
    const Query::Compiled& query = query_.compiled();
    if (query.reads_rows && !options_.filter.empty())
      throw UsageError("-f tests packets, and the input is rows\nhint: use -Y");
    if (!query.reads_rows && (!query.options.column_types.empty() || !query.options.time_column.empty()))
      throw UsageError("--column and --time-column are for files of rows, and -r names none");
    has_rows_ = !outline().input.rows.empty();
    for (const RowInput& rows : outline().input.rows) {
      const size_t first = rows.path.empty() ? 0 : inputs_.size();
      if (!rows.path.empty())
        std::ranges::copy(expand_input_paths({rows.path}, report_.warn), std::back_inserter(inputs_));
      for (InputPath& input : std::span(inputs_).subspan(first)) input.rows = &rows;
    }
    for (InputPath& input : inputs_) {
      if (const auto found = peeked.find(input.path); found != peeked.end()) input.peeked = found->second;
    }
  }

  void execute_watching(Source& source, std::span<Sink* const> sinks, Budget& budget) {
    TunnelWatch watch(source, tunnels_);
    tq::execute(*query_.compiled().graph, query_.compiled().reads_outer_endpoints ? watch : source, sinks,
                execute_options_, budget, report_);
    if (!keys_.path.empty() && !keys_.has_reader) {
      report_.warn(
          "the key log was not used, as the query reads nothing that is decrypted\n"
          "hint: start the query with `messages`, or give --before messages");
    }
  }

  // Without --type, only an IPFIX file has raw records.
  void warn_of_unread_exports(const PacketSource& source) const {
    const auto reads_exports = [](const auto& node) {
      const TrackSpec* track = node->template as<TrackSpec>();
      return track && (track->kind->name == "flows" || track->kind->name == "sampled_packets");
    };
    if (outline().input.records || std::ranges::any_of(query_.compiled().graph->nodes, reads_exports)) return;
    for (const Origin& origin : source.first_origins()) {
      if (origin.link_type == kLinkRawRecord)
        report_.warn(origin.file + ": holds IPFIX messages, not packets\nhint: start the query with `flows`");
    }
  }

  void open_keys(Budget& budget) {
    execute_options_.keys = &keys_;
    keys_.is_live = is_live();
    keys_.may_grow = is_live() || std::ranges::any_of(inputs_, &InputPath::is_stream);
    if (options_.keylog.empty()) return;
    keys_.open(options_.keylog, budget.limit() / 4);
    budget.charge(keys_.text.capacity(), "the key log");
  }

  void note_interruption(const PacketSource& source) {
    if (is_cancelled_ && source.was_cut_off()) {
      report_.input_incomplete = true;
      report_.warn("interrupted: the results cover only the packets read so far");
    }
  }

  std::unique_ptr<LeafSource> open_states(const SourceContext& context) const {
    std::ranges::for_each(accepted_.warnings, report_.warn);
    return open_parts(inputs_, accepted_.fingerprints, halves().stores, context);
  }

  void store_states(const SourceContext& context) {
    std::string name = options_.filter;
    const bool is_piped = !options_.input_names.empty() && std::ranges::any_of(inputs_, &InputPath::is_stream);
    for (const InputPath& input : is_piped ? expand_input_paths(options_.input_names) : inputs_)
      name += '\n' + input.path;
    for (const std::string& interface : options_.interfaces) name += '\n' + interface;
    const std::unique_ptr<LeafSource> source =
        halves().loads ? open_states(context) : as_leaf(open_source(context), name, halves().share.value_or(Share{}));
    if (options_.before_reading) options_.before_reading();
    PartWriter writer(options_.partial_file, outline().results.size());
    execute_watching(*source, writer.sinks(), context.budget);
    note_interruption(*source);
    const std::vector<PartLeaf> leaves = source->leaves();
    writer.finish(query_.compiled().fingerprint.value(), leaves, report());
    earliest_ = std::ranges::min(leaves, {}, &PartLeaf::earliest).earliest;
    latest_ = std::ranges::max(leaves, {}, &PartLeaf::latest).latest;
  }

  std::unique_ptr<PacketSource> open_source(const SourceContext& context) {
    const Input& input = outline().input;
    if (!is_live()) {
      FileOptions files{inputs_, input.records, {input.from, input.to}, options_.temp_dir};
      // A partial state records the times of all the packets of its input.
      if (input.search && !halves().stores)
        files.search.emplace(IndexSearch{*input.search, decoding_signature, passed_over_});
      auto source = open_files(std::move(files), limits_, context);
      if (!options_.user.empty()) become_user(options_.user);
      return source;
    }
    return open_interfaces({.names = options_.interfaces,
                            .snap_length = options_.snap_length ? options_.snap_length : input.snap_length,
                            .ring_size = memory_.capture_ring,
                            .promiscuous = options_.promiscuous,
                            .user = options_.user,
                            .fanout = options_.fanout,
                            .waits = options_.waits_for_interfaces,
                            .needed = kernel_filter_of(query_.compiled(), options_),
                            .status = live_status_},
                           limits_, context);
  }

  ProtectedFiles protected_files_;
  AcceptedParts accepted_;
  Query query_;
  RunOptions options_;
  Limits limits_;
  std::vector<Route> routes_;
  MemoryPlan memory_;
  ExecuteOptions execute_options_;
  RetentionLimits retention_limits_;
  LiveStatus live_status_;
  std::mutex reload_mutex_;
  std::optional<TableReloader> reloader_;
  bool is_reload_due_ = false;  // it was asked for before the run began
  ReloadCounts reloads_;
  std::vector<InputPath> inputs_;
  uint64_t input_size_ = 0;
  Report report_;
  KeySource keys_;
  TunnelWatch::Counts tunnels_;
  StopSignal stop_;
  std::atomic<int64_t> earliest_ = 0;
  std::atomic<int64_t> latest_ = 0;
  std::atomic<uint64_t> passed_over_ = 0;
  std::atomic<bool> has_rows_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> has_reader_left_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

Run::Run(Query query, RunOptions options) : state_(std::make_unique<State>(std::move(query), std::move(options))) {}
Run::~Run() = default;

void Run::execute() { state_->execute(); }
void Run::cancel() { state_->cancel(); }
void Run::reload_tables() { state_->reload_tables(); }
RunReport Run::report() const { return state_->report(); }
void Run::check_output(const std::string& path) const { state_->check_output(path); }

}  // namespace tq
