// `agg`: a row for each group, when its window closes or the input ends. It buffers no records.
//
// An entry is the key, the aggregates' states, the first record's carried columns and, if it is ranked, the number of
// that record. AggregateOperator updates the states from records. Its two subclasses deal in partial states: one writes
// them out instead of spilling records, and the other merges them.
#pragma once

#include "executor/operators/aggregate/set.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/state/row_layout.h"

namespace tq {

class AggregateOperator : public KeyedOperator {
 public:
  AggregateOperator(const Node& node, const Demand& demand, Runtime& runtime, bool ranked,
                    AggregateSet::Input input = AggregateSet::Input::Arguments);

  void push(const Batch& batch) override;
  void snapshot(Receiver& receiver) override;
  Maker replacement_maker() const override;

 protected:
  // Groups on their way to being the rows of a frame. Its first columns are the carried ones.
  struct GroupRows {
    Frame* frame = nullptr;
    std::vector<std::pair<size_t, size_t>> keys;  // a column, and the number of its key in the layout
    size_t first_aggregate = 0;                   // the column from which the aggregates follow one another
    bool as_states = false;
    bool is_bulky = false;  // the aggregates' cells can point to much, so each row's are made at once
    std::vector<Entry> groups;
    size_t finished = 0;  // how many have the cells of their aggregates
  };

  // With `only`, all the rows belong to that group.
  virtual void update(const Batch& batch, Rows rows, Entry only);
  // Gives the group's row, with the group's own rank if `cause` has the last. The group is erased once that is sent.
  virtual void emit(Entry entry, Stamp stamp, Sequence cause);
  virtual void flush() { emitter_->flush(); }
  void pass_time(Stamp stamp) override;
  bool groups_grow() const override { return aggregates_.uses_heap(); }
  void release_group(Entry entry) final;

  // The frame has a new row for the group. Returns whether it is time to send the frame.
  bool add_group_row(GroupRows& rows, Entry entry);
  void fill(GroupRows& rows);
  // Rises with each group's first record, for groups that are visited in order.
  uint64_t next_rank(Entry entry) { return ranked_ ? rank_of(entry) : ++last_rank_; }
  AggregateContext context(Arena& arena) { return {heap_, arena, runtime_.report, &shed_file_}; }

  const size_t key_columns_ = reads_[0].columns.size();  // the carried columns and the keys, with which the reads start
  AggregateSet aggregates_;
  Arena scratch_;

 private:
  size_t carried_offset() const { return payload_offset_ + aggregates_.state_size(); }
  uint64_t& rank_of(Entry entry) const {
    return payload<uint64_t>(entry, aggregates_.state_size() + carried_row_.size());
  }
  void process(const Batch& batch, Rows fresh) override;
  void start_group(Entry entry, const Batch& batch, Row row);
  void update_in_parts(const Batch& batch);
  void update_runs(const Batch& batch);
  void handle_marks(const Batch& batch);
  void close_window(const Mark& mark);
  Entry add_empty_group(const Mark* window);
  void finish_aggregates(GroupRows& rows);
  void evict(std::span<const Entry> groups) override;

  size_t expected_growth() const override;
  bool can_shed() const override { return aggregates_.grows(); }
  void shed() override;
  size_t group_growth() const override;
  uint64_t weight_of(Entry /*entry*/) const override { return can_shed() ? kImmovable : 0; }
  void save_group(Entry entry, std::string& out) override;
  void load_group(Entry entry, Bytes in) override;

  const AggregateSpec spec_;
  const bool ranked_;
  const RowLayout carried_row_;
  const size_t window_column_ = port().window ? reads_[0].add(port().window) : 0;
  std::optional<Emitter> emitter_;
  GroupRows results_;
  std::array<Row, kBatchCapacity> passing_{};
  std::string saved_;
  uint64_t last_rank_ = 0;
  bool is_ending_ = false;
};

}  // namespace tq
