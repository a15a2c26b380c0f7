// Recognises what buildings, plants, sensors and routers send, and how hosts get their address and time.
#include "protocols/application/services/probe.h"

namespace tq {
namespace {

// The link header has the length of the datagram, and the network layer starts with its version.
Fit probe_bacnet(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 6) || (bytes[0] != 0x81 && bytes[0] != 0x82) || bytes[1] > 0x0c) return Fit::NotMine;
  if (load_be16(bytes.data + 2) != sample.length) return Fit::NotMine;
  return bytes[0] == 0x81 && (bytes[1] == 0x0a || bytes[1] == 0x0b) && bytes[4] == 1 ? Fit::Certain : Fit::Plausible;
}

// Its header says little. Away from its port, an acknowledgment must repeat the number and the token of a request.
Fit probe_coap(const PayloadSample& sample) {
  const auto is_header = [](Bytes bytes) {
    if (!bytes.has(0, 4) || bytes[0] >> 6 != 1 || (bytes[0] & 15) > 8) return false;
    const int kind = bytes[1] >> 5;
    return bytes.has(4, bytes[0] & 15) && (kind == 0 ? bytes[1] <= 7 : kind == 2 || kind == 4 || kind == 5);
  };
  const Bytes bytes = sample.bytes;
  const Bytes asked = sample.earlier;
  if (!is_header(bytes)) return Fit::NotMine;
  const size_t size = 2 + (bytes[0] & 15U);
  const bool answers = is_header(asked) && asked[0] >> 4 == 4 && asked[1] >= 1 && asked[1] <= 7 &&
                       bytes[0] == asked[0] + 0x20 && bytes.from(2).first(size) == asked.from(2).first(size);
  return answers ? Fit::Certain : Fit::Plausible;
}

// Two start bytes, and a checksum of the header.
Fit probe_dnp3(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 10) || load_be16(bytes.data) != 0x0564 || bytes[2] < 5) return Fit::NotMine;
  unsigned sum = 0;
  for (size_t bit = 0; bit < 64; ++bit) sum = sum >> 1 ^ ((sum ^ bytes[bit / 8] >> bit % 8) & 1 ? 0xa6bc : 0);
  return (sum ^ 0xffff) == load<uint16_t>(bytes.data + 8) ? Fit::Certain : Fit::Plausible;
}

// NetBIOS datagrams. Those with data have their length, and then a name of 32 letters.
Fit probe_nbdgm(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 11) || bytes[0] < 0x10 || bytes[0] > 0x16 || bytes[1] > 0x0f) return Fit::NotMine;
  return bytes.has(0, 48) && load_be16(bytes.data + 10) + size_t{14} == sample.length && bytes[14] == 32 &&
                 bytes[47] == 0
             ? Fit::Certain
             : Fit::Plausible;
}

// Version 5 has records of one size. The sets of version 9 and of IPFIX fill the datagram.
Fit probe_netflow(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 24)) return Fit::NotMine;
  const size_t version = load_be16(bytes.data);
  const size_t count = load_be16(bytes.data + 2);
  if (version == 5) return certain_if(count >= 1 && 24 + count * 48 == sample.length);
  if (version != 9 && (version != 10 || count != sample.length)) return Fit::NotMine;
  size_t at = version == 9 ? 20 : 16;
  while (bytes.has(at, 4) && load_be16(bytes.data + at + 2) >= 4 &&
         (load_be16(bytes.data + at) <= 3 || load_be16(bytes.data + at) >= 256))
    at += load_be16(bytes.data + at + 2);
  return at == sample.length ? Fit::Certain : Fit::Plausible;
}

// The version, the agent's address, three more numbers, and then samples that fill the datagram.
Fit probe_sflow(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 28) || load_be32(bytes.data + 4) - 1 > 1) return Fit::NotMine;
  if (load_be32(bytes.data) != 5) return plausible_if(load_be32(bytes.data) == 2 || load_be32(bytes.data) == 4);
  size_t at = bytes[7] == 1 ? 28 : 40;
  const size_t start = at;
  while (bytes.has(at, 8)) at += size_t{8} + load_be32(bytes.data + at + 4);
  return at == sample.length && at > start ? Fit::Certain : Fit::Plausible;
}

// Away from its port, a reply must repeat the time at which the request was sent.
Fit probe_ntp(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  const int version = bytes[0] >> 3 & 7;
  if (version < 1 || version > 4 || sample.length < ((bytes[0] & 7) < 6 ? 48U : 8U)) return Fit::NotMine;
  const bool answers = (bytes[0] & 7) == 4 && bytes.has(24, 8) && sample.earlier.has(40, 8) &&
                       load_be64(bytes.data + 24) != 0 && bytes.from(24).first(8) == sample.earlier.from(40).first(8);
  return answers ? Fit::Certain : Fit::Plausible;
}

// BOOTP, and for certain with the cookie that precedes the options.
Fit probe_dhcp(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 4) || bytes[0] < 1 || bytes[0] > 2 || bytes[2] > 16 || sample.length < 236) return Fit::NotMine;
  return bytes.has(236, 4) && load_be32(bytes.data + 236) == 0x63825363 ? Fit::Certain : Fit::Plausible;
}

const bool kDevicesRegistered[] = {
    register_service("dhcp", kOverUdp, {67, 68}, probe_dhcp),
    register_service("ntp", kOverUdp, {123}, probe_ntp),
    register_service("bacnet", kOverUdp, {47808}, probe_bacnet),
    register_service("coap", kOverUdp, {5683}, probe_coap),
    register_service("dnp3", kOverTcp | kOverUdp, {20000}, probe_dnp3),
    register_service("nbdgm", kOverUdp, {138}, probe_nbdgm),
    register_service("netflow", kOverUdp, {2055, 4739, 9995, 9996}, probe_netflow),
    register_service("sflow", kOverUdp, {6343}, probe_sflow),
};

}  // namespace
}  // namespace tq
