// `sort` and `top`: each group's rows, in order, when its window closes or the input ends.
//
// `top` keeps about twice its limit, and stores no row that cannot make it. A large group that outgrows the budget is
// written out in sorted runs, which are merged, a few at a time, into one. Many small ones are moved to the spiller's
// partitions.
#include "executor/operators/sort_keys.h"
#include "executor/runtime/keyed_operator.h"
#include "executor/spill/spill_queue.h"
#include "executor/state/heap_queue.h"
#include "executor/state/row_layout.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

constexpr size_t kRunsMergedAtOnce = 16;
constexpr size_t kFewestRowsInRun = 256;
constexpr size_t kMostGroupsInRuns = 64;

class OrderOperator final : public KeyedOperator {
 public:
  OrderOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : KeyedOperator(node, demand, runtime),
        limit_(static_cast<size_t>(node.as<OrderSpec>()->limit)),
        keys_(sort_keys()),
        row_layout_(stored_types_) {
    create_groups(sizeof(Group), true);
    emitter_.emplace(output_, emits_);
    emitter_->before_send = [this](Batch&) { row_layout_.load(pending_, 0, emitter_->frame().columns); };
    emitter_->after_send = [this] {
      for (uint8_t* row : is_ending_ ? std::span<uint8_t*>() : pending_) row_layout_.destroy(row, heap_);
      pending_.clear();
    };
  }

  Maker replacement_maker() const override { return maker_of<OrderOperator>(); }

  void snapshot(Receiver& receiver) override {
    Frame frame(stored_types_);
    groups_->for_each([&](Entry entry) {
      sort(group(entry));
      send_rows(group(entry).items.items(), frame, [&](const Batch& batch) { receiver.push(batch); });
    });
  }

 private:
  struct Item {
    uint64_t prefix;
    uint64_t number;
    uint8_t* row;
  };
  struct Group {
    HeapQueue<Item> items;
    uint64_t rank;
    uint64_t cutoff;  // the prefix of the last row that `top` would give so far
    bool has_cutoff;
    bool has_runs;
  };
  struct Run {
    std::unique_ptr<SpillQueue> queue;
    size_t level;  // how many merges made it
  };

  // The stored rows are the carried columns, then any other sort keys.
  SortKeys sort_keys() {
    std::vector<SortKeys::Key> keys;
    Reads stored;
    stored.columns = emits_;
    for (size_t i = 0; i < port().args.size(); ++i) {
      keys.push_back({stored.add(port().args[i]), port().args[i]->type, node_.as<OrderSpec>()->descending[i]});
    }
    stored_columns_ = reads_[0].add(stored.columns);
    stored_types_ = types_of(stored.columns);
    return SortKeys(keys);
  }

  Group& group(Entry entry) const { return payload<Group>(entry); }
  bool groups_grow() const override { return limit_ > kFewestRowsInRun || !port().keys.empty() || port().window; }
  bool can_shed() const override {
    return limit_ > kFewestRowsInRun || runtime_.options.spill_after || row_layout_.borrows();
  }
  size_t expected_growth() const override { return 2 * largest_group_ * sizeof(Item) + last_batch_bytes_; }

  void process(const Batch& batch, Rows fresh) override {
    for (const Row row : fresh) group(entries_[row]).rank = number_for(batch.sequence(row));
    columns_.clear();
    for (const size_t column : stored_columns_) columns_.push_back(batch.columns[column]);
    last_batch_bytes_ = batch.rows.size() * row_layout_.size();
    for (const Row row : batch.rows) {
      Group& into = group(entries_[row]);
      const uint64_t prefix = keys_.prefix(columns_, row);
      if (into.has_cutoff && (prefix > into.cutoff || (prefix == into.cutoff && keys_.prefix_decides(prefix))))
        continue;
      into.items.push_back({prefix, ++last_number_, row_layout_.make(columns_, row, heap_)}, heap_);
      largest_group_ = std::max(largest_group_, into.items.size());
      if (into.items.size() / 2 > limit_) trim(into);
    }
    for (const Mark& mark : batch.marks) {
      if (mark.closes(port().window)) {
        groups_->for_each_in(mark.value, [&](Entry entry) { emit(entry, mark.stamp, mark.sequence.cause); });
      }
      emitter_->forward(mark);
    }
    emitter_->flush();
  }

