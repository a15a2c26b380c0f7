#include "connections/tls/decrypting_parser.h"

#include "protocols/application/tls/compressed_certificates.h"
#include "protocols/application/tls/names.h"

namespace tq {
namespace {

constexpr int kEarlyDataExtension = 42;
// A direction is given up at so many misses. A record that fails counts for more than one that has no key.
constexpr uint8_t kMostMisses = 64;
constexpr uint8_t kMissesOfAFailure = 8;

}  // namespace

// While it lives, the context is of the decrypted stream.
class DecryptingParser::Inside {
 public:
  Inside(DecryptingParser& parser, DialogueContext& context)
      : context_(context),
        protocol_(context.protocol),
        position_(context.position),
        received_(context.received),
        is_cut_(std::exchange(context.is_cut, false)) {
    const Direction& peer = parser.from_[1 - context.side];
    context.position = parser.from_[context.side].plain_size;
    context.received = received_ == peer.opened_until ? std::optional(peer.plain_size) : std::nullopt;
    ++context.depth;
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    context_.protocol = protocol_;
    context_.position = position_;
    context_.received = received_;
    context_.is_cut = is_cut_;
    --context_.depth;
  }

  const ApplicationProtocol* outer_protocol() const { return protocol_; }

 private:
  DialogueContext& context_;
  const ApplicationProtocol* protocol_;
  int64_t position_;
  std::optional<int64_t> received_;
  bool is_cut_;
};

bool DecryptingParser::is_worth_opening(const Direction& own, const DialogueContext& context) const {
  return client_ && (suite_ || handshakes_ == 0) && own.misses < kMostMisses &&
         (!inner_->is_opaque() || context.wants(*context.protocol));
}

ParseStep DecryptingParser::data(Bytes bytes, ParseContext& base) {
  constexpr int64_t kSmallestRecord = 14;
  constexpr int64_t kMostPassed = 4096;
  auto& context = static_cast<DialogueContext&>(base);
  if (!has_tls_record(bytes)) {
    const ParseStep step = records_.data(bytes, context);
    // Only a hello in SSL 2's form is read without a record.
    Arena arena;
    if (step.used) note_hellos(handshake_bytes(bytes.first(step.used), arena).value_or(Bytes{}), context);
    return step;
  }
  Direction& own = from_[context.side];
  const size_t size = tls_record_size(bytes);
  const bool is_sealed = bytes[0] == kTlsData || (own.has_changed_cipher && suite_ && !suite_->is_13);
  const bool opens = is_sealed && is_worth_opening(own, context);
  if (opens && size > bytes.size) return ParseStep::wait_for(size);
  const ParseStep step = records_.data(opens ? bytes.first(size) : bytes, context);
  if (step.used == 0 && !opens) return step;

  if (const int64_t gap = context.position - own.seen_until.value_or(context.position); gap > 0) {
    own.passed = static_cast<uint32_t>(std::min(own.passed + gap / kSmallestRecord + 1, kMostPassed));
    own.follows_gap = true;
  }
  own.seen_until = context.position + static_cast<int64_t>(opens ? size : step.used + step.skip);
  if (opens) {
    open(bytes.first(size), context);
  } else if (bytes[0] == kTlsHandshake && !is_sealed) {
    Arena arena;
    note_hellos(handshake_bytes(bytes.first(step.used), arena).value_or(Bytes{}), context);
  }
  own.has_changed_cipher |= bytes[0] == kTlsChangeCipherSpec && handshakes_ > 0;
  if (is_sealed) count(context);
  return opens ? ParseStep{.used = size} : step;
}

void DecryptingParser::interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& base) {
  auto& context = static_cast<DialogueContext&>(base);
  records_.interrupt(why, held, body, context);
  Direction& own = from_[context.side];
  if (context.packet && has_tls_record(held) && held[0] == kTlsHandshake && !own.has_changed_cipher)
    note_hellos(held.from(kTlsRecordHeader), context);
  if (why >= Break::Closed && held.empty()) return;
  own.follows_gap = has_lost_ = true;
  if (!own.seen_until) own.seen_until = 0;
  if (counted_) count(context);
}

