// Windows that belong to one substream: sessions, windows of rows, and connections. It buffers no records.
//
// A record only notes its time in its session. The session's timer is set once, and set again if it fires early.
#include "executor/runtime/keyed_operator.h"
#include "executor/operators/window/connection.h"
#include "executor/state/timers.h"

namespace tq {
namespace {

// A connection that has been reset or finished stays open this long, for its last packets.
constexpr int64_t kLinger = 5 * kSecond;

struct Session {
  int64_t id;  // 0 while the substream has no open window
  int64_t ts;
  int64_t last;   // the clock at its latest record
  int64_t limit;  // the clock at which it ends however busy it is
  union {
    int64_t rows;
    Connection connection;
  };
};

class SessionOperator final : public KeyedOperator {
 public:
  SessionOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : KeyedOperator(node, demand, runtime),
        spec_(*node.as<SessionSpec>()),
        ts_column_(reads_[0].add(port().ts)),
        args_(reads_[0].add(port().args)),
        sends_closes_(demand.closes.contains(node.outputs[kWindowId])),
        sends_holds_(demand.holds.contains(node.outputs[kHold])),
        horizon_(port().holds) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      outputs_.emplace_back(node.outputs[i]->type, i == kHold ? 0 : kBatchCapacity).set_never_null(true);
      if (!is_wanted(node.outputs[i])) continue;
      emits_.push_back(node.outputs[i]);
      wanted_.push_back(i);
    }
    create_groups(sizeof(Session));
  }

  Maker replacement_maker() const override { return maker_of<SessionOperator>(); }

  // Sessions on disk are unknown to the holds, so they stay where they are until the input ends.
  void start_spilling(Diversion& diversion) override {
    KeyedOperator::start_spilling(diversion);
    if (sends_holds_ && held_since_ == kForever) send_hold(std::min(now_.clock, horizon_.value()), now_, 0);
    annotator_.end();
    sends_holds_ = false;
  }

 private:
  struct Opening {
    int64_t id;
    int64_t since;
    Entry entry;
  };

  Session& session(Entry entry) const { return payload<Session>(entry); }
  bool is_timed() const { return spec_.idle || spec_.max; }
  int64_t deadline_of(const Session& open) const {
    return spec_.idle ? std::min(open.limit, saturated_add(open.last, spec_.idle)) : open.limit;
  }
  size_t expected_growth() const override { return groups_->size() * sizeof(Opening); }

  void process(const Batch& batch, Rows /*fresh*/) override {
    columns_.assign(batch.columns.begin(), batch.columns.begin() + static_cast<ptrdiff_t>(carried_));
    for (const size_t i : wanted_) columns_.push_back(outputs_[i].view());
    if (spec_.connections) annotator_.before_send = [&](Rows rows) { name_endpoints(batch, rows); };
    annotator_.begin(batch, columns_);
    in_stream_order(
        batch, [&](Rows rows) { spec_.connections ? add_packets(batch, rows) : add_records(batch, rows); },
        [&](const Mark& mark) { handle_mark(mark); });
    finish_batch();
  }

  void finish_batch() {
    annotator_.end();
    annotator_.before_send = nullptr;
    // Rows later in a batch may point to an entry whose session has closed, so it goes only now.
    constexpr size_t kAhead = 16;
    auto ahead = closed_.begin();
    const auto fetch_next = [&] {
      if (ahead != closed_.end()) groups_->table().fetch_bucket(reinterpret_cast<const uint64_t*>(*ahead++));
    };
    for (size_t i = 0; i < kAhead; ++i) fetch_next();
    for (const Entry entry : closed_) {
      fetch_next();
      if (session(entry).id == 0 && std::exchange(session(entry).limit, kLongAgo) != kLongAgo) groups_->erase(entry);
    }
    closed_.clear();
    if (timers_.size() > 4 * groups_->size() + 4096) {
      timers_.prune([&](const Timers::Timer& timer) { return session(timer.entry).id != timer.id; });
    }
    if (openings_.size() > 2 * groups_->size() + 4096) {
      std::erase_if(openings_, [&](const Opening& opening) { return session(opening.entry).id != opening.id; });
    }
  }

  void add_records(const Batch& batch, Rows rows) {
    const bool* from = batch.columns[args_[kFrom]].as<bool>();
    const bool* until = batch.columns[args_[kUntil]].as<bool>();
    for (const Row row : rows) {
      if (batch.clocks[row] >= timers_.next_deadline()) fire_timers(batch.clocks[row], row);
      Session& open = session(entries_[row]);
      if (open.id && from[row]) close(entries_[row], batch.stamp(row), batch.sequence(row), row);
      if (!open.id) start(batch, row);
      note_record(open, batch, row);
      if (++open.rows == spec_.rows || until[row]) close(entries_[row], batch.stamp(row), batch.sequence(row), row + 1);
    }
  }

