// The fast paths of decoding, beside the general walker.
#include <catch2/catch.hpp>
#include <random>
#include <string>
#include <utility>

#include "base/cpu.h"
#include "protocols/decode/digester.h"
#include "protocols/decode/layers.h"
#include "protocols/decode/wire.h"

namespace tq {

namespace {

// Nearly right packets of many links, cut at any length. They point into `bytes`.
std::vector<Packet> odd_packets(std::vector<uint8_t>& bytes) {
  using namespace std::string_literals;
  struct Link {
    Origin origin;
    std::string header;
  };
  static const Link links[] = {
      {{kLinkEthernet},
       "dddddd"
       "ssssss\x08\0"s},
      {{kLinkEthernet},
       "dddddd"
       "ssssss\x81\0vv\x86\xdd"s},
      {{kLinkRawIp}, ""},
      {{104}, "\x0f\0\x08\0"s},
      {{107}, "\x18\x41\x03\xcc"},
      {{107},
       "\x18\x41\x03\0\x80\0\x80\xc2\0\x07"
       "dddddd"
       "ssssss\x08\0"s},
      {{113}, "\0\0\0\1\0\6ssssssss\x08\0"s},
      {{276}, "\x86\xdd\0\0iiii\0\1\0\6ssssssss"s},
      {{kLinkAtmCell}, "\0\0\2\0\xaa\xaa\3\0\0\0\x08\0"s},
      {{kLinkAtmTrace}, "ttttttttcccc\0\0\2\0\xaa\xaa\3\0\0\0\x08\0"s},
  };
  const Link* link = links;
  constexpr size_t kFrameSize = 80 + kPacketSlack;
  std::mt19937 chance(1);
  const auto pick = [&](std::initializer_list<uint32_t> choices) { return choices.begin()[chance() % choices.size()]; };
  bytes.resize(100'000 * kFrameSize);
  std::vector<Packet> packets;
  for (uint8_t* frame = bytes.data(); frame != bytes.data() + bytes.size(); frame += kFrameSize) {
    if (chance() % 500 == 0) link = &links[chance() % std::size(links)];
    std::generate_n(frame + 24, 56, [&] { return pick({0, 0, 1, 8, 0x50, 0x60, 0xff}); });
    uint8_t* ip = std::ranges::copy(link->header, frame).out;
    if (chance() % 4 == 0) frame[chance() % 24] ^= 1 << chance() % 8;
    const bool is_v6 = chance() % 2;
    ip[0] = is_v6 ? pick({0x60, 0x6f}) : pick({0x45, 0x45, 0x46, 0x44});
    ip[is_v6 ? 5 : 3] = pick({0, 1, 19, 20, 21, 30, 40, 50, 255});
    ip[6] = pick({0, 0x40, 0x40, 0x20, 1});
    ip[is_v6 ? 6 : 9] = pick({0, 1, 6, 6, 6, 17, 17, 44, 47, 51, 58, 59, 132});
    const auto caplen = static_cast<uint32_t>(chance() % 81);
    packets.push_back({frame, caplen, caplen + pick({0, 100}), 0, &link->origin});
  }
  return packets;
}

// A digest has headers only if its packets are of one link.
void digest_by_link(std::span<Packet> packets, const std::function<void(const Digest&, const Packet*)>& visitor) {
  Digester digester;
  for (size_t count = 0; !packets.empty(); packets = packets.subspan(std::exchange(count, 0))) {
    while (count < std::min(packets.size(), kBatchCapacity) && packets[count].origin == packets[0].origin) ++count;
    visitor(digester.digest(packets.first(count), nullptr, true), packets.data());
  }
}

std::vector<std::pair<std::string, Overload>> fields_with_digest_forms() {
  std::vector<std::pair<std::string, Overload>> fields;
  const Argument packet[] = {{type_of(Kind::Packet)}};
  for (const char* name : {"_src", "_dst", "_proto", "_sport", "_dport", "_flow", "_iplen", "_paylen", "_tcp_len",
                           "_ipv4_header", "_ipv6_header", "_tcp_header", "_udp_header", "_transport_header"}) {
    fields.emplace_back(name, find_functions(name)[0].resolve(packet).value());
  }
  for (const uint8_t layer : {kHasIpv4, kHasIpv6, kHasTcp, kHasUdp}) {
    fields.emplace_back("has_layers", has_layers(layer));
    for (const auto& [offset, width] :
         {std::pair<size_t, size_t>{0, 4}, {16, 16}, {32, 32}, {100, 12}, {110, 1}, {24, 16}, {128, 16}}) {
      for (const Kind kind : {Kind::Int, Kind::Bool}) {
        const WireField field{.bit_offset = offset, .bit_width = width, .type = type_of(kind)};
        fields.emplace_back(field.name(), read_header_field(field, layer));
      }
    }
  }
  return fields;
}

}  // namespace

TEST_CASE("the fast paths of decoding agree with the general walker") {
  std::vector<uint8_t> bytes;
  std::vector<Packet> packets = odd_packets(bytes);
  const bool by_digest = GENERATE(false, true);
  by_digest ? digest_by_link(packets, [](const Digest&, const Packet*) {}) : decode_layers(packets);
  const auto differs = [](const Packet& packet) {
    Packet walked = packet;
    decode_by_walking(walked);
    return load<uint64_t>(&walked.layers) != load<uint64_t>(&packet.layers);
  };
  CHECK(std::ranges::count_if(packets, differs) == 0);
  CHECK(std::ranges::count_if(packets, [](const Packet& packet) { return packet.layers.flags & kHasPorts; }) > 1000);
}

TEST_CASE("a field from a digest equals the field from each packet") {
  if (!may_use_avx2()) return;
  std::vector<uint8_t> bytes;
  std::vector<Packet> packets = odd_packets(bytes);
  Arena arena;
  Report report;
  for (const auto& named : fields_with_digest_forms()) {
    const Overload& field = named.second;
    ColumnBuffer expected(field.result);
    ColumnBuffer got(field.result);
    got.set_never_null(!field.from_digest->may_be_null);
    size_t wrong = 0;
    size_t present = 0;
    digest_by_link(packets, [&](const Digest& digest, const Packet* first) {
      if (!digest.has_headers) return;
      const Column args[] = {{type_of(Kind::Packet), first}};
      field.kernel({args, first_rows(digest.count), arena, report}, expected);
      field.from_digest->compute(digest, got.cell(0), got.nulls());
      if (const auto& by_rows = field.from_digest->compute_rows)
        by_rows(digest, first_rows(digest.count / 2), got.cell(0), got.nulls());
      for (size_t row = 0; row < digest.count; ++row) {
        wrong += std::memcmp(got.cell(row), expected.cell(row), field.result->width) != 0 ||
                 got.view().nulls[row] != expected.view().nulls[row];
        present += !expected.view().nulls[row];
      }
    });
    INFO(named.first);
    CHECK(wrong == 0);
    CHECK(present > 100);
  }
}

}  // namespace tq