  auto item_order() const {
    return [this](const Item& a, const Item& b) {
      if (a.prefix != b.prefix) return a.prefix < b.prefix;
      const auto cells = [this](const uint8_t* row) {
        return [=, this](size_t column) {
          return row_layout_.is_null(row, column) ? nullptr : row_layout_.cell(row, column);
        };
      };
      const int order = keys_.prefix_decides(a.prefix) ? 0 : keys_.compare(cells(a.row), cells(b.row));
      return order ? order < 0 : a.number < b.number;
    };
  }

  void trim(Group& rows) {
    const std::span<Item> items = rows.items.items();
    if (items.size() <= limit_) return;
    std::ranges::nth_element(items, items.begin() + static_cast<ptrdiff_t>(limit_ ? limit_ - 1 : 0), item_order());
    rows.cutoff = limit_ ? items[limit_ - 1].prefix : 0;
    rows.has_cutoff = true;
    for (const Item& item : items.subspan(limit_)) row_layout_.destroy(item.row, heap_);
    rows.items.truncate(limit_);
  }

  void sort(Group& rows) {
    trim(rows);
    std::ranges::sort(rows.items.items(), item_order());
  }

  void emit(Entry entry, Stamp stamp, uint64_t cause) {
    Group& rows = group(entry);
    const Sequence sequence{cause, rows.rank};
    if (rows.has_runs) {
      write_run(entry);
      emitter_->flush();
      merge(runs_[entry], stamp, sequence, [&](Batch batch) {
        batch.columns = batch.columns.first(carried_);
        output_.push(batch);
      });
      runs_.erase(entry);
    }
    sort(rows);
    for (const Item& item : rows.items.items()) {
      emitter_->add_row(stamp, sequence);
      pending_.push_back(item.row);
    }
    if (rows.items.size() == largest_group_) largest_group_ = 0;
    rows.items.release(heap_);
    if (!is_ending_) groups_->erase(entry);
  }

  void send_rows(std::span<const Item> items, Frame& frame, const std::function<void(const Batch&)>& send) {
    std::vector<uint8_t*> rows;
    for (; !items.empty(); items = items.subspan(rows.size())) {
      rows.clear();
      for (const Item& item : items.first(std::min(items.size(), frame.room()))) {
        rows.push_back(item.row);
        frame.add_row({0, now_.clock, kLastOrdinal});
      }
      row_layout_.load(rows, 0, frame.columns);
      in_small_batches(frame.view(), send);
      frame.clear();
    }
  }

  Run new_run(size_t level) {
    return {std::make_unique<SpillQueue>(stored_types_, QueueStore{heap_, runtime_.memory, &shed_file_}), level};
  }

  void write_run(Entry entry) {
    Group& rows = group(entry);
    sort(rows);
    Run run = new_run(0);
    Frame frame(stored_types_);
    send_rows(rows.items.items(), frame, [&](const Batch& batch) { run.queue->push(batch); });
    release_group(entry);
    rows.has_runs = true;
    std::vector<Run>& runs = runs_[entry];
    while (true) {
      run.queue->advance(Stamp::end());
      const size_t level = runs.emplace_back(std::move(run)).level;
      if (runs.size() < kRunsMergedAtOnce || runs[runs.size() - kRunsMergedAtOnce].level != level) return;
      run = new_run(level + 1);
      merge(std::span(runs).last(kRunsMergedAtOnce), {}, {}, [&](const Batch& batch) { run.queue->push(batch); });
      runs.resize(runs.size() - kRunsMergedAtOnce);
    }
  }

