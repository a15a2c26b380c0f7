// Files of IPFIX messages.
#pragma once

#include "capture/formats/framer.h"

namespace tq {

// Null if the file is not one.
std::unique_ptr<Framer> make_ipfix_framer(Bytes start, const FramerContext& context);

}  // namespace tq
