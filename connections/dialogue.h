// What the two ends of one connection say: finds the protocol, and feeds its parser.
//
// Bytes that lie whole in a segment are parsed where they are. Only the start of a message that goes on is held.
#pragma once

#include <string>

#include "connections/tls/key_source.h"
#include "protocols/application/parser.h"

namespace tq {

class DecryptingParser;
class KeyLog;

// What a Dialogue needs of its operator.
class DialogueContext : public ParseContext {
 public:
  DialogueContext(Heap& heap, std::span<const std::shared_ptr<const ApplicationProtocol>> declared);

  virtual void note_protocol(const ApplicationProtocol& /*protocol*/) {}
  virtual MessageParser* parser_for(const ApplicationProtocol& each) { return each.make_parser(heap); }
  // Whether TLS that starts with this packet is to be decrypted.
  virtual bool decrypts() const = 0;
  // The data of a record, once a parser has had it, if it `is_parsed`.
  virtual void read_decrypted(Bytes /*data*/, bool /*is_parsed*/) {}
  // So many bytes of data are lost, or of the records that held it.
  virtual void miss_decrypted(uint64_t /*count*/) {}
  virtual void count_tls(TlsOutcome outcome, int64_t change) = 0;
  // The protocols that have parsers.
  std::span<const ApplicationProtocol* const> parsed(bool is_tcp) const { return parsed_[is_tcp]; }

  // WebRTC sends STUN, DTLS and RTCP in one UDP flow (RFC 7983).
  static bool shares_flows(const ApplicationProtocol& each);
  std::span<const ApplicationProtocol* const> sharing() const { return sharing_; }
  // Whether a flow of this protocol may hold another that is wanted.
  bool wants_one_beside(const ApplicationProtocol& each) const;

  Heap& heap;
  KeyLog* keys = nullptr;
  bool is_cut = false;  // the snap length ends the bytes

 private:
  std::vector<const ApplicationProtocol*> parsed_[2];
  std::vector<const ApplicationProtocol*> sharing_;
};

class Dialogue {
 public:
  explicit Dialogue(Heap& heap) : from_{Framing(heap), Framing(heap)}, heap_(heap) {}
  Dialogue(const Dialogue&) = delete;
  Dialogue& operator=(const Dialogue&) = delete;
  ~Dialogue() { destroy_parser(parser_, heap_); }

  // Each is for `context.side`, at `context.position`.
  void read(Bytes bytes, DialogueContext& context);
  void miss(uint64_t count, bool is_cut, DialogueContext& context);
  void close(Break why, DialogueContext& context);
  void read_datagram(Bytes bytes, size_t length, DialogueContext& context);
  // The connection is known to be of this protocol, whose streams are bodies from start to end.
  void take_as_bodies(const ApplicationProtocol& protocol, DialogueContext& context);
  // The side's next bytes need not start a message.
  void lose_track(Side side) { from_[side].is_lost = true; }

  static Fit fit_as_start(const PayloadSample& sample, const DialogueContext& context);

  // Whether the rest is of a protocol that is not wanted.
  bool is_opaque() const { return is_opaque_; }
  bool has_protocol() const { return protocol_; }
  // Null unless it is TLS for which there may be keys.
  DecryptingParser* decrypting() const;
  bool knows_all() const { return parser_ && parser_->knows_all(); }
  // Whether only encrypted data follows, for which there are no keys.
  bool is_past_handshake() const { return knows_all() && protocol_->names_server && !decrypts_; }
  bool is_between_messages(Side side) const { return from_[side].held.empty() && from_[side].skip == 0; }
  uint64_t bytes_to_skip(Side side) const { return from_[side].skip; }

 private:
  struct Framing {
    explicit Framing(Heap& heap) : held(&heap) {}

    uint64_t skip = 0;
    Skipped skipped;
    int64_t message_start = 0;
    uint32_t need = 0;
    uint8_t searches = 0;         // for a message of any protocol
    bool is_lost = false;         // a message must be searched for
    bool has_untold_gap = false;  // from before the protocol was known
    bool is_past_proxy = false;
    std::pmr::string held;
  };

  // Returns how many bytes it has done with. The segment starts at `fresh`.
  size_t parse(Bytes bytes, size_t fresh, DialogueContext& context);
  SearchResult find_message(Bytes bytes, size_t fresh, DialogueContext& context);
  void adopt(const ApplicationProtocol& protocol, DialogueContext& context);
  // Reads one datagram of another protocol than the flow's.
  void read_aside(const ApplicationProtocol& protocol, Bytes datagram, DialogueContext& context);
  uint64_t pass_over(Bytes bytes, uint64_t missing, bool ends_here, DialogueContext& context);
  // `head` is the message after which another protocol follows.
  void switch_protocol(Bytes head, DialogueContext& context);
  void interrupt(Break why, DialogueContext& context);

  Framing from_[2];
  Heap& heap_;
  MessageParser* parser_ = nullptr;
  const ApplicationProtocol* protocol_ = nullptr;  // the parser's
  bool is_opaque_ = false;
  bool decrypts_ = false;
  bool is_shared_ = false;  // each datagram may be of another protocol
};

}  // namespace tq
