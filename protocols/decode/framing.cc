#include "protocols/decode/framing.h"

#include <array>
#include <set>

#include "protocols/declare.h"

namespace tq {
namespace {

struct FramingSlot {
  uint32_t key = 0;
  Framing framing = nullptr;
  Shortcut shortcut = nullptr;
  ListShortcut for_lists = nullptr;
};

// Never 0, which marks an empty slot.
uint32_t framing_key(Numbering numbering, uint32_t number) {
  return number << 2 | (static_cast<uint32_t>(numbering) + 1);
}

// An open-addressing table, several times larger than what is registered.
FramingSlot& framing_slot(Numbering numbering, uint32_t number) {
  static constinit std::array<FramingSlot, 512> slots{};
  const uint32_t key = framing_key(numbering, number);
  size_t index = key * 0x9e3779b1U >> 23;
  while (slots[index].key && slots[index].key != key) index = (index + 1) % slots.size();
  return slots[index];
}

std::set<std::string_view>& link_functions() {
  static std::set<std::string_view> names;
  return names;
}

}  // namespace

bool register_framing(Numbering numbering, std::initializer_list<uint32_t> numbers, Framing framing) {
  for (const uint32_t number : numbers) {
    FramingSlot& slot = framing_slot(numbering, number);
    slot = {framing_key(numbering, number), framing, slot.shortcut, slot.for_lists};
  }
  return true;
}

Framing find_framing(Numbering numbering, uint32_t number) { return framing_slot(numbering, number).framing; }

bool register_shortcut(std::initializer_list<uint32_t> link_types, Shortcut shortcut, ListShortcut for_lists) {
  for (const uint32_t link_type : link_types) {
    FramingSlot& slot = framing_slot(Numbering::LinkType, link_type);
    slot = {framing_key(Numbering::LinkType, link_type), slot.framing, shortcut, for_lists};
  }
  return true;
}

Shortcut find_shortcut(uint32_t link_type) { return framing_slot(Numbering::LinkType, link_type).shortcut; }

void take_shortcuts(const FrameList& frames, int32_t* offsets) {
  const FramingSlot& slot = framing_slot(Numbering::LinkType, frames.origin->link_type);
  if (slot.for_lists) return slot.for_lists(frames, offsets);
  for (size_t i = 0; i < frames.count; ++i)
    offsets[i] = static_cast<int32_t>(slot.shortcut(frames.base + frames.starts[i]));
}

bool register_link_function(const char* name) { return link_functions().insert(name).second; }

bool is_link_function(std::string_view name) { return link_functions().contains(name); }

bool is_known_link_type(uint32_t link_type) {
  return link_type == kLinkRawRecord || find_framing(Numbering::LinkType, link_type);
}

Bytes find_header(const Packet& packet, Framing wanted) {
  const auto [next, header] = walk_headers(packet, [wanted](Framing framing, Bytes) { return framing == wanted; });
  return next.framing ? header : Bytes();
}

Bytes find_unframed(const Packet& packet, uint16_t ether_type) {
  const auto [next, header] = walk_headers(packet, [](Framing, Bytes) { return false; });
  return next.ether_type == ether_type ? header : Bytes();
}

bool define_header(const char* name, Framing framing) {
  const auto kernel = [framing](const Call& call, ColumnBuffer& out) {
    const auto* packets = call.args[0].as<Packet>();
    const Origin* starts_with_it = nullptr;
    for (const Row row : call.rows) {
      const Packet& packet = packets[row];
      Bytes header = packet.bytes();
      if (packet.origin != starts_with_it && packet.origin) {
        if (find_framing(Numbering::LinkType, packet.origin->link_type) == framing) starts_with_it = packet.origin;
        header = find_header(packet, framing);
      }
      put_result(unless_empty(header), row, out, call.arena);
    }
  };
  register_link_function(name);
  const auto starts_with_it = [framing](uint32_t link_type) {
    return find_framing(Numbering::LinkType, link_type) == framing;
  };
  return define_digested_field(name, kBytes, kernel, digest_link_header(starts_with_it),
                               {.cost = 8, .reach = Reach::Headers});
}

}  // namespace tq
