// DNS (RFC 1035) over UDP and TCP, with multicast DNS and LLMNR.
#include "protocols/application/dns.h"

#include "protocols/application/messages.h"
#include "protocols/declare.h"

namespace tq {

size_t skip_dns_name(Bytes message, size_t at) {
  while (at < message.size && message[at] != 0 && message[at] < 64) at += message[at] + 1;
  if (at >= message.size) return message.size + 1;
  return message[at] == 0 ? at + 1 : message[at] >= 0xc0 ? at + 2 : message.size + 1;
}

std::optional<Bytes> read_dns_name(Bytes message, size_t at, Arena& arena) {
  constexpr size_t kLongestDnsName = 255;
  uint8_t name[kLongestDnsName + 1];
  size_t size = 0;
  for (size_t jumps = 0; at < message.size && jumps <= kLongestDnsName / 2;) {
    const size_t length = message[at];
    if (length == 0) return size ? arena.copy(Bytes{name, size - 1}) : Bytes::of("<Root>");
    if (length >= 0xc0 && message.has(at, 2)) {
      at = load_be16(message.data + at) & 0x3fff;
      ++jumps;
      continue;
    }
    if (length >= 64 || !message.has(at + 1, length) || size + length + 1 > kLongestDnsName) break;
    std::memcpy(name + size, message.data + at + 1, length);
    size += length;
    name[size++] = '.';
    at += length + 1;
  }
  return std::nullopt;
}

void visit_dns_records(Bytes message, DnsSections sections, const std::function<void(const DnsRecord&)>& visit) {
  if (!message.has(0, kDnsHeaderSize)) return;
  size_t at = kDnsHeaderSize;
  for (size_t left = load_be16(message.data + 4); left > 0 && at < message.size; --left)
    at = skip_dns_name(message, at) + 4;
  size_t left = load_be16(message.data + 6);
  if (sections == DnsSections::All) left += load_be16(message.data + 8) + load_be16(message.data + 10);
  for (; left > 0; --left) {
    const size_t fixed = skip_dns_name(message, at);
    if (!message.has(fixed, 10)) return;
    const size_t size = load_be16(message.data + fixed + 8);
    const Bytes data = message.has(fixed + 10, size) ? Bytes{message.data + fixed + 10, size} : Bytes{};
    visit({message, at, load_be16(message.data + fixed), message.data + fixed, fixed + 10, data});
    at = fixed + 10 + size;
  }
}

bool starts_dns_in_stream(Bytes bytes, bool is_expected) {
  const size_t size = load_be16(bytes.data);
  const size_t questions = load_be16(bytes.data + 6);
  const size_t records = size_t{load_be16(bytes.data + 8)} + load_be16(bytes.data + 10) + load_be16(bytes.data + 12);
  const unsigned opcode = bytes[4] >> 3 & 15;
  // A message whose length came in the segment before looks like a query with a reply code.
  if (!(bytes[4] & 0x80) && (bytes[5] & 15)) return false;
  const bool is_plausible = is_expected ? opcode <= 6 : opcode == 0 && questions == 1 && !(bytes[5] & 0x40);
  return is_plausible && kDnsHeaderSize + 5 * questions + 11 * records <= size;
}

bool is_well_formed_dns(Bytes message, size_t length) {
  if (!message.has(0, kDnsHeaderSize) || (message[2] >> 3 & 15) > 6) return false;
  const size_t questions = load_be16(message.data + 4);
  const size_t records =
      size_t{load_be16(message.data + 6)} + load_be16(message.data + 8) + load_be16(message.data + 10);
  if (questions + records == 0 || kDnsHeaderSize + 5 * questions + 11 * records > length) return false;
  size_t at = kDnsHeaderSize;
  for (size_t i = 0; i < questions + records; ++i) {
    at = skip_dns_name(message, at);
    if (!message.has(at, i < questions ? 4 : 10)) return i > 0 && message.size < length;
    const unsigned record_class = load_be16(message.data + at + 2) & 0x7fff;
    if (i < questions &&
        (load_be16(message.data + at) == 0 || (record_class > 4 && record_class != 254 && record_class != 255)))
      return false;
    at += i < questions ? 4 : 10 + load_be16(message.data + at + 8);
  }
  return at == length;
}

namespace {

constexpr uint16_t kDnsOptType = 41;

bool uses_dns_port(const Packet& packet) {
  const Bytes ports = transport_bytes(packet);
  return ports.has(0, 4) && (load_be16(ports.data) == 53 || load_be16(ports.data + 2) == 53);
}

MessageExtent measure_dns(Bytes bytes, uint8_t /*mode*/, const Packet& segment) {
  const bool is_expected = uses_dns_port(segment);
  if (!bytes.has(0, 2 + kDnsHeaderSize))
    return is_expected ? MessageExtent::of(2 + kDnsHeaderSize, bytes) : MessageExtent{};
  return starts_dns_in_stream(bytes, is_expected) ? MessageExtent::of(2 + load_be16(bytes.data), bytes)
                                                  : MessageExtent{};
}

std::optional<Bytes> first_dns_message(const Call& call, const Packet& packet) {
  if (packet.layers.flags & kHasUdp) {
    if ((packet.layers.flags & kIsFragment) && uses_dns_port(packet)) call.report.count_incomplete(packet.number);
    return unless_empty(payload_of(packet).captured);
  }
  if (const Bytes inner = made_message(packet, kInnerDns); !inner.empty()) return inner.from(2);
  const bool is_length_alone = !packet.reassembled && payload_of(packet).length == 2;
  if (is_length_alone && uses_dns_port(packet)) call.report.count_incomplete(packet.number);
  // Away from its port, a message is not counted as incomplete: it may not be DNS at all.
  const Bytes stream = uses_dns_port(packet) ? messages_of(packet, measure_dns, call.report) : stream_bytes(packet);
  if (!stream.has(0, 3) || !measure_dns(stream, 0, packet).size) return std::nullopt;
  return unless_empty(stream.from(2).first(load_be16(stream.data)));
}

// Registers `name(packet, type)`: a list made from the records of that type, or of all types for 0, in every section
// of every message.
template <class T>
bool define_dns_list(const char* name, Type element, void (*read)(const DnsRecord&, ListBuilder<T>&, Arena&)) {
  const auto gather = [read](const Call& call, const Packet& packet, int64_t type) {
    ListBuilder<T> list(call.arena);
    const std::function<void(const DnsRecord&)> visit = [&](const DnsRecord& record) {
      if (type == 0 || record.type == type) read(record, list, call.arena);
    };
    if (packet.layers.flags & kHasUdp) visit_dns_records(payload_of(packet).captured, DnsSections::All, visit);
    for (Bytes rest = stream_bytes(packet); rest.has(0, 2); rest = rest.from(2 + load_be16(rest.data))) {
      visit_dns_records(rest.from(2).first(load_be16(rest.data)), DnsSections::All, visit);
    }
    return list.finish();
  };
  return define(name, "", {kPacket, kInt}, list_of(element), gather, {.cost = 60});
}

size_t dns_question_count(Bytes message) { return message.has(0, kDnsHeaderSize) ? load_be16(message.data + 4) : 0; }

void add_dns_name(Bytes message, size_t at, ListBuilder<Bytes>& list, Arena& arena) {
  if (const std::optional<Bytes> name = read_dns_name(message, at, arena)) list.add(*name);
}

const bool kDnsDefined[] = {
    define("_dns_message", "", {kPacket}, kBytes,
           [](const Call& call, const Packet& packet) { return first_dns_message(call, packet); }, {.cost = 6}),
    define("_dns_question_name", "", {kBytes}, kString,
           [](const Call& call, Bytes message) {
             return dns_question_count(message) ? read_dns_name(message, kDnsHeaderSize, call.arena) : std::nullopt;
           },
           {.cost = 25}),
    define("_dns_question_rest", "", {kBytes}, kBytes,
           [](Bytes message) {
             return unless_empty(dns_question_count(message) ? message.from(skip_dns_name(message, kDnsHeaderSize))
                                                             : Bytes{});
           },
           {.cost = 8}),
    define_dns_list<Addr>("_dns_addresses", kAddr,
                          [](const DnsRecord& record, ListBuilder<Addr>& list, Arena&) {
                            if (record.type == 1 && record.data.size == 4)
                              list.add(Addr::v4(load_be32(record.data.data)));
                            if (record.type == 28 && record.data.size == 16) list.add(Addr::v6(record.data.data));
                          }),
    define_dns_list<Bytes>("_dns_owners", kString,
                           [](const DnsRecord& record, ListBuilder<Bytes>& list, Arena& arena) {
                             const auto name = read_dns_name(record.message, record.name_at, arena);
                             name ? list.add(*name) : list.add_null();
                           }),
    define_dns_list<Bytes>("_dns_targets", kString,
                           [](const DnsRecord& record, ListBuilder<Bytes>& list, Arena& arena) {
                             const size_t skip = record.type == 15 || record.type == 64 || record.type == 65 ? 2
                                                 : record.type == 33                                         ? 6
                                                                                                             : 0;
                             if (record.data.size > skip)
                               add_dns_name(record.message, record.data_at + skip, list, arena);
                           }),
    define_dns_list<Bytes>("_dns_texts", kString,
                           [](const DnsRecord& record, ListBuilder<Bytes>& list, Arena&) {
                             for (Bytes rest = record.data; !rest.empty(); rest = rest.from(rest[0] + 1)) {
                               list.add(rest.from(1).first(rest[0]));
                             }
                           }),
    define_dns_list<int64_t>(
        "_dns_types", kInt, [](const DnsRecord& record, ListBuilder<int64_t>& list, Arena&) { list.add(record.type); }),
    define_dns_list<int64_t>("_dns_ttls", kInt,
                             [](const DnsRecord& record, ListBuilder<int64_t>& list, Arena&) {
                               record.type == kDnsOptType ? list.add_null() : list.add(load_be32(record.fixed + 4));
                             }),
    define("_dns_question_names", "", {kBytes}, list_of(kString),
           [](const Call& call, Bytes message) {
             ListBuilder<Bytes> names(call.arena);
             size_t left = dns_question_count(message);
             for (size_t at = kDnsHeaderSize; left-- > 0 && at < message.size; at = skip_dns_name(message, at) + 4)
               add_dns_name(message, at, names, call.arena);
             return names.finish();
           },
           {.cost = 40}),
    // Each record from its type on, for the declaration to read.
    define_dns_list<Bytes>("_dns_records", kBytes,
                           [](const DnsRecord& record, ListBuilder<Bytes>& list, Arena&) {
                             list.add({record.fixed, 10 + record.data.size});
                           }),
    register_protocol({"DnsType", R"(
enum DnsType {
  A = 1, NS = 2, CNAME = 5, SOA = 6, PTR = 12, HINFO = 13, MX = 15, TXT = 16, AAAA = 28, LOC = 29, SRV = 33, NAPTR = 35
  DNAME = 39, OPT = 41, DS = 43, SSHFP = 44, RRSIG = 46, NSEC = 47, DNSKEY = 48, NSEC3 = 50, TLSA = 52, SVCB = 64
  HTTPS = 65, SPF = 99, TKEY = 249, TSIG = 250, IXFR = 251, AXFR = 252, ANY = 255, CAA = 257
})"}),
    register_protocol({"dns", R"(
type option { size 4 + length, code: u16, length: u16, if code == 8 { family: u16, bits: u8, scope: u8, start: bytes(..) }
  client = _zero_padded_address(start, if(family == 1, 4, 16)) }
type edns { payload_size: u16 at 2, rcode: u8, version: u8, dnssec: bits(1) as bool, options: option[..] at 10 }
type text { length: u8, value: string(length) }
type parameter {
  size 4 + length
  key: u16, length: u16
  switch key { case 1 { protocols: text[..] }, case 3 { port: u16 }, case 4 { v4: ipv4[..] }, case 6 { v6: ipv6[..] } }
}
type binding { priority: u16 at 10, target: text[..] until length == 0, parameters: parameter[..] }

type dns at _dns_message(_packet) when sport in [53, 5353, 5355] or dport in [53, 5353, 5355] or (_carries_messages(_packet) and _is_message_of(_packet, 2)) {   # Domain Name System
  id: u16                                             # Transaction identifier
  flags: u16                                          # All the flags
  flags.response: bits(1) at bit 16 as bool           # The message is a response
  flags.opcode: bits(4) at bit 17                     # Operation: 0 is a standard query
  flags.truncated: bits(1) at bit 22 as bool          # The message is truncated
  flags.recdesired: bits(1) at bit 23 as bool         # Recursion is desired
  _reply = if(flags.response, flags, null)
  flags.authoritative = bool(_reply & 0x400)          # The responder is an authority
  flags.recavail = bool(_reply & 0x80)                # The responder can recurse
  flags.authenticated = bool(if(flags & 0x8020 != 0, flags, null) & 0x20)   # The answer was validated, or a query asks whether it was
  flags.rcode = _reply & 15                           # Reply code: 0 no error, 2 SERVFAIL, 3 NXDOMAIN, 5 refused
  count.queries: u16 at 4                             # Number of questions
  count.answers: u16                                  # Number of answers
  count.auth_rr: u16                                  # Number of authority records
  count.add_rr: u16                                   # Number of additional records
  qry.name = _dns_question_name(this)                 # Name in the first question
  qry.name.len = if(qry.name == "<Root>", 0, length(qry.name))      # Its length
  qry.type = _number_at(_dns_question_rest(this), 0, 2) as DnsType  # Type in the first question
  qry.class = _number_at(_dns_question_rest(this), 2, 2) & 0x7fff   # Class in the first question
  resp.name = _dns_owners(_packet, 0)                 # Names of the records, in all sections
  resp.type = _dns_types(_packet, 0)                  # Their types, as numbers
  resp.ttl = _dns_ttls(_packet, 0)                    # Their times to live, in seconds; null for an OPT record
  resp.addr = _dns_addresses(_packet, 0)              # Addresses in A and AAAA records
  a = _dns_addresses(_packet, 1)                      # Addresses in A records
  aaaa = _dns_addresses(_packet, 28)                  # Addresses in AAAA records
  cname = _dns_targets(_packet, 5)                    # Canonical names
  ns = _dns_targets(_packet, 2)                       # Name servers
  ptr.domain_name = _dns_targets(_packet, 12)         # Names in PTR records
  mx.mail_exchange = _dns_targets(_packet, 15)        # Mail exchanges
  srv.target = _dns_targets(_packet, 33)              # Targets of SRV records
  soa.mname = _dns_targets(_packet, 6)                # Primary name servers in SOA records
  txt = _dns_texts(_packet, 16)                       # Strings in TXT records
  qry.names = _dns_question_names(this)               # Names in all the questions
  _edns: edns from _dns_records(_packet, 41)[0]
  rr.udp_payload_size = _edns.payload_size            # With EDNS (RFC 6891): the largest datagram that the sender takes
  resp.edns0_version = _edns.version                  # Its version
  resp.ext_rcode = _edns.rcode                        # The high bits of the reply code
  resp.z.do = _edns.dnssec                            # The sender understands DNSSEC
  opt.code = present(_edns.options.code)              # Codes of its options
  opt.client.addr = pick(_edns.options.client)        # The client's subnet (RFC 7871)
  opt.client.netmask = pick(_edns.options.bits)       # Its length
  _bindings: binding from _dns_records(_packet, 65) ?? _dns_records(_packet, 64)
  svcb.svcpriority = _bindings.priority               # Of HTTPS or SVCB records (RFC 9460): the priorities
  svcb.targetname = _dns_targets(_packet, 65) ?? _dns_targets(_packet, 64)   # The targets
  svcb.svcparam.key = present(_bindings.parameters.key)                # The keys of their parameters; 5 is for ECH
  svcb.svcparam.alpn = present(_bindings.parameters.protocols.value)   # The protocols that they offer
  svcb.svcparam.port = present(_bindings.parameters.port)              # Their ports
  svcb.svcparam.ipv4hint.ip = present(_bindings.parameters.v4)         # Their IPv4 addresses
  svcb.svcparam.ipv6hint.ip = present(_bindings.parameters.v6)         # Their IPv6 addresses
  answers = if(flags.response, _dns_answers(this), null)   # The answers as text, as in Zeek's dns.log
  answer_ttls = if(flags.response, _dns_answer_ttls(this), null)   # Their times to live
  time = _ts(_packet) - _time_of_request(_dns_replies(_packet), _message_seq(_packet) ?? -1)   # Of a response: time since its query
})"}),
};

}  // namespace
}  // namespace tq