  void add_packets(const Batch& batch, Rows rows) {
    const auto ints = [&](size_t arg) { return batch.columns[args_[arg]].as<int64_t>(); };
    const int64_t* flags = ints(kTcpFlags);
    const int64_t* seqs = ints(kTcpSeq);
    const int64_t* lengths = ints(kTcpLen);
    const int64_t* clocks = batch.clocks;
    int64_t* ids = outputs_[kWindowId].as<int64_t>();
    int64_t* starts = outputs_[kWindowTs].as<int64_t>();
    bool* from_client = outputs_[kFromClient].as<bool>();
    bool* is_resent = outputs_[kRetransmission].as<bool>();
    const bool wants_resent = is_wanted(node_.outputs[kRetransmission]);
    const std::array<bool, kBatchCapacity> from_low = order_endpoints(batch, rows);
    constexpr size_t kAhead = 8;
    for (size_t k = 0; k < rows.size(); ++k) {
      const size_t row = rows[k];
      __builtin_prefetch(&session(entries_[rows[std::min(k + kAhead, rows.size() - 1)]]).last);
      if (clocks[row] >= timers_.next_deadline()) [[unlikely]]
        fire_timers(clocks[row], row);
      const Segment segment{from_low[row], flags[row], static_cast<uint32_t>(seqs[row]),
                            static_cast<uint32_t>(lengths[row])};
      Session& open = session(entries_[row]);
      // One branch for all that is rare, since which packets those are cannot be predicted.
      const bool is_plain = (open.id != 0) & !(segment.flags & (Segment::kSyn | Segment::kFin | Segment::kRst));
      const auto note = [&] {
        open.last = clocks[row];
        ids[row] = open.id;
        starts[row] = open.ts;
        from_client[row] = open.connection.is_from_client(segment);
        if (wants_resent) is_resent[row] = open.connection.note_data(segment);
      };
      if (is_plain) [[likely]] {
        note();
        continue;
      }
      if (open.id && open.connection.is_ended_by(segment))
        close(entries_[row], batch.stamp(row), batch.sequence(row), row);
      if (!open.id) {
        start(batch, row);
        open.connection.open(segment);
      }
      note();
      if (open.connection.note_ending(segment)) {
        open.limit = std::min(open.limit, saturated_add(open.last, kLinger));
        timers_.set({open.limit, open.id, entries_[row]}, 1);
      }
    }
  }

  // Whether each packet's source is the lower of its ends. Any order serves, so long as both directions agree on it.
  std::array<bool, kBatchCapacity> order_endpoints(const Batch& batch, Rows rows) const {
    const Addr* sources = batch.columns[args_[kSrc]].as<Addr>();
    const Addr* destinations = batch.columns[args_[kDst]].as<Addr>();
    std::array<bool, kBatchCapacity> from_low;
    for (const size_t row : rows) {
      from_low[row] = sources[row].lo < destinations[row].lo;
      if (sources[row].lo != destinations[row].lo) [[likely]]
        continue;
      from_low[row] = std::pair(sources[row].hi, batch.columns[args_[kSport]].as<int64_t>()[row]) <
                      std::pair(destinations[row].hi, batch.columns[args_[kDport]].as<int64_t>()[row]);
    }
    return from_low;
  }

  // The columns that follow from `from_client`. They are filled apart from the state, just before rows are sent.
  void name_endpoints(const Batch& batch, Rows rows) {
    const auto* from_client = outputs_[kFromClient].as<uint8_t>();
    const auto choose = [&]<class T>(T, size_t output, size_t if_from_client, size_t otherwise) {
      const T* const sides[] = {batch.columns[args_[otherwise]].as<T>(), batch.columns[args_[if_from_client]].as<T>()};
      T* cells = outputs_[output].as<T>();
      for (const size_t row : is_wanted(node_.outputs[output]) ? rows : Rows())
        cells[row] = sides[from_client[row]][row];
    };
    choose(int64_t{}, kConnProto, kProto, kProto);
    choose(Addr{}, kClient, kSrc, kDst);
    choose(Addr{}, kServer, kDst, kSrc);
    choose(int64_t{}, kClientPort, kSport, kDport);
    choose(int64_t{}, kServerPort, kDport, kSport);
  }

  void note_record(Session& open, const Batch& batch, Row row) {
    open.last = batch.clocks[row];
    outputs_[kWindowId].as<int64_t>()[row] = open.id;
    outputs_[kWindowTs].as<int64_t>()[row] = open.ts;
  }

