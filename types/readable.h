// Numbers and bytes of packets in the forms that people know them by.
#pragma once

#include <string>

#include "base/bytes.h"

namespace tq {

// "SYN ACK".
std::string tcp_flag_names(int64_t flags);
// "0x0800 IPv4".
std::string ether_type_text(int64_t type);
// Lines of 16 bytes, each after `prefix` and its offset, which starts at `first`. The text is only printable ASCII.
std::string hex_dump(Bytes bytes, uint64_t first, std::string_view prefix);

}  // namespace tq
