// Runs a tracker: `defrag`, `reassemble`, `messages`, and the fields that depend on other packets. It finds each row's
// state, times it, and says by holds when the oldest row that the tracker has saved came.
//
// A state's timer is set again only if it fires early, or if the deadline comes nearer.
#include <set>

#include "base/cpu.h"
#include "executor/runtime/holds.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/state/timers.h"
#include "plan/selection.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

class TrackOperator final : public KeyedOperator, private TrackerOutput {
 public:
  TrackOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : KeyedOperator(node, demand, runtime),
        kind_(*node.as<TrackSpec>()->kind),
        arg_places_(reads_[0].add(port().args)),
        args_(arg_places_.size()),
        sends_holds_(node.hold && demand.holds.contains(node.hold)),
        input_holds_(port().holds) {
    std::vector<size_t> wanted;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!is_wanted(node.outputs[i]) && (i > 0 || kind_.gives != Gives::Packets)) continue;
      emits_.push_back(node.outputs[i]);
      wanted.push_back(i);
    }
    if (kind_.gives == Gives::Records) emitter_.emplace(output_, emits_);
    columns.resize(node.outputs.size());
    own_buffers_.reserve(wanted.size());
    for (const size_t i : wanted) {
      columns[i] = emitter_ ? &emitter_->frame().columns[carried_ + own_.size()]
                            : &own_buffers_.emplace_back(node.outputs[i]->type);
      own_.push_back(columns[i]);
    }
    arena = emitter_ ? &emitter_->frame().arena : &arena_;
    tracker_ = kind_.make({heap_, runtime.report, *this, node.as<TrackSpec>()->protocols,
                           node.as<TrackSpec>()->declared, runtime.keys.get(), &node});
    state_size_ = round_up(tracker_->state_size(), 8);
    create_groups(sizeof(Slot) + state_size_);
  }

  void push(const Batch& batch) override { has_only_key_zero(batch) ? pass_on(batch) : KeyedOperator::push(batch); }

  Maker replacement_maker() const override {
    Demand demand = own_demand();
    if (sends_holds_) demand.holds.insert(node_.hold);
    return [&node = node_, demand, &runtime = runtime_, holds = input_holds_] {
      auto made = std::make_unique<TrackOperator>(node, demand, runtime);
      made->input_holds_ = holds;
      return made;
    };
  }
  Expr own_hold() const override { return node_.hold; }
  int64_t held_since() const override { return held_since_; }
  bool reads_holds() const override { return sends_holds_; }

 private:
  using Gives = TrackerKind::Gives;
  using Numbered = std::pmr::vector<std::pair<int64_t, Entry>>;

  struct Slot {
    int64_t id;     // 0 while the state is empty
    int64_t armed;  // the deadline of its timer
    int64_t deadline;
    int64_t since;  // its part in the hold, if `is_waiting`
    bool is_waiting;
    bool is_listed;  // in `emptied_`
  };

  Slot& slot(Entry entry) const { return payload<Slot>(entry); }
  void* state(Entry entry) const { return &payload<uint8_t>(entry, sizeof(Slot)); }
  size_t expected_growth() const override { return groups_->size() * sizeof(Numbered::value_type); }

  void process(const Batch& batch, Rows /*fresh*/) override {
    batch_ = &batch;
    for (size_t i = 0; i < args_.size() && !batch.rows.empty(); ++i) args_[i] = batch.columns[arg_places_[i]];
    arena_.clear();
    for (ColumnBuffer& buffer : own_buffers_) {
      if (batch.rows.empty()) break;
      const size_t count = batch.rows.back() + size_t{1} - batch.rows.front();
      if (kind_.gives == Gives::Fields) std::memset(buffer.cell(batch.rows.front()), 0, count * buffer.type()->width);
      std::memset(buffer.nulls() + batch.rows.front(), 1, count);
      buffer.set_never_null(false);
    }
    in_stream_order(
        batch, [&](Rows rows) { add_rows(batch, rows); }, [&](const Mark& mark) { handle_mark(mark); });
    if (!emitter_) send_in_place(batch);
    finish_batch();
  }

  bool has_only_key_zero(const Batch& batch) const {
    if (!kind_.passes_key_zero || batch.rows.empty() || port().window) return false;
    const int64_t* keys = batch.columns[layout_->column_of(layout_->key_count() - 1)].as<int64_t>();
    int64_t any = 0;
    for (const Row row : batch.rows) any |= keys[row];
    return any == 0;
  }

  // The packets keep their column, and with it their digest.
  void pass_on(const Batch& batch) {
    refused_ = {};
    sent_.assign(batch.columns.begin(), batch.columns.begin() + static_cast<ptrdiff_t>(carried_));
    if (!own_.empty()) sent_.push_back(batch.columns[arg_places_[0]]);
    send(batch);
  }

  void add_rows(const Batch& batch, Rows rows) {
    constexpr size_t kAhead = 4;
    constexpr size_t kHeaderBytes = 64;
    const Packet* packets = args_[0].as<Packet>();
    const size_t size = sizeof(Slot) + state_size_;
    for (size_t k = 0; k < rows.size(); ++k) {
      if (k + 2 * kAhead < rows.size()) {
        prefetch_bytes(&slot(entries_[rows[k + 2 * kAhead]]), size);
        prefetch(packets + rows[k + 2 * kAhead]);
      }
      if (k + kAhead < rows.size()) {
        tracker_->fetch(state(entries_[rows[k + kAhead]]));
        // Another thread may have read the packet, or other operators have pushed it out of the cache.
        const Packet& packet = packets[rows[k + kAhead]];
        prefetch_bytes(packet.data + packet.layers.network, kHeaderBytes);
      }
      const Row row = rows[k];
      const int64_t clock = batch.clocks[row];
      if (clock >= timers_.next_deadline()) [[unlikely]]
        fire_timers(clock);
      if (emitter_) cause_ = {batch.stamp(row), batch.sequence(row), row};
      const Entry entry = entries_[row];
      const int64_t deadline = tracker_->add(state(entry), {args_, row, clock});
      Slot& own = slot(entry);
      if (own.id == 0 && deadline != Tracker::kEmpty)
        own = {number_for(batch.sequence(row)), kForever, 0, 0, false, own.is_listed};
      settle(entry, deadline);
    }
  }

  // Follows each call of the tracker.
  void settle(Entry entry, int64_t deadline) {
    Slot& own = slot(entry);
    own.deadline = deadline;
    if (sends_holds_)
      note_waiting(entry, deadline == Tracker::kEmpty ? kForever : tracker_->waiting_since(state(entry)));
    if (deadline == Tracker::kEmpty) {
      if (std::exchange(own.id, 0) != 0) std::memset(state(entry), 0, state_size_);
      if (!std::exchange(own.is_listed, true)) emptied_.push_back(entry);
    } else if (deadline < own.armed) [[unlikely]] {
      arm(entry);
    }
  }

  void arm(Entry entry) {
    Slot& own = slot(entry);
    own.armed = own.deadline;
    timers_.set({own.deadline, own.id, entry});
  }

  void note_waiting(Entry entry, int64_t since) {
    Slot& own = slot(entry);
    if (since == kForever && !own.is_waiting) [[likely]]
      return;
    // The hold moves in whole seconds, so that a body's packets do not each send a mark. While the input is held, it
    // stays where it is, since the saved row may be from then.
    if (since != kForever) {
      since = floor_to(input_holds_.reached(since), kSecond);
      if (own.is_waiting && (since == own.since || !port().holds.empty())) return;
      waiting_.emplace(since, entry);
    }
    if (own.is_waiting) waiting_.erase({own.since, entry});
    own.since = since;
    own.is_waiting = since != kForever;
    const int64_t lowest = waiting_.empty() ? kForever : waiting_.begin()->first;
    if (std::exchange(held_since_, lowest) == lowest) return;
    emitter_->add_mark({Mark::Kind::Hold, 0, node_.hold, lowest, 0, cause_.stamp, cause_.sequence});
  }

  void fire_timers(int64_t clock) {
    while (timers_.next_deadline() <= clock && timers_.next_deadline() != kForever) {
      for (const auto& [due, id, entry] : timers_.take_next()) {
        Slot& own = slot(entry);
        if (own.id != id || own.armed != due) continue;
        if (own.deadline > due) {
          timers_.postpone({own.armed = own.deadline, id, entry});
          continue;
        }
        own.armed = kForever;
        cause_ = {{now_.epoch, due, 0}, {0, static_cast<uint64_t>(id)}};
        const int64_t next = tracker_->expire(state(entry), due);
        settle(entry, next == Tracker::kEmpty ? next : std::max(next, due + 1));
      }
    }
  }

  // Calls `finish` for these entries' states, in order of their first rows.
  template <class Finish>
  void finish_in_order(Numbered& entries, Stamp stamp, uint64_t cause, Finish finish) {
    if (emitter_) std::ranges::sort(entries);
    for (const auto& [id, entry] : entries) {
      cause_ = {stamp, {cause, static_cast<uint64_t>(id)}};
      if (id) settle(entry, finish(entry));
    }
  }
  int64_t end_state(Entry entry) { return tracker_->end(state(entry)), Tracker::kEmpty; }

  void handle_mark(const Mark& mark) {
    fire_timers(mark.stamp.clock);
    input_holds_.note(mark);
    if (mark.closes(port().window)) {
      Numbered ending(&heap_);
      groups_->for_each_in(mark.value, [&](Entry entry) { ending.emplace_back(slot(entry).id, entry); });
      finish_in_order(ending, mark.stamp, mark.sequence.cause, [&](Entry entry) { return end_state(entry); });
    }
    if (emitter_) emitter_->forward(mark);
  }

  void evict(std::span<const Entry> groups) override {
    for (const Entry entry : groups) {
      cause_ = {std::max(now_, output_.last())};
      settle(entry, end_state(entry));
    }
    finish_batch();
  }

  // A restart of the clock ends no connection, but what waits cannot be held across it.
  void pass_time(Stamp stamp) override {
    if (stamp.epoch == now_.epoch) {
      fire_timers(stamp.clock);
      return finish_batch();
    }
    Numbered entries(&heap_);
    if (stamp.is_end() && !emitter_) {
      return groups_->for_each([&](Entry entry) { end_state(entry); });
    }
    groups_->for_each([&](Entry entry) {
      if (stamp.is_end() || tracker_->waiting_since(state(entry)) != kForever)
        entries.emplace_back(slot(entry).id, entry);
    });
    finish_in_order(entries, stamp_at_end(), Sequence::kEnd, [&](Entry entry) {
      if (stamp.is_end()) slot(entry).is_listed = true;
      return stamp.is_end() ? end_state(entry) : tracker_->stop_waiting(state(entry), slot(entry).deadline);
    });
    finish_batch();
    input_holds_.enter_epoch(stamp.epoch);
  }

  void send_in_place(const Batch& input) {
    Batch batch = input;
    if (kind_.gives == Gives::Packets) {
      batch.rows = rows_flagged(input.rows, own_[0]->nulls(), false, kept_.data());
      own_[0]->set_never_null(true);
    }
    sent_.clear();
    if (!input.rows.empty())
      sent_.assign(input.columns.begin(), input.columns.begin() + static_cast<ptrdiff_t>(carried_));
    for (const ColumnBuffer* buffer : own_) sent_.push_back(buffer->view());
    send(batch);
  }

  void send(const Batch& batch) {
    annotator_.begin(batch, sent_);
    for (const Mark& mark : batch.marks) annotator_.forward(mark);
    annotator_.end();
  }

  void finish_batch() {
    if (emitter_) emitter_->flush();
    // Rows later in a batch may point to an entry that was emptied, so it goes only now.
    for (const Entry entry : emptied_) {
      slot(entry).is_listed = false;
      if (slot(entry).id == 0) groups_->erase(entry);
    }
    emptied_.clear();
    if (timers_.size() > 4 * groups_->size() + 4096) {
      timers_.prune([&](const Timers::Timer& timer) {
        return slot(timer.entry).id != timer.id || slot(timer.entry).armed != timer.deadline;
      });
    }
  }

  Row add_record(std::optional<Bytes> saved_row) override {
    constexpr size_t kMostBytesInBatch = 256 << 10;
    Frame& frame = emitter_->frame();
    if (frame.arena.reserved() > kMostBytesInBatch) emitter_->flush();
    const Row added = emitter_->add_row(cause_.stamp, cause_.sequence);
    Bytes saved = saved_row ? frame.arena.copy(*saved_row) : Bytes{};
    for (size_t c = 0; c < carried_; ++c) {
      ColumnBuffer& out = frame.columns[c];
      if (!saved_row) {
        const Column& from = batch_->columns[c];
        std::memcpy(out.cell(added), from.cell(cause_.row), out.type()->width);
        out.nulls()[added] = from.nulls[cause_.row];
      } else if ((out.nulls()[added] = read_bytes(saved, 1)[0])) {
        out.set_null(added);
      } else {
        read_cell(out.type(), saved, out.cell(added), frame.arena);
      }
    }
    for (ColumnBuffer* buffer : own_) buffer->set_null(added);
    return added;
  }

  void save_row(std::pmr::string& into) override {
    saved_.clear();
    for (const Column& column : batch_->columns.first(carried_)) {
      saved_ += static_cast<char>(column.nulls[cause_.row]);
      if (!column.nulls[cause_.row]) write_cell(column.type, column.cell(cause_.row), saved_);
    }
    into = saved_;
  }

  // The event that the tracker is answering.
  struct Cause {
    Stamp stamp;
    Sequence sequence;
    Row row = 0;
  };

  const TrackerKind& kind_;
  const std::vector<size_t> arg_places_;
  std::vector<Column> args_;
  const bool sends_holds_;
  std::unique_ptr<Tracker> tracker_;
  size_t state_size_ = 0;
  const Batch* batch_ = nullptr;
  Cause cause_;
  Timers timers_{heap_};
  std::pmr::vector<Entry> emptied_{&heap_};

  // Records go through the emitter, and anything else through the annotator.
  std::vector<ColumnBuffer*> own_;
  std::optional<Emitter> emitter_;
  std::string saved_;
  Annotator annotator_{output_};
  std::vector<ColumnBuffer> own_buffers_;
  std::vector<Column> sent_;
  std::array<Row, kBatchCapacity> kept_{};
  Arena arena_;

  Holds input_holds_;
  std::pmr::set<std::pair<int64_t, Entry>> waiting_{&heap_};
  int64_t held_since_ = kForever;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_track(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<TrackOperator>(node, demand, runtime);
}

}  // namespace tq
