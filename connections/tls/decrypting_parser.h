// Reads a TLS connection for which there may be keys: gives its records as TlsParser does, opens those that it can, and
// hands what they hold to a Dialogue of its own.
//
// It does not follow the handshake to know when a key changes. A record that the present key does not open is tried
// with the later ones, and only one that is authentic is believed. So a lost record costs only itself.
#pragma once

#include "connections/dialogue.h"
#include "connections/tls/record_cipher.h"
#include "protocols/application/tls/parser.h"

namespace tq {

// The context of each call is a DialogueContext that has keys.
class DecryptingParser final : public MessageParser {
 public:
  explicit DecryptingParser(Heap& heap) : from_{Direction(heap), Direction(heap)}, inner_(std::in_place, heap) {}

  ParseStep data(Bytes bytes, ParseContext& context) override;
  void skipped(Skipped body, ParseContext& context) override { records_.skipped(body, context); }
  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override;
  bool knows_all() const override { return records_.knows_all(); }

  // The side sends no more.
  void close(Break why, DialogueContext& context);
  // Whether a hello has come whose keys are not all in the log yet.
  bool awaits_keys(KeyLog& keys, const Origin& origin);
  void stop_awaiting() { awaits_keys_ = false; }

 private:
  // Which key a direction is at. Before TLS 1.3 it is the number of the handshake instead.
  enum Epoch : uint8_t { kClear, kEarly, kHandshake, kTraffic };

  struct Direction {
    explicit Direction(Heap& heap) : handshake(&heap) {}

    std::optional<RecordCipher> cipher;
    uint32_t epoch = kClear;
    std::optional<int64_t> seen_until;  // in the stream: the end of the latest record
    int64_t opened_until = 0;           // and of the latest that was opened
    int64_t plain_size = 0;             // of all the data so far
    uint32_t passed = 0;                // the most records that can lie between those two
    uint8_t misses = 0;                 // grows with each record in a row that stays closed
    bool follows_gap = false;
    bool has_changed_cipher = false;
    bool pads = false;
    bool is_closed = false;
    std::pmr::string handshake;  // the start of a message
  };
  class Inside;

  bool is_worth_opening(const Direction& own, const DialogueContext& context) const;
  void note_hellos(Bytes messages, DialogueContext& context);
  std::optional<RecordCipher::Opened> open_with_later_key(Bytes record, uint8_t* plain, DialogueContext& context,
                                                          bool& lacks_key);
  void open(Bytes record, DialogueContext& context);
  // `size` is nothing if it is not known.
  void lose_data(std::optional<int64_t> size, DialogueContext& context);
  void read_data(Bytes content, DialogueContext& context);
  void read_handshake(Bytes content, DialogueContext& context);
  void refuse_early_data(DialogueContext& context);
  void count(DialogueContext& context);

  TlsParser records_;
  Direction from_[2];
  std::optional<Dialogue> inner_;
  std::optional<Side> client_;  // once its hello has come
  TlsRandom client_random_{};
  TlsRandom server_random_{};
  std::optional<CipherSuite> suite_;  // nothing if it is not known, or cannot be decrypted
  uint32_t handshakes_ = 0;           // whose ServerHello has come
  bool offers_early_data_ = false;
  bool refuses_early_data_ = false;
  bool awaits_keys_ = false;
  bool has_opened_ = false;
  bool has_lost_ = false;
  bool has_failed_ = false;
  std::optional<TlsOutcome> counted_;
};

}  // namespace tq
