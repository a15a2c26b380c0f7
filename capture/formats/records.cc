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
    const size_t size = frame_any(bytes, room);
    visit_times(
        room.next - first, [first](size_t i) { return first[i].bytes(); },
        [first](size_t i, int64_t time) { first[i].ts = time; });
    return size;
  }

  size_t list_plain(Bytes bytes, ListRoom& room) override {
    const size_t size = format_.fixed_size;
    if (size == 0 || !format_.sync.empty() || !room.admit(origin_)) return 0;
    ListRoom out = room;
    const size_t count = std::min(bytes.size / size, out.capacity - out.list.count);
    visit_times(
        count,
        [=](size_t i) {
          return Bytes{bytes.data + i * size, size};
        },
        [&out, bytes, size](size_t i, int64_t time) { out.add(bytes.data + i * size, size, size, time); });
    room = out;
    return count * size;
  }

  bool accept_tail(Bytes tail) override {
    if (format_.sync.empty() || tail.text().starts_with(format_.sync)) return false;
    report_.skipped_bytes += tail.size;
    return true;
  }

 private:
  // A record with no time takes that of the one before.
  template <class RecordAt, class Visitor>
  [[gnu::always_inline]] void visit_times(size_t count, RecordAt record_at, Visitor visitor) {
    int64_t time = last_time;
    for (size_t first = 0; first < count; first += kBatchCapacity) {
      const size_t size = std::min(kBatchCapacity, count - first);
      for (size_t i = 0; i < size; ++i) records_[i] = record_at(first + i);
      const Column times = format_.times_of({records_.data(), size});
      for (size_t i = 0; i < size; ++i) visitor(first + i, time = times.nulls[i] ? time : times.as<int64_t>()[i]);
    }
    last_time = time;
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
  std::vector<Bytes> records_ = std::vector<Bytes>(kBatchCapacity);
};

}  // namespace

std::unique_ptr<Framer> make_record_framer(const RecordFormat& format, const FramerContext& context) {
  return std::make_unique<RecordFramer>(format, context);
}

}  // namespace tq
