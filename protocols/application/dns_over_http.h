// The DNS message that an HTTP message of any version carries, in its body or its target (RFC 8484).
#pragma once

#include <string>

#include "protocols/application/parser.h"

namespace tq {

class DnsOverHttp {
 public:
  explicit DnsOverHttp(Heap& heap) : framed_(&heap) {}

  // `head` is written as in HTTP/1, and `pair` is its message's.
  void open(Bytes head, std::optional<uint64_t> pair, ParseContext& context);
  void add(Bytes bytes);
  // It does nothing unless a body is open.
  void close(bool is_whole, ParseContext& context);

 private:
  std::pmr::string framed_;  // empty, or room for a length and the body so far
  std::optional<uint64_t> pair_;
};

}  // namespace tq
