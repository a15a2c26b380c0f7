#include "types/readable.h"

#include <fmt/core.h>

namespace tq {

std::string tcp_flag_names(int64_t flags) {
  static constexpr std::string_view kNames[] = {"FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR", "AE"};
  std::string text;
  for (size_t bit = 0; bit < std::size(kNames); ++bit) {
    if (flags >> bit & 1) text.append(text.empty() ? "" : " ").append(kNames[bit]);
  }
  return text;
}

std::string ether_type_text(int64_t type) {
  using Name = std::pair<int64_t, std::string_view>;
  static constexpr Name kNames[] = {
      {0x0800, " IPv4"},
      {0x0806, " ARP"},
      {0x0842, " Wake-on-LAN"},
      {0x6558, " Ethernet"},
      {0x8035, " RARP"},
      {0x8100, " VLAN"},
      {0x86dd, " IPv6"},
      {0x8809, " LACP"},
      {0x8847, " MPLS"},
      {0x8848, " MPLS"},
      {0x8863, " PPPoE discovery"},
      {0x8864, " PPPoE"},
      {0x888e, " EAPOL"},
      {0x8892, " PROFINET"},
      {0x88a8, " 802.1ad"},
      {0x88cc, " LLDP"},
      {0x88e5, " MACsec"},
      {0x88f7, " PTP"},
      {0x894f, " NSH"},
      {0x9000, " loopback"},
  };
  const Name* name = std::ranges::find(kNames, type, &Name::first);
  return fmt::format("{:#06x}{}", type, name == std::end(kNames) ? "" : name->second);
}

std::string hex_dump(Bytes bytes, uint64_t first, std::string_view prefix) {
  constexpr size_t kLine = 16;
  std::string text;
  for (size_t at = 0; at < bytes.size; at += kLine) {
    const Bytes line = bytes.from(at).first(kLine);
    text += fmt::format("{}{:04x} ", prefix, first + at);
    for (size_t i = 0; i < kLine; ++i) {
      text += ' ';
      for (const int shift : {4, 0}) text += i < line.size ? "0123456789abcdef"[line[i] >> shift & 15] : ' ';
    }
    text += "   ";
    for (const char c : line.text()) text += c >= ' ' && c <= '~' ? c : '.';
    text += '\n';
  }
  return text;
}

}  // namespace tq
