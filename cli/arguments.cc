#include "cli/arguments.h"

#include <fmt/core.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>

#include "cli/habits.h"
#include "cli/messages.h"

namespace tq::cli {
namespace {

// getopt's codes for a word that belongs to no flag, and for the first flag of the table when it is given by name.
constexpr int kPlainWord = 1;
constexpr int kFirstLongFlag = 256;

[[noreturn]] void refuse_unknown_flag(const char* word) {
  const bool is_letter = optopt > 0 && optopt < kFirstLongFlag;
  throw UsageError(fmt::format("{} `{}`\nhint: {}",
                               optopt >= kFirstLongFlag ? "no value may follow the flag in" : "no flag",
                               is_letter ? fmt::format("-{:c}", optopt) : word, hint_for_unknown_flag(optopt)));
}

const Flag& flag_of(int code) {
  return code >= kFirstLongFlag ? flags()[code - kFirstLongFlag] : *std::ranges::find(flags(), code, &Flag::letter);
}

std::string spelling_of(int code) {
  return code >= kFirstLongFlag ? fmt::format("--{}", flag_of(code).name) : fmt::format("-{:c}", code);
}

bool is_surely_query(const std::string& word) {
  if (word.ends_with(".tq")) return true;
  return access(word.c_str(), F_OK) != 0 && std::ranges::count(list_queries(), word, &HelpEntry::name) > 0;
}

struct GetoptTables {
  std::string letters = "-:";  // words come in order, and a missing value is told from an unknown flag
  std::vector<option> names;

  GetoptTables() {
    for (const Flag& flag : flags()) {
      if (flag.letter) letters += fmt::format("{}{}", flag.letter, flag.needs_value() ? ":" : "");
      const int takes = flag.needs_value() ? required_argument : flag.value.empty() ? no_argument : optional_argument;
      names.push_back({flag.name.data(), takes, nullptr, kFirstLongFlag + static_cast<int>(names.size())});
    }
    names.emplace_back();
  }
};

}  // namespace

bool Flag::is_for(const Command& command) const {
  return commands.empty() || fmt::format(" {} ", commands).find(fmt::format(" {} ", command.name)) != std::string::npos;
}

Arguments parse_arguments(int argc, char** argv) {
  Arguments arguments;
  const auto named = std::ranges::find(commands(), argc > 1 ? argv[1] : "help", &Command::name);
  arguments.command = named == commands().end() ? &commands().front() : &*named;
  optind = named == commands().end() || argc == 1 ? 1 : 2;

  const GetoptTables tables;
  bool takes_inputs = false;  // the last flag was -r, which takes any number of paths
  const auto add_word = [&](const std::string& word) {
    takes_inputs &= !is_surely_query(word);
    if (arguments.command == &commands().front() && !is_surely_query(word)) refuse_stray_word(word, arguments);
    if (takes_inputs) {
      arguments.run.inputs.push_back(word);
    } else {
      arguments.words.push_back({word});
    }
  };
  for (int code = 0; (code = getopt_long(argc, argv, tables.letters.c_str(), tables.names.data(), nullptr)) != -1;) {
    if (code == '?') refuse_unknown_flag(argv[optind - 1]);
    if (code == ':') throw UsageError(fmt::format("{} needs a value: {}", spelling_of(optopt), flag_of(optopt).value));
    if (code == kPlainWord) {
      add_word(optarg);
      continue;
    }
    // Two commands may give one name different meanings.
    const auto own = std::ranges::find_if(
        flags(), [&](const Flag& each) { return each.name == flag_of(code).name && each.is_for(*arguments.command); });
    const Flag& flag = own == flags().end() ? flag_of(code) : *own;
    // So that `check` can stand in for `run` on any command line.
    const bool is_unused = arguments.command->name == "check" && flag.is_for(commands().front());
    if (!flag.is_for(*arguments.command) && !is_unused) {
      throw UsageError(fmt::format("`tq {0}` takes no {1}\nhint: `tq {0} --help` lists its flags",
                                   arguments.command->name, spelling_of(code)));
    }
    if (flag.needs_value() && !*optarg && flag.letter != 'f' && flag.letter != 'e') {
      throw UsageError(fmt::format("{} needs a value: {}", spelling_of(code), flag.value));
    }
    flag.apply(arguments, optarg ? optarg : "");
    takes_inputs = flag.letter == 'r';
  }
  for (; optind < argc; ++optind) add_word(argv[optind]);
  return arguments;
}

std::vector<std::string> Arguments::plain_words() const {
  std::vector<std::string> texts;
  for (const Word& word : words) texts.push_back(word.text);
  return texts;
}

Query Arguments::compile() const {
  QueryOptions options = query;
  options.memory = run.memory;
  if (options.inputs.empty() && !options.loads_states) options.inputs = run.inputs;
  options.keeps_packets = !run.packet_file.empty();
  options.stores_states = !run.partial_file.empty();
  // A `source_stream` statement may name an interface too.
  const bool may_be_live =
      !run.interfaces.empty() || !run.listen.empty() || (command->name == "run" && run.inputs.empty());
  options.reloads_tables = may_be_live && !options.stores_states;
  options.serves_metrics = !run.metrics.empty();
  const bool is_terminal = run.output_folder.empty() && isatty(STDOUT_FILENO);
  options.lists_packets = run.format.empty() ? is_terminal : run.format == "table" || run.format == "html";
  for (const Word& word : words) {
    options.sources.push_back(word.is_query_text ? QuerySource::of_text(word.text) : QuerySource::named(word.text));
  }
  Query compiled(options);
  for (const std::string& warning : compiled.warnings()) print_message(warning + '\n');
  return compiled;
}

}  // namespace tq::cli
