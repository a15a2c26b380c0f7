// Cuts DNS over TCP into messages, and pairs queries and responses by their identifiers.
#include "base/hash.h"
#include "protocols/application/dns.h"
#include "protocols/application/made_messages.h"
#include "protocols/application/parser.h"
#include "protocols/decode/layers.h"

namespace tq {
namespace {

constexpr size_t kDnsLengthSize = 2;

Fit probe_dns_datagram(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, kDnsHeaderSize) || (bytes[2] >> 3 & 15) > 6) return Fit::NotMine;
  // These have DNS's form, but other names.
  const bool is_relative = sample.uses(137) || sample.uses(5353) || sample.uses(5355);
  if (is_well_formed_dns(bytes, sample.length) && load_be16(bytes.data + 4) == 1 && !is_relative) return Fit::Certain;
  const size_t counts = size_t{load_be16(bytes.data + 4)} + load_be16(bytes.data + 6) + load_be16(bytes.data + 8) +
                        load_be16(bytes.data + 10);
  return plausible_if(load_be16(bytes.data + 4) <= 64 && counts <= 2048);
}

Fit probe_dns(const PayloadSample& sample) {
  if (!sample.is_tcp) return probe_dns_datagram(sample);
  const Bytes bytes = sample.bytes;
  const bool is_expected = sample.uses(53) || (sample.is_decrypted && sample.uses(853));
  if (!bytes.has(0, kDnsLengthSize + kDnsHeaderSize)) return is_expected || bytes[0] <= 1 ? Fit::Unsure : Fit::NotMine;
  if (!starts_dns_in_stream(bytes, is_expected)) return Fit::NotMine;
  const size_t length = load_be16(bytes.data);
  if (is_expected || is_well_formed_dns(bytes.from(kDnsLengthSize).first(length), length)) return Fit::Certain;
  return bytes.size < kDnsLengthSize + length ? Fit::Unsure : Fit::NotMine;
}

SearchResult search_dns(const PayloadSample& sample) {
  constexpr size_t kLongestQuestion = 260;
  const Bytes bytes = sample.bytes;
  if (!sample.uses(53)) {
    const Fit fit = probe_dns(sample);
    return {fit == Fit::NotMine ? bytes.size : 0, fit == Fit::Certain};
  }
  size_t kept = bytes.size - std::min(bytes.size, kDnsLengthSize + kDnsHeaderSize - 1);
  for (size_t at = 0; bytes.has(at, kDnsLengthSize + kDnsHeaderSize); ++at) {
    if (!starts_dns_in_stream(bytes.from(at), true)) continue;
    const size_t length = load_be16(bytes.data + at);
    const Bytes message = bytes.from(at + kDnsLengthSize).first(length);
    if (load_be16(message.data + 4) > 1) continue;
    if (is_well_formed_dns(message, length)) return {at, true};
    if (message.size < std::min(length, kDnsHeaderSize + kLongestQuestion)) kept = std::min(kept, at);
  }
  return {kept};
}

Speaker dns_speaker(const PayloadSample& sample) {
  const Bytes message = sample.bytes.from(sample.is_tcp ? kDnsLengthSize : 0);
  const bool is_dns = sample.uses(53) && message.has(0, kDnsHeaderSize) && load_be16(message.data + 4) == 1 &&
                      (message[2] >> 3 & 15) <= 6;
  return !is_dns ? Speaker::Unknown : message[2] & 0x80 ? Speaker::Server : Speaker::Client;
}

class DnsParser final : public MessageParser {
 public:
  ParseStep data(Bytes bytes, ParseContext& context) override {
    if (!(context.packet->layers.flags & kHasTcp)) {
      if (bytes.has(0, 4)) add(bytes, {}, context);
      return {};
    }
    if (!bytes.has(0, kDnsLengthSize + kDnsHeaderSize)) return ParseStep::wait_for(kDnsLengthSize + kDnsHeaderSize);
    if (!starts_dns_in_stream(bytes, true)) return ParseStep::foreign();
    const size_t size = kDnsLengthSize + load_be16(bytes.data);
    if (size > bytes.size) return ParseStep::wait_for(size);
    add(bytes.first(size).from(kDnsLengthSize), bytes.first(size), context);
    return {.used = size};
  }

  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override {
    if (why == Break::Cut && held.has(0, kDnsLengthSize + kDnsHeaderSize))
      add(held.from(kDnsLengthSize), held, context);
    MessageParser::interrupt(why, held, body, context);
  }

 private:
  static void add(Bytes message, Bytes framed, ParseContext& context) {
    const bool is_response = message[2] & 0x80;
    const Bytes question = message.first(skip_dns_name(message, kDnsHeaderSize) + 4).from(kDnsHeaderSize);
    context.add({.bytes = framed,
                 .role = is_response ? Message::Role::Response : Message::Role::Request,
                 .pair = load_be16(message.data),
                 .content = is_response ? 0 : hash_bytes(question, 0) | 1,
                 .tag = context.depth ? uint32_t{kInnerDns} : 0});
  }
};

MessageParser* make_dns_parser(Heap& heap) { return make_parser<DnsParser>(heap); }

// Multicast DNS and LLMNR are told from DNS only by their ports.
bool register_dns_relative(std::string_view name, uint16_t port) {
  const auto probe = [](const PayloadSample& sample) {
    return plausible_if(probe_dns_datagram(sample) != Fit::NotMine);
  };
  return register_application({.name = name,
                               .transports = kOverUdp,
                               .ports = {port},
                               .probe = probe,
                               .make_parser = make_dns_parser,
                               .fields = "dns"});
}

const bool kDnsParserRegistered[] = {
    register_application({
        .name = "dns",
        .transports = kOverTcp | kOverUdp,
        .ports = {53},
        .probe = probe_dns,
        .speaker = dns_speaker,
        .make_parser = make_dns_parser,
        .search = search_dns,
        .rank = 3,
    }),
    register_dns_relative("mdns", 5353),
    register_dns_relative("llmnr", 5355),
};

}  // namespace
}  // namespace tq
