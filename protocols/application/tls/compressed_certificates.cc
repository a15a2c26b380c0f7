#include "protocols/application/tls/compressed_certificates.h"

#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include "protocols/application/files/decompressor.h"
#include "protocols/application/tls/syntax.h"

namespace tq {

std::optional<std::string> decompress_certificates(Bytes message) {
  constexpr uint8_t kCompressedCertificate = 25;
  constexpr size_t kLargestChain = (128 << 10) - 1;
  enum Algorithm : uint8_t { kZlib = 1, kBrotli, kZstd };
  if (!message.has(0, 12) || message[0] != kCompressedCertificate) return std::nullopt;
  const size_t stated = load_be32(message.data + 5) & 0xffffff;
  if (stated == 0 || stated > kLargestChain) return std::nullopt;
  std::string plain(4 + stated, 0);
  store(plain.data(), __builtin_bswap32(kTlsCertificate << 24 | stated));
  auto* out = reinterpret_cast<uint8_t*>(&plain[4]);
  const Bytes in = message.from(12);
  size_t size = stated;
  bool is_good = false;
  switch (load_be16(message.data + 4)) {
    case kZlib: is_good = uncompress(out, &size, in.data, in.size) == Z_OK; break;
    case kBrotli:
      is_good = TQ_SYMBOL(libbrotli(), BrotliDecoderDecompress)(in.size, in.data, &size, out) ==
                BROTLI_DECODER_RESULT_SUCCESS;
      break;
    case kZstd: is_good = ZSTD_decompress(out, size, in.data, in.size) == stated; break;
    default: break;
  }
  return is_good && size == stated ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace tq
