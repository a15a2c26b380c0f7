// The names of TLS's numbers.
#pragma once

#include <cstdint>
#include <string_view>

namespace tq {

// `kind` is "version", "group", "alert" or "cipher". Empty if the number has no name.
std::string_view known_tls_name(std::string_view kind, int64_t number);

}  // namespace tq
