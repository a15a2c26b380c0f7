// The connection tracker: the base of the fields that depend on other packets, of `reassemble` and of `messages`.
//
// A state starts with the connection's identity. The byte streams, the parser and the waiting requests are made when
// the first payload comes, and only if the subclass asks for that payload to be read.
#pragma once

#include <set>

#include "connections/connection.h"
#include "connections/dialogue.h"
#include "connections/requests.h"
#include "connections/tcp_streams.h"
#include "types/tracker.h"

namespace tq {

class ConnectionTracker : public Tracker, private StreamReader, protected DialogueContext {
 public:
  size_t state_size() const override { return sizeof(State); }
  int64_t add(void* state, const TrackerInput& input) final;
  void fetch(const void* state) const override;
  int64_t expire(void* state, int64_t clock) final;
  void end(void* state) final;
  int64_t waiting_since(const void* state) const override;
  int64_t stop_waiting(void* state, int64_t deadline) override;

 protected:
  struct Options {
    bool takes_late = false;      // messages can be given later than their packets
    bool guesses_early = false;   // those that lie whole in a segment behind a gap are given at once
    bool follows_bodies = false;  // a message with a body is given again at its end
    bool pairs = false;
    bool keeps_requests = false;  // as packets
    bool knows_client = false;
    bool decrypts = false;
    bool drops_padding = true;  // a few zeros between messages may be no data
  };

  // A message, at its head or at its end or both.
  struct Found {
    const Message& message;
    Side side = 0;
    Carrier carrier;
    uint32_t seq = 0;  // of its first byte; 0 in a datagram
    bool is_head = true;
    bool is_end = true;
    std::optional<int64_t> exchange;
    const PendingRequest* request = nullptr;  // of a response
    const ApplicationProtocol* protocol = nullptr;
    bool is_decrypted = false;
  };

  struct Application;
  struct State {
    Connection connection;
    bool is_open;
    bool is_opaque;  // no more of its payload is read
    int64_t forget_at;
    Application* application;
  };

  ConnectionTracker(const TrackerSetup& setup, const Options& options);

  // Whether such packets have connections that matter.
  virtual bool follows(const Packet& /*packet*/) const { return true; }
  virtual void add_other(const TrackerInput& /*input*/) {}
  // `reopens` if the packet has just ended an earlier connection on its ports.
  virtual void add_packet(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload,
                          bool reopens) = 0;
  virtual void receive(const Found& found) = 0;
  // Sees the next bytes of a TCP stream, or how many are missing, and says whether to keep them from the dialogue.
  virtual bool takes_bytes(Bytes /*bytes*/, uint64_t /*missing*/) { return false; }
  // Frees and zeroes what a subclass keeps after the State.
  virtual void clear(State& /*state*/) {}
  bool wants(const ApplicationProtocol& protocol) const override;
  void note_facts(Bytes /*facts*/) override {}
  void name_server(Bytes /*name*/) override {}
  void give_up() override;
  void add(const Message& message) final;

  // Calls receive() for each message that the packet completes. Returns whether any byte was new.
  bool read_payload(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload);
  // Drops all that read_payload() has kept, with no report.
  void make_opaque(State& state);
  const Dialogue* dialogue_of(const State& state) const;
  // Before read_payload(), of a connection that another has announced.
  void take_as_bodies(State& state, const ApplicationProtocol& announced);
  // The request of this pair that `asker` sent, while it waits or its response is under way.
  const PendingRequest* find_request(Side asker, uint64_t pair) const;
  // The packet whose bytes are being read in their stream; none for bytes that are out of it.
  Carrier carrier_in_stream() const { return is_alone_ ? Carrier{} : carrier_; }

  TrackerOutput& output_;
  Report& report_;
  State* state_ = nullptr;  // that is being worked on

 private:
  struct OpenMessage;
  struct Unfinished;

  void read(const Place& place, Bytes bytes, bool is_cut, const Carrier& carrier) final;
  void miss(const Place& place, uint64_t count, bool is_cut, const Carrier& carrier) final;
  void finish(const Place& place, const Carrier& carrier) final;
  void read_alone(const Place& place, Bytes bytes, int64_t ahead, const Carrier& carrier) final;
  Fit fit_as_start(Bytes bytes, const Packet& packet) final;
  void start_anywhere(Side side) final;
  bool is_between_messages(Side side) const final;
  void save_row(std::pmr::string& into) final;

  void end_body(Bytes facts, bool ends_here) final;
  void extend_body(Bytes trailers) final;
  bool decrypts() const final;
  void count_tls(TlsOutcome outcome, int64_t change) final;

  // That of the connection that is being worked on; it is made if need be.
  Unfinished& unfinished();
  void move_to(const Place& place, const Carrier& carrier);
  void keep_last_packet(OpenMessage* open);
  OpenMessage* find_open(Side side, uint32_t stream) const;
  void note_request(PendingRequest& request, const Found& found);
  void close_message(OpenMessage* open, std::optional<Bytes> facts, const Carrier* carrier);
  // Those whose latest packet came at or before `clock`.
  void close_messages(int64_t clock);
  bool is_paused() const;
  bool awaits_keys(const Origin& origin);
  // Reads the segments that wait for keys, if those have come or have been waited for long enough.
  void resume(int64_t clock);
  int64_t deadline_of(const State& state) const;

  const Options options_;
  std::vector<std::string> protocols_;
  const void* identity_;
  Carrier carrier_;
  std::optional<Bytes> resumed_row_;  // of the segment that resume() is reading
  Arena scratch_;
  bool is_alone_ = false;  // the bytes being read are out of their stream
  bool is_ending_ = false;
  bool has_read_ = false;
};

}  // namespace tq