  void start(const Batch& batch, Row row) {
    const int64_t clock = batch.clocks[row];
    Session& open = session(entries_[row]);
    open.id = number_for(batch.sequence(row));
    open.ts = batch.columns[ts_column_].as<int64_t>()[row];
    open.last = clock;
    open.limit = spec_.max ? saturated_add(clock, spec_.max) : kForever;
    open.rows = 0;
    if (is_timed()) timers_.set({deadline_of(open), open.id, entries_[row]});
    if (!sends_holds_) return;
    openings_.push_back({open.id, std::min(clock, horizon_.value()), entries_[row]});
    if (openings_.size() == 1) send_hold(openings_[0].since, batch.stamp(row), row);
  }

  void close(Entry entry, Stamp stamp, Sequence sequence, size_t before) {
    Session& open = session(entry);
    if (sends_closes_)
      annotator_.add_mark({Mark::Kind::Close, 0, node_.outputs[kWindowId], open.id, open.ts, stamp, sequence}, before);
    open.id = 0;
    open.limit = kForever;
    closed_.push_back(entry);
    if (!sends_holds_) return;
    while (!openings_.empty() && session(openings_[0].entry).id != openings_[0].id) openings_.pop_front();
    send_hold(openings_.empty() ? kForever : openings_[0].since, stamp, before);
  }

  void send_hold(int64_t since, Stamp stamp, size_t before) {
    if (std::exchange(held_since_, since) == since) return;
    annotator_.add_mark({.kind = Mark::Kind::Hold, .tag = node_.outputs[kHold], .value = since, .stamp = stamp},
                        before);
  }

  void fire_timers(int64_t clock, size_t before) {
    while (timers_.next_deadline() <= clock && timers_.next_deadline() != kForever) {
      for (const auto& [deadline, id, entry] : timers_.take_next()) {
        const Session& open = session(entry);
        if (open.id != id) continue;
        if (deadline_of(open) > deadline) {
          timers_.set({deadline_of(open), id, entry});
        } else {
          close(entry, {now_.epoch, deadline, 0}, {0, static_cast<uint64_t>(id)}, before);
        }
      }
    }
  }

  // Closes these entries' sessions in order of their first records.
  void close_in_order(std::pmr::vector<std::pair<int64_t, Entry>>& open, Stamp stamp, uint64_t cause, size_t before) {
    std::ranges::sort(open);
    constexpr size_t kAhead = 8;
    for (size_t i = 0; i < open.size(); ++i) {
      if (i + kAhead < open.size()) __builtin_prefetch(&session(open[i + kAhead].second));
      const auto [id, entry] = open[i];
      if (id) close(entry, stamp, {cause, static_cast<uint64_t>(id)}, before);
    }
  }

  void handle_mark(const Mark& mark) {
    fire_timers(mark.stamp.clock, mark.before);
    horizon_.note(mark);
    if (mark.closes(port().window)) {
      ending_.clear();
      groups_->for_each_in(mark.value, [&](Entry entry) { ending_.emplace_back(session(entry).id, entry); });
      close_in_order(ending_, mark.stamp, mark.sequence.cause, mark.before);
    }
    annotator_.forward(mark);
  }

  void evict(std::span<const Entry> groups) override {
    for (const Entry entry : groups) close(entry, std::max(now_, output_.last()), {}, 0);
    finish_batch();
  }

  void pass_time(Stamp stamp) override {
    if (stamp.epoch == now_.epoch) {
      fire_timers(stamp.clock, 0);
    } else if (is_timed() || stamp.is_end()) {
      std::pmr::vector<std::pair<int64_t, Entry>> open(&heap_);
      open.reserve(groups_->size());
      timers_.prune([](const Timers::Timer&) { return true; });
      groups_->for_each([&](Entry entry) { open.emplace_back(session(entry).id, entry); });
      close_in_order(open, stamp_at_end(), 0, 0);
      if (stamp.is_end()) closed_.clear();
    }
    finish_batch();
  }

  const SessionSpec spec_;
  const size_t ts_column_;
  const std::vector<size_t> args_;
  const bool sends_closes_;
  bool sends_holds_;
  std::vector<ColumnBuffer> outputs_;
  std::vector<size_t> wanted_;
  std::vector<Column> columns_;
  Annotator annotator_{output_};
  Timers timers_{heap_};
  std::pmr::deque<Entry> closed_{&heap_};
  std::pmr::vector<std::pair<int64_t, Entry>> ending_{&heap_};
  Horizon horizon_;
  std::pmr::deque<Opening> openings_{&heap_};  // in order; the first is still open
  int64_t held_since_ = kForever;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_session(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<SessionOperator>(node, demand, runtime);
}

}  // namespace tq
