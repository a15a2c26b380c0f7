// TCP's options.
#pragma once

#include <optional>

#include "base/bytes.h"

namespace tq {

// The value of the first option of a kind, if all of it was captured.
std::optional<Bytes> find_tcp_option(Bytes options, int64_t kind);

}  // namespace tq
