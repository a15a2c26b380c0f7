#include "base/socket_address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>

#include "base/error.h"

namespace tq {

SocketAddress parse_socket_address(const std::string& text, const std::string& context, std::string_view hint) {
  const auto refuse = [&](std::string_view cause) {
    return UsageError(fmt::format("{}: {}\nhint: {}", context, cause, hint));
  };
  const size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string::npos || text.ends_with(']')) throw refuse("needs an address and a port");
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), port);
  if (error != std::errc{} || *end || port == 0) throw refuse("the port must be from 1 to 65535");
  const std::string host =
      text.starts_with("localhost:") && colon == text.find(':') ? "127.0.0.1" : text.substr(0, colon);
  SocketAddress address{};
  const bool is_v6 = host.starts_with('[') && host.ends_with(']');
  const int parsed = is_v6 ? inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address.v6.sin6_addr)
                           : inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr);
  if (parsed != 1) throw refuse("the address must be one of this host's, in numbers");
  address.any.sa_family = is_v6 ? AF_INET6 : AF_INET;
  address.v4.sin_port = htons(port);
  return address;
}

}  // namespace tq
