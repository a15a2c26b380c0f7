#include "connections/connection_tracker.h"

#include <list>

#include "base/cpu.h"
#include "connections/tls/decrypting_parser.h"

namespace tq {

// A message whose body is under way.
struct ConnectionTracker::OpenMessage {
  explicit OpenMessage(Heap& heap) : bytes(&heap), facts(&heap), last(heap) {}
  std::pair<Side, uint32_t> place() const { return {side, stream}; }

  std::pmr::string bytes;
  std::pmr::string facts;
  Message::Role role = Message::Role::Other;
  std::optional<uint64_t> pair;
  Side side = 0;
  bool is_decrypted = false;
  uint32_t stream = 0;
  uint32_t seq = 0;
  uint32_t tag = 0;
  const ApplicationProtocol* protocol = nullptr;
  std::optional<int64_t> exchange;
  std::optional<PendingRequest> request;
  KeptPacket last;  // its latest packet, if it can be given late
};

// What many connections never have, and so is kept apart from what each packet reads.
struct ConnectionTracker::Unfinished {
  explicit Unfinished(Heap& heap) : open(&heap), requests(heap), given(&heap), paused(&heap) {}

  std::pmr::vector<OpenMessage*> open;  // by side, then by stream
  PendingRequests requests;
  std::pmr::set<std::pair<Side, int64_t>> given;  // where the messages start that were read out of their stream
  // Live, the segments after a hello wait for its keys.
  std::pmr::list<std::pair<Segment, KeptPacket>> paused;
  size_t paused_bytes = 0;
  int64_t next_look = kForever;  // for those keys
};

struct ConnectionTracker::Application {
  explicit Application(Heap& heap) : streams(heap), dialogue(heap) {}

