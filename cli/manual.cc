// The man page and the shells' completion, made from the tables of commands and flags.
#include <fmt/core.h>

#include "cli/help.h"

namespace tq::cli {
namespace {

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char& c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

std::string roff(std::string_view text) {
  return "\\&" + replaced(replaced(replaced(replaced(text, '\\', "\\e"), '-', "\\-"), '\'', "\\(aq"), '`', "\\(ga");
}

std::string roff_item(std::string_view term, std::string_view text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(text));
}

std::string command_names() {
  std::string names;
  for (const Command& command : commands()) names += fmt::format("{} ", command.name);
  return names;
}

// A shell command that prints what may follow a flag. Empty for a path; `true` if there is nothing to offer.
std::string candidates_for(const Flag& flag) {
  if (flag.value.find('|') != std::string_view::npos) return "echo " + replaced(flag.value, '|', " ");
  if (flag.letter == 'i') return "_tq_names interfaces";
  if (flag.letter == 'Z') return "getent passwd | cut -d: -f1";
  const bool is_path = flag.value.starts_with("PATH") || flag.value == "FILE" || flag.value == "DIR";
  return is_path ? "" : "true";
}

// The part that both shells run: given the program, the command, the word before and the word so far, it prints the
// candidates, and succeeds if files are candidates too.
std::string candidates_function() {
  std::string values;
  std::string names;
  for (const Flag& flag : flags()) {
    if (!flag.needs_value()) continue;
    const std::string candidates = candidates_for(flag);
    values += fmt::format("    {}--{}) {} ;;\n", flag.letter ? fmt::format("-{}|", flag.letter) : "", flag.name,
                          candidates.empty() ? "return 0" : candidates + "; return 1");
  }
  const auto flags_of = [](const Command& command) {
    std::string list;
    for (const Flag& flag : flags()) list += flag.is_for(command) ? fmt::format(" --{}", flag.name) : "";
    return list;
  };
  for (const Command& command : commands().subspan(1)) {
    names += fmt::format("      {}) echo \"{}\" ;;\n", command.name, flags_of(command));
  }
  return fmt::format(R"(_tq_names() {{ "$program" "$1" 2>/dev/null | cut -d' ' -f1; }}

_tq_candidates() {{
  local program=$1 command=$2 previous=$3 current=$4
  case $previous in
{0}  esac
  if [[ $current == -* ]]; then
    case $command in
{1}      *) echo "{2}" ;;
    esac
    return 1
  fi
  [[ -z $command ]] && echo {3}
  case $command in
    fields|queries) _tq_names "$command"; return 1 ;;
    help) echo {3}; return 1 ;;
    functions|interfaces) return 1 ;;
    index|pack) ;;
    *) _tq_names queries ;;
  esac
}}
)",
                     values, names, flags_of(commands().front()), command_names());
}

}  // namespace

std::string man_page() {
  std::string page = fmt::format(".TH TQ 1 \"\" \"tq {}\"\n.SH NAME\ntq \\- {}\n.SH SYNOPSIS\n.B tq\n[run] {}\n",
                                 version(), kSummary, roff(commands().front().usage));
  page +=
      ".SH DESCRIPTION\n"
      "tq runs queries over packet captures or a live interface, in one pass and within a memory limit.\n"
      "Results go to stdout, and everything else to stderr.\n"
      "Whenever something was lost, a closing report says what.\n"
      ".SH COMMANDS\n";
  for (const Command& command : commands()) {
    page += roff_item(fmt::format("{} {}", command.name, command.usage), command.help);
  }
  page += ".SH OPTIONS\n";
  std::string_view section;
  for (const Flag& flag : flags()) {
    if (flag.section != section) page += fmt::format(".SS {}\n", section = flag.section);
    page += roff_item(synopsis_of(flag), flag.help);
  }
  page += ".SH EXIT STATUS\n";
  for (const HelpEntry& status : exit_statuses()) page += roff_item(status.name, status.help);
  page += ".SH ENVIRONMENT\n" + roff_item("NO_COLOR", "if set and not empty, a terminal gets no colour") +
          roff_item("TMPDIR", "the default of --temp-dir") + ".SH EXAMPLES\n";
  for (const Example& example : examples()) {
    page += fmt::format(".TP\n{}\n.EX\n{}\n.EE\n", roff(example.purpose), roff(example.command));
  }
  return page + ".SH SEE ALSO\nThe manual, in share/doc/tq under the installation prefix.\n.BR pcap\\-filter (7)\n";
}

std::string bash_completion() {
  return candidates_function() + R"script(
_tq() {
  local command= current=${COMP_WORDS[COMP_CWORD]} words
  ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
  COMPREPLY=()
  words=$(_tq_candidates "${COMP_WORDS[0]}" "$command" "${COMP_WORDS[COMP_CWORD - 1]}" "$current") && {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$current")
  }
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -F _tq tq
)script";
}

std::string zsh_completion() {
  return "#compdef tq\n" + candidates_function() + R"script(
_tq() {
  local command= found
  ((CURRENT > 2)) && command=$words[2]
  found=$(_tq_candidates "$words[1]" "$command" "$words[CURRENT-1]" "$words[CURRENT]") && _files
  compadd -- ${=found}
}
if [[ $funcstack[1] == _tq ]]; then _tq "$@"; else compdef _tq tq; fi
)script";
}

}  // namespace tq::cli
