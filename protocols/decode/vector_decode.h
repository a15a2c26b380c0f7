// The vector form of fast_path.cc. It needs may_use_avx2().
#pragma once

#include "protocols/decode/framing.h"
#include "types/digest.h"

namespace tq {

// Decodes a multiple of eight frames, which are Ethernet or have a shortcut. For each eight it writes a byte to
// `unusual`, with a bit for each frame that is of no common shape; the places of those mean nothing.
void place_common_headers(const FrameList& frames, const HeaderPlaces& out, uint8_t* unusual);

}  // namespace tq
