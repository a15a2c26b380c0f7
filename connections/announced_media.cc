// Remembers the addresses and ports that SDP has announced, so that the packets that go there are known by their call.
#include <fmt/core.h>

#include <charconv>

#include "protocols/declare.h"
#include "types/time_zone.h"
#include "types/tracker.h"

namespace tq {
namespace {

// An announcement is forgotten after so long with no media.
constexpr int64_t kMediaTimeout = 600 * kSecond;
constexpr size_t kLongestAnnouncement = 2048;

// Arguments: the packet, the endpoint, and, if the packet announces that, its call and its description.
class AnnouncedMedia final : public Tracker {
 public:
  explicit AnnouncedMedia(const TrackerSetup& setup) : heap_(setup.heap), output_(setup.output) {}

  size_t state_size() const override { return sizeof(Announcement); }

  int64_t add(void* state, const TrackerInput& input) override {
    auto& known = *static_cast<Announcement*>(state);
    if (input.args[1].nulls[input.row]) return kEmpty;
    if (!input.args[2].nulls[input.row]) {
      end(state);
      known = {keep(input.args[2].as<Bytes>()[input.row]), keep(input.args[3].as<Bytes>()[input.row])};
    } else if (known.call.data) {
      if (output_.wants(0)) output_.set(0, input.row, output_.arena->copy(known.call));
      if (output_.wants(1))
        output_.set(1, input.row, clock_rate(known.description.text(), payload_of(input.packet()).captured));
    }
    return known.call.data ? saturated_add(input.clock, kMediaTimeout) : kEmpty;
  }

  void end(void* state) override {
    const Announcement known = std::exchange(*static_cast<Announcement*>(state), {});
    for (const Bytes kept : {known.call, known.description}) {
      if (kept.data) heap_.give_back(const_cast<uint8_t*>(kept.data), kept.size);
    }
  }

 private:
  struct Announcement {
    Bytes call;
    Bytes description;
  };

  Bytes keep(Bytes bytes) {
    bytes = bytes.first(kLongestAnnouncement);
    auto* copy = static_cast<uint8_t*>(heap_.take(bytes.size));
    std::copy_n(bytes.data, bytes.size, copy);
    return {copy, bytes.size};
  }

  // From the line `a=rtpmap:TYPE NAME/RATE`.
  static std::optional<int64_t> clock_rate(std::string_view description, Bytes rtp) {
    const size_t line = rtp.has(1, 1) ? description.find(fmt::format("a=rtpmap:{} ", rtp[1] & 127)) : description.npos;
    const size_t slash = description.find_first_of("/\n", line);
    int64_t rate = 0;
    if (slash != description.npos && description[slash] == '/')
      std::from_chars(description.data() + slash + 1, description.data() + description.size(), rate);
    return rate > 0 ? std::optional(rate) : std::nullopt;
  }

  Heap& heap_;
  TrackerOutput& output_;
};

const bool kAnnouncedMediaRegistered = register_tracker({
    .name = "_announced_media",
    .outputs = {{"_announced_call", kString}, {"_announced_rate", kInt}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<AnnouncedMedia>(setup); },
    .key_tells_hosts = false,
    .entry = "media endpoint",
    .lifetime = kMediaTimeout,
});

}  // namespace
}  // namespace tq
