// Remembers the addresses and ports that SDP has announced, so that the packets that go there are known by their call.
// Its state is by address, since one description names many ports.
#include <charconv>
#include <map>

#include "protocols/application/http.h"
#include "protocols/declare.h"
#include "types/text.h"
#include "types/time_zone.h"
#include "types/tracker.h"

namespace tq {
namespace {

// An announcement is forgotten after so long with no media.
constexpr int64_t kMediaTimeout = 600 * kSecond;
constexpr size_t kLongestCallId = 2048;
constexpr size_t kMostPortsOfACall = 64;
constexpr size_t kPayloadTypes = 128;

// What follows the first `mark`; empty if there is none.
std::string_view after_mark(std::string_view text, char mark) {
  return text.substr(std::min(text.find(mark), text.size() - 1) + 1);
}

// The number that starts the text; 0 if there is none.
uint32_t leading_number(std::string_view text) {
  uint32_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

struct ClockRate {
  uint32_t payload_type;
  uint32_t rate;
};

// A line `m=` of RFC 8866, and those below it.
struct Medium {
  std::optional<Addr> address;
  uint32_t port = 0;
  uint32_t port_count = 0;
  std::vector<ClockRate> rates;
};

// From `IN IP4 ADDRESS[/TTL]`. A host's name gives nothing.
std::optional<Addr> connection_address(std::string_view value) {
  value = after_mark(after_mark(value, ' '), ' ');
  const std::optional<Value> address = parse_value(kAddr, value.substr(0, value.find_first_of("/ ")));
  return address ? std::optional(address->as<Addr>()) : std::nullopt;
}

// The media that are to come in datagrams. A medium's own address overrides the session's, and its payload types are
// its own. The port 0 declines it.
std::vector<Medium> media_of(Bytes description) {
  std::vector<Medium> media(1);  // the first stands for the session
  const std::string text = std::string(description.text()) + '\n';
  std::string_view rest = text;
  while (const std::optional<std::string_view> line = take_http_line(rest)) {
    if (line->starts_with("m=")) {
      const std::string_view ports = after_mark(*line, ' ');
      const uint32_t count = leading_number(after_mark(ports.substr(0, ports.find(' ')), '/'));
      const bool is_tcp = after_mark(ports, ' ').starts_with("TCP");
      media.push_back({media[0].address, is_tcp ? 0 : leading_number(ports), std::max(count, 1U), media[0].rates});
    } else if (line->starts_with("c=")) {
      media.back().address = connection_address(*line);
    } else if (line->starts_with("a=rtpmap:") && media.back().rates.size() < kPayloadTypes) {
      const ClockRate mapped{leading_number(after_mark(*line, ':')), leading_number(after_mark(*line, '/'))};
      if (mapped.rate) media.back().rates.push_back(mapped);
    }
  }
  std::erase_if(media, [](const Medium& each) { return !each.address || each.port == 0 || each.port > UINT16_MAX; });
  return media;
}

// The address of the first medium, or else the first that differs from it.
std::optional<Addr> media_address(Bytes description, bool is_other) {
  const std::vector<Medium> media = media_of(description);
  for (const Medium& medium : media) {
    if (!is_other || medium.address != media[0].address) return medium.address;
  }
  return std::nullopt;
}

class AnnouncedMedia final : public Tracker {
 public:
  explicit AnnouncedMedia(const TrackerSetup& setup) : heap_(setup.heap), output_(setup.output) {}

  size_t state_size() const override { return sizeof(State); }

  int64_t add(void* memory, const TrackerInput& input) override {
    State& state = *static_cast<State*>(memory);
    if (input.args[kAddress].nulls[input.row]) return kEmpty;
    if (!input.args[kCall].nulls[input.row]) {
      announce(state, input);
    } else if (state.ports && !input.args[kPort].nulls[input.row]) {
      look_up(state, input);
    }
    return state.ports ? state.forget_at : kEmpty;
  }

  void end(void* memory) override {
    if (Ports* ports = std::exchange(static_cast<State*>(memory)->ports, nullptr))
      std::pmr::polymorphic_allocator<>(&heap_).delete_object(ports);
  }

 private:
  // The call and its description are null unless the packet announces the address.
  enum Argument : uint8_t { kAddress = 1, kPort, kCall, kDescription };

  struct Announcement {
    std::pmr::string call;
    std::pmr::vector<ClockRate> rates;
    int64_t number;  // of the packet that made it
    int64_t forget_at;
  };
  using Ports = std::pmr::map<int64_t, Announcement>;
  struct State {
    Ports* ports;
    int64_t forget_at;
    int64_t sweep_at;
  };

  void look_up(State& state, const TrackerInput& input) {
    const auto found = state.ports->find(input.args[kPort].as<int64_t>()[input.row]);
    if (found == state.ports->end() || found->second.forget_at <= input.clock) return;
    Announcement& known = found->second;
    state.forget_at = known.forget_at = saturated_add(input.clock, kMediaTimeout);
    if (output_.wants(0)) output_.set(0, input.row, output_.arena->copy(known.call));
    const Bytes rtp = payload_of(input.packet()).captured;
    for (const ClockRate& each : known.rates) {
      if (rtp.has(1, 1) && each.payload_type == (rtp[1] & 127U)) output_.set(1, input.row, int64_t{each.rate});
    }
    output_.set(2, input.row, known.number);
  }

  void announce(State& state, const TrackerInput& input) {
    if (!state.ports) state.ports = std::pmr::polymorphic_allocator<>(&heap_).new_object<Ports>();
    state.forget_at = saturated_add(input.clock, kMediaTimeout);
    if (input.clock >= state.sweep_at) {
      std::erase_if(*state.ports, [&](const auto& entry) { return entry.second.forget_at <= input.clock; });
      state.sweep_at = state.forget_at;
    }
    // Media that are bundled share a port (RFC 9143), and RTP takes every second port of several.
    std::map<int64_t, std::vector<ClockRate>> by_port;
    for (const Medium& medium : media_of(input.args[kDescription].as<Bytes>()[input.row])) {
      if (medium.address != input.args[kAddress].as<Addr>()[input.row]) continue;
      for (uint32_t i = 0; i < medium.port_count && by_port.size() < kMostPortsOfACall; ++i) {
        std::vector<ClockRate>& rates = by_port[medium.port + 2 * i];
        if (rates.size() < kPayloadTypes) rates.insert(rates.end(), medium.rates.begin(), medium.rates.end());
      }
    }
    const std::string_view call = input.args[kCall].as<Bytes>()[input.row].first(kLongestCallId).text();
    for (const auto& [port, rates] : by_port) {
      state.ports->insert_or_assign(port, Announcement{std::pmr::string(call, &heap_),
                                                       std::pmr::vector<ClockRate>(rates.begin(), rates.end(), &heap_),
                                                       static_cast<int64_t>(input.packet().number), state.forget_at});
    }
  }

  Heap& heap_;
  TrackerOutput& output_;
};

const bool kAnnouncedMediaRegistered[] = {
    define("_media_address", "", {kBytes, kBool}, kAddr,
           [](Bytes description, bool is_other) { return media_address(description, is_other); }, {.cost = 300}),
    register_tracker({
        .name = "_announced_media",
        .outputs = {{"_announced_call", kString}, {"_announced_rate", kInt}, {"_announced_by", kInt}},
        .make = [](const TrackerSetup& setup) { return std::make_unique<AnnouncedMedia>(setup); },
        .key_tells_hosts = false,
        .entry = "media address",
        .lifetime = kMediaTimeout,
    }),
};

}  // namespace
}  // namespace tq
