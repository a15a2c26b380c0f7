// The base of the operators that keep state for each substream and window. It finds each row's group, and applies the
// overflow policy when the groups outgrow the budget.
#pragma once

#include "base/spill_file.h"
#include "executor/runtime/operator.h"
#include "executor/state/groups.h"

namespace tq {

// Where rows go that an operator has no room for.
class Diversion {
 public:
  virtual ~Diversion() = default;
  // `batch` has the columns and keys that the replacement operator reads.
  virtual void divert(const Batch& batch, Rows rows) = 0;
};

class KeyedOperator : public UnaryOperator {
 public:
  KeyedOperator(const Node& node, const Demand& demand, Runtime& runtime);

  void push(const Batch& batch) override;
  void advance(Stamp stamp) final;
  size_t peak_entries() const final { return groups_->table().peak_size(); }

  // Makes what room it can on its own. Returns whether `count` more keys would still be too many.
  bool needs_to_spill(size_t count);
  // From now on, rows with new keys are refused.
  virtual void start_spilling(Diversion& diversion) {
    admits_ = false;
    diversion_ = &diversion;
  }
  // Of the last batch.
  Rows refused() const { return refused_; }
  // Makes operators that read what is diverted, and emit the same columns but only their own marks. It outlives this
  // one.
  using Maker = std::function<std::unique_ptr<KeyedOperator>()>;
  virtual Maker replacement_maker() const = 0;
  const Port& port() const { return node_.input(); }

 protected:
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
  bool is_full(size_t growth);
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
  // Moves the contents of large groups to disk, if it can.
  virtual void shed() {}
  // Whether a group can grow without limit.
  virtual bool groups_grow() const { return false; }
  // How much a group may grow that it cannot shed.
  virtual size_t group_growth() const;
  // What the next batch may take beyond new entries.
  virtual size_t expected_growth() const { return 0; }

  std::optional<Groups> groups_;
  size_t payload_offset_ = 0;
  std::array<Entry, kBatchCapacity> entries_{};
  Stamp now_;
  bool admits_ = true;
  Diversion* diversion_ = nullptr;
  SpillFile shed_file_;
  std::optional<KeyLayout> layout_;

 private:
  void evict_oldest();
  uint64_t& last_used(Entry entry) const { return *reinterpret_cast<uint64_t*>(entry + groups_->offset()); }

  std::array<Row, kBatchCapacity> missing_{};
  std::array<Row, kBatchCapacity> admitted_{};
  Rows refused_;
  bool evicts_;
  uint64_t tick_ = 0;
  int64_t last_number_ = 0;
  size_t next_shed_ = 0;
};

}  // namespace tq
