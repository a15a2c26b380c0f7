#include "engine/routes.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <set>

#include "base/file_name.h"
#include "engine/option_values.h"
#include "output/destination.h"
#include "types/escape.h"

namespace tq {
namespace {

Style style_of(const Query::Compiled& query, const RunOptions& options, const Preferences& preferred) {
  const std::string& time_name = options.time_style.empty() ? preferred.time : options.time_style;
  const std::string& format_name = options.format.empty() ? preferred.format : options.format;
  const std::vector<std::string>& inputs = options.inputs.empty() ? options.interfaces : options.inputs;
  Style style{.header = options.header,
              .raw_strings = options.raw_strings,
              .is_live = !options.interfaces.empty(),
              .zone = query.zone};
  style.title = escaped(inputs.empty() ? query.outline().input.rows.at(0).path : inputs[0]) +
                (inputs.size() > 1 ? fmt::format(" and {} more", inputs.size() - 1) : "");
  if (!time_name.empty()) {
    style.time = static_cast<TimeStyle>(choice_option("--time", time_name, {"iso", "epoch", "relative"}));
  }
  if (query.outline().results[0].view.kind == View::Kind::Conversations) {
    style.format = Format::Table;
    if (!options.format.empty())
      style.data = static_cast<DataStyle>(choice_option("--format", options.format, {"text", "hex", "raw"}));
  } else if (!format_name.empty()) {
    const auto format = format_named(format_name);
    if (!format)
      choice_option("--format", format_name,
                    {"table", "csv", "tsv", "json", "arrow", "feather", "chart", "html", "zeek"});
    style.format = *format;
  }
  return style;
}

void adapt_to_stdout(Style& style, const RunOptions& options, bool is_shared) {
  const std::string_view no_color = getenv("NO_COLOR") ? getenv("NO_COLOR") : "";
  const std::string_view terminal = getenv("TERM") ? getenv("TERM") : "";
  style.width = terminal_size().width;
  style.names_results = is_shared;
  if (style.width > 0 && options.format.empty()) style.format = Format::Table;
  style.color = style.width > 0 && no_color.empty() && terminal != "dumb" &&
                (style.format == Format::Table || style.format == Format::Chart);
}

std::string path_of(const Result& result, const RunOptions& options, Format format) {
  const std::string folder = options.output_folder.empty() || options.output_folder.ends_with('/')
                                 ? options.output_folder
                                 : options.output_folder + '/';
  if (!result.path.empty()) return result.path;
  if (result.is_packets()) return options.packet_file;
  if (is_of_pieces(result.schema)) {
    if (folder.empty() && !options.probe) throw UsageError("files are extracted into a folder\nhint: name it: -o DIR");
    return folder;
  }
  if (folder.empty()) return options.on_batch ? "" : "-";
  std::string name = result.name;
  std::ranges::replace(name, '/', '_');
  return fmt::format("{}{}.{}", folder, name, extension_of(format));
}

int64_t period_of(const RunOptions& options, const Preferences& preferred) {
  const bool can_rotate = options.inputs.empty() && !options.output_folder.empty();
  const std::string& text = options.rotate.empty() ? preferred.rotate : options.rotate;
  const int64_t period = text.empty() || text == "0" ? 0 : duration_option("--rotate", text);
  if (period != 0 && period < kSecond) throw UsageError("--rotate takes at least 1s, or 0s for never");
  if (period != 0 && !can_rotate && !options.rotate.empty()) {
    throw UsageError(
        "--rotate is for the files of a live run, so it needs -i and -o\n"
        "hint: to divide a capture's rows by their time, end the query with `window 1h | write \"{ts}.csv\"`");
  }
  return can_rotate ? period : 0;
}

void check_packet_file(const Outline& outline, const RunOptions& options) {
  const auto count = std::ranges::count_if(
      outline.results, [](const Result& result) { return result.is_packets() && result.path.empty(); });
  if (count > 0 && options.packet_file.empty()) throw UsageError("a result that is packets needs a file: give -w");
  if (options.packet_file.empty() || count == 1) return;
  throw UsageError(count == 0 ? "-w writes packets, and no result is packets\n"
                                "hint: `select` and `agg` make rows; save those with -o DIR, or > FILE"
                              : "-w takes one result, and several are packets\n"
                                "hint: choose with --only NAME, or end each with `write \"FILE\"`");
}

// Under these names, a file would not hold what its name promises.
void check_extension(const std::string& path) {
  const std::string extension = format_extension(path);
  const auto is_any_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, extension) > 0;
  };
  if (is_any_of({"gz", "xz", "bz2", "lz4", "zip"})) {
    throw UsageError(path + ": tq compresses only with zstd\nhint: end the name in .zst");
  }
  if (is_any_of({"parquet", "xls", "xlsx", "xml", "erf"})) {
    throw UsageError(fmt::format(
        "{}: tq does not write .{} files\n"
        "hint: rows go to .csv, .tsv, .json, .arrows, .feather, .html or .txt, and packets to .pcap or .pcapng",
        path, extension));
  }
}

