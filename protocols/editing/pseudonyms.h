// Crypto-PAn (Fan, Xu, Ammar and Moon, 2004): two addresses that share n leading bits get pseudonyms that do too.
#pragma once

#include <array>

#include "types/function.h"

namespace tq {

using PseudonymKey = std::array<uint8_t, 32>;

// The file holds 32 bytes, or a line of 64 hex digits or 32 characters. Throws RunError, which never shows the key.
PseudonymKey read_pseudonym_key(const std::string& path);
PseudonymKey random_pseudonym_key();

// Any thread may use one.
class Pseudonyms {
 public:
  explicit Pseudonyms(const PseudonymKey& key);

  // An address of 4 or 16 bytes, in place.
  void replace_address(uint8_t* wire, size_t size) const;
  // A group address stays one. Zero, broadcast and the addresses of IEEE 802.1's own protocols stay as they are.
  void replace_mac(uint8_t* wire) const;
  // Tells keys apart, and does not give them away.
  int64_t mark() const;

 private:
  using Block = std::array<uint8_t, 16>;
  void replace(uint8_t* wire, size_t size, const Block& pad) const;

  Block key_{};
  Block pad_{};
  Block mac_pad_{};  // so that a known MAC address says nothing of an IP address
};

// For addresses, MAC addresses, flows, and lists of one of those.
Kernel pseudonym_kernel(const std::shared_ptr<const Pseudonyms>& pseudonyms, Type type);

}  // namespace tq
