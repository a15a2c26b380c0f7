// Remembers the ports that FTP's control connections and TFTP's requests announce, so that the flows that use them are
// known by their file. Its state is by pair of hosts, since an address translator changes the announced addresses.
#include <charconv>

#include "base/ascii.h"
#include "connections/connection.h"
#include "functions/lift.h"
#include "protocols/application/files/file_parsers.h"
#include "protocols/application/http.h"
#include "types/tracker.h"

namespace tq {
namespace {

uint16_t channel_number(std::string_view text) {
  uint16_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// In `h,h,h,h,p,p` (RFC 959), or between the last two bars (RFC 2428). 0 if there is none.
uint16_t announced_ftp_port(std::string_view line) {
  const bool is_extended = line.starts_with("229 ") || line.starts_with("eprt ");
  const char mark = is_extended ? '|' : ',';
  if (!is_extended && !line.starts_with("227 ") && !line.starts_with("port ")) return 0;
  if (std::ranges::count(line, mark) < (is_extended ? 4 : 5)) return 0;
  const size_t last = line.rfind(mark);
  if (is_extended) return channel_number(line.substr(line.rfind(mark, last - 1) + 1));
  const size_t high = line.rfind(mark, last - 1) + 1;
  return static_cast<uint16_t>(channel_number(line.substr(high)) * 256 + channel_number(line.substr(last + 1)));
}

class DataChannels final : public Tracker {
 public:
  explicit DataChannels(const TrackerSetup& setup) : heap_(setup.heap), output_(setup.output) {}

  size_t state_size() const override { return sizeof(State); }

  [[gnu::flatten]] int64_t add(void* memory, const TrackerInput& input) override {
    State& state = *static_cast<State*>(memory);
    const Packet& packet = input.packet();
    const Bytes payload = payload_of(packet).captured;
    if (!payload.empty()) {
      const Segment segment = segment_of(packet, {});
      const PayloadSample sample = sample_of(packet, payload, payload.size);
      if (Channel* channel = find_data(state, sample, segment.side)) {
        sample.is_tcp ? void(channel->data = ports_of(sample)) : note_block_size(*channel, sample.text());
        if (output_.wants(0)) output_.set(0, input.row, output_.arena->copy(channel->announced));
        state.forget_at = saturated_add(input.clock, kShortMemory);
      } else if (sample.is_tcp ? read_ftp(state, sample, segment.side) : read_tftp(state, sample, segment.side)) {
        state.forget_at = saturated_add(input.clock, kShortMemory);
      }
    }
    // A state is kept even with no channel, which is cheaper than to make it anew for each batch.
    if (state.forget_at <= input.clock) state.forget_at = saturated_add(input.clock, kShortMemory);
    return state.forget_at;
  }

  void end(void* memory) override {
    if (Channels* channels = std::exchange(static_cast<State*>(memory)->channels, nullptr))
      std::pmr::polymorphic_allocator<>(&heap_).delete_object(channels);
  }

 private:
  using Kind = DataChannel::Kind;
  static constexpr size_t kMostChannels = 64;
  static constexpr size_t kLongestControlSegment = 1024;

  struct Channel {
    Side side;  // whose port it is
    uint16_t port;
    uint32_t control;  // the ports of the flow that announced it, the lower first
    uint32_t data;     // likewise of the TCP connection that took it up; 0 until one has
    bool restarts;
    std::pmr::string announced;  // a DataChannel and a name

    DataChannel header() const { return load<DataChannel>(announced.data()); }
    void assign(DataChannel header, std::string_view name) {
      announced.assign(reinterpret_cast<const char*>(&header), sizeof header).append(name);
    }
  };
  using Channels = std::pmr::vector<Channel>;
  struct State {
    Channels* channels;  // the oldest first
    int64_t forget_at;
  };

  static uint32_t ports_of(const PayloadSample& sample) {
    return uint32_t{std::min(sample.sport, sample.dport)} << 16 | std::max(sample.sport, sample.dport);
  }
  template <class Test>
  static Channel* find_latest(State& state, Test test) {
    for (size_t i = state.channels ? state.channels->size() : 0; i-- > 0;) {
      if (test((*state.channels)[i])) return &(*state.channels)[i];
    }
    return nullptr;
  }

  // Over loopback, the two sides are told by their ports, and so differ from flow to flow.
  static Channel* find_data(State& state, const PayloadSample& sample, Side side) {
    if (!state.channels || (!sample.is_tcp && (sample.bytes[0] != 0 || !sample.bytes.has(0, 2) || sample.bytes[1] < 3 ||
                                               sample.bytes[1] > 6)))
      return nullptr;
    const uint8_t* ip = sample.packet->data + sample.packet->layers.network;
    const bool is_loop =
        sample.packet->layers.flags & kHasIpv4 ? !std::memcmp(ip + 12, ip + 16, 4) : !std::memcmp(ip + 8, ip + 24, 16);
    return find_latest(state, [&](const Channel& each) {
      const bool has_port =
          is_loop ? sample.uses(each.port) : each.port == (each.side == side ? sample.sport : sample.dport);
      return has_port && sample.is_tcp == (each.header().kind != Kind::Tftp) &&
             (!sample.is_tcp || (each.data ? each.data == ports_of(sample) : each.control != ports_of(sample)));
    });
  }

  Channel& announce(State& state, Side side, uint16_t port, const PayloadSample& sample) {
    if (!state.channels) state.channels = std::pmr::polymorphic_allocator<>(&heap_).new_object<Channels>();
    if (state.channels->size() == kMostChannels) state.channels->erase(state.channels->begin());
    Channel& channel =
        state.channels->emplace_back(Channel{side, port, ports_of(sample), 0, false, std::pmr::string(&heap_)});
    channel.assign({}, "");
    return channel;
  }

  [[gnu::noinline]] bool read_ftp(State& state, const PayloadSample& sample, Side side) {
    std::string_view rest = sample.text();
    if (rest.size() > kLongestControlSegment || !rest.ends_with('\n')) return false;
    bool has_announced = false;
    while (const std::optional<std::string_view> line = take_http_line(rest)) {
      if (line->size() < 4 || (line->size() > 4 && (*line)[3] != ' ' && (*line)[4] != ' ')) continue;
      const std::string lower = lower_case(*line);
      // Text that only looks like FTP must not hide the connections to a well-known port.
      if (const uint16_t port = announced_ftp_port(lower); port >= 1024) {
        // A segment that is sent again announces nothing new.
        const auto is_same = [&](const Channel& each) {
          return each.port == port && each.header().kind == Kind::FtpUnknown && !each.data;
        };
        if (!find_latest(state, is_same)) announce(state, side, port, sample);
        has_announced = true;
      } else if (Channel* channel =
                     find_latest(state, [&](const Channel& each) { return each.control == ports_of(sample); })) {
        const std::string_view verb = std::string_view(lower).substr(0, 4);
        const std::string_view argument = line->substr(std::min<size_t>(5, line->size()));
        channel->restarts |= verb == "appe" || (verb == "rest" && argument != "0");
        if (verb == "list" || verb == "nlst" || verb == "mlsd") channel->assign({Kind::FtpListing}, "");
        if (verb == "retr" || verb == "stor" || verb == "stou" || verb == "appe")
          channel->assign({channel->restarts ? Kind::FtpRange : Kind::FtpFile}, argument);
      }
    }
    return has_announced;
  }

  bool read_tftp(State& state, const PayloadSample& sample, Side side) {
    const std::string_view text = sample.text();
    if (text.size() < 4 || text[0] != 0 || (text[1] != 1 && text[1] != 2) || text.back() != 0) return false;
    const size_t end = text.find('\0', 2);
    const std::string mode = lower_case(text.substr(end + 1, 9));
    if (!mode.starts_with("octet") && !mode.starts_with("netascii")) return false;
    announce(state, side, sample.sport, sample)
        .assign({Kind::Tftp}, text.substr(2, end - 2).substr(0, kLongestControlSegment));
    return true;
  }

  // The server's acknowledgment of options says which size holds (RFC 2348).
  static void note_block_size(Channel& channel, std::string_view datagram) {
    constexpr std::string_view kOption{"blksize\0", 8};
    const size_t at = datagram[1] == 6 ? lower_case(datagram).find(kOption) : datagram.npos;
    if (at != datagram.npos)
      store(channel.announced.data(), DataChannel{Kind::Tftp, channel_number(datagram.substr(at + kOption.size()))});
  }

  Heap& heap_;
  TrackerOutput& output_;
};

const bool kDataChannelsRegistered[] = {
    register_tracker({
        .name = "_data_channels",
        .key = "_hosts",
        .outputs = {{"_data_channel", kBytes}},
        .make = [](const TrackerSetup& setup) { return std::make_unique<DataChannels>(setup); },
        .entry = "pair of hosts",
        .lifetime = kShortMemory,
    }),
};

}  // namespace
}  // namespace tq
