// `agg`: a row for each group, when its window closes or the input ends. It buffers no records.
//
// An entry is the key, the first record's carried columns, then the aggregates' states. When it must spill, it writes
// out its groups as partial states and starts afresh, which is far less than the records would be. If a state can
// grow without limit, it sheds the large states and refuses new keys instead.
#include "base/cpu.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/operators/aggregate/set.h"
#include "executor/state/row_layout.h"
#include "plan/selection.h"

namespace tq {
namespace {

// How many rows from the first have its id; or fewer, but at least one.
size_t run_length(const Batch& batch, const uint64_t* ids, Rows rows) {
  if (batch.runs && batch.runs->ids == ids) {
    const auto next = std::ranges::upper_bound(batch.runs->starts, rows[0]);
    if (next == batch.runs->starts.end() || *next > rows.back()) return rows.size();
    return is_contiguous(rows) ? *next - rows[0] : count_leading(rows, [end = *next](Row row) { return row < end; });
  }
  size_t count = 1;
  while (count < rows.size() && ids[rows[count]] == ids[rows[0]]) ++count;
  return count;
}

class AggregateOperator final : public KeyedOperator {
 public:
  AggregateOperator(const Node& node, const Demand& demand, Runtime& runtime, bool ranked)
      : KeyedOperator(node, demand, runtime),
        spec_(*node.as<AggregateSpec>()),
        ranked_(ranked),
        carried_row_(types_of(std::span(emits_).first(carried_))),
        aggregates_(node, demand, reads_[0], emits_) {
    std::ranges::copy_if(node.outputs, std::back_inserter(emits_), [&](Expr key) { return is_wanted(key); });
    if (spec_.window_runs) reads_[0].keys.reset();
    create_groups(aggregates_.state_size() + carried_row_.size() + (ranked ? 8 : 0));
    emitter_.emplace(output_, emits_);
    emitter_->before_send = [this](Batch&) { fill(emitter_->frame(), emits_, spec_.gives_states); };
    emitter_->after_send = [this] { erase_pending(); };
  }

  void push(const Batch& batch) override {
    if (is_dumping() && needs_to_spill(batch.rows.size())) dump_all();
    if (reads_[0].keys) return KeyedOperator::push(batch);
    if (apply_policy(batch.rows.size())) {
      update_runs(batch);
    } else {
      runtime_.report.dropped.add(node_.label, batch.rows.size());
    }
    handle_marks(batch);
  }

  void snapshot(Receiver& receiver) override {
    Frame& frame = emitter_->frame();
    frame.epoch = 0;
    const auto send = [&] {
      fill(frame, emits_, false);
      if (!frame.empty()) receiver.push(frame.view());
      frame.clear();
      pending_.clear();
    };
    if (spec_.emits_empty && !port().window && groups_->size() == 0) groups_->add(&kNoKey);
    groups_->for_each([&](Entry entry) {
      frame.add_row({0, now_.clock, kLastOrdinal});
      pending_.push_back(entry);
      if (frame.room() == 0) send();
    });
    send();
  }

  void start_spilling(Diversion& diversion) override {
    if (!dumps()) return KeyedOperator::start_spilling(diversion);
    diversion_ = &diversion;
    merge_node_ = std::make_shared<Node>(Node{AggregateSpec{.gives_states = spec_.gives_states, .merges_states = true},
                                              {{.window = port().window, .keys = node_.outputs}},
                                              node_.outputs});
    merge_node_->label = node_.label;
    for (const AggregateSet::Item& item : aggregates_.items()) {
      AggregateCall& call = merge_node_->aggregates.emplace_back(*item.call);
      call.args = {&state_columns_->emplace_back(ExprNode{.kind = ExprKind::Column, .type = type_of(Kind::Bytes)})};
      call.condition = nullptr;
    }
    dump_reads_ = replacement_maker()()->reads(0);
    dump_frame_.emplace(types_of(dump_reads_.columns));
  }

  Maker replacement_maker() const override {
    return [&node = merge_node_ ? *merge_node_ : node_, keep_alive = std::pair(merge_node_, state_columns_),
            demand = own_demand(), &runtime = runtime_] { return make_aggregate(node, demand, runtime, true); };
  }

 private:
  static constexpr uint64_t kNoKey = 0;

  bool dumps() const { return !aggregates_.grows() && !spec_.merges_states; }
  bool is_dumping() const { return diversion_ && dumps(); }
  size_t group_growth() const override { return dumps() ? 0 : KeyedOperator::group_growth(); }
  size_t carried_offset() const { return payload_offset_ + aggregates_.state_size(); }
  uint64_t& rank_of(Entry entry) const {
    return payload<uint64_t>(entry, aggregates_.state_size() + carried_row_.size());
  }
  AggregateContext context(Arena& arena) { return {heap_, arena, runtime_.report, &shed_file_}; }
  bool groups_grow() const override { return aggregates_.grows(); }
  // A set that grows is copied into one twice its size.
  size_t expected_growth() const override { return aggregates_.grows() ? heap_.live() / 2 : 0; }

