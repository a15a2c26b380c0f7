// The table of commands, and what each does.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/output_file.h"
#include "cli/habits.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/watcher.h"

namespace tq::cli {
namespace {

constexpr int kIncomplete = 3;

void limit_words(const Arguments& arguments, size_t least, size_t most) {
  if (arguments.words.size() >= least && arguments.words.size() <= most) return;
  throw UsageError(fmt::format("too {} arguments\nhint: tq {} {}", arguments.words.size() < least ? "few" : "many",
                               arguments.command->name, arguments.command->usage));
}

int run_queries(const Arguments& arguments) {
  RunOptions options = arguments.run;
  options.warn = print_warning;
  options.on_reload = [](size_t files) {
    print_message(fmt::format("tq: {} table{} read again\n", files, files == 1 ? "" : "s"));
  };
  options.before_terminal_output = end_progress;
  warn_of_early_time("--from", options.from, ">=");
  warn_of_early_time("--to", options.to, "<");
  const std::string stats_path = arguments.stats.value_or("");
  std::optional<OutputFile> stats;
  // It is opened before the run, so that a wrong path costs none, but only once tq is the user of -Z.
  bool has_started = false;
  options.before_reading = [&] {
    if (!stats_path.empty()) stats.emplace(stats_path);
    has_started = true;
  };
  if (!options.interfaces.empty() || !options.listen.empty()) hold_hangups();
  Run run(arguments.compile(), std::move(options));
  if (!stats_path.empty()) run.check_output(stats_path);
  const auto write_stats = [&stats](const RunReport& report) {
    if (!stats) return;
    stats->append(report.to_json());
    stats->commit();
  };
  try {
    const Watcher watcher(run, !arguments.quiet && !run.report().is_live && isatty(STDERR_FILENO));
    run.execute();
  } catch (const std::exception&) {
    // A live run cannot be repeated, so what it read and lost is told even now.
    if (RunReport report = run.report(); report.is_live && has_started) {
      report.is_input_incomplete = true;
      print_message(report.to_text());
      try {
        write_stats(report);
      } catch (const RunError& error) {
        print_warning(error.what());
      }
    }
    throw;
  }
  const RunReport report = run.report();
  write_stats(report);
  const bool is_due = report.has_reader_left ? report.is_incomplete() : report.is_noteworthy();
  if (is_due || arguments.stats == "") print_message(report.to_text());
  return report.is_incomplete() ? kIncomplete : 0;
}

// The queries are each -e and each .tq file or, if there is none, the first word.
int merge_parts(const Arguments& arguments) {
  const auto is_query = [](const Arguments::Word& word) { return word.is_query_text || word.text.ends_with(".tq"); };
  const bool has_query = std::ranges::any_of(arguments.words, is_query);
  Arguments merging = arguments;
  merging.words.clear();
  merging.query.loads_states = true;
  for (const Arguments::Word& word : arguments.words) {
    if (has_query ? is_query(word) : merging.words.empty()) {
      merging.words.push_back(word);
    } else {
      merging.run.inputs.push_back(word.text);
    }
  }
  if (merging.run.inputs.empty()) throw UsageError("no partial state\nhint: tq merge QUERY PART...");
  return run_queries(merging);
}

int follow_conversations(const Arguments& arguments) {
  if (!arguments.words.empty())
    throw UsageError("`tq follow` takes no query\nhint: tq follow -r FILE -Y 'tcp.stream == 0'");
  Arguments following = arguments;
  if (following.query.followed_side.empty()) following.query.followed_side = "both";
  return run_queries(following);
}

int check_queries(const Arguments& arguments) {
  limit_words(arguments, 1, SIZE_MAX);
  std::string text;
  for (const ResultInfo& result : arguments.compile().results()) {
    text += result.path.empty() ? result.name + '\n' : fmt::format("{} (written to {})\n", result.name, result.path);
    std::vector<HelpEntry> columns;
    for (const auto& [name, type] : result.columns) columns.push_back({"  " + name, type});
    text += aligned_list(columns);
  }
  return print_output(text);
}

int explain_queries(const Arguments& arguments) {
  // -Y alone is a query too: that of the packet list.
  limit_words(arguments, arguments.query.where.empty() ? 1 : 0, SIZE_MAX);
  RunOptions options = arguments.run;
  options.warn = print_warning;
  return print_output(explain(arguments.compile(), std::move(options), arguments.analyzes));
}

int print_fields(const Arguments& arguments) {
  limit_words(arguments, 0, 1);
  const std::string prefix = arguments.words.empty() ? "" : arguments.words[0].text;
  const std::vector<HelpEntry> fields = list_fields(prefix);
  if (fields.empty()) throw UsageError(fmt::format("no field starts with `{}`\nhint: `tq fields` lists all", prefix));
  return print_output(aligned_list(fields));
}

int print_functions(const Arguments& arguments) {
  limit_words(arguments, 0, 1);
  const std::string prefix = arguments.words.empty() ? "" : arguments.words[0].text;
  std::vector<HelpEntry> functions = list_functions();
  std::erase_if(functions, [&](const HelpEntry& function) { return !function.name.starts_with(prefix); });
  if (functions.empty()) {
    throw UsageError(fmt::format("no function starts with `{}`\nhint: `tq functions` lists all", prefix));
  }
  return print_output(aligned_list(functions));
}

int print_queries(const Arguments& arguments) {
  limit_words(arguments, 0, 1);
  return print_output(arguments.words.empty() ? aligned_list(list_queries())
                                              : shipped_query(arguments.words[0].text).text);
}

int print_interfaces(const Arguments& arguments) {
  limit_words(arguments, 0, 0);
  return print_output(aligned_list(list_interfaces()));
}

int index_files(const Arguments& arguments) {
  limit_words(arguments, 1, SIZE_MAX);
  const bool is_whole = make_index({arguments.plain_words(), arguments.every, arguments.query.record_type,
                                    arguments.run.output_folder, print_warning});
  return is_whole ? 0 : kIncomplete;
}

int pack_file(const Arguments& arguments) {
  limit_words(arguments, 1, 1);
  if (arguments.run.output_folder.empty()) throw UsageError("`tq pack` needs -o OUT.pcap.zst");
  return index_files(arguments);
}

int print_help(const Arguments& arguments) {
  limit_words(arguments, 0, 1);
  if (arguments.words.empty()) return print_output(help_text(commands().front()));
  const std::string& topic = arguments.words[0].text;
  if (topic == "man") return print_output(man_page());
  if (topic == "bash") return print_output(bash_completion());
  if (topic == "zsh") return print_output(zsh_completion());
  const auto command = std::ranges::find(commands(), topic, &Command::name);
  if (command == commands().end()) throw UsageError(fmt::format("no command `{}`\nhint: see `tq --help`", topic));
  return print_output(help_text(*command));
}

constexpr Command kCommands[] = {
    {"run", "[QUERY...] -r PATH... | -i NAME",
     "run .tq files, shipped queries or -e TEXT; with none, print the packets", run_queries},
    {"follow", "-r PATH... [-Y COND]", "print conversations, put back in order", follow_conversations},
    {"check", "QUERY...", "report errors, and print each result's columns", check_queries},
    {"explain", "QUERY... [-r PATH...]", "show the plan and its memory; with input, estimate whether it fits",
     explain_queries},
    {"merge", "QUERY PART...", "finish a query from the states that --partial wrote, in input order", merge_parts},
    {"queries", "[NAME]", "list the shipped queries, or print one to copy and edit", print_queries},
    {"fields", "[PREFIX]", "list the packet fields", print_fields},
    {"functions", "[PREFIX]", "list the functions and aggregates", print_functions},
    {"interfaces", "", "list the interfaces to capture from", print_interfaces},
    {"index", "FILE...", "write FILE.tqi, with which runs skip by time, address and port", index_files},
    {"pack", "FILE -o OUT.pcap.zst", "recompress as indexed zstd that threads read in parallel", pack_file},
    {"help", "[COMMAND | man | bash | zsh]", "show the help, or print the man page or a shell's completion",
     print_help},
};

}  // namespace

std::span<const Command> commands() { return kCommands; }

}  // namespace tq::cli
