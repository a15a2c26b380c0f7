// What an application protocol gives the connection tracker: a probe that recognises it, and perhaps a parser that cuts
// it into messages.
//
// The tracker puts each side's bytes in order, holds what a parser leaves, passes over bodies, and searches for the
// next message after a gap. So a parser sees the same bytes however they were sent.
#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/heap.h"
#include "types/packet.h"

namespace tq {

// Which end of a connection; 0 or 1.
using Side = size_t;

// The start of a datagram, or of some bytes of a stream.
struct PayloadSample {
  Bytes bytes;        // not empty
  size_t length = 0;  // of the datagram or segment on the wire
  bool is_tcp = false;
  bool is_decrypted = false;
  uint16_t sport = 0;
  uint16_t dport = 0;
  bool is_first = false;           // the sender has sent nothing before, as far as the capture shows
  Bytes earlier;                   // the first few bytes that the other side sent, if it has
  Bytes previous;                  // those of the sender's own last payload
  const Packet* packet = nullptr;  // of the connection

  std::string_view text() const { return bytes.text(); }
  bool is_cut() const { return bytes.size < length; }
  bool uses(uint16_t port) const { return sport == port || dport == port; }
};

// A probe's answer.
enum class Fit : uint8_t {
  NotMine,
  Unsure,     // more bytes would tell
  Plausible,  // other protocols can look like this, so it counts only on one of the protocol's ports
  Certain,
};
inline Fit certain_if(bool holds) { return holds ? Fit::Certain : Fit::NotMine; }
inline Fit plausible_if(bool holds) { return holds ? Fit::Plausible : Fit::NotMine; }

enum class Speaker : int8_t { Server = -1, Unknown = 0, Client = 1 };

struct Message {
  enum class Role : uint8_t { Other, Request, InterimResponse, Response };

  Bytes bytes;  // what its protocol's fields read; empty if they read the datagram
  // What the parser knows that the bytes do not say. The first byte tells whose facts they are.
  Bytes facts;
  Bytes part;  // of a datagram that holds several messages: this one
  Role role = Role::Other;
  std::optional<uint64_t> pair;  // the same for a request and its responses
  uint64_t content = 0;          // if not 0, a waiting request with the same pair and content is this one, sent before
  uint32_t tag = 0;              // if not 0, `messages` keeps it in the record's AnnexTrailer
  bool has_body = false;         // it is whole only at end_body()
  bool is_promise = false;       // a request that the server has made on behalf of the client
};

class CarriedFile;
struct FileStart;

struct ApplicationProtocol;

// What a parser can do and ask, while it has the bytes of one side.
class ParseContext {
 public:
  virtual ~ParseContext() = default;

  // The message starts where the bytes given to the parser do.
  virtual void add(const Message& message) = 0;
  // `ends_here` if the body ends in this segment, rather than in an earlier one.
  virtual void end_body(Bytes facts, bool ends_here) = 0;
  // The body of `stream` goes on in this segment. `trailers` are lines for the end of its message's head.
  virtual void extend_body(Bytes trailers) = 0;
  virtual bool wants(const ApplicationProtocol& protocol) const = 0;
  virtual void note_facts(Bytes facts) = 0;
  virtual void name_server(Bytes name) = 0;
  // Counts a message that is lost.
  virtual void give_up() = 0;
  // Null unless it `reads_files`, and perhaps then. See files/carried_file.h.
  virtual CarriedFile* open_file(const FileStart& /*start*/) { return nullptr; }

  const Packet* packet = nullptr;                 // that brought the bytes
  const ApplicationProtocol* protocol = nullptr;  // of the messages
  Side side = 0;
  uint32_t stream = 0;   // tells the bodies of one side apart, where several can be under way
  uint8_t depth = 0;     // how many layers of TLS were taken off the bytes
  int64_t position = 0;  // of the bytes in their stream
  // How far the sender had received the other side's stream, in its positions; nothing if no byte of that was seen.
  std::optional<int64_t> received;
  uint32_t ack = 0;  // the same, as on the wire
  bool starts_segment = false;
  bool from_client = false;
  bool reads_files = false;
};

// While it lives, a parser's messages are those of another protocol, which its own carries.
class ReadingAs {
 public:
  ReadingAs(const ApplicationProtocol& protocol, ParseContext& context)
      : context_(context), outer_(std::exchange(context.protocol, &protocol)) {}
  ReadingAs(const ReadingAs&) = delete;
  ReadingAs& operator=(const ReadingAs&) = delete;
  ~ReadingAs() { context_.protocol = outer_; }

 private:
  ParseContext& context_;
  const ApplicationProtocol* outer_;
};

// What a parser did with the bytes at the front of a stream.
struct ParseStep {
  enum class Next : uint8_t {
    Same,
    Foreign,   // these bytes start no message
    Switched,  // another protocol follows what was used
  };
  static constexpr uint64_t kToTheEnd = INT64_MAX;

  size_t used = 0;
  uint64_t skip = 0;  // bytes after those that it need not see
  size_t need = 0;    // if it did nothing: it wants at least so many
  Next next = Next::Same;