void DecryptingParser::close(Break why, DialogueContext& context) {
  Direction& own = from_[context.side];
  if (std::exchange(own.is_closed, true)) return;
  if (own.cipher && (own.follows_gap || own.misses)) lose_data(std::nullopt, context);
  const Inside inside(*this, context);
  inner_->close(why, context);
  // A connection is remembered for minutes after it has closed.
  if (from_[1 - context.side].is_closed) inner_.emplace(context.heap);
}

bool DecryptingParser::awaits_keys(KeyLog& keys, const Origin& origin) {
  const auto has = [&](KeyLabel label) { return !keys.find(label, client_random_, origin).empty(); };
  awaits_keys_ =
      awaits_keys_ && !(has(KeyLabel::ClientTraffic) && has(KeyLabel::ServerTraffic)) && !has(KeyLabel::Master);
  return awaits_keys_;
}

void DecryptingParser::note_hellos(Bytes messages, DialogueContext& context) {
  constexpr int kEncryptThenMac = 22;
  for (; starts_handshake_message(messages); messages = messages.from(handshake_size(messages))) {
    const TlsHello hello(messages.first(handshake_size(messages)));
    // Of the client's, the start is enough.
    if (!starts_tls_hello(messages) || !(hello.is_whole || hello.is_client) || hello.random.size < sizeof(TlsRandom))
      continue;
    const auto random = load<TlsRandom>(hello.random.data);
    if (hello.is_client) {
      awaits_keys_ |= random != client_random_;
      client_ = context.side;
      client_random_ = random;
      offers_early_data_ |= hello.extension(kEarlyDataExtension).has_value();
    } else if (hello.asks_for_retry()) {
      refuse_early_data(context);
    } else if (hello.cipher_suites.has(0, 2)) {
      const uint16_t number = load_be16(hello.cipher_suites.data);
      const bool is_usable = hello.version == 0x0303 && !hello.compresses;
      ++handshakes_;
      server_random_ = random;
      suite_ = is_usable ? CipherSuite::of(number) : std::nullopt;
      if (suite_) suite_->encrypts_first = hello.extension(kEncryptThenMac).has_value();
      const auto has = [&](KeyLabel label) {
        return !context.keys->find(label, client_random_, *context.packet->origin).empty();
      };
      if (suite_ || !client_ || !(has(KeyLabel::Master) || has(KeyLabel::ClientTraffic))) continue;
      const std::string_view name = hello.compresses ? "compression"
                                    : is_usable      ? known_tls_name("cipher", number)
                                                     : known_tls_name("version", hello.version);
      context.keys->warn_of_unknown_cipher(name.empty() ? "an unknown cipher or version" : std::string(name));
      has_failed_ = true;
      count(context);
    }
  }
}

// The client sends its requests again, as on a new connection.
void DecryptingParser::refuse_early_data(DialogueContext& context) {
  if (!offers_early_data_ || std::exchange(refuses_early_data_, true) || !client_) return;
  const Side side = std::exchange(context.side, *client_);
  {
    const Inside inside(*this, context);
    inner_->close(Break::Closed, context);
  }
  context.side = side;
  inner_.emplace(context.heap);
  from_[*client_].plain_size = 0;
}

