// The vector form of listing the records of a little-endian classic pcap. It needs may_use_avx2().
#pragma once

#include "capture/formats/framer.h"

namespace tq {

// As Framer::list_plain(), but it leaves the last few records, and all of them if any is empty or longer than
// `largest`. `tick` is the unit of the fraction of a second, in nanoseconds.
size_t list_pcap_by_fours(Bytes bytes, uint32_t largest, int64_t tick, ListRoom& room);

}  // namespace tq
