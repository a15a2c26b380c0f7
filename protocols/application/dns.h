// The syntax of DNS messages (RFC 1035), for its fields and its parser.
#pragma once

#include <functional>
#include <optional>

#include "base/arena.h"

namespace tq {

constexpr size_t kDnsHeaderSize = 12;

// The offset after a name; beyond the message if it is cut or malformed.
size_t skip_dns_name(Bytes message, size_t at);
// With dots, or `<Root>`. Nothing if it is cut or malformed.
std::optional<Bytes> read_dns_name(Bytes message, size_t at, Arena& arena);

struct DnsRecord {
  Bytes message;
  size_t name_at;
  uint16_t type;
  const uint8_t* fixed;  // the type, class, time to live and length
  size_t data_at;
  Bytes data;  // empty if it is cut

  bool is_cut() const { return data.size != load_be16(fixed + 8); }
};
enum class DnsSections : uint8_t { Answers, All };
void visit_dns_records(Bytes message, DnsSections sections, const std::function<void(const DnsRecord&)>& visit);

// Whether a header, with the length before it, makes sense in a stream: more so if DNS is not `expected` there.
bool starts_dns_in_stream(Bytes bytes, bool is_expected);

// Whether the questions and records fill the message, or as much of it as was captured. Only a message with a question,
// or an answer, is told so from other bytes.
bool is_well_formed_dns(Bytes message, size_t length);

}  // namespace tq
