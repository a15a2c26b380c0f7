// Panes: runs of records that every window after them would treat alike, so that one row can stand for many.
//
// A run's times are in one span of the grid, and no window can close while it lasts. Its close has the stamp of its
// last record, so the row that stands for it comes to those windows when that record would have.
#include "executor/runtime/operator.h"

namespace tq {
namespace {

class PaneOperator final : public UnaryOperator {
 public:
  PaneOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : UnaryOperator(node, demand, runtime),
        spec_(*node.as<TimeWindowSpec>()),
        ts_column_(reads_[0].add(node.input().ts)) {
    emits_.insert(emits_.end(), {node.outputs[kWindowId], node.outputs[kWindowTs]});
    ids_.set_never_null(true);
    starts_.set_never_null(true);
  }

  void push(const Batch& batch) override {
    columns_.assign(batch.columns.begin(),
                    batch.columns.begin() + static_cast<ptrdiff_t>(batch.rows.empty() ? 0 : carried_));
    columns_.insert(columns_.end(), {ids_.view(), starts_.view()});
    runs_.starts.clear();
    annotator_.begin(batch, columns_, &runs_);
    in_stream_order(
        batch, [&](Rows rows) { add_rows(batch, rows); },
        [&](const Mark& mark) {
          if (output_.wants(mark)) close(mark.before);
          annotator_.forward(mark);
        });
    annotator_.end();
  }

  void advance(Stamp stamp) override {
    if (stamp <= now_) return;
    if (stamp.epoch != now_.epoch || stamp.clock >= ends_at_) {
      close(0);
      annotator_.end();
      output_.advance(now_);
    }
    now_ = stamp;
    output_.advance(is_open() ? last_ : now_);
  }

 private:
  bool is_open() const { return ends_at_ != kLongAgo; }

  void add_rows(const Batch& batch, Rows rows) {
    const int64_t* times = batch.columns[ts_column_].as<int64_t>();
    int64_t* ids = ids_.as<int64_t>();
    int64_t* starts = starts_.as<int64_t>();
    const auto continues = [&](Row row) {
      return (times[row] >= start_) & (times[row] < end_) & (batch.clocks[row] < ends_at_);
    };
    for (size_t k = 0; k < rows.size();) {
      if (!continues(rows[k])) {
        close(rows[k]);
        open(times[rows[k]], batch.clocks[rows[k]]);
      }
      runs_.starts.push_back(rows[k]);
      do {
        ids[rows[k]] = id_;
        starts[rows[k]] = start_;
      } while (++k < rows.size() && continues(rows[k]));
      last_ = batch.stamp(rows[k - 1]);
    }
  }

  void open(int64_t time, int64_t clock) {
    ++id_;
    start_ = floor_to(time, spec_.size);
    end_ = saturated_add(start_, spec_.size);
    // A late record opens its windows again only until the clock next moves.
    const bool is_late = saturated_add(end_, spec_.wait) <= clock;
    const int64_t last_deadline =
        saturated_add(floor_to(saturated_subtract(clock, spec_.wait), spec_.size), spec_.wait);
    ends_at_ = is_late ? saturated_add(clock, 1) : saturated_add(last_deadline, spec_.size);
  }

  void close(size_t before) {
    if (!is_open()) return;
    annotator_.add_mark({Mark::Kind::Close, 0, node_.outputs[kWindowId], id_, start_, last_}, before);
    ends_at_ = kLongAgo;
  }

  const TimeWindowSpec spec_;
  const size_t ts_column_;
  Stamp now_;

  // Of the run.
  int64_t id_ = 0;
  int64_t start_ = 0;
  int64_t end_ = 0;
  int64_t ends_at_ = kLongAgo;  // by the clock; kLongAgo once it has closed
  Stamp last_;

  Annotator annotator_{output_};
  std::vector<Column> columns_;
  ColumnBuffer ids_{type_of(Kind::Int)};
  ColumnBuffer starts_{type_of(Kind::Time)};
  WindowRuns runs_{ids_.cell(0)};
};

}  // namespace

std::unique_ptr<Operator> make_panes(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<PaneOperator>(node, demand, runtime);
}

}  // namespace tq
