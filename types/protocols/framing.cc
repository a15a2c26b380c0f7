#include "types/protocols/framing.h"

#include <array>

#include "types/protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kDeepestFraming = 64;

struct FramingSlot {
  uint32_t key = 0;
  Framing framing = nullptr;
};

// An open-addressing table, several times larger than what is registered.
FramingSlot& framing_slot(Numbering numbering, uint32_t number) {
  static constinit std::array<FramingSlot, 512> slots{};
  const uint32_t key = number << 2 | static_cast<uint32_t>(numbering);
  size_t index = key * 0x9e3779b1U >> 23;
  while (slots[index].framing && slots[index].key != key) index = (index + 1) % slots.size();
  return slots[index];
}

}  // namespace

bool register_framing(Numbering numbering, std::initializer_list<uint32_t> numbers, Framing framing) {
  for (const uint32_t number : numbers) {
    framing_slot(numbering, number) = {number << 2 | static_cast<uint32_t>(numbering), framing};
  }
  return true;
}

Framing find_framing(Numbering numbering, uint32_t number) { return framing_slot(numbering, number).framing; }

bool is_known_link_type(uint32_t link_type) {
  return link_type == kLinkRawRecord || find_framing(Numbering::LinkType, link_type);
}

Bytes find_header(const Packet& packet, Framing wanted) {
  Framing framing = find_framing(Numbering::LinkType, packet.origin->link_type);
  Bytes header = packet.bytes();
  for (size_t depth = 0; framing && !header.empty() && depth < kDeepestFraming; ++depth) {
    if (framing == wanted) return header;
    const Next next = framing(header);
    framing = next.framing;
    header = header.from(next.offset);
  }
  return {};
}

bool define_header(const char* name, Framing framing) {
  const auto find = [framing](const Packet& packet) { return unless_empty(find_header(packet, framing)); };
  return define(name, "", {kPacket}, kBytes, find, {.cost = 8, .reach = Reach::Headers});
}

}  // namespace tq
