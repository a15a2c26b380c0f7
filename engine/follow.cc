#include "engine/follow.h"

#include <fmt/core.h>

#include "engine/option_values.h"

namespace tq {
namespace {

// Whether the conditions read only what all the packets of a conversation share. Only then can its first bytes be
// dropped before its last packet is seen.
bool picks_whole_conversations(const std::vector<std::string>& conditions) {
  static constexpr std::string_view kShared =
      " tcp udp ip ipv6 proto flow tcp.stream udp.stream tcp.port udp.port ip.addr ipv6.addr and or not in eq ne TCP "
      "UDP ";
  for (const std::string& text : conditions) {
    if (text.find_first_of("`[") != text.npos) return false;
    for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
      end = std::min(text.find_first_of(" ()!=<>&|{},\n", at), text.size());
      const std::string word = text.substr(at, end - at);
      const bool is_literal =
          word.empty() || std::isdigit(static_cast<uint8_t>(word[0])) || word.find(':') != word.npos;
      if (!is_literal && kShared.find(" " + word + " ") == kShared.npos) return false;
    }
  }
  return true;
}

}  // namespace

std::string follow_query(const QueryOptions& options) {
  constexpr const char* kSides[] = {"true", "from_client", "not from_client"};
  const char* side = kSides[choice_option("--side", options.followed_side, {"both", "client", "server"})];
  // Compiled alone, a wrong condition is shown as the user wrote it.
  const Query check({.sources = {QuerySource::of_text("agg count()")},
                     .time_zone = options.time_zone,
                     .before = options.before,
                     .where = options.where});
  std::string condition = "true";
  for (const std::string& each : options.where) condition += " and (" + each + "\n)";
  const bool is_plain = picks_whole_conversations(options.where);
  return fmt::format(R"(
def conversation = (2 * tcp.stream) ?? (2 * udp.stream + 1)
def end(host, port) = if(ip, concat(host, ":", port), concat("[", host, "]:", port))
stream picked = where {0} | agg count() by id = conversation

where {1}
  | stream_data
  | where {2}
  | select id = conversation, from_client, missed, data,
           title = concat(if(tcp, "tcp.stream ", "udp.stream "), tcp.stream ?? udp.stream, ": ",
                          if(from_client, end(src, sport), end(dst, dport)), " > ",
                          if(from_client, end(dst, dport), end(src, sport)), if(is_decrypted, ", decrypted", ""))
  {3}
  | sort id % 2 asc, id
  | select title, from_client, missed, data
)",
                     condition, is_plain ? condition : "true", side,
                     is_plain ? "" : "| semi join picked on id == picked.id all");
}

}  // namespace tq