  TcpStreams streams;
  Dialogue dialogue;
  Unfinished* unfinished = nullptr;
};

namespace {

constexpr int64_t kPatienceForKeys = 3 * kSecond;
constexpr int64_t kBetweenLooksForKeys = kSecond / 10;
constexpr size_t kMostPausedBytes = 4 << 20;

template <class T>
void destroy_in(Heap& heap, T*& object) {
  if (object) std::pmr::polymorphic_allocator<>(&heap).delete_object(std::exchange(object, nullptr));
}

}  // namespace

ConnectionTracker::ConnectionTracker(const TrackerSetup& setup, const Options& options)
    : DialogueContext(setup.heap, setup.declared),
      output_(setup.output),
      report_(setup.report),
      options_(options),
      protocols_(setup.protocols.begin(), setup.protocols.end()),
      identity_(setup.identity) {
  keys = options.decrypts ? setup.keys : nullptr;
  if (keys) keys->add_reader();
  takes_late = options.takes_late;
  takes_other_side = !options.guesses_early;
}

bool ConnectionTracker::wants(const ApplicationProtocol& each) const {
  return protocols_.empty() ||
         std::ranges::any_of(protocols_, [&](const std::string& name) { return each.has_fields_of(name); });
}

ConnectionTracker::Unfinished& ConnectionTracker::unfinished() {
  Unfinished*& made = state_->application->unfinished;
  return *(made ? made : made = std::pmr::polymorphic_allocator<>(&heap).new_object<Unfinished>(heap));
}

void ConnectionTracker::fetch(const void* memory) const {
  if (const Application* application = static_cast<const State*>(memory)->application)
    prefetch_bytes(application, sizeof *application);
}

int64_t ConnectionTracker::add(void* memory, const TrackerInput& input) {
  const Packet& added = input.packet();
  State& state = *(state_ = static_cast<State*>(memory));
  const bool has_ports = (added.layers.flags & kHasPorts) && transport_bytes(added).has(0, 4);
  const bool has_header = has_ports && (!(added.layers.flags & kHasTcp) || transport_bytes(added).has(0, 14));
  if (!has_header || !follows(added)) {
    add_other(input);
    return state.is_open ? deadline_of(state) : kEmpty;
  }
  const Payload payload = payload_of(added);
  const Segment segment = segment_of(added, payload);
  bool reopens = false;
  if (segment.has(Segment::kControl) || !state.connection.is_settled()) {
    reopens = state.is_open && state.connection.is_ended_by(segment);
    if (reopens) end(&state);
    if (!std::exchange(state.is_open, true)) {
      const bool must_guess = options_.knows_client && !segment.has(Segment::kSyn);
      state.connection.open(
          segment, must_guess ? guess_speaker(sample_of(added, payload.captured, segment.length)) : Speaker::Unknown);
    }
    state.connection.note(segment);
  }
  state.forget_at = saturated_add(input.clock, memory_of(state.connection, segment));
  add_packet(state, input, segment, payload, reopens);
  return options_.takes_late ? expire(&state, input.clock) : state.forget_at;
}

bool ConnectionTracker::read_payload(State& state, const TrackerInput& input, const Segment& segment,
                                     const Payload& payload) {
  if (state.is_opaque || (!state.application && segment.length == 0)) return false;
  if (!state.application) state.application = std::pmr::polymorphic_allocator<>(&heap).new_object<Application>(heap);
  Application& application = *state.application;
  const Carrier carrier{&input.packet(), std::nullopt, input.clock};
  has_read_ = false;
  if (input.packet().layers.flags & kHasTcp) {
    for (const Side each : {0, 1}) {
      if (application.streams.is_anchored(each) || !state.connection.knows_start(each)) continue;
      application.streams.synchronize(each, state.connection.base(each).value_or(0) + 1);
    }
    if (keys && (is_paused() || awaits_keys(*input.packet().origin))) [[unlikely]] {
      KeptPacket& kept = unfinished().paused.emplace_back(segment, KeptPacket(heap)).second;
      kept.keep(input.packet(), input.clock);
      save_row(kept.row);
      unfinished().paused_bytes += kept.size();
      resume(input.clock);
    } else {
      application.streams.add(segment, payload.captured, carrier, *this);
    }
  } else if (!payload.captured.empty()) {
    move_to({segment.side}, carrier);
    is_cut = payload.captured.size < segment.length;
    application.dialogue.read_datagram(payload.captured, segment.length, *this);
  }
  if (application.dialogue.is_opaque()) make_opaque(state);
  return has_read_;
}

bool ConnectionTracker::decrypts() const {
  // TLS within TLS is how a browser speaks through a secure proxy.
  constexpr uint8_t kDeepest = 2;
  return keys && !is_alone_ && depth < kDeepest && keys->may_have_keys(*packet->origin);
}

void ConnectionTracker::count_tls(TlsOutcome outcome, int64_t change) {
  keys->source.outcomes.add(identity_, options_.takes_late, outcome, change);
}

bool ConnectionTracker::is_paused() const {
  return state_->application->unfinished && !state_->application->unfinished->paused.empty();
}

bool ConnectionTracker::awaits_keys(const Origin& origin) {
  DecryptingParser* parser = keys->source.is_live ? state_->application->dialogue.decrypting() : nullptr;
  return parser && options_.takes_late && parser->awaits_keys(*keys, origin);
}

void ConnectionTracker::resume(int64_t clock) {
  if (!is_paused()) return;
  Application& application = *state_->application;
  Unfinished& waiting = *application.unfinished;
  waiting.next_look = kForever;
  for (; !waiting.paused.empty(); waiting.paused.pop_front()) {
    const auto& [segment, kept] = waiting.paused.front();
    if (awaits_keys(*kept.packet().origin)) {
      if (clock < saturated_add(kept.carrier().clock, kPatienceForKeys) && waiting.paused_bytes < kMostPausedBytes) {
        waiting.next_look = saturated_add(clock, kBetweenLooksForKeys);
        return;
      }
      application.dialogue.decrypting()->stop_awaiting();
    }
    waiting.paused_bytes -= kept.size();
    resumed_row_ = kept.carrier().row;
    application.streams.add(segment, payload_of(kept.packet()).captured, kept.carrier(), *this);
    resumed_row_.reset();
    carrier_ = {};
    packet = nullptr;
  }
}

void ConnectionTracker::save_row(std::pmr::string& into) {
  resumed_row_ ? void(into = resumed_row_->text()) : output_.save_row(into);
}

const Dialogue* ConnectionTracker::dialogue_of(const State& state) const {
  return state.application ? &state.application->dialogue : nullptr;
}

void ConnectionTracker::take_as_bodies(State& state, const ApplicationProtocol& announced) {
  if (!state.application) state.application = std::pmr::polymorphic_allocator<>(&heap).new_object<Application>(heap);
  state.is_opaque = false;
  state.application->dialogue.take_as_bodies(announced, *this);
}

const PendingRequest* ConnectionTracker::find_request(Side asker, uint64_t pair) const {
  Unfinished* waiting = state_->application ? state_->application->unfinished : nullptr;
  if (!waiting) return nullptr;
  for (const OpenMessage* response : waiting->open) {
    if (response->side != asker && response->request && response->pair == pair) return &*response->request;
  }
  return waiting->requests.find(asker, pair);
}

void ConnectionTracker::make_opaque(State& state) {
  state.is_opaque = true;
  if (!state.application) return;
  close_messages(kForever);
  destroy_in(heap, state.application->unfinished);
  destroy_in(heap, state.application);
}

int64_t ConnectionTracker::waiting_since(const void* memory) const {
  const Application* application = static_cast<const State*>(memory)->application;
  if (!application || !options_.takes_late) return kForever;
  int64_t since = application->streams.waiting_since();
  const Unfinished* waiting = application->unfinished;
  if (!waiting) return since;
  for (const OpenMessage* open : waiting->open) since = std::min(since, open->last.carrier().clock);
  if (!waiting->paused.empty()) since = std::min(since, waiting->paused.front().second.carrier().clock);
  return since;
}

int64_t ConnectionTracker::deadline_of(const State& state) const {
  if (!state.application || !options_.takes_late) return state.forget_at;
  const int64_t patience = state.connection.is_closed() ? TcpStreams::kGrace : TcpStreams::kPatience;
  const int64_t since = ConnectionTracker::waiting_since(&state);
  // Time for the last packets counts from the close.
  const int64_t from = state.connection.is_closed() && since != kForever ? state.forget_at - kShortMemory : since;
  const Unfinished* waiting = state.application->unfinished;
  return std::min({state.forget_at, state.application->streams.deadline(), waiting ? waiting->next_look : kForever,
                   saturated_add(from, patience)});
}

int64_t ConnectionTracker::expire(void* memory, int64_t clock) {
  State& state = *(state_ = static_cast<State*>(memory));
  const int64_t deadline = deadline_of(state);
  if (clock < deadline || clock == kForever) return deadline;
  if (clock >= state.forget_at) return end(&state), kEmpty;
  if (is_paused()) {
    resume(clock);
    if (is_paused()) return unfinished().next_look;
    if (clock < deadline_of(state)) return deadline_of(state);
  }
  if (state.connection.is_closed()) return stop_waiting(&state, deadline);
  state.application->streams.expire(clock, *this);
  close_messages(saturated_subtract(clock, TcpStreams::kPatience));
  return deadline_of(state);
}

int64_t ConnectionTracker::stop_waiting(void* memory, int64_t /*deadline*/) {
  State& state = *(state_ = static_cast<State*>(memory));
  if (state.application) {
    resume(kForever);
    state.application->streams.expire(kForever, *this);
    close_messages(kForever);
  }
  return state.forget_at;
}

void ConnectionTracker::end(void* memory) {
  State& state = *(state_ = static_cast<State*>(memory));
  if (Application* application = state.application) {
    resume(kForever);
    is_ending_ = true;
    application->streams.expire(kForever, *this);
    for (const Side each : {0, 1}) {
      move_to({each}, {});
      application->dialogue.close(Break::Ended, *this);
    }
    is_ending_ = false;
    make_opaque(state);
  }
  clear(state);
  state = {};
}

void ConnectionTracker::move_to(const Place& place, const Carrier& carrier) {
  carrier_ = carrier;
  packet = carrier.packet;
  side = place.side;
  from_client = side == state_->connection.client();
  position = place.position;
  received = place.received;
  ack = place.ack;
  is_cut = false;
}

ConnectionTracker::OpenMessage* ConnectionTracker::find_open(Side each, uint32_t number) const {
  if (!state_->application->unfinished) return nullptr;
  const auto& open = state_->application->unfinished->open;
  const auto found = std::ranges::lower_bound(open, std::pair(each, number), {}, &OpenMessage::place);
  return found != open.end() && (*found)->place() == std::pair(each, number) ? *found : nullptr;
}

// The rest of a body may never come, and its record then needs a packet.
void ConnectionTracker::keep_last_packet(OpenMessage* open) {
  if (!open || !options_.takes_late) return;
  open->last.keep(*carrier_.packet, carrier_.clock);
  if (carrier_.row) {
    open->last.row = carrier_.row->text();
  } else {
    save_row(open->last.row);
  }
}

void ConnectionTracker::read(const Place& place, Bytes bytes, bool ends_cut, const Carrier& carrier) {
  move_to(place, carrier);
  is_cut = ends_cut;
  has_read_ = true;
  if (takes_bytes(bytes, 0)) return;
  state_->application->dialogue.read(bytes, *this);
  keep_last_packet(find_open(side, 0));
}

void ConnectionTracker::miss(const Place& place, uint64_t count, bool was_cut, const Carrier& carrier) {
  move_to(place, carrier);
  if (takes_bytes({}, count)) return;
  state_->application->dialogue.miss(count, was_cut, *this);
  if (was_cut) keep_last_packet(find_open(side, 0));
}

void ConnectionTracker::finish(const Place& place, const Carrier& carrier) {
  move_to(place, carrier);
  state_->application->dialogue.close(Break::Closed, *this);
}

void ConnectionTracker::read_alone(const Place& place, Bytes bytes, int64_t ahead, const Carrier& carrier) {
  const bool is_in_body =
      ahead >= 0 && static_cast<uint64_t>(ahead) < state_->application->dialogue.bytes_to_skip(place.side);
  if (bytes.empty() || is_in_body || (ahead >= 0 && !options_.guesses_early)) return;
  move_to(place, carrier);
  is_alone_ = true;
  Dialogue(heap).read(bytes, *this);
  is_alone_ = false;
}

Fit ConnectionTracker::fit_as_start(Bytes bytes, const Packet& first) {
  return Dialogue::fit_as_start(sample_of(first, bytes, payload_of(first).length), *this);
}

void ConnectionTracker::start_anywhere(Side each) { state_->application->dialogue.lose_track(each); }

bool ConnectionTracker::is_between_messages(Side each) const {
  return options_.drops_padding && state_->application->dialogue.is_between_messages(each);
}

void ConnectionTracker::give_up() {
  if (!is_alone_ && wants(*protocol)) ++report_.incomplete_messages;
}

void ConnectionTracker::note_request(PendingRequest& request, const Found& found) {
  const Message& message = found.message;
  const Carrier& carrier = found.carrier;
  request.ts = carrier.packet->ts;
  if (!options_.keeps_requests) return;
  scratch_.clear();
  const bool is_datagram = message.bytes.empty();
  request.record.keep(
      is_datagram ? *carrier.packet
                  : with_messages(*carrier.packet, message.bytes, {}, scratch_, message.tag, found.is_decrypted),
      0);
  request.facts = message.facts.text();
}

void ConnectionTracker::add(const Message& message) {
  constexpr size_t kMostGiven = 4096;
  using Role = Message::Role;
  if (!wants(*protocol)) return;
  Application& application = *state_->application;
  if (is_alone_) {
    if (unfinished().given.size() >= kMostGiven || !unfinished().given.emplace(side, position).second) return;
  } else if (depth == 0 && application.unfinished && application.unfinished->given.erase({side, position})) {
    return;
  }
  if (!packet || (is_ending_ && !options_.takes_late)) return give_up();

  const bool is_tcp = packet->layers.flags & kHasTcp;
  const bool opens = message.has_body && options_.follows_bodies && !is_alone_;
  Found found{message, side, carrier_, is_tcp ? application.streams.seq_at(side, position) : 0, true, !opens};
  found.protocol = protocol;
  found.is_decrypted = depth > 0;
  const Side asker = message.role == Role::Request && !message.is_promise ? side : 1 - side;
  const std::optional<uint64_t> pair = options_.pairs && !is_alone_ ? message.pair : std::nullopt;
  PendingRequest* request = pair ? unfinished().requests.find(asker, *pair) : nullptr;
  if (message.role == Role::Request && options_.pairs) {
    constexpr int64_t kLongestRetry = 30 * kSecond;
    const bool is_repeat = request && message.content && request->content == message.content &&
                           saturated_subtract(packet->ts, request->ts) <= kLongestRetry;
    found.exchange = is_repeat ? request->exchange : unfinished().requests.next_exchange(*packet);
    if (pair && !is_repeat) {
      request = &unfinished().requests.add(asker, *pair);
      request->exchange = *found.exchange;
      request->content = message.content;
      note_request(*request, found);
    }
  } else if (request) {
    found.request = request;
    found.exchange = request->exchange;
  }
  if (opens) close_message(find_open(side, stream), std::nullopt, nullptr);
  receive(found);

  if (opens) {
    OpenMessage& open = **unfinished().open.insert(
        std::ranges::lower_bound(unfinished().open, std::pair(side, stream), {}, &OpenMessage::place),
        std::pmr::polymorphic_allocator<>(&heap).new_object<OpenMessage>(heap));
    open.side = side;
    open.stream = stream;
    open.is_decrypted = found.is_decrypted;
    open.bytes = message.bytes.text();
    open.facts = message.facts.text();
    open.role = message.role;
    open.tag = message.tag;
    open.protocol = protocol;
    open.pair = pair;
    open.seq = found.seq;
    open.exchange = found.exchange;
    if (found.request) open.request.emplace(std::move(*request));
    if (stream) keep_last_packet(&open);
  }
  if (pair && found.request && message.role == Role::Response) unfinished().requests.erase(1 - side, *pair);
}

void ConnectionTracker::end_body(Bytes facts, bool ends_here) {
  if (!is_alone_) close_message(find_open(side, stream), facts, ends_here && packet ? &carrier_ : nullptr);
}

void ConnectionTracker::extend_body(Bytes trailers) {
  constexpr size_t kEmptyLine = 2;
  OpenMessage* open = is_alone_ ? nullptr : find_open(side, stream);
  if (!open) return;
  if (open->bytes.size() + trailers.size <= MessageParser::kLargestMessage)
    open->bytes.insert(open->bytes.size() - kEmptyLine, trailers.text());
  keep_last_packet(open);
}

void ConnectionTracker::close_messages(int64_t clock) {
  if (!state_->application->unfinished) return;
  const auto& open = state_->application->unfinished->open;
  for (size_t i = 0; i < open.size();)
    open[i]->last.carrier().clock <= clock ? close_message(open[i], std::nullopt, nullptr) : void(++i);
}

// With no `carrier`, the message ends in its latest packet.
void ConnectionTracker::close_message(OpenMessage* open, std::optional<Bytes> facts, const Carrier* carrier) {
  if (!open) return;
  const Carrier last = carrier               ? *carrier
                       : !open->last.empty() ? open->last.carrier()
                       : options_.takes_late ? carrier_
                                             : Carrier{};
  if (last.packet) {
    const Message message{.bytes = Bytes::of(open->bytes),
                          .facts = facts.value_or(Bytes::of(open->facts)),
                          .role = open->role,
                          .tag = open->tag};
    const Found found{message,        open->side,
                      last,           open->seq,
                      false,          true,
                      open->exchange, open->request ? &*open->request : nullptr,
                      open->protocol, open->is_decrypted};
    const bool is_request = open->role == Message::Role::Request && open->pair;
    if (PendingRequest* request = is_request ? unfinished().requests.find(open->side, *open->pair) : nullptr)
      note_request(*request, found);
    receive(found);
  }
  std::erase(unfinished().open, open);
  destroy_in(heap, open);
}

}  // namespace tq
