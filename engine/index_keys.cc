#include "engine/index_keys.h"

#include <xxhash.h>

#include <unordered_set>

#include "base/hash.h"
#include "protocols/decode/endpoints.h"
#include "protocols/decode/framing.h"
#include "types/rewriter.h"

namespace tq {
namespace {

// Raise it with any change that finds other addresses or ports in a packet, such as a new tunnel for `decap`. A new
// EtherType or PPP protocol changes the signature by itself, and packets of an unknown link type get no filter.
constexpr uint32_t kDecodingRevision = 3;

// These bound the memory for one stretch, however large --every is.
constexpr size_t kMostRememberedEnds = 1 << 16;
constexpr size_t kMostStretchKeys = 1 << 23;

struct EndpointsHash {
  size_t operator()(const Endpoints& ends) const {
    const Addr source = ends.addresses[0].value_or(Addr{});
    const Addr destination = ends.addresses[1].value_or(Addr{});
    const uint64_t words[] = {source.hi, source.lo, destination.hi, destination.lo,
                              uint64_t{ends.ports[0].value_or(0)} << 16 | ends.ports[1].value_or(0)};
    return hash_words(words, std::size(words), seed);
  }
  uint64_t seed = run_seed();
};

Endpoints endpoints_of(const Packet& packet) {
  Endpoints ends;
  for (const size_t side : {0, 1}) {
    if (const auto [address, is_there] = address_of(packet, side); is_there) ends.addresses[side] = address;
    if (const auto [port, is_there] = port_of(packet, side); is_there) ends.ports[side] = static_cast<uint16_t>(port);
  }
  return ends;
}

// It opens tunnels with `decap` itself, so it finds exactly what a query would.
class PacketKeyFinder final : public KeyFinder {
 public:
  explicit PacketKeyFinder(Budget& budget) : heap_(budget, "the index") {
    for (auto& decap : decaps_) decap = find_rewriter("decap")->make(heap_, 0, report_);
  }

  uint64_t decoding() const override { return decoding_signature(); }

  void add(std::span<Packet> packets) override {
    decode_layers(packets);
    for (const Packet& packet : packets) {
      // A run reports such packets, and a later tq may decode them.
      is_complete_ &= is_known_link_type(packet.origin->link_type);
      if (is_complete_) add_with_tunnels(packet);
    }
  }

  std::optional<std::vector<uint64_t>> take() override {
    hash_ends();
    if (report_.incomplete_messages.exchange(0)) keys_.push_back(cut_tunnel_key());
    std::vector<uint64_t> keys = std::exchange(keys_, {});
    if (!std::exchange(is_complete_, true)) return std::nullopt;
    std::ranges::sort(keys);
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    return keys;
  }

 private:
  void add_with_tunnels(Packet packet) {
    ends_.insert(endpoints_of(packet));
    for (const auto& decap : decaps_) {
      Packet inner;
      Row kept = 0;
      decap->rewrite(&packet, first_rows(1), &inner, &kept);
      if (inner.data == packet.data && inner.caplen == packet.caplen && inner.origin == packet.origin) break;
      ends_.insert(endpoints_of(packet = inner));
    }
    if (ends_.size() >= kMostRememberedEnds) hash_ends();
  }

  void hash_ends() {
    for (const Endpoints& ends : ends_) append_endpoint_keys(ends, keys_);
    ends_.clear();
    is_complete_ &= keys_.size() <= kMostStretchKeys;
  }

  Heap heap_;
  Report report_;
  // One for each depth, as the bytes that one gives last only until its next call.
  std::array<std::unique_ptr<Rewriter>, kDeepestIndexedTunnel> decaps_;
  std::unordered_set<Endpoints, EndpointsHash> ends_;
  std::vector<uint64_t> keys_;
  bool is_complete_ = true;
};

}  // namespace

std::unique_ptr<KeyFinder> make_key_finder(Budget& budget) { return std::make_unique<PacketKeyFinder>(budget); }

uint64_t decoding_signature() {
  static const uint64_t signature = [] {
    std::vector<uint32_t> known = {kDecodingRevision};
    for (const Numbering numbering : {Numbering::EtherType, Numbering::PppProtocol}) {
      for (uint32_t number = 0; number <= UINT16_MAX; ++number) {
        if (find_framing(numbering, number)) known.push_back(static_cast<uint32_t>(numbering) << 16 | number);
      }
    }
    return XXH64(known.data(), known.size() * sizeof(uint32_t), 0);
  }();
  return signature;
}

}  // namespace tq
