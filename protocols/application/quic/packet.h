// The headers of QUIC's packets (RFC 8999, RFC 9000, RFC 9369), and the protection of its Initial ones (RFC 9001).
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace tq {

// Takes a variable-length integer off the front. If it is cut, the bytes are used up.
std::optional<uint64_t> take_quic_number(Bytes& bytes);

// Whether it is a version, or a draft, whose long headers can be read.
bool is_known_quic_version(uint32_t version);
// The number in a version of Google's, such as 46 for Q046; 0 for any other.
int google_quic_number(uint32_t version);

// A packet with a long header.
struct QuicPacket {
  // The first four are the numbers of version 1.
  enum class Type : uint8_t { Initial, ZeroRtt, Handshake, Retry, VersionNegotiation };

  // Of the packet that starts these bytes; nothing if it has no long header, or that is cut or malformed.
  static std::optional<QuicPacket> read(Bytes bytes);

  Type type = Type::Initial;
  uint32_t version = 0;
  Bytes destination_id;
  Bytes source_id;
  Bytes token;
  Bytes versions;        // that a negotiation offers
  Bytes bytes;           // all that was captured of it
  size_t number_at = 0;  // where the protected part starts
  bool is_whole = true;
};

// The keys of one side's Initial packets. Anyone can make them from the connection ID that the client first chose.
class QuicInitialKeys {
 public:
  QuicInitialKeys(uint32_t version, Bytes connection_id, bool is_client);

  // The packet's frames; nothing if these are not its keys, or it was damaged. `next_number` is one more than the
  // highest number of the side's packets that have been opened, or 0, and is kept so.
  std::optional<std::string> open(const QuicPacket& packet, uint64_t& next_number) const;

 private:
  std::array<uint8_t, 16> key_{};
  std::array<uint8_t, 12> nonce_{};
  std::array<uint8_t, 16> header_key_{};
};

// The server's name in a ClientHello of Google's own handshake, which lies somewhere in these bytes.
std::optional<Bytes> google_quic_server_name(Bytes bytes);
// Whether a datagram starts with a header of Google's that has a version.
bool starts_google_quic(Bytes bytes);

}  // namespace tq
