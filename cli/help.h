// What tq says about itself.
#pragma once

#include "cli/arguments.h"

namespace tq::cli {

struct Example {
  std::string_view purpose;
  std::string_view command;
};

constexpr std::string_view kSummary = "query network traffic, recorded or live";
std::span<const Example> examples();
std::span<const HelpEntry> exit_statuses();

// "-r, --read PATH..."
std::string synopsis_of(const Flag& flag);
// That of `run` is the help of the whole program.
std::string help_text(const Command& command);
std::string aligned_list(std::span<const HelpEntry> entries);
std::string man_page();
std::string bash_completion();
std::string zsh_completion();

// Writes to stdout, and returns exit status 0. Throws RunError.
int print_output(std::string_view text);

}  // namespace tq::cli
