// Raw records of a declared type: of a fixed size, of a size that a field gives, or marked, with noise between them.
#include <fmt/core.h>

#include "capture/formats/framer.h"

namespace tq {
namespace {

class RecordFramer final : public Framer {
 public:
  RecordFramer(const RecordFormat& format, const FramerContext& context)
      : format_(format),
        report_(context.report),
        origin_(context.origins.add({.link_type = format.link_type, .nanoseconds = true, .file = context.file})) {}

  size_t frame(Bytes bytes, PacketRoom& room) override {
    Packet* const first = room.next;
    const size_t size = format_.fixed_size && format_.sync.empty() ? frame_fixed(bytes, room) : frame_any(bytes, room);
    if (room.next != first) {
      if (format_.set_times) format_.set_times({first, room.next}, last_time);
      last_time = room.next[-1].ts;
    }
    return size;
  }

  bool accept_tail(Bytes tail) override {
    if (format_.sync.empty() || tail.text().starts_with(format_.sync)) return false;
    report_.skipped_bytes += tail.size;
    return true;
  }

 private:
  size_t frame_fixed(Bytes bytes, PacketRoom& room) {
    const size_t size = wanted = format_.fixed_size;
    const Origin* const origin = origin_;
    PacketRoom out = room;
    size_t at = 0;
    for (; !out.is_full() && bytes.size - at >= size; at += size) out.add(bytes.data + at, size, size, 0, origin);
    room = out;
    return at;
  }

  size_t frame_any(Bytes bytes, PacketRoom& room) {
    const size_t marker_size = format_.sync.size();
    size_t at = 0;
    size_t noise = 0;
    while (!room.is_full()) {
      const size_t gap = distance_to_marker(bytes.from(at));
      at += gap;
      noise += gap;
      const Bytes rest = bytes.from(at);
      wanted = rest.size + 1;
      if (rest.empty() || rest.size < marker_size) break;
      const auto size = format_.fixed_size ? static_cast<int64_t>(format_.fixed_size) : format_.size_of(rest);
      if (!size && rest.size <= kLargestRecord) break;
      if (!size || *size < std::max<int64_t>(1, static_cast<int64_t>(marker_size)) ||
          *size > static_cast<int64_t>(kLargestRecord)) {
        if (marker_size == 0) {
          damage = size ? fmt::format("a record claims {} bytes", *size) : "a record has no size";
          break;
        }
        ++at;  // the marker was part of the noise
        ++noise;
        continue;
      }
      wanted = *size;
      if (rest.size < wanted) break;
      room.add(rest.data, wanted, wanted, 0, origin_);
      at += wanted;
    }
    if (noise) report_.skipped_bytes += noise;
    return at;
  }

  // If there is none, to the last bytes that may yet start one.
  size_t distance_to_marker(Bytes bytes) const {
    const size_t found = bytes.text().find(format_.sync);
    return found != std::string_view::npos ? found : bytes.size - std::min(bytes.size, format_.sync.size() - 1);
  }

  const RecordFormat& format_;
  Report& report_;
  const Origin* origin_;
};

}  // namespace

std::unique_ptr<Framer> make_record_framer(const RecordFormat& format, const FramerContext& context) {
  return std::make_unique<RecordFramer>(format, context);
}

}  // namespace tq
