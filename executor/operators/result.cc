// The two ends of a graph that are not the source: results, which go to their sinks, and lookup tables.
#include "executor/runtime/operator.h"
#include "executor/runtime/row_printer.h"

namespace tq {
namespace {

class ResultOperator final : public UnaryOperator {
 public:
  ResultOperator(const Node& node, Runtime& runtime, bool is_preview, bool prints_apart)
      : UnaryOperator(node, {}, runtime),
        sink_(*runtime.sinks[node.as<ResultSpec>()->index]),
        window_(node.input().window),
        is_open_(!is_preview) {
    reads_[0].columns = node.input().args;
    if (prints_apart && RowPrinter::of(sink_)) reads_[0].printed_for = &sink_;
    runtime.open_results += is_open_;
  }

  void push(const Batch& batch) override {
    const std::lock_guard lock(runtime_.sink_mutex);
    in_stream_order(
        batch, [&](Rows rows) { reads_[0].printed_for ? write_lines(batch, rows) : sink_.write(batch.columns, rows); },
        [&](const Mark& mark) {
          if (mark.closes(window_)) sink_.close_window(mark.value);
        });
  }

  void advance(Stamp stamp) override {
    if (is_open_ && (stamp.is_end() || is_abandoned())) {
      is_open_ = false;
      --runtime_.open_results;
    }
  }

 private:
  // Lines that one thread has printed lie end to end.
  void write_lines(const Batch& batch, Rows rows) {
    const auto* lines = batch.columns[0].as<Bytes>();
    for (size_t i = 0; i < rows.size();) {
      Bytes text = lines[rows[i]];
      while (++i < rows.size() && lines[rows[i]].data == text.data + text.size) text.size += lines[rows[i]].size;
      sink_.write_printed(text.text());
    }
  }

  // It does not wait for another result's rows to be written, since it is asked again soon.
  bool is_abandoned() {
    const std::unique_lock lock(runtime_.sink_mutex, std::try_to_lock);
    return lock && sink_.is_abandoned();
  }

  Sink& sink_;
  const Expr window_;
  bool is_open_;
};

}  // namespace

std::unique_ptr<Operator> make_result(const Node& node, Runtime& runtime, bool is_preview, bool prints_apart) {
  return std::make_unique<ResultOperator>(node, runtime, is_preview, prints_apart);
}

void send_table(const LookupTable& table, Receiver& receiver) {
  std::vector<Type> types;
  for (const LookupTable::Column& column : table.columns) types.push_back(column.type);
  Frame frame(types);
  const size_t size = table.columns[0].cells.size();
  for (size_t i = 0; i < size; ++i) {
    const Row row = frame.add_row({});
    for (size_t c = 0; c < types.size(); ++c) {
      const TableCells& cells = table.columns[c].cells;
      std::memcpy(frame.columns[c].cell(row), cells.cell(i), types[c]->width);
      frame.columns[c].nulls()[row] = cells.is_null(i);
    }
    if (frame.room() > 0 && i + 1 < size) continue;
    receiver.push(frame.view());
    frame.clear();
  }
  receiver.advance(Stamp::end());
}

}  // namespace tq
