// Files of IPFIX messages.
#pragma once

#include "capture/formats/framer.h"

namespace tq {

// Whether sets exactly fill a first message, which other formats hardly do by chance.
bool starts_with_whole_ipfix_message(Bytes start);
// Null if the file is not one.
std::unique_ptr<Framer> make_ipfix_framer(Bytes start, const FramerContext& context);

}  // namespace tq
