#include "base/running_hashes.h"

#include <fmt/format.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <span>

#include "base/crypto.h"

// OpenSSL's newer interface allocates its contexts, where the memory limit would not count them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace tq {

RunningHashes::RunningHashes(std::array<bool, 3> wanted) : contexts_{}, wanted_(wanted) {
  static_assert(std::max({sizeof(MD5_CTX), sizeof(SHA_CTX), sizeof(SHA256_CTX)}) <= sizeof(Context));
  if (wanted_[0]) TQ_SYMBOL(libcrypto(), MD5_Init)(reinterpret_cast<MD5_CTX*>(&contexts_[0]));
  if (wanted_[1]) TQ_SYMBOL(libcrypto(), SHA1_Init)(reinterpret_cast<SHA_CTX*>(&contexts_[1]));
  if (wanted_[2]) TQ_SYMBOL(libcrypto(), SHA256_Init)(reinterpret_cast<SHA256_CTX*>(&contexts_[2]));
}

void RunningHashes::add(Bytes bytes) {
  const auto [data, size] = bytes;
  if (wanted_[0]) TQ_SYMBOL(libcrypto(), MD5_Update)(reinterpret_cast<MD5_CTX*>(&contexts_[0]), data, size);
  if (wanted_[1]) TQ_SYMBOL(libcrypto(), SHA1_Update)(reinterpret_cast<SHA_CTX*>(&contexts_[1]), data, size);
  if (wanted_[2]) TQ_SYMBOL(libcrypto(), SHA256_Update)(reinterpret_cast<SHA256_CTX*>(&contexts_[2]), data, size);
}

std::array<std::string, 3> RunningHashes::finish() {
  constexpr size_t kSizes[] = {MD5_DIGEST_LENGTH, SHA_DIGEST_LENGTH, SHA256_DIGEST_LENGTH};
  uint8_t digests[3][SHA256_DIGEST_LENGTH] = {};
  if (wanted_[0]) TQ_SYMBOL(libcrypto(), MD5_Final)(digests[0], reinterpret_cast<MD5_CTX*>(&contexts_[0]));
  if (wanted_[1]) TQ_SYMBOL(libcrypto(), SHA1_Final)(digests[1], reinterpret_cast<SHA_CTX*>(&contexts_[1]));
  if (wanted_[2]) TQ_SYMBOL(libcrypto(), SHA256_Final)(digests[2], reinterpret_cast<SHA256_CTX*>(&contexts_[2]));
  std::array<std::string, 3> texts;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (wanted_[i]) texts[i] = fmt::format("{:02x}", fmt::join(std::span(digests[i], kSizes[i]), ""));
  }
  return texts;
}

}  // namespace tq

#pragma GCC diagnostic pop
