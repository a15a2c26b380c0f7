#include "plan/elements.h"

#include <fmt/core.h>

#include <charconv>

#include "plan/evaluator_pool.h"
#include "plan/selection.h"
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

Selection select_records(EvaluatorPool::Compiled& compiled, const Bytes* records, Rows rows) {
  const Column input{type_of(Kind::Bytes), records};
  return compiled.evaluator.begin({&input, 1}, rows);
}

void append_element(Type type, const void* cell, std::vector<uint8_t>& cells, Arena& arena) {
  const auto* bytes = static_cast<const uint8_t*>(cell);
  cells.insert(cells.end(), bytes, bytes + type->width);
  uint8_t* copy = &cells[cells.size() - type->width];
  if (type->borrows()) copy_borrowed(type, copy, arena.array<uint8_t>(borrowed_size(type, copy)));
}

}  // namespace

std::string Repeat::name() const {
  return fmt::format("split_{}{}{}", size->id, alignment > 1 ? fmt::format("_by_{}", alignment) : "",
                     is_last ? fmt::format("_until_{}", is_last->id) : "");
}

std::string name_of_map(Expr value) { return fmt::format("each_{}", value->id); }

std::string with_repeat_ids(Expr expr, const std::function<uint64_t(uint32_t)>& replace) {
  std::string name = expr->name;
  if (expr->kind != ExprKind::Call || !(name.starts_with("each_") || name.starts_with("split_"))) return name;
  for (const std::string_view before : {"_until_", "_"}) {
    if (name.find(before) == name.npos) continue;
    const size_t start = name.find(before) + before.size();
    uint32_t id = 0;
    const auto [end, error] = std::from_chars(name.data() + start, name.data() + name.size(), id);
    if (error == std::errc() && id < expr->id) name.replace(start, end - &name[start], std::to_string(replace(id)));
  }
  return name;
}

Overload split_records(const Repeat& repeat) {
  const auto pool = std::make_shared<EvaluatorPool>(Exprs{repeat.element}, Exprs{repeat.size, repeat.is_last});
  const auto kernel = [pool, repeat](const Call& call, ColumnBuffer& out) {
    const bool is_counted = call.args.size() > 1;
    std::array<Bytes, kBatchCapacity> rest;
    std::array<size_t, kBatchCapacity> most;
    std::vector<Row> unfinished;
    for (const Row row : call.rows) {
      out.set_null(row);
      const std::optional<size_t> count = is_counted ? plausible_count(call, row, 0, 8) : kMostRepeats;
      if (!count || call.args[0].nulls[row]) continue;
      out.set(row, List{});
      rest[row] = call.args[0].as<Bytes>()[row];
      if ((most[row] = *count) && !rest[row].empty()) unfinished.push_back(row);
    }
    // A record starts where the one before ends, so each round takes one more from every list that is unfinished.
    const EvaluatorPool::Lease compiled = pool->lease(call.report);
    for (size_t round = 0; !unfinished.empty(); ++round) {
      const Selection records = select_records(*compiled, rest.data(), unfinished);
      const Column sizes = compiled->evaluate(0, records);
      const bool* is_last = repeat.is_last ? compiled->evaluate(1, records).as<bool>() : nullptr;
      std::erase_if(unfinished, [&](Row row) {
        const size_t size = sizes.as<int64_t>()[row];
        if (size == 0 || size > rest[row].size) return is_counted ? (out.set_null(row), true) : true;
        auto* cells = const_cast<Bytes*>(out.as<List>()[row].as<Bytes>().data());
        if (round == 0 || (round >= 4 && std::has_single_bit(round)))
          cells = std::copy_n(cells, round, call.arena.array<Bytes>(std::max<size_t>(4, 2 * round))) - round;
        cells[round] = rest[row].first(size);
        out.set(row, List{cells, round + 1});
        rest[row] = rest[row].from(round_up(size, repeat.alignment));
        if (is_last && is_last[row]) return true;
        if (round + 1 < most[row]) return !is_counted && rest[row].empty();
        call.report.incomplete_messages += !is_counted && !rest[row].empty();
        return true;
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

Overload same_records() {
  return {.result = list_of(type_of(Kind::Bytes)),
          .kernel = [](const Call& call, ColumnBuffer& out) { copy_rows(call.args[0], call.rows, out); },
          .cost = 30};
}

Overload total_size(int64_t alignment) {
  return {.result = type_of(Kind::Int), .kernel = [alignment](const Call& call, ColumnBuffer& out) {
            for (const Row row : call.rows) {
              size_t total = 0;
              for (const Bytes& record : call.args[0].as<List>()[row].as<Bytes>())
                total += round_up(record.size, alignment);
              out.set(row, total);
              if (call.args[0].nulls[row]) out.set_null(row);
            }
          }};
}

Overload map_records(Expr element, Expr value) {
  const bool joins_lists = value->type->kind == Kind::List;
  const Type type = joins_lists ? value->type->element : value->type;
  const auto pool = std::make_shared<EvaluatorPool>(Exprs{element}, Exprs{value});
  const auto kernel = [=](const Call& call, ColumnBuffer& out) {
    // The records of all the rows are evaluated together, since most lists are short.
    std::vector<Bytes> records;
    for (const Row row : call.rows)
      std::ranges::copy(call.args[0].as<List>()[row].as<Bytes>(), std::back_inserter(records));
    std::vector<uint8_t> cells;
    std::vector<uint8_t> nulls;
    std::vector<size_t> ends = {0};  // of each record's cells
    const EvaluatorPool::Lease compiled = pool->lease(call.report);
    for (size_t first = 0; first < records.size(); first += kBatchCapacity) {
      const Rows rows = first_rows(std::min(records.size() - first, kBatchCapacity));
      const Column column = compiled->evaluate(0, select_records(*compiled, &records[first], rows));
      for (const Row i : rows) {
        const List list = joins_lists ? column.as<List>()[i] : List{column.cell(i), 1};
        for (size_t k = 0; k < list.size; ++k) {
          append_element(type, static_cast<const uint8_t*>(list.data) + k * type->width, cells, call.arena);
          nulls.push_back(joins_lists ? list.is_null(k, type->width) : column.nulls[i]);
        }
        ends.push_back(nulls.size());
      }
    }
    const size_t* end = ends.data();
    for (const Row row : call.rows) {
      const size_t first = *end;
      end += call.args[0].as<List>()[row].size;
      ListWriter all(*end - first, type->width, call.arena);
      for (size_t k = first; k < *end; ++k) all.add(&cells[k * type->width], nulls[k]);
      out.set(row, all.finish());
      if (call.args[0].nulls[row]) out.set_null(row);
    }
  };
  return {.result = list_of(type), .kernel = kernel, .cost = 30};
}

}  // namespace tq
