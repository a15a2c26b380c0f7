// Recognises databases, caches, queues and file servers.
#include "protocols/application/services/probe.h"

namespace tq {
namespace {

using namespace std::string_view_literals;

// A protocol header, or a frame of 0-9-1, which ends in 0xce.
Fit probe_amqp(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 8)) return Fit::NotMine;
  if (sample.text().starts_with("AMQP") && bytes[4] <= 3) return Fit::Certain;
  const size_t size = load_be32(bytes.data + 3);
  if (bytes[0] != 1 || size < 4 || !bytes.has(7, size + 1) || bytes[7 + size] != 0xce) return Fit::NotMine;
  return load_be16(bytes.data + 7) % 10 == 0 && load_be16(bytes.data + 7) <= 90 ? Fit::Certain : Fit::NotMine;
}

// A request: its size, API, version, number and client's name.
Fit probe_kafka(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 14) || load_be16(bytes.data + 4) > 90 || load_be16(bytes.data + 6) > 20) return Fit::NotMine;
  const size_t size = load_be32(bytes.data);
  const size_t name_size = load_be16(bytes.data + 12);
  if (size > 1 << 27 || (name_size != 0xffff && 10 + name_size > size)) return Fit::NotMine;
  const std::string_view name = bytes.from(14).first(name_size == 0xffff ? 0 : name_size).text();
  if (std::ranges::any_of(name, [](char c) { return c < ' '; })) return Fit::NotMine;
  return size + 4 == sample.length && name.size() >= 4 && name.size() <= 128 ? Fit::Certain : Fit::Plausible;
}

// The text protocol, or the binary one. Over UDP a header of 8 bytes comes first.
Fit probe_memcache(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes.from(sample.is_tcp ? 0 : 8);
  const std::string_view text = bytes.text();
  if (bytes.has(0, 24) && bytes[0] >> 1 == 0x40) {
    return plausible_if(bytes[5] == 0 && size_t{bytes[4]} + load_be16(bytes.data + 2) <= load_be32(bytes.data + 8));
  }
  if (starts_with_any(text, {"STAT pid ", "STORED\r\n", "NOT_STORED\r\n"}) ||
      (text.starts_with("VALUE ") && text.ends_with("\r\nEND\r\n")))
    return Fit::Certain;
  return plausible_if(starts_with_any(text, {"get ", "gets ", "set ", "add ", "replace ", "delete ", "incr ", "decr ",
                                             "stats", "version", "END\r\n", "mg ", "ms "}));
}

// A little-endian header whose length is the segment's, with the code of a query, a reply or a message.
Fit probe_mongo(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 21)) return Fit::NotMine;
  const auto size = load<uint32_t>(bytes.data);
  const auto code = load<uint32_t>(bytes.data + 12);
  if ((code != 1 && (code < 2001 || code > 2013)) || size < sample.length || size > 48 << 20) return Fit::NotMine;
  return code != 1 && size == sample.length ? Fit::Certain : Fit::Plausible;
}

// A call of ONC RPC to NFS, or to the programs that mount and lock for it.
Fit probe_nfs(const PayloadSample& sample) {
  const Bytes call = sample.bytes.from(sample.is_tcp ? 4 : 0);
  if (!call.has(0, 24) || load_be32(call.data + 4) != 0 || load_be32(call.data + 8) != 2) return Fit::NotMine;
  const uint32_t program = load_be32(call.data + 12);
  const bool asks_port_mapper = program == 100000 && call.text().find("\0\1\x86\xa3"sv, 24) != std::string_view::npos;
  return certain_if(program == 100003 || program == 100005 || program == 100021 || program == 100227 ||
                    asks_port_mapper);
}

// A command is an array of bulk strings.
Fit probe_redis(const PayloadSample& sample) {
  const std::string_view text = sample.text();
  const size_t end = text.substr(0, 8).find_first_not_of("0123456789", 1);
  if (text[0] == '*' && end > 1 && end != text.npos && text.substr(end).starts_with("\r\n$")) return Fit::Certain;
  return plausible_if(starts_with_any(text, {"PING\r\n", "INFO", "+PONG\r\n", "+OK\r\n", "-NOAUTH", "-ERR "}));
}

// Microsoft's SQL Server: a type, a status, the length and, at the end of the header, a zero.
Fit probe_tds(const PayloadSample& sample) {
  constexpr uint8_t kPreLogin = 18;
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 9) || bytes[0] == 0 || bytes[0] > kPreLogin || bytes[1] > 0x19 || bytes[7] != 0)
    return Fit::NotMine;
  const size_t size = load_be16(bytes.data + 2);
  const bool starts_options = bytes.has(8, 5) && bytes[8] == 0 && load_be16(bytes.data + 11) == 6;
  if (bytes[0] == kPreLogin && size == sample.length && starts_options) return Fit::Certain;
  return plausible_if(size == sample.length || (size >= 512 && size % 512 == 0) || size == 8000);
}

const bool kStoresRegistered[] = {
    register_service("amqp", kOverTcp, {5672}, probe_amqp),
    register_service("kafka", kOverTcp, {9092, 9093}, probe_kafka),
    register_service("memcache", kOverTcp | kOverUdp, {11211}, probe_memcache),
    register_service("mongo", kOverTcp, {27017, 27018, 27019}, probe_mongo),
    register_service("nfs", kOverTcp | kOverUdp, {2049}, probe_nfs),
    register_service("redis", kOverTcp, {6379}, probe_redis),
    register_service("tds", kOverTcp, {1433}, probe_tds),
};

}  // namespace
}  // namespace tq
