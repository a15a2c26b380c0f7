// `join`: the schedule that decides when each row of the first input is matched, and which records of the second it can
// meet. HashJoin does the matching.
//
// Each input is queued with its stamps moved on by a fixed shift, and the two queues are read as one stream, by stamp.
// At equal stamps the first input goes first. The one exception is that a row waits, and all behind it, while the
// second input has a hold that is earlier than the row: a session that is still open might match it. The row then
// leaves with the stamp of the mark that lifted the hold, and the join passes that hold on as its own.
//
// The invariant: a row can meet exactly the records that came before it in that one stream. An event is taken only when
// nothing that is yet to be queued could come before it, so the stream does not depend on how the inputs were batched.
#include "executor/operators/join/hash_join.h"
#include "executor/runtime/holds.h"
#include "executor/spill/input_queue.h"

namespace tq {
namespace {

class JoinOperator final : public Operator {
 public:
  JoinOperator(const Node& node, const Demand& demand, Runtime& runtime, bool ranked)
      : Operator(node, demand, runtime),
        shape_(node, demand, emits_, ranked),
        spec_(shape_.spec),
        file_(runtime.options.temp_dir, runtime.report),
        first_(*this, 0, shape_.waits_for_end ? 0 : spec_.shift),
        second_(*this, 1, spec_.second_shift),
        join_(shape_, output_, runtime) {
    reads_.assign(shape_.reads.begin(), shape_.reads.end());
    emits_ = shape_.first;
    emits_.insert(emits_.end(), shape_.second.begin(), shape_.second.end());
  }

  Receiver& input(size_t port) override { return port ? second_ : first_; }
  size_t peak_memory() const override { return join_.peak_memory(); }
  bool forget_second_input() override { return shape_.waits_for_end && join_.forget_records(); }

 private:
  using Head = SpillQueue::Head;

  struct Input final : Receiver {
    Input(JoinOperator& join, size_t port, int64_t shift)
        : join(join),
          port(port),
          shift(shift),
          queue(types_of(join.shape_.reads[port].columns), join.heap_, join.file_, join.runtime_),
          holds(join.node_.inputs[port].holds) {}

    Stamp shifted(Stamp stamp) const {
      if (stamp.clock != kLongAgo) stamp.clock = saturated_add(stamp.clock, shift);
      return stamp;
    }
    void push(const Batch& input) override {
      Batch batch = input;
      if (shift) {
        for (const Row row : input.rows) clocks[row] = saturated_add(input.clocks[row], shift);
        marks.assign(input.marks.begin(), input.marks.end());
        for (Mark& mark : marks) mark.stamp = shifted(mark.stamp);
        batch.clocks = clocks.data();
        batch.marks = marks;
      }
      if (!join.has_ended_) port ? join.push_second(batch) : join.push_first(batch);
    }
    void advance(Stamp stamp) override {
      if (join.has_ended_) return;
      queue.advance(shifted(stamp));
      join.drain();
    }
    // `batch` with the two columns that the schedule adds.
    Batch scheduled(Batch batch) {
      columns.assign(batch.columns.begin(), batch.columns.end());
      columns.resize(join.shape_.added(port));
      for (const auto& cells : added) columns.push_back({type_of(Kind::Int), cells.data()});
      batch.columns = columns;
      if (!join.shape_.is_ranked) batch.sequences = nullptr;
      return batch;
    }
    // The rows that have been taken from the queue since the last call.
    Batch taken() {
      Batch batch = queue.next_row > handed_on ? queue.head().frame->view() : Batch();
      batch.rows = batch.rows.subspan(batch.rows.empty() ? 0 : handed_on, queue.next_row - handed_on);
      batch.marks = {};
      handed_on = queue.next_row;
      return scheduled(batch);
    }

    JoinOperator& join;
    const size_t port;
    const int64_t shift;
    InputQueue queue;
    Holds holds;
    size_t handed_on = 0;  // rows of the front frame
    std::array<std::array<int64_t, kBatchCapacity>, 2> added{};
    std::array<int64_t, kBatchCapacity> clocks{};
    std::vector<Mark> marks;
    std::vector<Column> columns;
  };

