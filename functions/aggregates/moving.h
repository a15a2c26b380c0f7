// The two ways of sliding a fold over a queue of records, each in amortised constant steps.
#pragma once

#include "functions/aggregates/fold.h"

namespace tq {

// A queue in the heap. Zero bytes are an empty one.
template <class T>
class Ring {
 public:
  size_t size() const { return size_; }
  T& operator[](size_t i) { return cells_[(head_ + i) & (capacity_ - 1)]; }
  T& push(Heap& heap) {
    if (size_ == capacity_) resize(std::max(2U, capacity_ * 2), heap);
    return (*this)[size_++] = T{};
  }
  void pop(Heap& heap) {
    ++head_;
    if (--size_ < capacity_ / 8 && capacity_ > 64) resize(capacity_ / 2, heap);
  }
  void destroy(Heap& heap) {
    if (cells_) heap.give_back(cells_, capacity_ * sizeof(T));
  }

 private:
  [[gnu::noinline]] void resize(uint32_t capacity, Heap& heap) {
    auto* cells = static_cast<T*>(heap.take(capacity * sizeof(T)));
    for (size_t i = 0; i < size_; ++i) cells[i] = (*this)[i];
    destroy(heap);
    cells_ = cells;
    capacity_ = capacity;
    head_ = 0;
  }

  T* cells_;
  uint32_t capacity_;
  uint32_t head_;
  uint32_t size_;
};

// For a fold that can remove a record.
template <class Fold>
struct SlideByRemoving {
  using Total = typename Fold::State;
  using Input = typename Fold::Input;
  using Ticket = decltype(std::declval<Fold>().update(std::declval<Total&>(), std::declval<Input>(),
                                                      std::declval<AggregateContext&>()));
  struct Entry {
    Ticket ticket;
    bool counts;
  };

  void push(const Fold& fold, const Input* input, AggregateContext& context) {
    Entry& entry = queue.push(context.heap);
    if (input) entry = {fold.update(total, *input, context), true};
  }
  void pop(const Fold& fold, AggregateContext& context) {
    if (queue[0].counts) fold.remove(total, queue[0].ticket, context);
    queue.pop(context.heap);
  }
  void finish(const Fold& fold, size_t row, ColumnBuffer& out, AggregateContext& context) {
    put_result(fold.finish(total, context), row, out, context.arena);
  }
  void destroy(const Fold& fold, Heap& heap) {
    reset_state(fold, total, heap);
    queue.destroy(heap);
  }

  // A total that holds memory is built again from its records, since their tickets point into it.
  static constexpr bool kCanSave = !HoldsMemory<Fold> || requires { &Fold::reload; };
  void save(const Fold& fold, std::string& out, AggregateContext& context) {
    write_varint(queue.size(), out);
    if constexpr (!HoldsMemory<Fold>) save_state(fold, total, out, context);
    for (size_t i = 0; i < queue.size(); ++i) {
      out += static_cast<char>(queue[i].counts);
      if (!queue[i].counts) continue;
      if constexpr (HoldsMemory<Fold>) {
        fold.save_ticket(queue[i].ticket, out);
      } else {
        out.append(reinterpret_cast<const char*>(&queue[i].ticket), sizeof(Ticket));
      }
    }
  }
  void load(const Fold& fold, Bytes& in, AggregateContext& context) {
    const size_t size = read_varint(in);
    if constexpr (!HoldsMemory<Fold>) load_state(fold, total, in, context);
    for (size_t i = 0; i < size; ++i) {
      Entry& entry = queue.push(context.heap);
      if (!read_bytes(in, 1)[0]) continue;
      if constexpr (HoldsMemory<Fold>) {
        entry = {fold.reload(total, in, context), true};
      } else {
        entry = {tq::load<Ticket>(read_bytes(in, sizeof(Ticket)).data), true};
      }
    }
  }

  Total total;
  Ring<Entry> queue;
};

// For any fold. Each of the oldest `front` entries covers its record and the rest of the front. The others cover one
// record each, and `back` covers them all. When the front runs out, they become it.
template <class Fold>
struct SlideByTwoStacks {
  using Part = typename Fold::State;

