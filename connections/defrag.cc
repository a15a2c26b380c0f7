// defrag: replaces IPv4 and IPv6 fragments by their datagram, at the fragment that completes it.
#include <map>
#include <optional>
#include <utility>

#include "protocols/decode/layers.h"
#include "types/rewriter.h"
#include "protocols/derived_packets.h"
#include "connections/pending_table.h"
#include "types/time_zone.h"

namespace tq {
namespace {

constexpr int64_t kFragmentTimeout = 60 * kSecond;
constexpr size_t kLargestIpLength = 0xffff;

struct DatagramKey {
  uint8_t addresses[32];
  uint32_t id;
  uint16_t proto;
  uint16_t version;
  bool operator==(const DatagramKey&) const = default;
};

struct Fragment {
  DatagramKey key{};
  size_t offset = 0;
  size_t length = 0;  // on the wire
  bool is_last = false;
  size_t headers_size = 0;  // of the frame up to the data, less IPv6's fragment header
  size_t link_at = 0;       // in IPv6, the byte that names the fragment header
  uint8_t next_header = 0;
  Bytes data;
};

// Nothing if its headers were cut or its lengths are impossible.
std::optional<Fragment> read_fragment(const Packet& packet) {
  const Bytes ip = through_ip(packet).from(packet.layers.network);
  Fragment fragment;
  size_t size = 0;
  size_t data_at = 0;
  if (packet.layers.flags & kHasIpv4) {
    data_at = size = (ip[0] & 15U) * size_t{4};
    if (size < 20 || !ip.has(0, size)) return std::nullopt;
    fragment.key = {{}, load_be16(ip.data + 4), ip[9], 4};
    std::memcpy(fragment.key.addresses, ip.data + 12, 8);
    fragment.offset = (load_be16(ip.data + 6) & 0x1fffU) * size_t{8};
    fragment.is_last = !(ip[6] & 0x20);
  } else {
    size_t link = 6;
    for (size = 40; ip.has(size, 8) && ip[link] != kProtoFragment;) {
      const size_t next = size + ipv6_extension_size(ip[link], ip[size + 1]);
      link = size;
      size = next;
    }
    if (!ip.has(size, 8)) return std::nullopt;
    fragment.key = {{}, load_be32(ip.data + size + 4), 0, 6};
    std::memcpy(fragment.key.addresses, ip.data + 8, 32);
    fragment.offset = load_be16(ip.data + size + 2) & 0xfff8;
    fragment.is_last = !(ip[size + 3] & 1);
    fragment.link_at = packet.layers.network + link;
    fragment.next_header = ip[size];
    data_at = size + 8;
  }
  if (ip_length(packet) < static_cast<int64_t>(data_at)) return std::nullopt;
  fragment.length = ip_length(packet) - data_at;
  if (fragment.offset + fragment.length + size - (fragment.link_at ? 40 : 0) > kLargestIpLength) return std::nullopt;
  fragment.headers_size = packet.layers.network + size;
  fragment.data = ip.from(data_at);
  return fragment;
}

struct Datagram {
  struct Piece {
    size_t length;
    std::pmr::string captured;
  };

  explicit Datagram(Heap& heap) : headers(&heap), pieces(&heap) {}
  bool unfinished() const { return !pieces.empty(); }

  void add(const Fragment& fragment, const Packet& packet) {
    if (fragment.is_last && !length) length = fragment.offset + fragment.length;
    if (fragment.offset == 0 && headers.empty()) {
      headers = packet.bytes().first(fragment.headers_size).text();
      if (fragment.link_at) headers[fragment.link_at] = static_cast<char>(fragment.next_header);
      origin = packet.origin;
      network = packet.layers.network;
    }
    Piece& piece =
        pieces.try_emplace(fragment.offset, Piece{0, std::pmr::string(headers.get_allocator())}).first->second;
    if (fragment.length <= piece.length) return;
    piece.length = fragment.length;
    piece.captured = fragment.data.text();
    // Only the pieces that this one joins to the start are looked at, so the work stays linear.
    if (fragment.offset > covered) return;
    const size_t before = std::exchange(covered, std::max(covered, fragment.offset + fragment.length));
    for (auto next = pieces.upper_bound(before); next != pieces.end() && next->first <= covered; ++next) {
      covered = std::max(covered, next->first + next->second.length);
    }
  }
  bool is_whole() const { return length && covered >= *length && !headers.empty(); }

