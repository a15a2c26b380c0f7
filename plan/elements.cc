#include "plan/elements.h"

#include "plan/evaluator.h"
#include "types/cell_ops.h"
#include "types/list_writer.h"

namespace tq {
namespace {

// The count of a row, or nothing if it is missing or if that many elements of `bits` bits cannot fit.
std::optional<size_t> plausible_count(const Call& call, Row row, size_t bit_offset, size_t bits) {
  const size_t count = call.args[1].as<int64_t>()[row];
  const size_t room = call.args[0].as<Bytes>()[row].size * 8;
  if (call.args[0].nulls[row] || call.args[1].nulls[row] || bit_offset > room || count > (room - bit_offset) / bits) {
    return std::nullopt;
  }
  return count;
}

// Evaluates `expr` for each of up to a batch of records.
class RecordEvaluator {
 public:
  RecordEvaluator(Expr element, Expr expr, Report& report)
      : type_(element->type), evaluator_({element}, report), step_(evaluator_.compile(expr)) {}

  Column evaluate(const Bytes* records, Rows rows) {
    const Column input{type_, records};
    return evaluator_.evaluate(step_, evaluator_.begin({&input, 1}, rows));
  }

 private:
  Type type_;
  Evaluator evaluator_;
  Evaluator::Step* step_;
};

void append_element(Type type, const void* cell, std::vector<uint8_t>& cells, Arena& arena) {
  const auto* bytes = static_cast<const uint8_t*>(cell);
  cells.insert(cells.end(), bytes, bytes + type->width);
  uint8_t* copy = &cells[cells.size() - type->width];
  if (type->borrows()) copy_borrowed(type, copy, arena.array<uint8_t>(borrowed_size(type, copy)));
}

}  // namespace

Overload split_records(Expr element, Expr size) {
  const auto kernel = [=](const Call& call, ColumnBuffer& out) {
    // A record starts where the one before ends, so each round takes one more from every list that is unfinished.
    std::vector<Bytes> rest(kBatchCapacity);
    std::vector<Row> unfinished;
    for (const Row row : call.rows) {
      out.set_null(row);
      const std::optional<size_t> count = plausible_count(call, row, 0, 8);
      if (!count) continue;
      out.set(row, List{call.arena.array<Bytes>(*count), *count});
      rest[row] = call.args[0].as<Bytes>()[row];
      if (*count) unfinished.push_back(row);
    }
    RecordEvaluator sizes(element, size, call.report);
    for (size_t round = 0; !unfinished.empty(); ++round) {
      const Column column = sizes.evaluate(rest.data(), unfinished);
      std::erase_if(unfinished, [&](Row row) {
        const List list = out.as<List>()[row];
        const size_t length = column.as<int64_t>()[row];
        if (length == 0 || length > rest[row].size) return out.set_null(row), true;
        const_cast<Bytes*>(list.as<Bytes>().data())[round] = rest[row].first(length);
        rest[row] = rest[row].from(length);
        return round + 1 == list.size;
      });
    }
  };
  return {.result = list_of(type_of(Kind::Bytes)), .kernel = kernel, .cost = 20};
}

Overload split_bits(size_t bit_offset, size_t bit_width) {
  const auto kernel = [=](const Call& call, ColumnBuffer& out) {
    for (const Row row : call.rows) {
      out.set_null(row);
      const std::optional<size_t> count = plausible_count(call, row, bit_offset, bit_width);
      if (!count) continue;
      const Bytes bytes = call.args[0].as<Bytes>()[row];
      auto* values = call.arena.array<uint64_t>(*count);
      for (size_t i = 0, bit = bit_offset; i < *count; ++i) {
        values[i] = 0;
        for (size_t n = 0; n < bit_width; ++n, ++bit)
          values[i] = values[i] << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
      }
      out.set(row, List{values, *count});
    }
  };
  return {.result = list_of(type_of(Kind::Int)), .kernel = kernel, .cost = 20};
}

Overload total_size() {
  return {.result = type_of(Kind::Int), .kernel = [](const Call& call, ColumnBuffer& out) {
            for (const Row row : call.rows) {
              size_t total = 0;
              for (const Bytes& record : call.args[0].as<List>()[row].as<Bytes>()) total += record.size;
              out.set(row, total);
              if (call.args[0].nulls[row]) out.set_null(row);
            }
          }};
}

Overload map_records(Expr element, Expr value) {
  const bool joins_lists = value->type->kind == Kind::List;
  const Type type = joins_lists ? value->type->element : value->type;
  const auto kernel = [=](const Call& call, ColumnBuffer& out) {
    RecordEvaluator values(element, value, call.report);
    std::vector<uint8_t> cells;
    std::vector<uint8_t> nulls;
    for (const Row row : call.rows) {
      cells.clear();
      nulls.clear();
      for (auto records = call.args[0].as<List>()[row].as<Bytes>(); !records.empty();) {
        const Rows rows = first_rows(std::min(records.size(), kBatchCapacity));
        const Column column = values.evaluate(records.data(), rows);
        for (const Row i : rows) {
          const List list = joins_lists ? column.as<List>()[i] : List{column.cell(i), 1};
          for (size_t k = 0; k < list.size; ++k) {
            append_element(type, static_cast<const uint8_t*>(list.data) + k * type->width, cells, call.arena);
            nulls.push_back(joins_lists ? list.is_null(k, type->width) : column.nulls[i]);
          }
        }
        records = records.subspan(rows.size());
      }
      ListWriter all(nulls.size(), type->width, call.arena);
      for (size_t k = 0; k < nulls.size(); ++k) all.add(&cells[k * type->width], nulls[k]);
      out.set(row, all.finish());
      if (call.args[0].nulls[row]) out.set_null(row);
    }
  };
  return {.result = list_of(type), .kernel = kernel, .cost = 30};
}

}  // namespace tq