void check_stdout(const std::vector<Route>& routes) {
  for (const Route& route : routes) {
    const Format format = route.presentation.style.format;
    const bool is_binary = route.result->is_packets() || format == Format::Arrow || format == Format::Feather ||
                           route.presentation.style.data == DataStyle::Raw;
    if (route.path != "-" || !is_binary) continue;
    const std::string_view what = route.result->is_packets() ? "a capture"
                                  : format == Format::Table  ? "raw data"
                                                             : "Arrow";
    if (route.presentation.style.names_results) {
      throw UsageError(
          fmt::format("{} cannot share stdout with another result\nhint: use -o DIR, or --only NAME", what));
    }
    if (route.presentation.style.width > 0) {
      throw UsageError(fmt::format("{} is binary, and stdout is a terminal\nhint: redirect it, or name a file", what));
    }
  }
}

}  // namespace

bool Route::rotates() const {
  const auto is_time = [](const Field& key) { return key.type->kind == Kind::Time; };
  return (period && !is_folder) || (result->has_window_id && std::ranges::any_of(result->path_keys, is_time));
}

TerminalSize terminal_size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return {};
  return {size.ws_col ? size.ws_col : 80U, size.ws_row ? size.ws_row : 24U};
}

std::vector<Route> plan_routes(const Query::Compiled& query, const RunOptions& options) {
  if (query.halves.stores) {
    if (options.packet_file.empty() && options.output_folder.empty()) return {};
    throw UsageError("--partial writes no results, so it takes neither -o nor -w");
  }
  check_packet_file(query.outline(), options);
  std::vector<Route> routes;
  std::set<std::string> paths;
  for (const Result& result : query.outline().results) {
    // A terminal is for people, whatever the query prefers.
    const bool is_on_terminal = options.output_folder.empty() && result.path.empty() && terminal_size().width > 0;
    const auto found = is_on_terminal ? query.preferences.end() : query.preferences.find(result.name);
    const Preferences preferred = found == query.preferences.end() ? Preferences() : found->second;
    const Style style = style_of(query, options, preferred);
    const bool is_text = result.view.kind == View::Kind::Text || result.view.kind == View::Kind::Conversations;
    Route& route =
        routes.emplace_back(Route{&result, path_of(result, options, is_text ? Format::Table : style.format)});
    route.presentation = {result.name, result.schema, style, result.view};
    if (result.view.kind == View::Kind::Text &&
        ((!options.format.empty() && style.format != Format::Table) || options.on_batch))
      throw UsageError("-V and -x print text, in no other format\nhint: for fields as columns, write `select tcp.*`");
    route.is_folder = result.path.empty() && is_of_pieces(result.schema);
    if (const int64_t period = period_of(options, preferred); result.path.empty() && !result.is_packets())
      route.period = period;
    if (route.path == "-" || route.path.empty() || route.is_folder) continue;
    check_extension(route.path);
    const Format otherwise = style.format == Format::Zeek ? Format::Zeek : Format::Csv;
    if (!result.path.empty()) route.presentation.style.format = format_of_path(result.path).value_or(otherwise);
    if (!paths.insert(route.path).second && route.path != "/dev/null") {
      throw UsageError(route.path + ": two results would be written to it");
    }
  }
  const bool is_shared = std::ranges::count(routes, "-", &Route::path) > 1;
  Presentation* previous = nullptr;
  for (Route& route : routes) {
    if (route.path != "-") continue;
    adapt_to_stdout(route.presentation.style, options, is_shared);
    if (previous) previous->ends_page = route.presentation.starts_page = false;
    previous = &route.presentation;
  }
  check_stdout(routes);
  return routes;
}

}  // namespace tq
