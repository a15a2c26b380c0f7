// The base of the windows that belong to one substream: sessions, windows of rows, and connections. It opens and closes
// them, times them, and says by holds when the oldest open one began. It buffers no records.
//
// A record only notes its time in its window. The window's timer is set once, and set again if it fires early.
#pragma once

#include "executor/runtime/holds.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/state/timers.h"

namespace tq {

class SubstreamWindows : public KeyedOperator {
 public:
  Expr own_hold() const final { return node_.outputs[kHold]; }
  int64_t held_since() const final { return held_since_; }
  bool reads_holds() const final { return sends_holds_; }

 protected:
  struct Window {
    int64_t id;  // 0 while the substream has no open window
    int64_t ts;
    int64_t last;   // the clock at its latest record; kForever while its state is kept
    int64_t limit;  // the clock at which it ends however busy it is, or is forgotten
  };

  // Each entry has `state_size` bytes for the subclass after its window. An `idle` or `max` of 0 is no limit.
  SubstreamWindows(const Node& node, const Demand& demand, Runtime& runtime, int64_t idle, int64_t max,
                   size_t state_size);

  // Gives each row its window: it calls fire_timers() when due, then open() and close(), and fills in `outputs_`.
  virtual void add_rows(const Batch& batch, Rows rows) = 0;
  // Called with rows that are about to be sent, for columns that can be filled in apart from the state.
  virtual void complete_rows(const Batch& /*batch*/, Rows /*rows*/) {}
  // Called as a window closes, to free what its state holds.
  virtual void release_state(Entry /*entry*/) {}
  // How long the subclass wants its state kept after the timer has closed this window.
  virtual int64_t kept_after_close(Entry /*entry*/) const { return 0; }
  // Whether a substream that has no window has such a state.
  bool is_kept(Entry entry) const { return window(entry).id == 0 && window(entry).last == kForever; }

  template <class Same>
  Maker maker_of() const {
    return [make = KeyedOperator::maker_of<Same>(), holds = input_holds_] {
      std::unique_ptr<KeyedOperator> made = make();
      static_cast<SubstreamWindows&>(*made).input_holds_ = holds;
      return made;
    };
  }
  Window& window(Entry entry) const { return payload<Window>(entry); }
  template <class T>
  T& state(Entry entry) const {
    return payload<T>(entry, sizeof(Window));
  }
  int64_t next_deadline() const { return timers_.next_deadline(); }
  // Closes the windows that are due at `clock`, before the row `before`.
  void fire_timers(int64_t clock, size_t before);
  // Opens a window at the row. Its substream has none.
  void open(const Batch& batch, Row row);
  // Closes the row's window because of it: before it, or after it.
  void close_before(const Batch& batch, Row row) { close(entries_[row], batch.stamp(row), batch.sequence(row), row); }
  void close_after(const Batch& batch, Row row) {
    close(entries_[row], batch.stamp(row), batch.sequence(row), row + 1);
  }
  // Makes a window end at `limit` at the latest, which is later than now.
  void end_by(Entry entry, int64_t limit);
  // Undoes that. Its `max` then counts from now.
  void lift_limit(Entry entry, int64_t clock) { window(entry).limit = max_ ? saturated_add(clock, max_) : kForever; }

  const std::vector<size_t> args_;     // the places of the port's args in a batch
  std::vector<ColumnBuffer> outputs_;  // one for each of the node's; never null unless the subclass says so

 private:
  struct Opening {
    int64_t id;
    int64_t since;
    Entry entry;
  };
  using Numbered = std::pmr::vector<std::pair<int64_t, Entry>>;

  bool is_timed() const { return idle_ || max_; }
  int64_t deadline_of(const Window& open) const {
    return idle_ ? std::min(open.limit, saturated_add(open.last, idle_)) : open.limit;
  }
  size_t expected_growth() const override { return groups_->size() * sizeof(Opening); }
  void process(const Batch& batch, Rows fresh) final;
  void finish_batch();
  void close(Entry entry, Stamp stamp, Sequence sequence, size_t before);
  void forget(Entry entry);
  void close_in_order(Numbered& windows, Stamp stamp, uint64_t cause, size_t before);
  void send_hold(Stamp stamp, Sequence sequence, size_t before);
  void handle_mark(const Mark& mark);
  void evict(std::span<const Entry> groups) final;
  void pass_time(Stamp stamp) final;

  const int64_t idle_;
  const int64_t max_;
  const size_t ts_column_;
  const bool sends_closes_;
  const bool sends_holds_;
  std::vector<size_t> wanted_;
  std::vector<Column> columns_;
  Annotator annotator_{output_};
  Timers timers_{heap_};
  std::pmr::deque<Entry> closed_{&heap_};
  Numbered ending_{&heap_};
  Holds input_holds_;
  std::pmr::deque<Opening> openings_{&heap_};  // of this epoch, in order; the first is still open
  int64_t held_since_ = kForever;
};

}  // namespace tq
