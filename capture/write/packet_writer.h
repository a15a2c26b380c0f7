// Packets to capture files.
#pragma once

#include "types/result_writer.h"

namespace tq {

// `expected` describes the input: it gives the link type of a file that gets no packets, and says whether later
// packets may need nanoseconds. `name` is for messages.
std::unique_ptr<ResultWriter> make_pcap_writer(ByteWriter& out, const Origin& expected, std::string name);
std::unique_ptr<ResultWriter> make_pcapng_writer(ByteWriter& out, const Origin& expected);

}  // namespace tq
