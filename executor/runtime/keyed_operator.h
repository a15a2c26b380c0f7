// The base of the operators that keep state for each substream and window. It finds each row's group, and applies the
// overflow policy when the groups outgrow the budget.
//
// Such an operator spills exactly if it is key-local: what it emits for a key depends only on that key's rows, on marks
// and on the clock. Each event that it emits has the sequence of the input event that caused it. One that a timer
// causes has the stamp {epoch, deadline, 0} and the sequence {0, the group's number}. One that the end of an epoch
// causes has stamp_at_end() and {Sequence::kEnd, the group's number}.
#pragma once

#include "base/spill_file.h"
#include "executor/runtime/operator.h"
#include "executor/state/groups.h"

namespace tq {

// Where an operator puts what it has no room for.
class SpillTarget {
 public:
  virtual ~SpillTarget() = default;
  // What decides a packed key's partition.
  virtual uint64_t hash_of(const uint64_t* key) const = 0;
  // `batch` has the columns that the replacement reads, and `hashes` come from hash_of().
  virtual void add_rows(const Batch& batch, Rows rows, const uint64_t* hashes) = 0;
  // The replacement gets it before any row.
  virtual void add_group(Bytes saved, uint64_t hash) = 0;
};

class KeyedOperator : public UnaryOperator {
 public:
  KeyedOperator(const Node& node, const Demand& demand, Runtime& runtime);

  void push(const Batch& batch) override;
  void advance(Stamp stamp) final;
  size_t peak_entries() const final { return groups_->table().peak_size(); }
  const Port& port() const { return node_.input(); }

  // The rest of this part is for the Spiller.

  // Makes what room it can on its own. Returns false if `count` more keys would still be too many. The memory of its
  // `companions`, which have a few groups for each of its own, counts as its own.
  using Companions = std::span<const std::unique_ptr<KeyedOperator>>;
  bool make_room(size_t count, Companions companions);
  // Called whenever it has no room. From the first call on, rows with new keys are refused. That call also moves groups
  // that can grow to `target`, if `may_move`.
  virtual void spill(SpillTarget& target, bool may_move);
  size_t open_windows() const { return port().window ? groups_->windows().size() : 0; }
  // Of the last batch.
  Rows refused() const { return refused_; }
  // Makes operators that read what is spilled, and emit the same columns but only their own marks. It outlives this
  // one.
  using Maker = std::function<std::unique_ptr<KeyedOperator>()>;
  virtual Maker replacement_maker() const = 0;
  // Of the columns that a replacement reads.
  virtual std::vector<Type> spilled_types() const { return types_of(reads_[0].columns); }
  // Takes over a group that another operator moved.
  void add_group(Bytes saved);
  // The tag of the holds that it makes, if any, and the value of the last.
  virtual Expr own_hold() const { return nullptr; }
  virtual int64_t held_since() const { return kForever; }
  // Whether what it emits depends on its input's holds.
  virtual bool reads_holds() const { return false; }

 protected:
  // The weight of a group that cannot be moved.
  static constexpr uint64_t kImmovable = ~uint64_t{0};

  // Called last by each constructor.
  void create_groups(size_t payload_size, bool ordered = false);
  template <class T>
  T& payload(Entry entry, size_t offset = 0) const {
    return *reinterpret_cast<T*>(entry + payload_offset_ + offset);
  }
  // For a replacement: the same columns, and only the marks that the operator itself makes.
  Demand own_demand() const;
  template <class Same>
  Maker maker_of() const {
    return [&node = node_, demand = own_demand(), &runtime = runtime_] {
      return std::make_unique<Same>(node, demand, runtime);
    };
  }
  Stamp stamp_at_end() const { return {now_.epoch, now_.clock, kLastOrdinal}; }
  // A number that rises with each group's, or window's, first record. Once rows are numbered for spilling, theirs
  // keep the partitions' apart.
  int64_t number_for(Sequence first) { return first.cause ? static_cast<int64_t>(first.cause) : ++last_number_; }
  // Evicts or sets `admits_`, as the policy says. Returns false if all rows must be dropped.
  bool apply_policy(size_t count);

  // Starts to fetch the groups of the windows that a batch closes, which have mostly left the caches.
  void fetch_closing(const Batch& batch) const;

  // `entries_` holds each row's group, and `fresh` the rows that started one.
  virtual void process(const Batch& batch, Rows fresh) = 0;
  // Ends these groups early, in order of arrival, and erases them.
  virtual void evict(std::span<const Entry> groups) = 0;
  // Called before an advance is passed on.
  virtual void pass_time(Stamp stamp) = 0;
  // Nothing that it will emit is earlier.
  virtual Stamp output_watermark() const { return now_; }

  // Whether a group takes more memory as it gets more rows. If so, and it neither sheds nor moves, the heap pages it.
  virtual bool groups_grow() const { return false; }
  // What the next batch may take beyond new entries.
  virtual size_t expected_growth() const;
  // Moves the contents of large groups to disk, if it can.
  virtual bool can_shed() const { return false; }
  virtual void shed() {}
  // How much each group may yet grow that can be neither shed nor moved.
  virtual size_t group_growth() const { return 0; }
  // A group can be moved if it has a weight, which is about in proportion to its memory. release_group() frees what it
  // holds, but not its entry.
  virtual uint64_t weight_of(Entry /*entry*/) const { return kImmovable; }
  virtual void save_group(Entry /*entry*/, std::string& /*out*/) {}
  virtual void load_group(Entry /*entry*/, Bytes /*in*/) {}
  virtual void release_group(Entry /*entry*/) {}

  std::optional<Groups> groups_;
  size_t payload_offset_ = 0;
  std::array<Entry, kBatchCapacity> entries_{};
  Stamp now_;
  bool admits_ = true;
  Rows refused_;
  SpillFile shed_file_;
  std::optional<KeyLayout> layout_;

 private:
  size_t occupied() const { return heap_.live() - groups_->table().unused_bytes(); }
  size_t growth_for(size_t count) const { return reads_[0].keys ? groups_->table().growth_for(count) : 0; }
  bool is_full(size_t count, Companions companions = {}) const;
  bool has_too_many_groups() const;
  bool shed_for(size_t count);
  void move_groups(SpillTarget& target);
  void evict_oldest();
  uint64_t& last_used(Entry entry) const { return *reinterpret_cast<uint64_t*>(entry + groups_->offset()); }

  std::array<Row, kBatchCapacity> missing_{};
  std::array<Row, kBatchCapacity> admitted_{};
  bool evicts_;
  uint64_t tick_ = 0;
  int64_t last_number_ = 0;
  size_t next_shed_ = 0;
};

}  // namespace tq
