// Recognises terminals, screens, proxies and VPNs.
#include "protocols/application/services/probe.h"

namespace tq {
namespace {

// A hard reset starts each side, and the server's acknowledges the client's session. Over TCP a length comes first.
Fit probe_openvpn(const PayloadSample& sample) {
  const size_t at = sample.is_tcp ? 2 : 0;
  const Bytes bytes = sample.bytes.from(at);
  const Bytes earlier = sample.earlier.from(at);
  if (!bytes.has(0, 14) || (sample.is_tcp && load_be16(sample.bytes.data) + at > sample.length + 1500))
    return Fit::NotMine;
  const int code = bytes[0] >> 3;
  if (code < 1 || code > 11) return Fit::NotMine;
  const bool answers_reset = bytes[0] == 8 << 3 && earlier.has(0, 9) && (earlier[0] == 7 << 3 || earlier[0] == 10 << 3);
  const bool fills_segment = !sample.is_tcp || load_be16(sample.bytes.data) + at == sample.length;
  // With tls-crypt the acknowledgment is hidden, but a packet number of 1 follows the session.
  const bool proves_it =
      answers_reset && (bytes.text().find(earlier.from(1).first(8).text(), 9) != std::string_view::npos ||
                        load_be32(bytes.data + 9) == 1);
  return proves_it && fills_segment ? Fit::Certain : plausible_if(fills_segment);
}

// The server's first answer must fit the client's request.
Fit probe_socks(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  const Bytes asked = sample.earlier;
  if (!sample.is_first || !bytes.has(0, 2)) return Fit::NotMine;
  const auto offers_5 = [](Bytes offer) {
    return offer.has(0, 3) && offer[0] == 5 && offer[1] + size_t{2} == offer.size;
  };
  const auto asks_4 = [](Bytes request) {
    return request.has(0, 9) && request[0] == 4 && (request[1] == 1 || request[1] == 2);
  };
  if (offers_5(asked) && bytes[0] == 5 && (bytes[1] == 0xff || bytes[1] <= 9)) return Fit::Certain;
  if (asks_4(asked) && bytes.has(0, 8) && bytes[0] == 0 && bytes[1] >= 0x5a && bytes[1] <= 0x5d) return Fit::Certain;
  return plausible_if(offers_5(bytes) || (asks_4(bytes) && bytes[bytes.size - 1] == 0));
}

// Options are negotiated by IAC, a verb and the option.
Fit probe_telnet(const PayloadSample& sample) {
  const auto negotiates = [&](size_t at) {
    return sample.bytes.has(at, 3) && sample.bytes[at] == 0xff && sample.bytes[at + 1] >= 0xfa &&
           sample.bytes[at + 1] < 0xff && sample.bytes[at + 2] < 50;
  };
  return !negotiates(0) ? Fit::NotMine : negotiates(3) ? Fit::Certain : Fit::Plausible;
}

Fit probe_vnc(const PayloadSample& sample) {
  const std::string_view text = sample.text();
  return certain_if(text.size() >= 12 && text.starts_with("RFB 00") && text[7] == '.' && text[11] == '\n');
}

const bool kRemoteAccessRegistered[] = {
    register_service("openvpn", kOverTcp | kOverUdp, {1194}, probe_openvpn),
    register_service("socks", kOverTcp, {1080}, probe_socks),
    register_service("telnet", kOverTcp, {23}, probe_telnet),
    register_service("vnc", kOverTcp, {5900, 5901}, probe_vnc),
};

}  // namespace
}  // namespace tq
