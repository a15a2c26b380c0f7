// Registers the protocols that are .tq files, and what those use to find their headers.
#include "protocols/declare.h"
#include "protocols/decode/framing.h"

namespace tq {
namespace {

constexpr std::pair<std::string_view, std::string_view> kDeclarationFiles[] = {
#include "declarations.inc"
};

bool register_declaration_files() {
  for (const auto& [name, text] : kDeclarationFiles)
    register_yielding_protocol({.name = name, .declaration = text, .is_file = true});
  return true;
}

const bool kFilesRegistered[] = {
    register_declaration_files(),
    define("_after_ether_type", "", {kPacket, kInt}, kBytes,
           [](const Packet& packet, int64_t type) {
             return unless_empty(packet.layers.flags & kHasIp ? Bytes()
                                                              : find_unframed(packet, static_cast<uint16_t>(type)));
           },
           {.cost = 4, .reach = Reach::Everything}),
    define("_after_ip", "", {kPacket, kInt}, kBytes,
           [](const Packet& packet, int64_t proto) {
             return unless_empty(packet.layers.proto == proto ? transport_bytes(packet) : Bytes());
           }),
};

}  // namespace
}  // namespace tq