  void push(const Fold& fold, const typename Fold::Input* input, AggregateContext& context) {
    Part& part = queue.push(context.heap);
    if (!input) return;
    fold.update(part, *input, context);
    fold.update(back, *input, context);
  }
  void pop(const Fold& fold, AggregateContext& context) {
    if (front == 0) {
      front = queue.size();
      for (size_t i = front - 1; i > 1; --i) fold.merge(queue[i - 1], queue[i], context);
      reset_state(fold, back, context.heap);
    }
    reset_state(fold, queue[0], context.heap);
    queue.pop(context.heap);
    --front;
  }
  void finish(const Fold& fold, size_t row, ColumnBuffer& out, AggregateContext& context) {
    Part total{};
    if (front) {
      if constexpr (HoldsMemory<Fold>) {
        fold.merge(total, queue[0], context);
      } else {
        total = queue[0];
      }
    }
    fold.merge(total, back, context);
    put_result(fold.finish(total, context), row, out, context.arena);
    reset_state(fold, total, context.heap);
  }
  void destroy(const Fold& fold, Heap& heap) {
    for (size_t i = 0; HoldsMemory<Fold> && i < queue.size(); ++i) reset_state(fold, queue[i], heap);
    reset_state(fold, back, heap);
    queue.destroy(heap);
  }

  static constexpr bool kCanSave = CanSave<Fold>;
  void save(const Fold& fold, std::string& out, AggregateContext& context) {
    write_varint(queue.size(), out);
    write_varint(front, out);
    save_state(fold, back, out, context);
    for (size_t i = 0; i < queue.size(); ++i) save_state(fold, queue[i], out, context);
  }
  void load(const Fold& fold, Bytes& in, AggregateContext& context) {
    const size_t size = read_varint(in);
    front = read_varint(in);
    load_state(fold, back, in, context);
    for (size_t i = 0; i < size; ++i) load_state(fold, queue.push(context.heap), in, context);
  }

  Part back;
  Ring<Part> queue;
  size_t front;
};

template <class Fold, class Window>
class MovingFold final : public MovingAggregate {
 public:
  explicit MovingFold(Fold fold) : fold_(std::move(fold)) {}

  size_t state_size() const override { return sizeof(Window); }
  void slide(States states, std::span<const Column> args, const bool* keep, const uint32_t* leaving, Rows rows,
             ColumnBuffer& out, AggregateContext& context) const override {
    const FoldInput<Fold> in(args);
    for (const Row row : rows) {
      Window& window = *reinterpret_cast<Window*>(states[row]);
      for (uint32_t i = 0; i < leaving[row]; ++i) window.pop(fold_, context);
      const typename Fold::Input input = in[row];
      window.push(fold_, (!keep || keep[row]) && !in.skips(row) ? &input : nullptr, context);
      window.finish(fold_, row, out, context);
    }
  }
  void destroy(State state, Heap& heap) const override { reinterpret_cast<Window*>(state)->destroy(fold_, heap); }

  bool can_save() const override { return Window::kCanSave; }
  void save(State state, std::string& out, AggregateContext& context) const override {
    if constexpr (Window::kCanSave) reinterpret_cast<Window*>(state)->save(fold_, out, context);
  }
  void load(State state, Bytes& in, AggregateContext& context) const override {
    if constexpr (Window::kCanSave) reinterpret_cast<Window*>(state)->load(fold_, in, context);
  }

 private:
  Fold fold_;
};

template <class Fold>
std::unique_ptr<MovingAggregate> make_moving(const Fold& fold) {
  if constexpr (requires { fold.moving(); }) {
    return make_moving(fold.moving());
  } else if constexpr (requires { &Fold::remove; }) {
    return std::make_unique<MovingFold<Fold, SlideByRemoving<Fold>>>(fold);
  } else {
    return std::make_unique<MovingFold<Fold, SlideByTwoStacks<Fold>>>(fold);
  }
}

}  // namespace tq
