#include "functions/list_tests.h"

#include "functions/lift.h"

namespace tq {
namespace {

// Turns the elements of one argument's lists into the rows of new batches, and runs a condition on those.
class ElementBatch {
 public:
  ElementBatch(const Call& call, size_t list, const std::vector<bool>& is_constant, const SelectKernel& test)
      : call_(call), list_(list), is_constant_(is_constant), test_(test) {
    // The buffers stay with the thread, and a nested batch takes others.
    if (!spare_buffers().empty()) {
      buffer_ = std::move(spare_buffers().back());
      spare_buffers().pop_back();
    }
    buffer_.resize(std::max(buffer_.size(), call.args.size() * kColumnWords));
  }
  ElementBatch(const ElementBatch&) = delete;
  ElementBatch& operator=(const ElementBatch&) = delete;
  ~ElementBatch() { spare_buffers().push_back(std::move(buffer_)); }

  // Adds to `hits[row]` the number of the row's elements that pass.
  void count_hits(uint32_t* hits) {
    visit_storage(call_.args[list_].type->element->storage, [&]<class T>(T) {
      const List* lists = call_.args[list_].as<List>();
      T* elements = reinterpret_cast<T*>(cells(list_));
      size_t size = 0;
      for (const Row row : call_.rows) {
        for (size_t i = 0; i < lists[row].size; ++i) {
          if (lists[row].is_null(i, sizeof(T))) continue;
          elements[size] = lists[row].as<T>()[i];
          owners_[size] = row;
          if (++size == kBatchCapacity) flush(std::exchange(size, 0), hits);
        }
      }
      flush(size, hits);
    });
  }

 private:
  static constexpr size_t kColumnWords = kBatchCapacity * (sizeof(Packet) + 1) / 8;

  static std::vector<std::vector<uint64_t>>& spare_buffers() {
    thread_local std::vector<std::vector<uint64_t>> buffers;
    return buffers;
  }
  uint64_t* cells(size_t arg) { return buffer_.data() + arg * kColumnWords; }

  Column repeat(size_t arg, size_t size) {
    const Column& from = call_.args[arg];
    auto* nulls = reinterpret_cast<uint8_t*>(cells(arg)) + kBatchCapacity * sizeof(Packet);
    visit_storage(from.type->storage, [&]<class T>(T) {
      T* to = reinterpret_cast<T*>(cells(arg));
      if (is_constant_[arg]) return void(std::fill_n(to, size, from.as<T>()[owners_[0]]));
      for (size_t i = 0; i < size; ++i) to[i] = from.as<T>()[owners_[i]];
    });
    if (!from.may_be_null()) return {from.type, cells(arg)};
    for (size_t i = 0; i < size; ++i) nulls[i] = from.nulls[owners_[i]];
    return {from.type, cells(arg), nulls};
  }

  void flush(size_t size, uint32_t* hits) {
    if (size == 0) return;
    std::vector<Column> args(call_.args.size());
    for (size_t i = 0; i < args.size(); ++i) {
      args[i] = i == list_ ? Column{call_.args[i].type->element, cells(i)} : repeat(i, size);
    }
    Row passed[kBatchCapacity];
    const size_t count = test_({args, first_rows(size), call_.arena, call_.report}, passed);
    for (const Row element : Rows(passed, count)) ++hits[owners_[element]];
  }

  const Call& call_;
  size_t list_;
  const std::vector<bool>& is_constant_;
  const SelectKernel& test_;
  std::vector<uint64_t> buffer_;
  Row owners_[kBatchCapacity];  // the row that each element came from
};

size_t present_in(const List& list, size_t width) {
  return list.has_nulls ? std::count(list.null_flags(width), list.null_flags(width) + list.size, 0) : list.size;
}

}  // namespace

std::optional<Overload> resolve_over_lists(const Resolver& scalar, Arguments args, size_t operands,
                                           Quantifier quantifier) {
  size_t list = 0;
  while (list < args.size() && !args[list].type->element) ++list;
  if (list >= std::min(operands, args.size())) return scalar(args);

  std::vector<Argument> elements(args.begin(), args.end());
  elements[list] = {args[list].type->element};
  const std::optional<Overload> inner = resolve_over_lists(scalar, elements, operands, quantifier);
  if (!inner) return std::nullopt;
  std::vector<bool> is_constant;
  for (const Argument& arg : args) is_constant.push_back(arg.constant != nullptr);
  return condition(
      [=, test = inner->select](const Call& call, Row* passed) {
        uint32_t hits[kBatchCapacity];
        for (const Row row : call.rows) hits[row] = 0;
        ElementBatch(call, list, is_constant, test).count_hits(hits);
        const List* lists = call.args[list].as<List>();
        const size_t width = call.args[list].type->element->width;
        size_t count = 0;
        for (const Row row : call.rows) {
          passed[count] = row;
          count += hits[row] > 0 && (quantifier == Quantifier::Any || hits[row] == present_in(lists[row], width));
        }
        return count;
      },
      4 + 2 * inner->cost);
}

}  // namespace tq
