// The headers below IP. Each kind is a function that reads one header and says what follows it; a walk chains them.
#pragma once

#include <initializer_list>
#include <string_view>

#include "types/frame_list.h"

namespace tq {

struct Next;
// `header` runs to the end of the captured bytes, and is not empty.
using Framing = Next (*)(Bytes header);

struct Next {
  Framing framing = nullptr;  // null ends the walk
  size_t offset = 0;          // from the start of the header that was read
  uint16_t ether_type = 0;    // by which that header named the next, if it did
};

// The registries of numbers by which one header names the next.
enum class Numbering : uint8_t { LinkType, EtherType, PppProtocol };

bool register_framing(Numbering numbering, std::initializer_list<uint32_t> numbers, Framing framing);
// Null if the number is not known.
Framing find_framing(Numbering numbering, uint32_t number);

// A branch-free way past a link type's usual headers: the offset of IP in a frame, or kNoShortcut to leave it to the
// walk. It may read the first 64 bytes, captured or not.
using Shortcut = size_t (*)(const uint8_t* frame);
constexpr size_t kNoShortcut = 64;
inline size_t shortcut_if(bool applies, size_t offset) {
  return kNoShortcut ^ ((offset ^ kNoShortcut) & -size_t{applies});
}
// The same for a list of frames, where vector instructions make that quicker.
using ListShortcut = void (*)(const FrameList& frames, int32_t* offsets);
bool register_shortcut(std::initializer_list<uint32_t> link_types, Shortcut shortcut, ListShortcut for_lists = nullptr);
// Null if there is none.
Shortcut find_shortcut(uint32_t link_type);
// Takes each frame's shortcut. Their link type must have one.
void take_shortcuts(const FrameList& frames, int32_t* offsets);
inline bool is_ip_ether_type(const uint8_t* type) { return (load_be16(type) == 0x0800) | (load_be16(type) == 0x86dd); }

// What the EtherType at `type_at` names, starting at `offset`.
inline Next by_ether_type(Bytes header, size_t type_at, size_t offset) {
  if (!header.has(type_at, 2)) return {};
  const uint16_t type = load_be16(header.data + type_at);
  return {find_framing(Numbering::EtherType, type), offset, type};
}

// The bytes from the outermost header of a kind; empty if there is none.
Bytes find_header(const Packet& packet, Framing wanted);
// The bytes that follow this EtherType, for one that has no framing; empty if there are none.
Bytes find_unframed(const Packet& packet, uint16_t ether_type);
// Calls `visit(framing, header)` for each header in turn, until it returns true. Returns the last step that it took.
template <class Visit>
std::pair<Next, Bytes> walk_headers(const Packet& packet, Visit visit) {
  constexpr size_t kDeepestFraming = 64;
  Next next{find_framing(Numbering::LinkType, packet.origin->link_type)};
  Bytes header = packet.bytes();
  for (size_t depth = 0; next.framing && !header.empty(); ++depth) {
    if (depth == kDeepestFraming) return {};
    if (visit(next.framing, header)) break;
    next = next.framing(header);
    header = header.from(next.offset);
  }
  return {next, header};
}
// Registers `name(packet)`, which gives what find_header() does or null, for a declaration's `at`.
bool define_header(const char* name, Framing framing);
// Such a function of a packet reads only headers below IP, and so needs no layers decoded.
bool register_link_function(const char* name);
bool is_link_function(std::string_view name);

// The framings that others name directly.
Next ip_framing(Bytes header);  // of either version; the walk ends there
Next ethernet_framing(Bytes header);
Next llc_framing(Bytes header);
Next ppp_framing(Bytes header);

}  // namespace tq
