#include "protocols/derived_packets.h"

#include <map>
#include <mutex>
#include <tuple>

namespace tq {
namespace {

// Results may outlive the operator that made their packets, so origins are kept here, each once.
const Origin* intern_origin(const Origin& origin) {
  using Key =
      std::tuple<std::string, std::string, uint32_t, uint32_t, uint32_t, uint32_t, bool, bool, const Secrets*, size_t>;
  static std::mutex mutex;
  static std::map<Key, Origin> origins;
  const std::lock_guard lock(mutex);
  const Key key{origin.file,          origin.interface_name, origin.interface_id, origin.link_type,
                origin.snap_length,   origin.fcs_length,     origin.nanoseconds,  origin.big_endian,
                origin.secrets.get(), origin.secrets_before};
  return &origins.try_emplace(key, origin).first->second;
}

}  // namespace

uint8_t* DerivedPackets::allocate(size_t size) {
  auto* bytes = arena_.array<uint8_t>(size + kPacketSlack);
  std::fill_n(bytes + size, kPacketSlack, 0);
  return bytes;
}

const Origin* DerivedPackets::changed(const Origin* origin, uint32_t link_type, void (*change)(Origin&)) {
  constexpr size_t kMostRecent = 32;
  for (const Relinked& known : recent_) {
    if (known.from == origin && known.to->link_type == link_type) return known.to;
  }
  Origin copy = *origin;
  copy.link_type = link_type;
  change(copy);
  if (recent_.size() == kMostRecent) recent_.clear();
  return recent_.emplace_back(Relinked{origin, intern_origin(copy)}).to;
}

const Origin* DerivedPackets::relinked(const Origin* origin, uint32_t link_type) {
  if (origin->link_type == link_type && origin->fcs_length == 0) return origin;
  return changed(origin, link_type, [](Origin& copy) { copy.fcs_length = 0; });
}

const Origin* DerivedPackets::anonymous(const Origin* origin) {
  return changed(origin, origin->link_type, [](Origin& copy) {
    copy.interface_name.clear();
    copy.secrets.reset();
    copy.secrets_before = copy.fcs_length = 0;
  });
}

const Origin* DerivedPackets::in_nanoseconds(const Origin* origin) {
  return changed(origin, origin->link_type, [](Origin& copy) { copy.nanoseconds = true; });
}

Packet derive_packet(const Packet& source, const Origin* origin, Bytes bytes, size_t wire_length) {
  Packet packet{bytes.data,   static_cast<uint32_t>(bytes.size), static_cast<uint32_t>(wire_length), source.ts, origin,
                source.number};
  decode_layers({&packet, 1});
  return packet;
}

}  // namespace tq
