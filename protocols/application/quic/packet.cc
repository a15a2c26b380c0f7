#include "protocols/application/quic/packet.h"

#include <utility>

#include "base/ciphers.h"

namespace tq {
namespace {

using namespace std::string_view_literals;

constexpr uint32_t kQuicVersion2 = 0x6b3343cf;
constexpr uint32_t kQuicVersion2Draft = 0x709a50c4;
constexpr uint32_t kQuicDrafts = 0xff000000;
constexpr uint32_t kQuicOfMeta = 0xfaceb000;
constexpr size_t kLongestConnectionId = 20;

bool is_quic_2(uint32_t version) { return version == kQuicVersion2 || version == kQuicVersion2Draft; }

// The draft that a version is, or is built on; 0 if none.
unsigned quic_draft_of(uint32_t version) {
  if ((version & ~0xffU) == kQuicDrafts) return version & 0xff;
  if ((version & ~0xffU) != kQuicOfMeta) return 0;
  switch (version & 0xff) {
    case 1: return 22;
    // These are other names for version 1, which the last draft became.
    case 3:
    case 4: return 34;
    default: return 27;
  }
}

std::string_view quic_salt_of(uint32_t version) {
  const unsigned draft = quic_draft_of(version);
  switch (version) {
    case kQuicVersion2: return "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"sv;
    case kQuicVersion2Draft:
      return "\xa7\x07\xc2\x03\xa5\x9b\x47\x18\x4a\x1d\x62\xca\x57\x04\x06\xea\x7a\xe3\xe5\xd3"sv;
    case 0x51303530:
      return "\x50\x45\x74\xef\xd0\x66\xfe\x2f\x9d\x94\x5c\xfc\xdb\xd3\xa7\xf0\xd3\xb5\x6b\x45"sv;  // Q050
    case 0x54303530:
      return "\x7f\xf5\x79\xe5\xac\xd0\x72\x91\x55\x80\x30\x4c\x43\xa2\x36\x7c\x60\x48\x83\x10"sv;  // T050
    case 0x54303531:
      return "\x7a\x4e\xde\xf4\xe7\xcc\xee\x5f\xa4\x50\x6c\x19\x12\x4f\xc8\xcc\xda\x6e\x03\x3d"sv;  // T051
    default: break;
  }
  if (draft == 0 || draft >= 33)
    return "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"sv;
  if (draft >= 29) return "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"sv;
  if (draft >= 23) return "\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02"sv;
  return "\x7f\xbc\xdb\x0e\x7c\x66\xbb\xe9\x19\x3a\x96\xcd\x21\x51\x9e\xbd\x7a\x02\x64\x4a"sv;
}

std::string expand_quic_label(const std::string& secret, const std::string& label, size_t size) {
  return expand_label(HashKind::Sha256, Bytes::of(secret), label, size);
}

// A packet has only the low bytes of its number, and stands for the nearest that ends so (RFC 9000, section 17.1).
uint64_t whole_packet_number(uint64_t low, size_t size, uint64_t expected) {
  const uint64_t span = uint64_t{1} << 8 * size;
  const uint64_t highest = std::max(expected + span / 2, span - 1);
  return highest - (highest - low) % span;
}

std::optional<Bytes> take_connection_id(Bytes& bytes) {
  if (bytes.empty() || bytes[0] > kLongestConnectionId || !bytes.has(1, bytes[0])) return std::nullopt;
  const Bytes id = bytes.from(1).first(bytes[0]);
  bytes = bytes.from(1 + id.size);
  return id;
}

}  // namespace

std::optional<uint64_t> take_quic_number(Bytes& bytes) {
  const size_t size = bytes.empty() ? 1 : size_t{1} << (bytes[0] >> 6);
  const Bytes taken = std::exchange(bytes, bytes.from(size)).first(size);
  if (taken.size < size) return std::nullopt;
  uint64_t value = taken[0] & 0x3f;
  for (size_t i = 1; i < size; ++i) value = value << 8 | taken[i];
  return value;
}

int google_quic_number(uint32_t version) {
  const int tens = static_cast<int>(version >> 8 & 0xff) - '0';
  const int units = static_cast<int>(version & 0xff) - '0';
  const bool is_googles =
      (version >> 16 == 0x5130 || version >> 16 == 0x5430) && tens >= 0 && tens <= 9 && units >= 0 && units <= 9;
  return is_googles ? tens * 10 + units : 0;
}

bool is_known_quic_version(uint32_t version) {
  const unsigned draft = quic_draft_of(version);
  return version == 1 || is_quic_2(version) || (draft >= 22 && draft <= 34) || google_quic_number(version) >= 49;
}

std::optional<QuicPacket> QuicPacket::read(Bytes bytes) {
  constexpr size_t kRetryTagSize = 16;
  if (!bytes.has(0, 7) || !(bytes[0] & 0x80)) return std::nullopt;
  QuicPacket packet{.version = load_be32(bytes.data + 1), .bytes = bytes};
  Bytes rest = bytes.from(5);
  const std::optional<Bytes> destination = take_connection_id(rest);
  const std::optional<Bytes> source = destination ? take_connection_id(rest) : std::nullopt;
  if (!source) return std::nullopt;
  packet.destination_id = *destination;
  packet.source_id = *source;
  if (packet.version == 0) {
    packet.type = Type::VersionNegotiation;
    packet.versions = rest;
    return packet;
  }
  packet.type = static_cast<Type>(((bytes[0] >> 4) - static_cast<int>(is_quic_2(packet.version))) & 3);
  if (packet.type == Type::Retry) {
    packet.token = rest.first(rest.size - std::min(rest.size, kRetryTagSize));
    return packet;
  }
  const std::optional<uint64_t> token_size = packet.type == Type::Initial ? take_quic_number(rest) : 0;
  if (!token_size || *token_size > rest.size) return std::nullopt;
  packet.token = rest.first(*token_size);
  rest = rest.from(*token_size);
  const std::optional<uint64_t> size = take_quic_number(rest);
  if (!size || *size == 0 || *size > 0xffff) return std::nullopt;
  packet.number_at = bytes.size - rest.size;
  packet.bytes = bytes.first(packet.number_at + *size);
  packet.is_whole = *size <= rest.size;
  return packet;
}

QuicInitialKeys::QuicInitialKeys(uint32_t version, Bytes connection_id, bool is_client) {
  const std::string initial = hmac(HashKind::Sha256, Bytes::of(quic_salt_of(version)), connection_id);
  const std::string secret = expand_quic_label(initial, is_client ? "client in" : "server in", 32);
  const std::string prefix = is_quic_2(version) ? "quicv2 " : "quic ";
  std::ranges::copy(expand_quic_label(secret, prefix + "key", key_.size()), key_.begin());
  std::ranges::copy(expand_quic_label(secret, prefix + "iv", nonce_.size()), nonce_.begin());
  std::ranges::copy(expand_quic_label(secret, prefix + "hp", header_key_.size()), header_key_.begin());
}

std::optional<std::string> QuicInitialKeys::open(const QuicPacket& packet, uint64_t& next_number) const {
  constexpr size_t kLongestNumber = 4;
  constexpr size_t kSampleSize = 16;
  if (!packet.is_whole || !packet.bytes.has(packet.number_at + kLongestNumber, kSampleSize)) return std::nullopt;
  const std::string mask = encrypt_aes128_block({header_key_.data(), header_key_.size()},
                                                packet.bytes.from(packet.number_at + kLongestNumber));
  const auto first = static_cast<uint8_t>(packet.bytes[0] ^ (mask[0] & 0x0f));
  const size_t number_size = (first & 3U) + 1;
  std::string header(packet.bytes.first(packet.number_at + number_size).text());
  header[0] = static_cast<char>(first);
  uint64_t number = 0;
  for (size_t i = 0; i < number_size; ++i) {
    char& byte = header[packet.number_at + i];
    byte = static_cast<char>(byte ^ mask[1 + i]);
    number = number << 8 | static_cast<uint8_t>(byte);
  }
  number = whole_packet_number(number, number_size, next_number);
  std::array<uint8_t, 12> nonce = nonce_;
  store(&nonce[4], load<uint64_t>(&nonce[4]) ^ __builtin_bswap64(number));
  const Bytes sealed = packet.bytes.from(header.size());
  if (sealed.size < kAesBlockSize) return std::nullopt;
  std::string plain(sealed.size - kAesBlockSize, 0);
  const bool is_authentic =
      open_sealed(CipherKind::Aes128Gcm, key_.data(), nonce.data(), Bytes::of(header), sealed.first(plain.size()),
                  sealed.from(plain.size()), reinterpret_cast<uint8_t*>(plain.data()));
  if (!is_authentic) return std::nullopt;
  next_number = std::max(next_number, number + 1);
  return plain;
}

// After its name, the hello has a count, and for each tag the offset at which its value ends. Numbers are
// little-endian.
std::optional<Bytes> google_quic_server_name(Bytes bytes) {
  const Bytes hello = bytes.from(bytes.text().find("CHLO"));
  if (!hello.has(0, 8)) return std::nullopt;
  const size_t count = load<uint16_t>(hello.data + 4);
  const Bytes values = hello.from(8 + count * 8);
  for (size_t i = 0, start = 0; i < count && !values.empty(); ++i) {
    const size_t end = load<uint32_t>(hello.data + 12 + i * 8);
    if (hello.from(8 + i * 8).text().starts_with("SNI\0"sv) && start < end && end <= values.size)
      return values.first(end).from(start);
    start = end;
  }
  return std::nullopt;
}

// Until Q043 a byte of flags and a connection ID come before the version. Later ones have a long header.
bool starts_google_quic(Bytes bytes) {
  if (!bytes.has(0, 13)) return false;
  const size_t at = bytes[0] & 0x80 ? 1 : (bytes[0] & 0x09) == 0x09 ? 9 : 0;
  return at != 0 && google_quic_number(load_be32(bytes.data + at)) > 0;
}

}  // namespace tq
