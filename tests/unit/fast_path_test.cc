#include <catch2/catch.hpp>
#include <random>
#include <string>

#include "types/protocols/layers.h"

namespace tq {

TEST_CASE("the fast paths of decoding agree with the general walker") {
  using namespace std::string_literals;
  struct Link {
    Origin origin;
    std::string header;
  };
  const Link links[] = {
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
  std::vector<uint8_t> bytes(100'000 * kFrameSize);
  std::vector<Packet> packets;
  for (uint8_t* frame = bytes.data(); frame != bytes.data() + bytes.size(); frame += kFrameSize) {
    if (chance() % 50 == 0) link = &links[chance() % std::size(links)];
    uint8_t* ip = std::ranges::copy(link->header, frame).out;
    if (chance() % 4 == 0) frame[chance() % 24] ^= 1 << chance() % 8;
    const bool is_v6 = chance() % 2;
    ip[0] = is_v6 ? pick({0x60, 0x6f}) : pick({0x45, 0x45, 0x46, 0x44});
    ip[is_v6 ? 5 : 3] = pick({0, 1, 19, 20, 21, 30, 255});
    ip[6] = pick({0, 0x40, 0x40, 0x20, 1});
    ip[is_v6 ? 6 : 9] = pick({0, 1, 6, 17, 44, 47, 51, 58, 59, 132});
    const auto caplen = static_cast<uint32_t>(chance() % 81);
    packets.push_back({frame, caplen, caplen + pick({0, 100}), 0, &link->origin});
  }
  const size_t at_once = GENERATE(1, 1000);
  for (size_t i = 0; i < packets.size(); i += at_once) decode_layers({&packets[i], at_once});
  const auto differs = [](const Packet& packet) {
    Packet walked = packet;
    decode_by_walking(walked);
    return load<uint64_t>(&walked.layers) != load<uint64_t>(&packet.layers);
  };
  CHECK(std::ranges::count_if(packets, differs) == 0);
  CHECK(std::ranges::count_if(packets, [](const Packet& packet) { return packet.layers.flags & kHasPorts; }) > 1000);
}

}  // namespace tq