  // If the first input waits for the end of the second, neither needs its queue while the other waits.
  void push_first(const Batch& batch) {
    if (!shape_.waits_for_end || !second_.queue.watermark().is_end())
      return first_.queue.admit(batch, [this] { return match_frame_early(); });
    for (const Row row : batch.rows) schedule_row(row, batch.stamp(row));
    join_.match(first_.scheduled(batch));
  }

  void push_second(const Batch& batch) {
    if (!shape_.waits_for_end) return second_.queue.admit(batch, [this] { return discard_second_frame(); });
    for (const Row row : batch.rows) schedule_record(batch.columns, row, 0);
    if (!batch.rows.empty()) join_.add(second_.scheduled(batch));
  }

  void schedule_row(size_t row, Stamp stamp) {
    first_.added[0][row] = records_;
    first_.added[1][row] = floor_at(stamp);
  }

  void schedule_record(std::span<const Column> columns, size_t row, int64_t clock) {
    second_.added[0][row] = records_++;
    second_.added[1][row] = shape_.ts_places[1] ? columns[*shape_.ts_places[1]].as<int64_t>()[row] : clock;
  }

  // The earliest time of the second input that rows from `stamp` on can meet, unless they are late; for a range of
  // rows, the earliest number. It never goes back within an epoch.
  int64_t floor_at(Stamp stamp) const {
    if (shape_.waits_for_end) return kLongAgo;
    if (spec_.range == JoinRange::LastRows) return records_ - spec_.size;
    if (spec_.range == JoinRange::LastTime) return saturated_subtract(stamp.clock, spec_.size - 1);
    if (spec_.lag == kForever) return kLongAgo;
    const int64_t reached = first_.holds.reached(saturated_subtract(stamp.clock, first_.shift));
    return saturated_subtract(saturated_subtract(reached, spec_.lag),
                              spec_.range == JoinRange::Within ? spec_.size : 0);
  }

  // Whether an event of the first input must wait for more of the second, whose next event is no earlier than `second`.
  bool must_wait(Stamp first, Stamp second) const {
    if (shape_.waits_for_end) return !second.is_end();
    return second < first || (second.epoch == first.epoch && first.epoch == lifted_.epoch &&
                              second_.holds.reached(kForever) < first.clock);
  }

  Head head_of(Input& input) {
    Head head = input.queue.head();
    for (; head.kind == Head::kFrameEnd; head = input.queue.head()) pop_frame(input);
    // A watermark may trail the mark that lifted a hold. The rows that it frees must not wait for the next advance.
    if (&input == &second_) head.stamp = std::max(head.stamp, lifted_);
    return head;
  }

  void pop_frame(Input& input) {
    hand_on();
    input.queue.pop_frame();
    input.handed_on = 0;
  }

  void drain() {
    Head first = head_of(first_);
    Head second = head_of(second_);
    while (!first.stamp.is_end()) {
      const bool waits = must_wait(first.stamp, second.stamp);
      // A hold is passed on once every row that it releases is out.
      if (has_new_hold_ && (waits || lifted_ < first.stamp)) pass_hold(first.stamp);
      if ((waits ? second : first).kind == Head::kNothing) break;
      waits ? take_second(second) : take_first(first);
      (waits ? second : first) = head_of(waits ? second_ : first_);
    }
    hand_on();
    has_ended_ = first.stamp.is_end();
    if (has_ended_ || shape_.waits_for_end) return join_.advance(first.stamp);
    first_.holds.enter_epoch(first.stamp.epoch);
    join_.expire(floor_at(first.stamp));
    if (second.stamp.epoch >= first.stamp.epoch) join_.advance(std::min(first.stamp, second.stamp));
  }

  // Every partition passes the same holds, each after the events of the first input that it releases.
  Sequence sequence_of(uint64_t event) const { return shape_.is_ranked ? Sequence{holds_passed_, event} : Sequence(); }

