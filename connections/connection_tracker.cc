#include "connections/connection_tracker.h"

namespace tq {

// A message whose body is under way.
struct ConnectionTracker::OpenMessage {
  explicit OpenMessage(Heap& heap) : bytes(&heap), facts(&heap), last(heap) {}

  std::pmr::string bytes;
  std::pmr::string facts;
  Message::Role role = Message::Role::Other;
  std::optional<uint64_t> pair;
  uint32_t seq = 0;
  uint32_t tag = 0;
  const ApplicationProtocol* protocol = nullptr;
  std::optional<int64_t> exchange;
  std::optional<PendingRequest> request;
  KeptPacket last;  // its latest packet, if it can be given late
};

struct ConnectionTracker::Application {
  explicit Application(Heap& heap) : streams(heap), dialogue(heap), requests(heap), given(&heap) {}

  TcpStreams streams;
  Dialogue dialogue;
  OpenMessage* open[2] = {};
  PendingRequests requests;
  std::pmr::set<std::pair<Side, int64_t>> given;  // where the messages start that were read out of their stream
};

namespace {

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
      protocols_(setup.protocols.begin(), setup.protocols.end()) {
  takes_late = options.takes_late;
  takes_other_side = !options.guesses_early;
}

bool ConnectionTracker::wants(const ApplicationProtocol& each) const {
  return protocols_.empty() ||
         std::ranges::any_of(protocols_, [&](const std::string& name) { return each.has_fields_of(name); });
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
    application.streams.add(segment, payload.captured, carrier, *this);
  } else if (!payload.captured.empty()) {
    move_to({segment.side}, carrier);
    is_cut = payload.captured.size < segment.length;
    application.dialogue.read_datagram(payload.captured, segment.length, *this);
  }
  if (application.dialogue.is_opaque()) make_opaque(state);
  return has_read_;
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
  if (!state_->application) return nullptr;
  const OpenMessage* response = state_->application->open[1 - asker];
  return response && response->request && response->pair == pair ? &*response->request
                                                                 : state_->application->requests.find(asker, pair);
}

void ConnectionTracker::make_opaque(State& state) {
  state.is_opaque = true;
  if (!state.application) return;
  for (const Side each : {0, 1}) close_message(each, std::nullopt, nullptr);
  destroy_in(heap, state.application);
}

int64_t ConnectionTracker::waiting_since(const void* memory) const {
  const Application* application = static_cast<const State*>(memory)->application;
  if (!application || !options_.takes_late) return kForever;
  int64_t since = application->streams.waiting_since();
  for (const OpenMessage* open : application->open) {
    if (open) since = std::min(since, open->last.carrier().clock);
  }
  return since;
}

int64_t ConnectionTracker::deadline_of(const State& state) const {
  if (!state.application || !options_.takes_late) return state.forget_at;
  const int64_t patience = state.connection.is_closed() ? TcpStreams::kGrace : TcpStreams::kPatience;
  const int64_t since = ConnectionTracker::waiting_since(&state);
  // Time for the last packets counts from the close.
  const int64_t from = state.connection.is_closed() && since != kForever ? state.forget_at - kShortMemory : since;
  return std::min({state.forget_at, state.application->streams.deadline(), saturated_add(from, patience)});
}

int64_t ConnectionTracker::expire(void* memory, int64_t clock) {
  State& state = *(state_ = static_cast<State*>(memory));
  const int64_t deadline = deadline_of(state);
  if (clock < deadline || clock == kForever) return deadline;
  if (clock >= state.forget_at) return end(&state), kEmpty;
  if (state.connection.is_closed()) return stop_waiting(&state, deadline);
  state.application->streams.expire(clock, *this);
  for (const Side each : {0, 1}) {
    const OpenMessage* open = state.application->open[each];
    if (open && saturated_add(open->last.carrier().clock, TcpStreams::kPatience) <= clock)
      close_message(each, std::nullopt, nullptr);
  }
  return deadline_of(state);
}

int64_t ConnectionTracker::stop_waiting(void* memory, int64_t /*deadline*/) {
  State& state = *(state_ = static_cast<State*>(memory));
  if (state.application) {
    state.application->streams.expire(kForever, *this);
    for (const Side each : {0, 1}) close_message(each, std::nullopt, nullptr);
  }
  return state.forget_at;
}

void ConnectionTracker::end(void* memory) {
  State& state = *(state_ = static_cast<State*>(memory));
  if (Application* application = state.application) {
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

// The rest of a body may never come, and its record then needs a packet.
void ConnectionTracker::keep_last_packet() {
  OpenMessage* open = state_->application->open[side];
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
  state_->application->dialogue.read(bytes, *this);
  keep_last_packet();
}

void ConnectionTracker::miss(const Place& place, uint64_t count, bool was_cut, const Carrier& carrier) {
  move_to(place, carrier);
  state_->application->dialogue.miss(count, was_cut, *this);
  if (was_cut) keep_last_packet();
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
  return state_->application->dialogue.is_between_messages(each);
}

void ConnectionTracker::give_up() {
  if (!is_alone_ && wants(*protocol)) ++report_.incomplete_messages;
}

void ConnectionTracker::note_request(PendingRequest& request, const Message& message, const Carrier& carrier) {
  request.ts = carrier.packet->ts;
  if (!options_.keeps_requests) return;
  scratch_.clear();
  const bool is_datagram = message.bytes.empty();
  request.record.keep(
      is_datagram ? *carrier.packet : with_messages(*carrier.packet, message.bytes, {}, scratch_, message.tag), 0);
  request.facts = message.facts.text();
}

void ConnectionTracker::add(const Message& message) {
  constexpr size_t kMostGiven = 4096;
  using Role = Message::Role;
  if (!wants(*protocol)) return;
  Application& application = *state_->application;
  if (is_alone_) {
    if (application.given.size() >= kMostGiven || !application.given.emplace(side, position).second) return;
  } else if (!application.given.empty() && application.given.erase({side, position})) {
    return;
  }
  if (!packet || (is_ending_ && !options_.takes_late)) return give_up();

  const bool is_tcp = packet->layers.flags & kHasTcp;
  const bool opens = message.has_body && options_.follows_bodies && !is_alone_;
  Found found{message, side, carrier_, is_tcp ? application.streams.seq_at(side, position) : 0, true, !opens};
  found.protocol = protocol;
  const std::optional<uint64_t> pair = options_.pairs && !is_alone_ ? message.pair : std::nullopt;
  PendingRequest* request =
      pair ? application.requests.find(message.role == Role::Request ? side : 1 - side, *pair) : nullptr;
  if (message.role == Role::Request && options_.pairs) {
    constexpr int64_t kLongestRetry = 30 * kSecond;
    const bool is_repeat = request && message.content && request->content == message.content &&
                           saturated_subtract(packet->ts, request->ts) <= kLongestRetry;
    found.exchange = is_repeat ? request->exchange : application.requests.next_exchange(*packet);
    if (pair && !is_repeat) {
      request = &application.requests.add(side, *pair);
      request->exchange = *found.exchange;
      request->content = message.content;
      note_request(*request, message, carrier_);
    }
  } else if (request) {
    found.request = request;
    found.exchange = request->exchange;
  }
  if (opens) close_message(side, std::nullopt, nullptr);
  receive(found);

  if (opens) {
    OpenMessage& open =
        *(application.open[side] = std::pmr::polymorphic_allocator<>(&heap).new_object<OpenMessage>(heap));
    open.bytes = message.bytes.text();
    open.facts = message.facts.text();
    open.role = message.role;
    open.tag = message.tag;
    open.protocol = protocol;
    open.pair = pair;
    open.seq = found.seq;
    open.exchange = found.exchange;
    if (found.request) open.request.emplace(std::move(*request));
  }
  if (pair && found.request && message.role == Role::Response) application.requests.erase(1 - side, *pair);
}

void ConnectionTracker::end_body(Bytes facts, bool ends_here) {
  if (!is_alone_) close_message(side, facts, ends_here && packet ? &carrier_ : nullptr);
}

// With no `carrier`, the message ends in its latest packet.
void ConnectionTracker::close_message(Side each, std::optional<Bytes> facts, const Carrier* carrier) {
  Application& application = *state_->application;
  OpenMessage*& open = application.open[each];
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
    const bool is_request = open->role == Message::Role::Request && open->pair;
    if (PendingRequest* request = is_request ? application.requests.find(each, *open->pair) : nullptr) {
      note_request(*request, message, last);
    }
    receive({message, each, last, open->seq, false, true, open->exchange, open->request ? &*open->request : nullptr,
             open->protocol});
  }
  destroy_in(heap, open);
}

}  // namespace tq