  static ParseStep wait_for(size_t count) { return {.need = count}; }
  static ParseStep foreign() { return {.next = Next::Foreign}; }
};

// Why a parser sees no more of a message.
enum class Break : uint8_t {
  Gap,     // bytes are missing, and perhaps whole messages with them
  Cut,     // the snap length cut off the rest of the segment
  Junk,    // it found the bytes foreign
  Closed,  // the sender has finished
  Ended,   // the connection was reset or forgotten, or the input ended
};

// What was passed over of a skip.
struct Skipped {
  uint64_t size = 0;
  uint64_t missing = 0;   // of those, not captured
  bool ends_here = true;  // in this segment, and not in a gap before it
};

// The state of one connection. It holds no memory but that of the heap that it was made in.
class MessageParser {
 public:
  // No parser may wait for more bytes than this.
  static constexpr size_t kLargestMessage = 448 << 10;  // a hello of 64 KiB fits, in records of a byte

  virtual ~MessageParser() = default;
  // `bytes` are not empty. Of a datagram, they are all that was captured, and the result is ignored.
  virtual ParseStep data(Bytes bytes, ParseContext& context) = 0;
  // Bytes that a skip passes over; or, with none, how many of them were not captured.
  virtual void body(Bytes /*bytes*/, uint64_t /*missing*/, ParseContext& /*context*/) {}
  // A skip has ended.
  virtual void skipped(Skipped /*body*/, ParseContext& /*context*/) {}
  // The side's next bytes, if any, start a message. `held` are those that it was waiting on, and `body` is of a skip
  // that has not ended.
  virtual void interrupt(Break why, Bytes held, std::optional<Skipped> /*body*/, ParseContext& context) {
    if (loses_message(why, held)) context.give_up();
  }
  // Whether the side's next bytes belong to a body that ends with a delimiter.
  virtual bool is_in_body(Side /*side*/) const { return false; }
  // Whether it will learn no more facts or names.
  virtual bool knows_all() const { return false; }

  size_t size = 0;  // of the object; set by make_parser()

 protected:
  // A few bytes could be the start of anything.
  static bool loses_message(Break why, Bytes held) { return why == Break::Gap || held.size >= 5; }
};

// Where a message starts in bytes that follow a gap.
struct SearchResult {
  size_t offset = 0;   // nothing before this is needed again
  bool found = false;  // else more bytes must come
};

struct ApplicationProtocol {
  static constexpr uint8_t kOverTcp = 1;
  static constexpr uint8_t kOverUdp = 2;

  std::string_view name;  // its `service`; empty if it names none
  uint8_t transports = 0;
  std::vector<uint16_t> ports;  // where it is tried first, and where a plausible fit is enough
  std::function<Fit(const PayloadSample&)> probe;
  // Optional: who sends such bytes. It must check that they are of the protocol.
  Speaker (*speaker)(const PayloadSample&) = nullptr;
  std::function<MessageParser*(Heap&)> make_parser;  // optional
  SearchResult (*search)(const PayloadSample&) =
      nullptr;              // optional; else messages are found only where segments start
  int rank = 10;            // probes are asked in this order, so one that guesses should have a high one
  std::string_view fields;  // the protocol whose fields its messages have, if that is another
  bool gives_facts = false;
  bool names_server = false;
  bool carries_others = false;  // its parser can switch to another protocol, or give its messages
  // Its name in HTTP's Upgrade, if it has one. Such a protocol lasts to the end of its connection, so no other is
  // looked for after a gap, and its `search` serves only for that.
  std::string_view upgrade;
  // Away from its ports, a payload of kBytesForAProbe or more that starts with one of these is never its own.
  std::bitset<256> foreign_starts;
  static constexpr size_t kBytesForAProbe = 8;

  bool has_fields_of(std::string_view other) const { return name == other || fields == other; }
  bool runs_over(bool is_tcp) const { return transports & (is_tcp ? kOverTcp : kOverUdp); }
  bool is_expected(const PayloadSample& sample) const {
    return std::ranges::any_of(ports, [&](uint16_t port) { return sample.uses(port); });
  }
  // Never Plausible.
  Fit fit(const PayloadSample& sample) const {
    const Fit found = probe(sample);
    return found == Fit::Plausible ? certain_if(is_expected(sample)) : found;
  }
};
constexpr uint8_t kOverTcp = ApplicationProtocol::kOverTcp;
constexpr uint8_t kOverUdp = ApplicationProtocol::kOverUdp;

bool register_application(ApplicationProtocol protocol);
// There must be one.
const ApplicationProtocol& application_named(std::string_view name);
// In order of rank, then of name.
std::span<const ApplicationProtocol* const> application_protocols();
// The same with some that a query declares, each in place of a registered one of its name.
std::vector<const ApplicationProtocol*> application_protocols_with(
    std::span<const std::shared_ptr<const ApplicationProtocol>> declared);

template <class P, class... Args>
MessageParser* make_parser(Heap& heap, Args&&... args) {
  P* parser = new (heap.take(sizeof(P))) P(std::forward<Args>(args)...);
  parser->size = sizeof(P);
  return parser;
}
void destroy_parser(MessageParser* parser, Heap& heap);

// Facts as numbers, any of which may be missing. `_fact(facts, tag, index)` reads one.
template <size_t kCount>
struct NumberFacts {
  static constexpr int64_t kMissing = INT64_MIN;

  explicit NumberFacts(int64_t tag) : tag(tag) { values.fill(kMissing); }
  Bytes bytes() const { return {reinterpret_cast<const uint8_t*>(this), sizeof *this}; }

  int64_t tag;
  std::array<int64_t, kCount> values;
};

}  // namespace tq