  void start_group(Entry entry, const Batch& batch, Row row) {
    if (carried_) carried_row_.store(batch.columns, row, entry + carried_offset(), heap_);
    if (ranked_) rank_of(entry) = batch.sequence(row).cause;
  }

  void process(const Batch& batch, Rows fresh) override {
    for (const Row row : carried_ || ranked_ ? fresh : Rows()) start_group(entries_[row], batch, row);
    update_in_parts(batch);
    handle_marks(batch);
  }

  // Each aggregate visits the rows' groups, so many aggregates take few rows at a time, whose groups stay in the cache.
  void update_in_parts(const Batch& batch) {
    constexpr size_t kCachedBytes = 12 << 10;
    constexpr size_t kFewestRows = 32;
    const size_t entry_size = groups_->table().entry_size();
    const bool has_many = aggregates_.items().size() > 2;
    const size_t most = has_many ? std::max(kFewestRows, kCachedBytes / round_up(entry_size, 64)) : kBatchCapacity;
    for (Rows rest = batch.rows; !rest.empty();) {
      const Rows part = rest.first(std::min(most, rest.size()));
      rest = rest.subspan(part.size());
      for (const Row row : rest.first(std::min(most, rest.size()))) {
        for (size_t at = payload_offset_; at < carried_offset(); at += 64) prefetch(entries_[row] + at);
      }
      update(batch, part, nullptr);
    }
  }

  // With `only`, all the rows belong to that group.
  void update(const Batch& batch, Rows all_rows, Entry only) {
    scratch_.clear();
    AggregateContext context = this->context(scratch_);
    const bool updates_pair = !only && !spec_.merges_states;
    if (updates_pair) aggregates_.update_count_and_sum(batch, all_rows, {entries_.data(), payload_offset_});
    for (const AggregateSet::Item& item : aggregates_.items()) {
      if (item.is_paired && updates_pair) continue;
      const auto* condition = reinterpret_cast<const uint8_t*>(AggregateSet::condition_of(item, batch));
      const Rows rows = condition ? rows_flagged(all_rows, condition, true, passing_.data()) : all_rows;
      const std::span<const Column> args = aggregates_.args_of(item, batch);
      const size_t offset = payload_offset_ + item.offset;
      if (spec_.merges_states) {
        for (const Row row : rows)
          merge(*item.aggregate, (only ? only : entries_[row]) + offset, args[0].as<Bytes>()[row], context);
      } else if (only) {
        item.aggregate->update_one(only + offset, args, rows, context);
      } else {
        item.aggregate->update({entries_.data(), offset}, args, rows, context);
      }
    }
  }

  void merge(const Aggregate& aggregate, State state, Bytes saved, AggregateContext& context) {
    loaded_.assign(aggregate.state_size() / 8 + 1, 0);
    const auto later = reinterpret_cast<State>(loaded_.data());
    aggregate.load(later, saved, context);
    aggregate.merge(state, later, context);
    aggregate.destroy(later, heap_);
  }

  // With no keys, rows come in runs of one window, or all belong to the one group.
  void update_runs(const Batch& batch) {
    for (Rows rest = batch.rows; !rest.empty();) {
      const uint64_t* ids = port().window ? batch.columns[window_column_].as<uint64_t>() : nullptr;
      const uint64_t id = ids ? ids[rest[0]] : kNoKey;
      const size_t count = ids ? run_length(batch, ids, rest) : rest.size();
      Entry entry = groups_->table().find(&id);
      if (!entry) start_group(entry = groups_->add(&id), batch, rest[0]);
      update(batch, rest.first(count), entry);
      rest = rest.subspan(count);
    }
  }

  // Every row of a window comes before its close, so a batch's marks can be handled after all its rows.
  void handle_marks(const Batch& batch) {
    for (const Mark& mark : batch.marks) {
      if (mark.closes(port().window)) close_window(mark);
      emitter_->forward(mark);
    }
    if (is_dumping()) send_dump();
    emitter_->flush();
  }

  void close_window(const Mark& mark) {
    bool any = false;
    groups_->for_each_in(mark.value, [&](Entry entry) {
      any = true;
      is_dumping() ? dump(entry) : emit(entry, mark.stamp, mark.sequence.cause);
    });
    if (any || !spec_.emits_empty) return;
    // Only a window that is not nested can be filled, so its id and its start are all that is carried.
    const Entry entry = groups_->add(reinterpret_cast<const uint64_t*>(&mark.value));
    std::vector<Column> columns;
    for (const Expr column : std::span(emits_).first(carried_)) {
      columns.push_back({column->type, column == port().window ? &mark.value : &mark.ts});
    }
    carried_row_.store(columns, 0, entry + carried_offset(), heap_);
    emit(entry, mark.stamp, mark.sequence.cause);
  }

