// Compiles the texts of a query, and answers what can be asked of it without a run.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_name.h"
#include "base/spelling.h"
#include "engine/compiled.h"
#include "engine/follow.h"
#include "engine/memory_plan.h"
#include "engine/option_values.h"
#include "engine/tunnel_watch.h"
#include "lang/syntax/token.h"
#include "optimizer/optimize.h"
#include "queries/shipped.h"

namespace tq {
namespace {

// Whether a file that has the name of a shipped query is a query that the first release would have run.
bool keeps_its_name(const std::string& path) {
  constexpr std::string_view kFirstShipped =
      " beacons burstiness conversations ddos-victims dependencies dns-failures dns-latency dns-reflection "
      "dns-top dns-unused-answers feed-gaps handshake-rtt heavy-hitters http-requests in-and-out "
      "incomplete-connections inter-arrival microbursts new-connections overview packet-sizes port-scan "
      "protocols repeated-payloads retransmissions rtp-quality slowloris split-connections ssh-brute-force "
      "subnets summary superspreaders syn-flood throughput tls-servers top-ports top-talkers two-taps "
      "zero-windows ";
  if (path.starts_with("tribeca/") || kFirstShipped.find(' ' + path + ' ') != std::string_view::npos) return false;
  try {
    return !parse(SourceFile{path, read_query_file(path)}).empty();
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::string query_stem(std::string_view path) {
  path = path.substr(path.rfind('/') + 1);
  return std::string(path.ends_with(".tq") ? path.substr(0, path.size() - 3) : path);
}

std::string hint_for_missing_query(const std::string& name) {
  if (name.find_first_of(" |(=") != std::string::npos) return fmt::format("query text needs -e: tq -e '{}'", name);
  if (name.find(".pcap") != std::string::npos) return fmt::format("a capture needs -r: tq -r {}", name);
  std::vector<std::string> names;
  for (const ShippedQuery& query : shipped_queries()) names.emplace_back(query.name);
  const std::vector<std::string> closest = closest_names(name, names);
  if (!closest.empty()) return fmt::format("did you mean `{}`?", closest[0]);
  return "`tq queries` lists the shipped queries, and `tq --help` the commands";
}

bool has_capture_name(std::string_view path) {
  const std::initializer_list<std::string_view> others = {"erf", "gz", "xz", "lz4", "bz2"};
  return names_capture_file(path) || std::ranges::count(others, format_extension(path)) > 0;
}

const ShippedQuery* find_shipped_query(const std::string& name) {
  const auto found = std::ranges::find(shipped_queries(), name, &ShippedQuery::name);
  return found == shipped_queries().end() ? nullptr : &*found;
}

Share share_option(const std::string& text) {
  unsigned index = 0, count = 0;
  char rest = 0;
  if (sscanf(text.c_str(), "%9u/%9u%c", &index, &count, &rest) != 2 || index < 1 || index > count) {
    throw UsageError(fmt::format("--share takes I/N with I from 1 to N, not `{}`", text));
  }
  return {index - 1, count};
}

// Those in sub-folders are examples, and no operators.
std::vector<QueryText> library_texts() {
  std::vector<QueryText> texts;
  for (const ShippedQuery& query : shipped_queries()) {
    const std::string name(query.name);
    if (name.find('/') == name.npos) texts.push_back({name, name + ".tq", std::string(query.text)});
  }
  return texts;
}

void split_query(const QueryOptions& options, Query::Compiled& compiled) {
  const Split split = plan_split(*compiled.graph);
  compiled.splits_by_key = split.by == Split::By::Key;
  compiled.splitting = split.by == Split::By::Input ? "It can be split by input."
                       : compiled.splits_by_key     ? fmt::format("It can be split only by key, as {}.", split.obstacle)
                                                    : fmt::format("It cannot be split: {}.", split.obstacle);
  compiled.halves = {.loads = options.loads_states, .stores = options.stores_states};
  if (!options.share.empty()) {
    if (!options.stores_states) throw UsageError("--share needs --partial");
    compiled.halves.share = share_option(options.share);
  }
  if (!options.loads_states && !options.stores_states) return;
  compiled.fingerprint = Fingerprint(*compiled.graph);
  keep_halves(*compiled.graph, compiled.halves);
}

std::optional<RowSchema> main_rows(const QueryOptions& options, const std::vector<std::string>& inputs,
                                   PeekedStreams& peeked, const StopSignal* stop) {
  if (inputs.empty() || !options.record_type.empty()) return std::nullopt;
  const TimeZone zone = options.time_zone.empty() ? TimeZone() : TimeZone::named(options.time_zone);
  // An input that cannot be opened is for the run to report.
  try {
    expand_input_paths(inputs);
  } catch (const RunError&) {
    return std::nullopt;
  }
  return find_rows_in(inputs, {options.column_types, options.time_column}, zone, peeked, stop);
}

std::shared_ptr<const Query::Compiled> compile_query(const QueryOptions& options, const std::optional<RowSchema>& rows,
                                                     const PeekedStreams& peeked,
                                                     const Declarations& declarations = {}) {
  const size_t allocated = allocated_memory();
  auto compiled = std::make_shared<Query::Compiled>();
  compiled->options = options;
  compiled->peeked = peeked;
  compiled->reads_rows = rows.has_value();
  const auto find_rows = [&](const std::string& path, const RowDeclarations& declared) {
    if (path.empty()) return rows;
    const StopSignal never;
    compiled->paths.push_back(path);
    return find_rows_in({path}, declared, compiled->zone, compiled->peeked, &never);
  };
  if (!options.time_zone.empty()) compiled->zone = TimeZone::named(options.time_zone);
  if (!options.lateness.empty()) compiled->lateness = duration_option("--lateness", options.lateness);
  std::vector<QueryText> texts;
  for (const QuerySource& source : options.sources) {
    texts.push_back({source.name, source.path, source.text});
    compiled->paths.push_back(source.path);
  }
  if (options.reloads_tables) compiled->replaceable = std::make_unique<ReplaceableCalls>();
  const bool follows = !options.followed_side.empty();
  if (follows) texts = {{"follow", "<follow>", follow_query(options)}};
  compiled->graph = compile(texts, {.params = options.params,
                                    .record_type = options.record_type,
                                    .only = options.only,
                                    .packet_output = options.keeps_packets,
                                    .lateness = compiled->lateness,
                                    .zone = compiled->zone,
                                    .table_memory = memory_for_tables(options.memory),
                                    .on_file = [&](const std::string& path) { compiled->paths.push_back(path); },
                                    .before = options.before,
                                    .conditions = follows ? std::vector<std::string>() : options.where,
                                    .on_result = [&](const std::string& result,
                                                     const Preferences& its) { compiled->preferences[result] = its; },
                                    .lists_packets = options.lists_packets,
                                    .shows_fields = options.shows_fields,
                                    .shows_bytes = options.shows_bytes,
                                    .find_rows = find_rows,
                                    .library = library_texts,
                                    .declarations = declarations,
                                    .replaceable = compiled->replaceable.get(),
                                    .plans_gauges = options.serves_metrics});
  if (follows) compiled->graph->outline.results[0].view.kind = View::Kind::Conversations;
  compiled->reads_outer_endpoints = !options.loads_states && !rows && reads_outer_endpoints(*compiled->graph);
  split_query(options, *compiled);
  if (options.optimizes) optimize(*compiled->graph, options.disabled_passes);
  compiled->memory = std::max(allocated_memory(), allocated) - allocated;
  return compiled;
}

}  // namespace

Query query_with(const QueryOptions& options, const Declarations& declarations) {
  return Query(compile_query(options, std::nullopt, {}, declarations));
}

std::string_view version() { return TQ_VERSION; }

QuerySource QuerySource::of_text(std::string text) { return {"result", "-e", std::move(text)}; }

QuerySource shipped_query(const std::string& name) {
  const ShippedQuery* query = find_shipped_query(name);
  if (!query) throw UsageError(fmt::format("no query `{}`\nhint: {}", name, hint_for_missing_query(name)));
  return {query_stem(name), name + ".tq", std::string(query->text)};
}

QuerySource QuerySource::named(const std::string& path_or_name) {
  const std::string& path = path_or_name;
  if (has_capture_name(path))
    throw UsageError(fmt::format("`{0}` is no query\nhint: a capture needs -r: tq -r {0}", path));
  struct stat status {};
  const bool is_file = stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
  if (find_shipped_query(path) ? !(is_file && keeps_its_name(path)) : !is_file && !path.ends_with(".tq"))
    return shipped_query(path);
  try {
    return {query_stem(path), path, read_query_file(path)};
  } catch (const RunError& error) {
    const bool is_shipped = !is_file && find_shipped_query(query_stem(path));
    throw UsageError(error.what() + (is_shipped ? "\nhint: the shipped query is `" + query_stem(path) + '`' : ""));
  }
}

// A wrong query should not wait for a pipe, nor should one that is right for packets. So a pipe is looked at only if
// the query names what packets lack.
Query::Query(const QueryOptions& options) {
  PeekedStreams peeked;
  const std::optional<RowSchema> rows = main_rows(options, options.inputs, peeked, nullptr);
  try {
    compiled_ = compile_query(options, rows, peeked);
  } catch (const QueryError& error) {
    const bool lacks_name = std::string_view(error.what()).find("error: no field") != std::string_view::npos;
    const bool is_typed = std::ranges::count(options.inputs, "-") && isatty(STDIN_FILENO);
    const StopSignal never;
    const auto piped =
        rows || !lacks_name || is_typed ? std::nullopt : main_rows(options, options.inputs, peeked, &never);
    if (!piped) throw;
    compiled_ = compile_query(options, piped, peeked);
  }
}

std::optional<Query> query_for_rows(const Query& query, const std::vector<std::string>& inputs, PeekedStreams& peeked,
                                    const StopSignal& stop) {
  const Query::Compiled& compiled = query.compiled();
  peeked = compiled.peeked;
  if (compiled.reads_rows || compiled.halves.loads || compiled.outline().input.records) return std::nullopt;
  const std::optional<RowSchema> rows = main_rows(compiled.options, inputs, peeked, &stop);
  return rows ? std::optional(Query(compile_query(compiled.options, rows, peeked))) : std::nullopt;
}

std::string kernel_filter_of(const Query::Compiled& query, const RunOptions& options) {
  // The kernel would see fields that a short -s takes from the query.
  constexpr uint32_t kLongestPlainHeaders = 128;
  const bool cuts_headers = options.snap_length.value_or(0) != 0 && options.snap_length < kLongestPlainHeaders;
  // -c counts every packet, relative times start at the first, and a partial state says how many it covers.
  const auto prefers_relative = [](const auto& result) { return result.second.time == "relative"; };
  const bool is_relative = options.time_style.empty() ? std::ranges::any_of(query.preferences, prefers_relative)
                                                      : options.time_style == "relative";
  return cuts_headers || options.count || is_relative || query.halves.stores ? "" : query.outline().input.kernel_filter;
}

std::vector<ResultInfo> Query::results() const {
  std::vector<ResultInfo> infos;
  for (const Result& result : compiled_->outline().results) {
    ResultInfo& info = infos.emplace_back(ResultInfo{result.name, result.path});
    for (const Field& field : result.schema) info.columns.emplace_back(field.name, field.type->name);
  }
  return infos;
}

bool Query::splits_by_key() const { return compiled_->splits_by_key; }

const std::vector<std::string>& Query::warnings() const { return compiled_->outline().warnings; }

}  // namespace tq
