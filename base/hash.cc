#include "base/hash.h"

#include <sys/auxv.h>
#include <xxhash.h>

namespace tq {

uint64_t hash_bytes(Bytes bytes, uint64_t seed) { return XXH3_64bits_withSeed(bytes.data, bytes.size, seed); }

uint64_t run_seed() {
  // The kernel gives each process 16 random bytes.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  static const uint64_t seed = hash_bytes({reinterpret_cast<const uint8_t*>(getauxval(AT_RANDOM)), 16}, 0);
  return seed;
}

}  // namespace tq
