#include "cli/habits.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/spelling.h"
#include "cli/messages.h"

namespace tq::cli {
namespace {

constexpr std::pair<char, std::string_view> kForeignFlags[] = {
    {'R', "a read filter is -Y 'tcp.port == 80'"},
    {'T', "choose fields with -e 'select ip.src, tcp.port', and the format with --format"},
    {'E', "the format is chosen with --format and --no-header"},
    {'z', "statistics are queries: `tq queries` lists them"},
    {'D', "`tq interfaces` lists the interfaces"},
    {'G', "to rotate files: -e 'window 1h | write \"{ts}.pcap\"'"},
    {'t', "times are chosen with --time and --tz"},
    {'d', "to decode another port: -e 'decode dns when udp.port == 5300; ...'"},
    {'v', "-V prints every field; --version gives the version"},
    {'X', "-x prints the bytes in hex, with their text"},
    {'A', "`tq follow` prints payloads as text"},
    {'a', "stop with --duration or -c"},
};

constexpr std::string_view kFilterStarts[] = {"tcp",  "udp",  "icmp", "icmp6", "ip",        "ip6", "arp", "ether",
                                              "vlan", "host", "net",  "port",  "portrange", "src", "dst", "not"};
constexpr std::string_view kQueryStarts[] = {"where", "select", "agg", "window", "demux", "conns"};

std::string hint_for_word(const std::string& word, const Arguments& so_far) {
  if (so_far.stats == "" && word.ends_with(".json")) return "write --stats=" + word;
  if (access(word.c_str(), F_OK) == 0) return {};
  const std::string first = word.substr(0, word.find(' '));
  if (std::ranges::count(kFilterStarts, first)) return "a capture filter needs -f, and quotes: -f 'tcp port 80'";
  if (std::ranges::count(kQueryStarts, first)) return fmt::format("query text needs -e: -e '{}'", word);
  if (std::ranges::count(commands(), word, &Command::name))
    return fmt::format("a command comes first: tq {} ...", word);
  if (word.find_first_of("./*?[{") != std::string::npos) return {};
  std::vector<std::string> names;
  for (const Command& command : commands()) names.emplace_back(command.name);
  for (const HelpEntry& query : list_queries()) names.push_back(query.name);
  const std::vector<std::string> closest = closest_names(word, names);
  return closest.empty() ? "" : fmt::format("did you mean `{}`?", closest[0]);
}

}  // namespace

std::string_view hint_for_unknown_flag(int letter) {
  const auto* foreign = std::ranges::find(kForeignFlags, letter, &std::pair<char, std::string_view>::first);
  return foreign == std::end(kForeignFlags) ? "`tq --help` lists the flags" : foreign->second;
}

void warn_of_early_time(std::string_view flag, const std::string& time, std::string_view comparison) {
  constexpr double kDay = 86400;
  const double seconds = time.find_first_not_of("0123456789.") == time.npos ? std::strtod(time.c_str(), nullptr) : 0;
  if (seconds <= 0 || seconds > kDay) return;
  print_warning(
      fmt::format("{0} {1} counts seconds from 1970, not from the first packet\n"
                  "hint: write -Y 'frame.time_relative {2} {1}', or a whole time such as 2023-11-14T22:13:20Z",
                  flag, time, comparison));
}

void refuse_stray_word(const std::string& word, const Arguments& so_far) {
  const std::string hint = hint_for_word(word, so_far);
  if (!hint.empty()) throw UsageError(fmt::format("`{}` is no query or input\nhint: {}", word, hint));
}

}  // namespace tq::cli
