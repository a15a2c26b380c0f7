// Key logs, TLS's record layer, and HTTP/2 with what it carries.
//
// The input of `tls` and `http2` is the segments of one connection, separated by `|SEG`. Each starts with a byte whose
// bit 0 is its side, and whose bit 1 loses it. If bits 2 and 3 are 1, 2 or 3, the rest is sealed in a record of TLS 1.3
// with the early, the handshake or the traffic key, so that mutations reach what is authentic too.
#include <openssl/evp.h>

#include "base/ciphers.h"
#include "connections/tls/key_log.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

// For a client random of zeros. Each secret is one digit over and over: that of its place here.
std::string key_log_of_zeros() {
  std::string text;
  char digit = '0';
  for (const std::string label : {"CLIENT_RANDOM", "EXPORTER_SECRET", "CLIENT_EARLY_TRAFFIC_SECRET", "EXPORTER_SECRET",
                                  "CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET",
                                  "CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"}) {
    text += label + ' ' + std::string(64, '0') + ' ' + std::string(digit == '0' ? 96 : 64, digit) + '\n';
    ++digit;
  }
  return text;
}

void append_number(uint64_t number, size_t size, std::string& bytes) {
  while (size-- > 0) bytes += static_cast<char>(number >> 8 * size);
}

std::string seal_record(std::string_view content, size_t key_number, uint64_t record_number) {
  constexpr int kTagSize = 16;
  const std::string secret(32, static_cast<char>(key_number * 0x11));
  const std::string key = expand_label(HashKind::Sha256, Bytes::of(secret), "key", 16);
  std::string nonce = expand_label(HashKind::Sha256, Bytes::of(secret), "iv", 12);
  store(&nonce[4], load<uint64_t>(&nonce[4]) ^ __builtin_bswap64(record_number));
  std::string record = "\x17\3\3";
  append_number(content.size() + kTagSize, 2, record);
  record.append(content).append(kTagSize, 0);
  auto* header = reinterpret_cast<uint8_t*>(record.data());
  uint8_t* body = header + 5;
  int size = 0;
  EVP_CIPHER_CTX* context = TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_new)();
  const EVP_CIPHER* cipher = TQ_SYMBOL(libcrypto(), EVP_aes_128_gcm)();
  TQ_SYMBOL(libcrypto(), EVP_EncryptInit)(context, cipher, Bytes::of(key).data, Bytes::of(nonce).data);
  TQ_SYMBOL(libcrypto(), EVP_EncryptUpdate)(context, nullptr, &size, header, 5);
  TQ_SYMBOL(libcrypto(), EVP_EncryptUpdate)(context, body, &size, body, static_cast<int>(content.size()));
  TQ_SYMBOL(libcrypto(), EVP_EncryptFinal_ex)(context, body, &size);
  TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_ctrl)(context, EVP_CTRL_AEAD_GET_TAG, kTagSize, body + content.size());
  TQ_SYMBOL(libcrypto(), EVP_CIPHER_CTX_free)(context);
  return record;
}

// A pcap file of raw IP.
class SegmentCapture {
 public:
  explicit SegmentCapture(std::string_view input) {
    constexpr size_t kLongestSegment = 16 << 10;
    add(0, 0x02, "");
    add(1, 0x12, "");
    uint64_t records[8] = {};
    for (std::string_view segment : split(input, "|SEG")) {
      const uint8_t control = take_byte(segment);
      const size_t key = control >> 2 & 3 ? (control >> 1 & 6) + (control & 1) : 0;
      segment = segment.substr(0, kLongestSegment);
      has_sealed |= key != 0;
      add(control & 1, 0x10, key ? seal_record(segment, key, records[key]++) : std::string(segment), control & 2);
    }
  }

  std::string bytes{"\xa1\xb2\xc3\xd4\0\2\0\4\0\0\0\0\0\0\0\0\0\0\xff\xff\0\0\0\x65", 24};
  bool has_sealed = false;

 private:
  void add(size_t side, uint8_t flags, const std::string& data, bool is_lost = false) {
    const uint64_t size = 40 + data.size();
    const uint64_t seq = std::exchange(sent_[side], sent_[side] + data.size() + (flags >> 1 & 1));
    if (is_lost) return;
    for (const uint64_t word :
         {++count_, 0UL, size, size, 0x45000000 + size, 0UL, 0x40060000UL, 1 + side, 2 - side,
          side ? 0x01bb9c40UL : 0x9c4001bbUL, seq, sent_[1 - side], 0x5000ffffUL + (flags << 16), 0UL})
      append_number(word, 4, bytes);
    bytes += data;
  }

  uint64_t sent_[2] = {};
  uint64_t count_ = 0;
};

std::string all_fields_of(std::initializer_list<const char*> protocols) {
  std::string text = "inner_service, request.ts";
  for (const std::string protocol : protocols) {
    for (const HelpEntry& field : list_fields(protocol + '.')) text += ", " + field.name;
  }
  return text;
}

uint64_t run_with_keys(const Query& query, const SegmentCapture& capture) {
  static const MemoryFile keys(key_log_of_zeros());
  const MemoryFile file(capture.bytes);
  return run_query(query, {.inputs = {file.path()}, .keylog = keys.path()});
}

void open_records(std::string_view input) {
  static const Query fields = compile_text("messages | select payload, " + all_fields_of({"tls", "x509", "http"}));
  static const Query opened = compile_text("messages | where decrypted | select ts");
  static const uint64_t nothing = run_with_keys(opened, SegmentCapture(""));
  const SegmentCapture capture(input);
  if (is_one_in(16, input)) run_with_keys(fields, capture);
  require(run_with_keys(opened, capture) == nothing || capture.has_sealed, "only what was sealed is opened");
}

void read_frames(std::string_view input) {
  static const Query all =
      compile_text("messages | select dns.qry.name, " + all_fields_of({"http", "http2", "grpc", "websocket"}));
  static const Query files = compile_text("messages(file, http, http2, websocket, dns) | select file.size, request.ts");
  const SegmentCapture capture(input);
  if (is_one_in(16, input)) run_with_keys(all, capture);
  run_with_keys(files, capture);
}

// The first byte says whether the file may grow, and so stays on the disk.
void read_key_log(std::string_view input) {
  KeySource source;
  source.may_grow = take_byte(input) & 1;
  const MemoryFile file(input);
  source.open(file.path(), 16 << 20);
  Budget budget(16 << 20);
  Report report;
  report.warn = [](const std::string& message) { require(message.size() < 200, "a warning quotes no line"); };
  KeyLog keys(source, budget, report);
  keys.add_reader();
  for (uint8_t label = 0; label <= static_cast<uint8_t>(KeyLabel::ServerTraffic); ++label) {
    const size_t size = keys.find(static_cast<KeyLabel>(label), {}, {}).size();
    require(size == 0 || size == 32 || size == 48, "a secret is as long as a hash");
  }
}

const bool has_decryption_targets[] = {add_target("tls", open_records), add_target("http2", read_frames),
                                       add_target("keylog", read_key_log)};

}  // namespace
}  // namespace tq::fuzz
