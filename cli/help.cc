#include "cli/help.h"

#include <fmt/core.h>

#include "base/output_file.h"

namespace tq::cli {
namespace {

// Longer names push the rest of their line aside, instead of widening the column.
constexpr size_t kWidestName = 34;

std::string flag_sections(const Command& command) {
  constexpr size_t kSynopsisWidth = 26;
  std::string text;
  std::string_view section;
  for (const Flag& flag : flags()) {
    if (!flag.is_for(command)) continue;
    if (std::exchange(section, flag.section) != flag.section) text += fmt::format("\n{}:\n", section);
    std::string synopsis = (flag.letter ? "" : "    ") + synopsis_of(flag);
    if (synopsis.size() > kSynopsisWidth) synopsis += '\n' + std::string(2 + kSynopsisWidth, ' ');
    text += fmt::format("  {:{}}  {}\n", synopsis, kSynopsisWidth, flag.help);
  }
  return text;
}

}  // namespace

std::span<const Example> examples() {
  static constexpr Example kExamples[] = {
      {"Who sends the most?", "tq top-talkers -r trace.pcap.zst"},
      {"The three busiest senders of each second",
       "tq -r trace.pcap -e 'window 1s | agg bytes = sum(len) by src | top 3 by bytes'"},
      {"Several queries over many files, in one pass", "tq a.tq b.tq -r 'day/*.pcap' -o results/"},
      {"Save the DNS packets", "tq -r trace.pcap -e 'where dns' -w dns.pcapng"},
      {"Watch an interface", "tq -i eth0 -e 'where dns | window 10s | agg count() by dns.qry.name'"},
  };
  return kExamples;
}

std::span<const HelpEntry> exit_statuses() {
  static const HelpEntry kStatuses[] = {
      {"0", "", "the results are complete"},
      {"1", "", "input, output or memory failed"},
      {"2", "", "the command line or the query is wrong; nothing was read or written"},
      {"3", "", "results were written but are incomplete; the closing report says why"},
  };
  return kStatuses;
}

std::string synopsis_of(const Flag& flag) {
  return fmt::format("{}--{}{}{}", flag.letter ? fmt::format("-{}, ", flag.letter) : "", flag.name,
                     flag.needs_value() ? " " : "", flag.value);
}

std::string help_text(const Command& command) {
  if (&command != &commands().front()) {
    return fmt::format("tq {} {}\n  {}\n{}", command.name, command.usage, command.help, flag_sections(command));
  }
  std::string text = fmt::format("tq: {}\n\nUsage: tq [run] {}\n\nExamples:\n", kSummary, command.usage);
  for (const Example& example : examples()) text += fmt::format("  # {}\n  {}\n", example.purpose, example.command);
  text += "\nCommands:\n";
  for (const Command& each : commands()) text += fmt::format("  {:12}{}\n", each.name, each.help);
  text += flag_sections(command) + "\nExit status:\n";
  for (const HelpEntry& status : exit_statuses()) text += fmt::format("  {}  {}\n", status.name, status.help);
  return text;
}

std::string aligned_list(std::span<const HelpEntry> entries) {
  size_t name_width = 0;
  size_t detail_width = 0;
  for (const HelpEntry& entry : entries) {
    if (entry.name.size() <= kWidestName) name_width = std::max(name_width, entry.name.size());
    if (!entry.detail.empty()) detail_width = std::max(detail_width, entry.detail.size() + 2);
  }
  std::string text;
  for (const HelpEntry& entry : entries) {
    text += fmt::format("{:{}}  {:{}}{}", entry.name, name_width, entry.detail, detail_width, entry.help);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

int print_output(std::string_view text) {
  OutputFile("-").write_through(text);
  return 0;
}

}  // namespace tq::cli
