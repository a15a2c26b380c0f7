// Making lists, and taking elements and slices of lists, strings and bytes.
#include <numeric>

#include "functions/lift.h"
#include "types/cell_ops.h"
#include "types/list_writer.h"
#include "types/text.h"

namespace tq {
namespace {

// A list of nothing but nulls is null.
void make_lists(const Call& call, ColumnBuffer& out) {
  const size_t size = call.args.size();
  visit_storage(out.type()->element->storage, [&]<class T>(T) {
    const size_t stride = round_up(size * (sizeof(T) + 1), 8);
    auto* next = call.arena.array<uint8_t>(call.rows.size() * stride);
    for (const Row row : call.rows) {
      size_t nulls = 0;
      for (size_t i = 0; i < size; ++i) {
        store(next + i * sizeof(T), call.args[i].as<T>()[row]);
        nulls += next[size * sizeof(T) + i] = call.args[i].nulls[row];
      }
      out.as<List>()[row] = nulls == size ? List{} : List{next, size, nulls > 0};
      out.nulls()[row] = nulls == size;
      next += stride;
    }
  });
}

std::optional<Overload> resolve_list(Arguments args) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].type->element) throw ArgumentError(i, "a list cannot hold a list");
  }
  const Type element = common_type(args);
  if (!element) return std::nullopt;
  return Overload{list_of(element), make_lists, std::vector(args.size(), element), {}, 64, 3};
}

// A negative position counts from the end.
int64_t position_in(size_t size, int64_t position) {
  return position < 0 ? position + static_cast<int64_t>(size) : position;
}

void take_elements(const Call& call, ColumnBuffer& out) {
  const size_t width = out.type()->width;
  for (const Row row : call.rows) {
    const List list = call.args[0].as<List>()[row];
    const auto index = static_cast<size_t>(position_in(list.size, call.args[1].as<int64_t>()[row]));
    if (index >= list.size || call.args[1].nulls[row] || list.is_null(index, width)) {
      out.set_null(row);
    } else {
      std::memcpy(out.cell(row), static_cast<const uint8_t*>(list.data) + index * width, width);
      out.nulls()[row] = 0;
    }
  }
}

std::optional<Overload> resolve_index(Arguments args) {
  if (args.size() != 2 || !converts(args[1].type, kInt)) return std::nullopt;
  const Type type = args[0].type;
  if (type->element) return Overload{type->element, take_elements, {type, kInt}};
  if (type->storage != Storage::Bytes) return std::nullopt;
  const auto byte_at = [](Bytes bytes, int64_t position) {
    const auto index = static_cast<size_t>(position_in(bytes.size, position));
    return index < bytes.size ? std::optional<int64_t>(bytes[index]) : std::nullopt;
  };
  return Overload{kInt, lift(byte_at), {type, kInt}, {}, 8};
}

// Lists and bytes are both a pointer and a count, here of cells `width` bytes wide.
std::optional<List> slice_of(List whole, size_t width, int64_t offset, int64_t length, Arena& arena) {
  if (length < 0) return std::nullopt;
  const size_t start = std::clamp<int64_t>(position_in(whole.size, offset), 0, static_cast<int64_t>(whole.size));
  const size_t size = std::min<size_t>(length, whole.size - start);
  if (!whole.has_nulls) return List{static_cast<const uint8_t*>(whole.data) + start * width, size};
  ListWriter part(size, width, arena);
  for (size_t i = 0; i < size; ++i) part.add_from(whole, start + i);
  return part.finish();
}

std::optional<Overload> resolve_slice(Arguments args) {
  if (args.size() < 2 || args.size() > 3) return std::nullopt;
  const Type type = args[0].type;
  if (!type->element && type->storage != Storage::Bytes) return std::nullopt;
  if (!converts(args[1].type, kInt) || !converts(args.back().type, kInt)) return std::nullopt;
  const size_t width = type->element ? type->element->width : 1;
  if (args.size() == 2) {
    return Overload{
        type,
        lift([width](const Call& call, List x, int64_t at) { return slice_of(x, width, at, INT64_MAX, call.arena); }),
        {type, kInt}};
  }
  return Overload{type,
                  lift([width](const Call& call, List x, int64_t at, int64_t size) {
                    return slice_of(x, width, at, size, call.arena);
                  }),
                  {type, kInt, kInt}};
}

std::optional<Overload> resolve_length(Arguments args) {
  if (args.size() != 1 || (!args[0].type->element && args[0].type->storage != Storage::Bytes)) return std::nullopt;
  return Overload{.result = kInt, .kernel = lift([](List x) { return static_cast<int64_t>(x.size); }), .bits = 40};
}

void join_elements(const Call& call, ColumnBuffer& out) {
  const Type type = call.args[0].type->element;
  std::string text;
  for (const Row row : call.rows) {
    const List list = call.args[0].as<List>()[row];
    text.clear();
    for (size_t i = 0; i < list.size; ++i) {
      const void* cell = static_cast<const uint8_t*>(list.data) + i * type->width;
      if (i > 0) text += call.args[1].as<Bytes>()[row].text();
      if (list.is_null(i, type->width)) continue;
      type == kString ? void(text += load<Bytes>(cell).text()) : append_text(type, cell, text);
    }
    call.args[0].nulls[row] || call.args[1].nulls[row] ? out.set_null(row) : out.set(row, call.arena.copy(text));
  }
}

std::optional<Overload> resolve_join(Arguments args) {
  if (args.size() != 2 || !args[0].type->element || args[1].type != kString) return std::nullopt;
  return Overload{.result = kString, .kernel = join_elements, .cost = 50};
}

std::optional<Overload> resolve_sort(Arguments args) {
  if (args.size() != 1 || !args[0].type->element) return std::nullopt;
  const auto sorted = [type = args[0].type->element](const Call& call, List list) {
    const auto cell = [&](size_t i) { return static_cast<const uint8_t*>(list.data) + i * type->width; };
    std::vector<size_t> order(list.size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](size_t a, size_t b) {
      return !list.is_null(a, type->width) &&
             (list.is_null(b, type->width) || compare_cells(type, cell(a), cell(b)) < 0);
    });
    ListWriter result(list.size, type->width, call.arena);
    for (const size_t i : order) result.add_from(list, i);
    return result.finish();
  };
  return Overload{.result = args[0].type, .kernel = lift(sorted), .cost = 50};
}

const bool kListFunctionsDefined[] = {
    define("join(list, separator)", "A list's elements as they print, with the separator between them", resolve_join),
    define("sort(list)", "A list in ascending order, with its nulls last", resolve_sort),
    // The binder gives `it` its meaning, so no call is resolved here.
    define("filter(list, condition)", "The elements of a list that pass; in the condition, `it` is the element",
           [](Arguments) { return std::nullopt; }),
    define("_list", "", resolve_list),
    register_function(
        {"[]", "x[i]", "A list's element, or a byte, counted from 0; a negative i counts from the end", resolve_index}),
    define("slice(x, offset[, length])", "Part of a string, bytes or list; a negative offset counts from the end",
           resolve_slice),
    define("length(x)", "The bytes in a string or bytes, or the elements in a list", resolve_length),
};

}  // namespace
}  // namespace tq