std::optional<RecordCipher::Opened> DecryptingParser::open_with_later_key(Bytes record, uint8_t* plain,
                                                                          DialogueContext& context, bool& lacks_key) {
  Direction& own = from_[context.side];
  const bool is_client = context.side == client_;
  std::optional<RecordCipher::Opened> opened;
  const auto attempt = [&](RecordCipher cipher, uint32_t epoch) {
    if (!(opened = cipher.open(record, own.passed, plain))) return false;
    own.cipher = cipher;
    own.epoch = epoch;
    return true;
  };
  const auto secret_for = [&](KeyLabel label) {
    std::string secret = context.keys->find(label, client_random_, *context.packet->origin);
    lacks_key |= secret.empty();
    return secret;
  };
  if (suite_ && !suite_->is_13) {
    const std::string master = own.epoch < handshakes_ ? secret_for(KeyLabel::Master) : "";
    if (!master.empty()) attempt({*suite_, Bytes::of(master), client_random_, server_random_, is_client}, handshakes_);
    return opened;
  }
  // What was lost may have been a KeyUpdate.
  if (own.epoch == kTraffic && own.passed && attempt(own.cipher->updated(), kTraffic)) return opened;
  for (uint32_t epoch = own.epoch + 1; epoch <= kTraffic; ++epoch) {
    if (epoch == kEarly && !(is_client && offers_early_data_)) continue;
    const std::string secret =
        secret_for(epoch == kEarly       ? KeyLabel::Early
                   : epoch == kHandshake ? (is_client ? KeyLabel::ClientHandshake : KeyLabel::ServerHandshake)
                                         : (is_client ? KeyLabel::ClientTraffic : KeyLabel::ServerTraffic));
    if (secret.empty()) continue;
    if (suite_ && epoch != kEarly) {
      if (attempt({*suite_, Bytes::of(secret)}, epoch)) return opened;
      continue;
    }
    // Early data comes before the server has named a suite, and has that of the session which it resumes.
    for (uint16_t number = 0x1301; number <= 0x1305; ++number) {
      const std::optional<CipherSuite> suite = CipherSuite::of(number);
      if (suite && (suite->hash == HashKind::Sha384) == (secret.size() == 48) &&
          attempt({*suite, Bytes::of(secret)}, epoch))
        return opened;
    }
  }
  return opened;
}

void DecryptingParser::open(Bytes record, DialogueContext& context) {
  Direction& own = from_[context.side];
  uint8_t plain[kTlsRecordHeader + kLargestTlsRecord];
  const uint32_t epoch_before = own.epoch;
  const uint64_t expected = own.cipher ? own.cipher->next_number() : 0;
  std::optional<RecordCipher::Opened> opened = own.cipher ? own.cipher->open(record, own.passed, plain) : std::nullopt;
  const bool has_same_key = opened.has_value();
  bool lacks_key = false;
  if (!opened) opened = open_with_later_key(record, plain, context, lacks_key);
  if (!opened) {
    // What follows a gap may only look like a record.
    has_failed_ |= !lacks_key && !own.follows_gap;
    has_lost_ = true;
    own.misses += lacks_key ? 1 : kMissesOfAFailure;
    ++own.passed;
    return;
  }

  const bool is_13 = !suite_ || suite_->is_13;
  const bool carries_data = !is_13 || own.epoch != kHandshake;
  const bool is_refused = is_13 && own.epoch == kEarly && refuses_early_data_;
  const std::optional<size_t> overhead = own.cipher->overhead();
  const auto lost = static_cast<int64_t>(own.cipher->next_number() - 1 - (has_same_key ? expected : 0));
  own.pads |= overhead && record.size != opened->content.size + *overhead;
  if (own.passed && (lost || !has_same_key)) {
    own.handshake.clear();
    const bool had_data = is_13 ? epoch_before == kTraffic || (epoch_before < kHandshake && context.side == client_ &&
                                                               offers_early_data_ && !refuses_early_data_)
                                : epoch_before != kClear;
    if (has_same_key && carries_data && overhead && !own.pads && !is_refused) {
      lose_data(context.position - own.opened_until - lost * static_cast<int64_t>(*overhead), context);
    } else if (!is_refused && (had_data || (carries_data && lost > (is_13 ? 0 : 1)))) {
      lose_data(std::nullopt, context);
    }
  }
  has_opened_ = true;
  own.passed = own.misses = 0;
  own.follows_gap = false;
  own.opened_until = context.position + static_cast<int64_t>(record.size);

  const Bytes content = opened->content;
  if (opened->type == kTlsData && carries_data && !is_refused) read_data(content, context);
  if (opened->type == kTlsHandshake) read_handshake(content, context);
  if (opened->type != kTlsAlert || content.size % 2) return;
  for (Bytes rest = content; !rest.empty(); rest = rest.from(2)) {
    const uint8_t alert[] = {kTlsAlert, 3, 3, 0, 2, rest[0], rest[1]};
    // A close_notify ends a body that runs to the end.
    if (rest[1] == 0) close(Break::Closed, context);
    ++context.depth;
    records_.add_opened({alert, sizeof alert}, context);
    --context.depth;
  }
}