  void emit(Entry entry, Stamp stamp, uint64_t cause) {
    emitter_->add_row(stamp, {cause, ranked_ ? rank_of(entry) : 0});
    pending_.push_back(entry);
  }

  // Sets the frame's columns from the pending groups.
  void fill(Frame& frame, const Exprs& columns, bool as_states) {
    carried_row_.load(pending_, carried_offset(), frame.columns);
    AggregateContext context = this->context(frame.arena);
    auto item = aggregates_.items().begin();
    for (size_t c = carried_; c < columns.size(); ++c) {
      ColumnBuffer& out = frame.columns[c];
      const size_t key = std::ranges::find(node_.outputs, columns[c]) - node_.outputs.begin();
      if (columns[c] == port().window || key < node_.outputs.size()) {
        layout_->decode(columns[c] == port().window ? 0 : key + (port().window ? 1 : 0), pending_, out, frame.arena);
        continue;
      }
      const States states{pending_.data(), payload_offset_ + item->offset};
      const Aggregate& aggregate = *item++->aggregate;
      if (!as_states) aggregate.finish(states, first_rows(pending_.size()), out, context);
      for (size_t i = 0; as_states && i < pending_.size(); ++i) {
        saved_.clear();
        aggregate.save(states[i], saved_, context);
        out.set(i, frame.arena.copy(saved_));
      }
    }
  }

  void erase_pending() {
    for (const Entry entry : is_ending_ ? std::span<Entry>() : pending_) {
      aggregates_.destroy(entry + payload_offset_, heap_);
      carried_row_.release(entry + carried_offset(), heap_);
      if (!is_clearing_) groups_->erase(entry);
    }
    pending_.clear();
  }

  void dump(Entry entry) {
    if (dump_frame_->room() == 0) send_dump();
    dump_frame_->add_row({now_.epoch, 0, 0}, {ranked_ ? rank_of(entry) : ++dumped_});
    pending_.push_back(entry);
  }

  void send_dump() {
    if (pending_.empty()) return;
    fill(*dump_frame_, dump_reads_.columns, true);
    dump_frame_->epoch = now_.epoch;
    Batch batch = dump_frame_->view();
    dump_reads_.keys->encode(batch.columns, batch.rows, dump_keys_);
    batch.keys = &dump_keys_;
    diversion_->divert(batch, batch.rows);
    dump_frame_->clear();
    erase_pending();
  }

  void dump_all() {
    is_clearing_ = true;
    groups_->for_each([&](Entry entry) { dump(entry); });
    send_dump();
    groups_->clear();
    is_clearing_ = false;
  }

  void shed() override {
    AggregateContext context = this->context(scratch_);
    groups_->for_each([&](Entry entry) {
      for (const AggregateSet::Item& item : aggregates_.items())
        item.aggregate->shed(entry + payload_offset_ + item.offset, context);
    });
  }

  void evict(std::span<const Entry> groups) override {
    for (const Entry entry : groups) emit(entry, std::max(now_, output_.last()), 0);
    emitter_->flush();
  }

  void pass_time(Stamp stamp) override {
    if (!stamp.is_end() || port().window) return;
    if (is_dumping()) return dump_all();
    is_ending_ = true;
    if (spec_.emits_empty && groups_->size() == 0) {
      const Entry entry = groups_->add(&kNoKey);
      std::vector<Column> nulls;
      static constexpr uint8_t kNull = 1;
      for (const Expr column : std::span(emits_).first(carried_)) nulls.push_back({column->type, kNoNulls, &kNull});
      carried_row_.store(nulls, 0, entry + carried_offset(), heap_);
    }
    groups_->for_each([&](Entry entry) { emit(entry, stamp_at_end(), 0); });
    emitter_->flush();
  }

  const AggregateSpec spec_;
  const bool ranked_;  // it has a partition of the keys, so its rows say where they belong among the others'
  const RowLayout carried_row_;
  AggregateSet aggregates_;
  const size_t window_column_ = port().window ? reads_[0].add(port().window) : 0;
  std::optional<Emitter> emitter_;
  std::vector<Entry> pending_;  // the groups of the rows being built
  std::array<Row, kBatchCapacity> passing_{};
  Arena scratch_;
  std::string saved_;
  std::vector<uint64_t> loaded_;
  bool is_ending_ = false;
  bool is_clearing_ = false;

  std::shared_ptr<Node> merge_node_;
  std::shared_ptr<std::deque<ExprNode>> state_columns_ = std::make_shared<std::deque<ExprNode>>();
  Reads dump_reads_;
  std::optional<Frame> dump_frame_;
  KeyBatch dump_keys_;
  uint64_t dumped_ = 0;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_aggregate(const Node& node, const Demand& demand, Runtime& runtime, bool ranked) {
  return std::make_unique<AggregateOperator>(node, demand, runtime, ranked);
}

}  // namespace tq
