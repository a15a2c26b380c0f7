#include <catch2/catch.hpp>
#include <random>

#include "types/protocols/layers.h"

namespace tq {

TEST_CASE("the fast paths of decoding agree with the general walker") {
  constexpr size_t kFrameSize = 64 + kPacketSlack;
  std::mt19937 chance(1);
  const auto pick = [&](std::initializer_list<uint32_t> choices) { return choices.begin()[chance() % choices.size()]; };
  const Origin origins[] = {{kLinkEthernet}, {kLinkRawIp}};
  std::vector<uint8_t> bytes(100'000 * kFrameSize);
  std::vector<Packet> packets;
  for (uint8_t* frame = bytes.data(); frame != bytes.data() + bytes.size(); frame += kFrameSize) {
    uint8_t* ip = frame + 14;
    for (uint32_t tags = pick({0, 0, 1, 1, 2}); tags > 0; --tags, ip += 4) ip[-2] = 0x81;
    const bool is_v6 = chance() % 2;
    store<uint16_t>(ip - 2, is_v6 ? pick({0xdd86, 0xdd86, 0x0008}) : pick({0x0008, 0x0008, 0x0608}));
    ip[0] = is_v6 ? pick({0x60, 0x6f}) : pick({0x45, 0x45, 0x46, 0x44});
    ip[is_v6 ? 5 : 3] = pick({0, 1, 19, 20, 21, 30, 255});
    ip[6] = pick({0, 0x40, 0x40, 0x20, 1});
    ip[is_v6 ? 6 : 9] = pick({0, 1, 6, 17, 44, 47, 51, 58, 59, 132});
    const auto caplen = static_cast<uint32_t>(chance() % 65);
    packets.push_back({frame, caplen, caplen + pick({0, 100}), 0, &origins[chance() % 50 == 0]});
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
