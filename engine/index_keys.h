// Finds the keys of the packets in a stretch, for its filter in an index.
#pragma once

#include <memory>

#include "capture/index/build.h"

namespace tq {

std::unique_ptr<KeyFinder> make_key_finder(Budget& budget);

// Tells this program's way of finding addresses and ports from any other. A filter holds only the keys that its maker
// could see, so a tq that sees through more headers must not trust it.
uint64_t decoding_signature();

}  // namespace tq
