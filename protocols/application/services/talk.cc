// Recognises mail, chat, streaming and file sharing.
#include "protocols/application/services/probe.h"

namespace tq {
namespace {

using namespace std::string_view_literals;

// The peers' handshake, in TCP or after uTP's header; the DHT; local discovery; a tracker's first request.
Fit probe_bittorrent(const PayloadSample& sample) {
  constexpr std::string_view kHandshake = "\023BitTorrent protocol";
  const std::string_view text = sample.text();
  if (sample.is_tcp) return certain_if(text.starts_with(kHandshake));
  const bool is_dht = starts_with_any(text, {"d1:ad2:id20:", "d1:rd2:id20:", "d2:ip6:", "d2:ip18:", "d1:ad2:bs"});
  if (is_dht || starts_with_any(text, {"BT-SEARCH * HTTP/1.1", "\0\0\x04\x17\x27\x10\x19\x80"sv})) return Fit::Certain;
  if (text.size() < 20 || (text[0] & 15) != 1 || sample.bytes[0] >> 4 > 4 || sample.bytes[1] > 2) return Fit::NotMine;
  // uTP's SYN is answered by a STATE with the same connection.
  const bool answers_syn = text[0] == 0x21 && sample.earlier.has(0, 4) && sample.earlier[0] == 0x41 &&
                           sample.earlier.text().substr(2, 2) == text.substr(2, 2);
  return certain_if(answers_syn || text.substr(20, 64).find(kHandshake) != text.npos);
}

Fit probe_imap(const PayloadSample& sample) {
  const std::string_view text = sample.text();
  if (starts_with_any(text, {"* OK ", "* PREAUTH ", "* CAPABILITY IMAP"})) return Fit::Certain;
  const std::string_view line = first_line_of(text);
  return plausible_if(line.starts_with("* ") ||
                      starts_with_any(line.substr(line.find(' ') + 1),
                                      {"LOGIN ", "CAPABILITY", "NOOP", "UID ", "SELECT ", "OK ", "IDLE"}));
}

Fit probe_irc(const PayloadSample& sample) {
  if (!starts_with_any(sample.text(), {":", "N", "CAP ", "P", "USER ", "JOIN "})) return Fit::NotMine;
  const std::string_view line = first_line_of(sample.text());
  const std::string_view command = line.starts_with(':') ? line.substr(line.find(' ') + 1) : line;
  if (starts_with_any(command, {"NICK ", "CAP LS", "NOTICE AUTH ", "NOTICE * ", "PRIVMSG "}) ||
      (line.starts_with(':') && command.starts_with("001 ")))
    return Fit::Certain;
  return plausible_if(starts_with_any(command, {"PING ", "PONG ", "JOIN ", "USER ", "PASS ", "NOTICE "}));
}

// Redis says +OK too, but never first.
Fit probe_pop(const PayloadSample& sample) {
  const std::string_view text = sample.text();
  const bool answers_greeting = sample.earlier.text().starts_with("+OK") &&
                                starts_with_any(text, {"USER ", "CAPA\r\n", "APOP ", "STLS\r\n", "AUTH\r\n"});
  if (answers_greeting || (text.starts_with("+OK ") && first_line_of(text).find("POP") != text.npos))
    return Fit::Certain;
  return plausible_if(starts_with_any(text, {"+OK", "-ERR", "USER ", "CAPA", "RETR ", "STAT\r\n"}));
}

Fit probe_rtsp(const PayloadSample& sample) {
  const std::string_view text = sample.text();
  if (text[0] < 'A' || text[0] > 'Z') return Fit::NotMine;
  const std::string_view line = first_line_of(text, 2048);
  return certain_if(starts_with_any(text, {"RTSP/1.0 ", "RTSP/2.0 "}) || line.ends_with(" RTSP/1.0") ||
                    line.ends_with(" RTSP/2.0"));
}

// The stream's opening names it. Later there are only stanzas.
Fit probe_xmpp(const PayloadSample& sample) {
  const std::string_view text = sample.text().substr(0, 512);
  if (text[0] != '<') return Fit::NotMine;
  if (text.find("<stream:stream") != text.npos || text.find("urn:ietf:params:xml:ns:xmpp") != text.npos)
    return Fit::Certain;
  if (!starts_with_any(text, {"<iq ", "<presence", "<message ", "<stream:", "</stream:stream"})) return Fit::NotMine;
  return text.find("jabber") != text.npos || text.find("urn:xmpp") != text.npos ? Fit::Certain : Fit::Plausible;
}

// One header says little. The next one from its sender has the same source, and a slightly higher number.
Fit probe_rtp(const PayloadSample& sample) {
  const auto is_header = [](Bytes bytes) {
    return bytes.has(0, 12) && bytes[0] >> 6 == 2 && ((bytes[1] & 127) <= 34 || (bytes[1] & 127) >= 96);
  };
  if (!is_header(sample.bytes) || !is_header(sample.previous)) return Fit::NotMine;
  const uint16_t step = load_be16(sample.bytes.data + 2) - load_be16(sample.previous.data + 2);
  const bool follows = step >= 1 && step <= 8 && sample.bytes.from(8).first(4) == sample.previous.from(8).first(4) &&
                       load_be32(sample.bytes.data + 4) - load_be32(sample.previous.data + 4) < 1'000'000;
  return follows ? Fit::Certain : Fit::NotMine;
}

const bool kTalkRegistered[] = {
    register_service("rtp", kOverUdp, {}, probe_rtp),
    register_service("bittorrent", kOverTcp | kOverUdp, {6881}, probe_bittorrent),
    register_service("imap", kOverTcp, {143}, probe_imap),
    register_service("irc", kOverTcp, {6667}, probe_irc),
    register_service("pop", kOverTcp, {110}, probe_pop),
    register_service("rtsp", kOverTcp | kOverUdp, {554, 8554}, probe_rtsp),
    register_service("xmpp", kOverTcp, {5222, 5223, 5269}, probe_xmpp),
};

}  // namespace
}  // namespace tq