  // Ties go to the earlier run, which keeps the sort stable.
  void merge(std::span<Run> runs, Stamp stamp, Sequence sequence, std::function<void(const Batch&)> send) {
    struct Head {
      uint64_t prefix;
      SpillQueue* queue;
      std::span<const Column> columns;
      size_t run;
    };
    const auto comes_later = [this](const Head& a, const Head& b) {
      if (a.prefix != b.prefix) return a.prefix > b.prefix;
      const auto cells = [](const Head& head) {
        return [&head, row = head.queue->next_row](size_t c) {
          return head.columns[c].nulls[row] ? nullptr : head.columns[c].cell(row);
        };
      };
      const int order = keys_.prefix_decides(a.prefix) ? 0 : keys_.compare(cells(a), cells(b));
      return order ? order > 0 : a.run > b.run;
    };
    Interleaver merged(stored_types_, std::move(send));
    std::vector<Head> heads;
    const auto queue_next = [&](Head head) {
      for (Frame* frame = nullptr; (frame = head.queue->head().frame); head.queue->pop_frame()) {
        if (head.queue->next_row < frame->size()) {
          if (head.queue->next_row == 0) head.columns = frame->view().columns;
          head.prefix = keys_.prefix(head.columns, head.queue->next_row);
          heads.push_back(head);
          std::ranges::push_heap(heads, comes_later);
          return;
        }
        merged.flush();
      }
    };
    for (size_t i = 0; i < runs.size(); ++i) queue_next({0, runs[i].queue.get(), {}, i});
    for (size_t sent = 0; !heads.empty() && sent < limit_; ++sent) {
      std::ranges::pop_heap(heads, comes_later);
      const Head head = heads.back();
      heads.pop_back();
      merged.add_row(*head.queue->head().frame, head.queue->next_row++, stamp, sequence);
      queue_next(head);
    }
    merged.flush();
  }

  void shed() override {
    const size_t fewest = runtime_.options.spill_after ? runtime_.options.spill_after
                                                       : kFewestRowsInRun / (row_layout_.borrows() ? 16 : 1);
    // Each run has its cost, so only the few largest groups get any.
    size_t share = 0;
    groups_->for_each([&](Entry entry) { share += group(entry).items.size(); });
    share /= runs_.size() < kMostGroupsInRuns ? kMostGroupsInRuns : 1;
    groups_->for_each([&](Entry entry) {
      if (group(entry).items.size() >= fewest && (group(entry).items.size() >= share || group(entry).has_runs))
        write_run(entry);
    });
    largest_group_ = 0;
  }

  uint64_t weight_of(Entry entry) const override {
    return group(entry).has_runs ? kImmovable : group(entry).items.size();
  }

  // In order, so that rows that tie keep theirs under new numbers.
  void save_group(Entry entry, std::string& out) override {
    Group& rows = group(entry);
    std::ranges::sort(rows.items.items(), item_order());
    write_varint(rows.rank, out);
    for (const Item& item : rows.items.items()) {
      write_varint(item.prefix, out);
      row_layout_.save(item.row, out);
    }
  }

  void load_group(Entry entry, Bytes in) override {
    group(entry).rank = read_varint(in);
    while (in.size) {
      const Item item{read_varint(in), ++last_number_, static_cast<uint8_t*>(heap_.take(row_layout_.size()))};
      row_layout_.restore(in, item.row, heap_);
      group(entry).items.push_back(item, heap_);
    }
  }

  void release_group(Entry entry) override {
    for (const Item& item : group(entry).items.items()) row_layout_.destroy(item.row, heap_);
    group(entry).items.release(heap_);
  }

  void evict(std::span<const Entry> groups) override {
    for (const Entry entry : groups) emit(entry, std::max(now_, output_.last()), 0);
    emitter_->flush();
  }

  void pass_time(Stamp stamp) override {
    if (!stamp.is_end() || port().window) return;
    is_ending_ = true;
    groups_->for_each([&](Entry entry) { emit(entry, stamp_at_end(), Sequence::kEnd); });
    emitter_->flush();
  }

  const size_t limit_;  // the largest size_t if there is none
  std::vector<size_t> stored_columns_;
  std::vector<Type> stored_types_;
  const SortKeys keys_;
  const RowLayout row_layout_;
  std::vector<Column> columns_;
  std::optional<Emitter> emitter_;
  std::vector<uint8_t*> pending_;
  std::map<Entry, std::vector<Run>> runs_;
  uint64_t last_number_ = 0;
  size_t largest_group_ = 0;
  size_t last_batch_bytes_ = 0;
  bool is_ending_ = false;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_order(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<OrderOperator>(node, demand, runtime);
}

}  // namespace tq