  void take_first(const Head& head) {
    last_ = std::max({last_, head.stamp, lifted_.epoch == head.stamp.epoch ? lifted_ : Stamp()});
    first_.holds.enter_epoch(head.stamp.epoch);
    InputQueue& queue = first_.queue;
    if (head.kind == Head::kRow) {
      schedule_row(queue.next_row, head.stamp);
      head.frame->sequences[queue.next_row] = sequence_of(head.frame->sequences[queue.next_row].cause);
      head.frame->clocks[queue.next_row] = last_.clock;
      head.frame->ordinals[queue.next_row++] = last_.ordinal;
    } else if (head.kind == Head::kMark) {
      Mark mark = head.frame->marks()[queue.next_mark++];
      mark.stamp.clock = saturated_subtract(mark.stamp.clock, first_.shift);
      mark.sequence = sequence_of(mark.sequence.cause);
      first_.holds.note(mark);
      add_mark(mark);
    } else {
      pop_frame(first_);
      join_.advance(last_);
    }
  }

  void take_second(const Head& head) {
    InputQueue& queue = second_.queue;
    if (head.kind == Head::kRow) {
      if (queue.next_row == second_.handed_on) second_columns_ = head.frame->view().columns;
      schedule_record(second_columns_, queue.next_row++, head.stamp.clock);
    } else if (head.kind == Head::kMark) {
      if (!second_.holds.note(head.frame->marks()[queue.next_mark++])) return;
      lifted_ = head.stamp;
      has_new_hold_ = true;
    } else {
      pop_frame(second_);
    }
  }

  // `next` is of the first input's next event. If that has left the hold's epoch, the hold delays nothing.
  void pass_hold(Stamp next) {
    has_new_hold_ = false;
    if (next.epoch != lifted_.epoch) return;
    last_ = std::max(last_, lifted_);
    add_mark({.kind = Mark::Kind::Hold,
              .tag = node_.hold,
              .value = second_.holds.reached(kForever),
              .sequence = sequence_of(Sequence::kLast)});
    ++holds_passed_;
  }

  void add_mark(Mark mark) {
    if (marks_.size() == kBatchCapacity) hand_on();
    mark.stamp = last_;
    mark.before = first_.queue.next_row;
    marks_.push_back(mark);
  }

  // Gives HashJoin what has been taken from the two queues, all of which is of one epoch.
  void hand_on() {
    if (const Batch records = second_.taken(); !records.rows.empty()) join_.add(records);
    Batch rows = first_.taken();
    rows.marks = marks_;
    rows.epoch = last_.epoch;
    if (!rows.empty()) join_.match(rows);
    marks_.clear();
    if (!rows.rows.empty()) join_.expire(shape_.floors(rows)[rows.rows.back()]);
  }

  // Evicts the first input's oldest rows: they are matched with the records that have come so far.
  size_t match_frame_early() {
    size_t rows = 0;
    for (Head head = head_of(first_); head.kind != Head::kNothing; head = head_of(first_)) {
      rows += head.kind == Head::kRow;
      take_first(head);
      if (first_.queue.head().kind == Head::kFrameEnd) break;
    }
    head_of(first_);
    hand_on();
    return rows;
  }

  // Evicts the second input's oldest records. Its marks still count.
  size_t discard_second_frame() {
    size_t rows = 0;
    for (Head head = head_of(second_); head.kind != Head::kNothing; head = head_of(second_)) {
      if (head.kind == Head::kRow) {
        second_.handed_on = ++second_.queue.next_row;
        ++rows;
      } else {
        take_second(head);
      }
      if (second_.queue.head().kind == Head::kFrameEnd) break;
    }
    head_of(second_);
    return rows;
  }

  const JoinShape shape_;
  const JoinSpec& spec_;
  SpillFile file_;
  Input first_;
  Input second_;
  HashJoin join_;
  int64_t records_ = 0;  // taken from the second input
  std::span<const Column> second_columns_;
  Stamp lifted_;  // of the last change in the second input's holds
  bool has_new_hold_ = false;
  uint64_t holds_passed_ = 1;
  Stamp last_;  // of the last event of the output
  std::vector<Mark> marks_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Operator> make_join(const Node& node, const Demand& demand, Runtime& runtime, bool ranked) {
  return std::make_unique<JoinOperator>(node, demand, runtime, ranked);
}

}  // namespace tq