  std::pmr::string headers;
  std::pmr::map<size_t, Piece> pieces;
  std::optional<size_t> length;
  size_t covered = 0;  // bytes from the start that have arrived
  const Origin* origin = nullptr;
  size_t network = 0;
};

// Makes an IP header that of a whole datagram of `length` bytes in all.
void mend_ip_header(uint8_t* ip, size_t length) {
  const auto put = [&](size_t at, size_t value) { store(ip + at, __builtin_bswap16(value > 0xffff ? 0 : value)); };
  if (ip[0] >> 4 == 6) return put(4, length - 40);
  put(2, length);
  put(6, (ip[6] & 0xc0U) << 8);
  put(10, 0);
  uint32_t sum = 0;
  for (size_t at = 0; at < (ip[0] & 15U) * size_t{4}; at += 2) sum += load_be16(ip + at);
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  put(10, sum ^ 0xffff);
}

class Defrag final : public Rewriter {
 public:
  Defrag(Heap& heap, size_t allowance, Report& report)
      : report_(report), datagrams_("defrag", kFragmentTimeout, heap, allowance, report) {}

  size_t rewrite(const Packet* in, Rows rows, Packet* out, Row* kept) override {
    derived_.start_batch();
    size_t count = 0;
    for (const Row row : rows) {
      const std::optional<Packet> packet = in[row].layers.flags & kIsFragment ? add(in[row]) : in[row];
      if (!packet) continue;
      out[row] = *packet;
      kept[count++] = row;
    }
    return count;
  }
  void finish() override { datagrams_.finish(); }

 private:
  std::optional<Packet> add(const Packet& packet) {
    const std::optional<Fragment> fragment = read_fragment(packet);
    if (!fragment) return report_.count_incomplete(packet.number), packet;
    Datagram& datagram = datagrams_.touch(fragment->key, packet.ts);
    datagram.add(*fragment, packet);
    if (!datagram.is_whole()) return std::nullopt;
    const Packet whole = join(datagram, packet);
    datagram.pieces.clear();
    datagrams_.erase(fragment->key);
    return whole;
  }

  // Where fragments overlap, the one of lower offset wins. The bytes end where the snap length first cut one.
  Packet join(const Datagram& datagram, const Packet& last) {
    const size_t start = datagram.headers.size();
    const size_t length = datagram.length.value_or(0);
    uint8_t* frame = derived_.allocate(start + length);
    std::ranges::copy(datagram.headers, frame);
    size_t filled = 0;
    for (const auto& [offset, piece] : datagram.pieces) {
      if (offset > filled) break;
      const Bytes fresh = Bytes::of(piece.captured).from(filled - offset).first(length - filled);
      std::copy_n(fresh.data, fresh.size, frame + start + filled);
      filled += fresh.size;
    }
    mend_ip_header(frame + datagram.network, start + length - datagram.network);
    const Origin* origin = derived_.relinked(datagram.origin, datagram.origin->link_type);
    return derive_packet(last, origin, {frame, start + filled}, start + length);
  }

  Report& report_;
  PendingTable<DatagramKey, Datagram> datagrams_;
  DerivedPackets derived_;
};

const bool kDefragRegistered = register_rewriter({
    "defrag",
    "Replaces IPv4 and IPv6 fragments by their datagram",
    [](Heap& heap, size_t allowance, Report& report) { return std::make_unique<Defrag>(heap, allowance, report); },
});

}  // namespace
}  // namespace tq
