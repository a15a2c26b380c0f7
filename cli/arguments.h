// The command line. One table of commands and one of flags drive the parser, --help, the man page and completion.
#pragma once

#include <span>

#include "engine/tq.h"

namespace tq::cli {

struct Command;

struct Arguments {
  const Command* command = nullptr;
  // The words that belong to no flag, and each -e's text, in order.
  struct Word {
    std::string text;
    bool is_query_text = false;
  };
  std::vector<Word> words;
  QueryOptions query;
  RunOptions run;
  std::string every;
  std::optional<std::string> stats;  // empty for stderr
  bool analyzes = false;
  bool quiet = false;
  bool wants_help = false;
  bool wants_version = false;

  std::vector<std::string> plain_words() const;
  // With `words` as the sources.
  Query compile() const;
};

struct Command {
  std::string_view name;
  std::string_view usage;
  std::string_view help;
  int (*execute)(const Arguments& arguments);  // returns the exit status
};

struct Flag {
  std::string_view section;  // its heading in the help
  char letter = 0;
  std::string_view name;
  // What it takes; empty for nothing. `a|b` lists the choices, and a value in brackets is optional.
  std::string_view value;
  std::string_view commands;  // that accept it, between spaces; empty for all
  std::string_view help;
  void (*apply)(Arguments& arguments, const std::string& value);

  bool is_for(const Command& command) const;
  bool needs_value() const { return !value.empty() && !value.starts_with('['); }
};

std::span<const Command> commands();
std::span<const Flag> flags();

// Throws UsageError.
Arguments parse_arguments(int argc, char** argv);

}  // namespace tq::cli
