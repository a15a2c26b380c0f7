// IPFIX files (RFC 5655): one message after another. Each is a raw record, with the time at which it was exported.
#include <fmt/core.h>

#include "capture/formats/ipfix.h"
#include "types/time_zone.h"

namespace tq {
namespace {

constexpr uint16_t kIpfixVersion = 10;
constexpr size_t kIpfixHeaderSize = 16;

class IpfixFramer final : public Framer {
 public:
  explicit IpfixFramer(const FramerContext& context)
      : origin_(context.origins.add({.link_type = kLinkRawRecord, .file = context.file})) {}

  size_t frame(Bytes bytes, PacketRoom& room) override {
    size_t at = 0;
    wanted = kIpfixHeaderSize;
    while (!room.is_full() && bytes.has(at, kIpfixHeaderSize)) {
      const uint8_t* message = bytes.data + at;
      const size_t size = load_be16(message + 2);
      if (load_be16(message) != kIpfixVersion || size < kIpfixHeaderSize) {
        damage = fmt::format("an IPFIX message claims version {} and {} bytes", load_be16(message), size);
        break;
      }
      if (!bytes.has(at, size)) {
        wanted = size;
        break;
      }
      // Any message may hold a template, so an index must pass over none.
      saw_header = true;
      room.add(message, size, size, load_be32(message + 4) * kSecond, origin_);
      at += size;
    }
    return at;
  }

 private:
  const Origin* origin_;
};

// Where the sets of the first message end, as far as these bytes tell. Nothing if they are no message.
std::optional<size_t> end_of_first_sets(Bytes start) {
  if (start.size < kIpfixHeaderSize || load_be16(start.data) != kIpfixVersion) return std::nullopt;
  const size_t size = load_be16(start.data + 2);
  size_t at = kIpfixHeaderSize;
  while (at < size && start.has(at, 4)) {
    const size_t set_size = load_be16(start.data + at + 2);
    if (load_be16(start.data + at) < 2 || set_size < 4) return std::nullopt;
    at += set_size;
  }
  return at <= size ? std::optional(at) : std::nullopt;
}

}  // namespace

bool starts_with_whole_ipfix_message(Bytes start) {
  const std::optional<size_t> end = end_of_first_sets(start);
  return end && *end == load_be16(start.data + 2);
}

std::unique_ptr<Framer> make_ipfix_framer(Bytes start, const FramerContext& context) {
  return end_of_first_sets(start) ? std::make_unique<IpfixFramer>(context) : nullptr;
}

}  // namespace tq