void DecryptingParser::lose_data(std::optional<int64_t> size, DialogueContext& context) {
  if (size == 0) return;
  const int64_t span = context.position - from_[context.side].opened_until;
  const Inside inside(*this, context);
  context.miss_decrypted(size > 0 ? *size : std::max<int64_t>(span, 1));
  size > 0 ? inner_->miss(*size, false, context) : inner_->close(Break::Gap, context);
  from_[context.side].plain_size += std::max<int64_t>(size.value_or(1), 1);
}

void DecryptingParser::read_data(Bytes content, DialogueContext& context) {
  if (content.empty()) return;
  const Inside inside(*this, context);
  const bool was_known = inner_->has_protocol();
  inner_->read(content, context);
  context.protocol = inside.outer_protocol();
  context.read_decrypted(content, was_known || inner_->has_protocol());
  from_[context.side].plain_size += static_cast<int64_t>(content.size);
}

void DecryptingParser::read_handshake(Bytes content, DialogueContext& context) {
  constexpr size_t kLargestHandshakeMessage = 128 << 10;
  constexpr uint8_t kKeyUpdate = 24;
  Direction& own = from_[context.side];
  own.handshake += content.text();
  Bytes rest = Bytes::of(own.handshake);
  for (; rest.has(0, 4) && rest.has(0, handshake_size(rest)); rest = rest.from(handshake_size(rest))) {
    const Bytes message = rest.first(handshake_size(rest));
    const bool is_13 = !suite_ || suite_->is_13;
    if (!is_13) note_hellos(message, context);
    if (is_13 && message[0] == kKeyUpdate && own.epoch == kTraffic) own.cipher = own.cipher->updated();
    if (is_13 && message[0] == kEncryptedExtensions && context.side != client_ &&
        !TlsHello::of_encrypted_extensions(message).extension(kEarlyDataExtension))
      refuse_early_data(context);
    if (!context.wants(*context.protocol)) continue;
    std::pmr::string records;
    const std::optional<std::string> certificates = decompress_certificates(message);
    append_handshake_records(certificates ? Bytes::of(*certificates) : message, records);
    ++context.depth;
    records_.add_opened(Bytes::of(records), context);
    --context.depth;
  }
  // After a gap, these may be bytes from the middle of a message.
  if (rest.has(0, 4) && handshake_size(rest) > kLargestHandshakeMessage) {
    rest = {};
    context.give_up();
  }
  own.handshake.erase(0, own.handshake.size() - rest.size);
  own.handshake.shrink_to_fit();
}

void DecryptingParser::count(DialogueContext& context) {
  const TlsOutcome outcome = has_failed_    ? TlsOutcome::Failed
                             : !has_opened_ ? TlsOutcome::NoKey
                             : has_lost_    ? TlsOutcome::Partial
                                            : TlsOutcome::Decrypted;
  if (outcome == counted_) return;
  if (counted_) context.count_tls(*counted_, -1);
  context.count_tls(*(counted_ = outcome), 1);
}

}  // namespace tq
