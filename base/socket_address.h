// An address and a port of this host, to listen at.
#pragma once

#include <netinet/in.h>

#include <string>

namespace tq {

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;

  socklen_t size() const { return any.sa_family == AF_INET6 ? sizeof v6 : sizeof v4; }
};

// Reads `127.0.0.1:80`, `[::1]:80` or `localhost:80`. Throws a UsageError of `context`, the cause and `hint`.
SocketAddress parse_socket_address(const std::string& text, const std::string& context, std::string_view hint);

}  // namespace tq
