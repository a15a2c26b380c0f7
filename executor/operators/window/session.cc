// Sessions and windows of rows: windows of a substream that end on a timer, a condition or a count.
#include "executor/operators/window/substream_windows.h"

namespace tq {
namespace {

class SessionOperator final : public SubstreamWindows {
 public:
  SessionOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : SubstreamWindows(node, demand, runtime, node.as<SessionSpec>()->idle, node.as<SessionSpec>()->max,
                         sizeof(int64_t)),
        most_rows_(node.as<SessionSpec>()->rows) {}

  Maker replacement_maker() const override { return maker_of<SessionOperator>(); }

 private:
  void add_rows(const Batch& batch, Rows rows) override {
    const bool* from = batch.columns[args_[kFrom]].as<bool>();
    const bool* until = batch.columns[args_[kUntil]].as<bool>();
    for (const Row row : rows) {
      if (batch.clocks[row] >= next_deadline()) fire_timers(batch.clocks[row], row);
      Window& session = window(entries_[row]);
      auto& count = state<int64_t>(entries_[row]);
      if (session.id && from[row]) close_before(batch, row);
      if (!session.id) {
        open(batch, row);
        count = 0;
      }
      session.last = batch.clocks[row];
      outputs_[kWindowId].as<int64_t>()[row] = session.id;
      outputs_[kWindowTs].as<int64_t>()[row] = session.ts;
      if (++count == most_rows_ || until[row]) close_after(batch, row);
    }
  }

  const int64_t most_rows_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_session(const Node& node, const Demand& demand, Runtime& runtime) {
  if (node.as<SessionSpec>()->connections) return make_connections(node, demand, runtime);
  return std::make_unique<SessionOperator>(node, demand, runtime);
}

}  // namespace tq
