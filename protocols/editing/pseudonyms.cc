#include "protocols/editing/pseudonyms.h"

#include <openssl/evp.h>
#include <sys/random.h>

#include <fstream>

#include "base/crypto.h"
#include "base/text_file.h"
#include "functions/lift.h"
#include "types/text.h"

namespace tq {
namespace {

void encrypt_blocks(const uint8_t* key, uint8_t* blocks, size_t size) {
  static const EVP_CIPHER* const cipher = TQ_SYMBOL(libcrypto(), EVP_CIPHER_fetch)(nullptr, "AES-128-ECB", nullptr);
  thread_local const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context(
      TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_new)(), TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_free));
  thread_local bool is_ready = false;
  int written = 0;
  is_ready = cipher && context &&
             TQ_SYMBOL(libcrypto(), EVP_CipherInit_ex2)(context.get(), is_ready ? nullptr : cipher, key, nullptr, 1,
                                                        nullptr) &&
             TQ_SYMBOL(libcrypto(), EVP_CipherUpdate)(context.get(), blocks, &written, blocks, static_cast<int>(size));
  if (!is_ready) throw RunError("OpenSSL cannot compute AES, which `anonymize` needs");
}

void replace_cell(const Pseudonyms& pseudonyms, Addr& address) {
  uint64_t wire[] = {__builtin_bswap64(address.hi), __builtin_bswap64(address.lo)};
  const size_t size = address.is_v4() ? 4 : 16;
  auto* bytes = reinterpret_cast<uint8_t*>(wire);
  pseudonyms.replace_address(bytes + 16 - size, size);
  address = Addr::v6(bytes);
}

void replace_cell(const Pseudonyms& pseudonyms, int64_t& mac) {
  uint64_t wire = __builtin_bswap64(mac);
  pseudonyms.replace_mac(reinterpret_cast<uint8_t*>(&wire) + 2);
  mac = static_cast<int64_t>(__builtin_bswap64(wire));
}

void replace_cell(const Pseudonyms& pseudonyms, Flow& flow) {
  replace_cell(pseudonyms, flow.low);
  replace_cell(pseudonyms, flow.high);
  if (flow.high >= flow.low) return;
  std::swap(flow.low, flow.high);
  std::swap(flow.low_port, flow.high_port);
}

template <class T>
Kernel kernel_for_cells(const std::shared_ptr<const Pseudonyms>& pseudonyms, bool is_list) {
  if (!is_list) return lift([pseudonyms](T cell) { return replace_cell(*pseudonyms, cell), cell; });
  return lift([pseudonyms](const Call& call, List list) {
    T* cells = call.arena.array<T>(2 * list.size);
    if (list.size) std::memcpy(static_cast<void*>(cells), list.data, list.size_in_bytes(sizeof(T)));
    for (size_t i = 0; i < list.size; ++i) {
      if (!list.is_null(i, sizeof(T))) replace_cell(*pseudonyms, cells[i]);
    }
    list.data = cells;
    return list;
  });
}

const bool kPseudonymsListed =
    define("anonymize(x[, keyfile])", "A pseudonym for an address, a MAC address or a flow, which keeps prefixes",
           [](Arguments) { return std::optional<Overload>(); });

}  // namespace

PseudonymKey read_pseudonym_key(const std::string& path) {
  PseudonymKey key{};
  std::string text(key.size() + 1, 0);
  text.resize(std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text)).gcount());
  if (text.size() != key.size()) {
    text = read_text_file(path, 1 << 10);
    text.erase(text.find_last_not_of(" \t\n") + 1);
    text.erase(0, text.find_first_not_of(" \t\n"));
    const std::optional<Value> bytes = text.size() == key.size() ? std::nullopt : parse_value(kBytes, text);
    if (bytes) text = bytes->as<Bytes>().text();
  }
  if (text.size() != key.size())
    throw RunError(path + ": a key is 32 bytes, or 64 hex digits, and this file is neither");
  std::ranges::copy(text, key.begin());
  return key;
}

PseudonymKey random_pseudonym_key() {
  PseudonymKey key{};
  if (getrandom(key.data(), key.size(), 0) != std::ssize(key)) throw RunError("the system gives no random key");
  return key;
}

Pseudonyms::Pseudonyms(const PseudonymKey& key) {
  std::copy_n(key.begin(), key_.size(), key_.begin());
  std::copy_n(key.begin() + key_.size(), pad_.size(), pad_.begin());
  encrypt_blocks(key_.data(), pad_.data(), pad_.size());
  std::ranges::transform(pad_, mac_pad_.begin(), [](uint8_t byte) { return ~byte; });
}

// Each bit is flipped, or not, by the cipher's first bit for the bits before it.
void Pseudonyms::replace(uint8_t* wire, size_t size, const Block& pad) const {
  std::array<Block, 128> blocks;
  Block block = pad;
  for (size_t bit = 0; bit < size * 8; ++bit) {
    blocks[bit] = block;
    block[bit / 8] ^= (block[bit / 8] ^ wire[bit / 8]) & (0x80 >> bit % 8);
  }
  encrypt_blocks(key_.data(), reinterpret_cast<uint8_t*>(blocks.data()), size * 8 * sizeof(Block));
  for (size_t bit = 0; bit < size * 8; ++bit) wire[bit / 8] ^= (blocks[bit][0] & 0x80) >> bit % 8;
}

void Pseudonyms::replace_address(uint8_t* wire, size_t size) const { replace(wire, size, pad_); }

void Pseudonyms::replace_mac(uint8_t* wire) const {
  const uint64_t mac = uint64_t{load_be16(wire)} << 32 | load_be32(wire + 2);
  if (mac == 0 || mac == 0xffffffffffff || mac >> 8 == 0x0180c20000) return;
  const uint8_t is_group = wire[0] & 1;
  replace(wire, 6, mac_pad_);
  wire[0] = (wire[0] & 0xfe) | is_group;
}

int64_t Pseudonyms::mark() const {
  return load<int64_t>(hash_of(HashKind::Sha256, {pad_.data(), pad_.size()}).data()) & INT64_MAX;
}

Kernel pseudonym_kernel(const std::shared_ptr<const Pseudonyms>& pseudonyms, Type type) {
  const bool is_list = type->element != nullptr;
  const Kind kind = (is_list ? type->element : type)->kind;
  return kind == Kind::Addr  ? kernel_for_cells<Addr>(pseudonyms, is_list)
         : kind == Kind::Mac ? kernel_for_cells<int64_t>(pseudonyms, is_list)
                             : kernel_for_cells<Flow>(pseudonyms, is_list);
}

}  // namespace tq
