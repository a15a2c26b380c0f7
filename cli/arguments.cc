#include "cli/arguments.h"

#include <fmt/core.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>

#include "cli/messages.h"

namespace tq::cli {
namespace {

// getopt's codes for a word that belongs to no flag, and for the first flag of the table when it is given by name.
constexpr int kPlainWord = 1;
constexpr int kFirstLongFlag = 256;

// What users of tshark and tcpdump type.
constexpr std::pair<char, std::string_view> kForeignFlags[] = {
    {'Y', "a display filter is a query: -e 'where tcp.port == 80'"},
    {'R', "a read filter is a query: -e 'where tcp.port == 80'"},
    {'T', "choose fields with -e 'select ip.src, tcp.port', and the format with --format"},
    {'E', "the format is chosen with --format and --no-header"},
    {'z', "statistics are queries: `tq queries` lists them"},
    {'n', "tq never resolves names, so leave it out"},
    {'D', "`tq interfaces` lists the interfaces"},
    {'G', "to rotate files: -e 'window 1h | write \"{ts}.pcap\"'"},
    {'t', "times are chosen with --time and --tz"},
    {'d', "to decode another port: -e 'decode dns when udp.port == 5300; ...'"},
    {'a', "stop with --duration or -c"},
};

[[noreturn]] void refuse_unknown_flag(const char* word) {
  const auto* foreign = std::ranges::find(kForeignFlags, optopt, &std::pair<char, std::string_view>::first);
  const bool is_letter = optopt > 0 && optopt < kFirstLongFlag;
  throw UsageError(fmt::format("{} `{}`\nhint: {}",
                               optopt >= kFirstLongFlag ? "no value may follow the flag in" : "no flag",
                               is_letter ? fmt::format("-{:c}", optopt) : word,
                               foreign == std::end(kForeignFlags) ? "`tq --help` lists the flags" : foreign->second));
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
    if (!flag.is_for(*arguments.command)) {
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
  options.keeps_packets = !run.packet_file.empty();
  options.stores_states = !run.partial_file.empty();
  for (const Word& word : words) {
    options.sources.push_back(word.is_query_text ? QuerySource::of_text(word.text) : QuerySource::named(word.text));
  }
  Query compiled(options);
  for (const std::string& warning : compiled.warnings()) print_message(warning + '\n');
  return compiled;
}

}  // namespace tq::cli
