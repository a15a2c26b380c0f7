#include "executor/operators/window/substream_windows.h"

namespace tq {

SubstreamWindows::SubstreamWindows(const Node& node, const Demand& demand, Runtime& runtime, int64_t idle, int64_t max,
                                   size_t state_size)
    : KeyedOperator(node, demand, runtime),
      args_(reads_[0].add(port().args)),
      idle_(idle),
      max_(max),
      ts_column_(reads_[0].add(port().ts)),
      sends_closes_(demand.closes.contains(node.outputs[kWindowId])),
      sends_holds_(demand.holds.contains(node.outputs[kHold])),
      input_holds_(port().holds) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    outputs_.emplace_back(node.outputs[i]->type, i == kHold ? 0 : kBatchCapacity).set_never_null(true);
    if (!is_wanted(node.outputs[i])) continue;
    emits_.push_back(node.outputs[i]);
    wanted_.push_back(i);
  }
  create_groups(sizeof(Window) + state_size);
}

void SubstreamWindows::process(const Batch& batch, Rows /*fresh*/) {
  columns_.assign(batch.columns.begin(), batch.columns.begin() + static_cast<ptrdiff_t>(carried_));
  for (const size_t i : wanted_) columns_.push_back(outputs_[i].view());
  annotator_.before_send = [&](Rows rows) { complete_rows(batch, rows); };
  annotator_.begin(batch, columns_);
  in_stream_order(
      batch, [&](Rows rows) { add_rows(batch, rows); }, [&](const Mark& mark) { handle_mark(mark); });
  finish_batch();
}

void SubstreamWindows::finish_batch() {
  annotator_.end();
  annotator_.before_send = nullptr;
  // Rows later in a batch may point to an entry whose window has closed, so it goes only now.
  constexpr size_t kAhead = 16;
  auto ahead = closed_.begin();
  const auto fetch_next = [&] {
    if (ahead != closed_.end()) groups_->table().fetch_bucket(reinterpret_cast<const uint64_t*>(*ahead++));
  };
  for (size_t i = 0; i < kAhead; ++i) fetch_next();
  for (const Entry entry : closed_) {
    fetch_next();
    if (window(entry).id == 0 && !is_kept(entry) && std::exchange(window(entry).limit, kLongAgo) != kLongAgo)
      groups_->erase(entry);
  }
  closed_.clear();
  if (timers_.size() > 4 * groups_->size() + 4096) {
    timers_.prune([&](const Timers::Timer& timer) {
      return window(timer.entry).id != timer.id || (timer.id == 0 && window(timer.entry).limit != timer.deadline);
    });
  }
  if (openings_.size() > 2 * groups_->size() + 4096) {
    std::erase_if(openings_, [&](const Opening& opening) { return window(opening.entry).id != opening.id; });
  }
}

void SubstreamWindows::open(const Batch& batch, Row row) {
  const int64_t clock = batch.clocks[row];
  Window& opened = window(entries_[row]);
  opened = {.id = number_for(batch.sequence(row)),
            .ts = batch.columns[ts_column_].as<int64_t>()[row],
            .last = clock,
            .limit = max_ ? saturated_add(clock, max_) : kForever};
  if (is_timed()) timers_.set({deadline_of(opened), opened.id, entries_[row]});
  if (!sends_holds_) return;
  openings_.push_back({opened.id, input_holds_.reached(clock), entries_[row]});
  send_hold(batch.stamp(row), batch.sequence(row), row);
}

void SubstreamWindows::end_by(Entry entry, int64_t limit) {
  Window& open = window(entry);
  open.limit = std::min(open.limit, limit);
  timers_.set({open.limit, open.id, entry});
}

void SubstreamWindows::close(Entry entry, Stamp stamp, Sequence sequence, size_t before) {
  Window& open = window(entry);
  if (sends_closes_)
    annotator_.add_mark({Mark::Kind::Close, 0, node_.outputs[kWindowId], open.id, open.ts, stamp, sequence}, before);
  release_state(entry);
  open.id = open.last = 0;
  open.limit = kForever;
  closed_.push_back(entry);
  if (!sends_holds_) return;
  while (!openings_.empty() && window(openings_[0].entry).id != openings_[0].id) openings_.pop_front();
  send_hold(stamp, sequence, before);
}

void SubstreamWindows::send_hold(Stamp stamp, Sequence sequence, size_t before) {
  const int64_t since = openings_.empty() ? kForever : openings_[0].since;
  if (std::exchange(held_since_, since) == since) return;
  annotator_.add_mark({Mark::Kind::Hold, 0, own_hold(), since, 0, stamp, sequence}, before);
}

void SubstreamWindows::fire_timers(int64_t clock, size_t before) {
  while (timers_.next_deadline() <= clock && timers_.next_deadline() != kForever) {
    for (const auto& [deadline, id, entry] : timers_.take_next()) {
      Window& open = window(entry);
      if (open.id != id) continue;
      if (id == 0) {
        if (open.limit == deadline) forget(entry);
      } else if (deadline_of(open) > deadline) {
        timers_.postpone({deadline_of(open), id, entry});
      } else {
        close(entry, {now_.epoch, deadline, 0}, {0, static_cast<uint64_t>(id)}, before);
        const int64_t kept = kept_after_close(entry);
        if (kept == 0) continue;
        open.last = kForever;
        timers_.set({open.limit = saturated_add(deadline, kept), 0, entry});
      }
    }
  }
}

void SubstreamWindows::forget(Entry entry) {
  if (!is_kept(entry)) return;
  window(entry) = {.limit = kForever};
  closed_.push_back(entry);
}

// Closes these entries' windows in order of their first records.
void SubstreamWindows::close_in_order(Numbered& windows, Stamp stamp, uint64_t cause, size_t before) {
  std::ranges::sort(windows);
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < windows.size(); ++i) {
    if (i + kAhead < windows.size()) __builtin_prefetch(&window(windows[i + kAhead].second));
    const auto [id, entry] = windows[i];
    id ? close(entry, stamp, {cause, static_cast<uint64_t>(id)}, before) : forget(entry);
  }
}

void SubstreamWindows::handle_mark(const Mark& mark) {
  fire_timers(mark.stamp.clock, mark.before);
  input_holds_.note(mark);
  if (mark.closes(port().window)) {
    ending_.clear();
    groups_->for_each_in(mark.value, [&](Entry entry) { ending_.emplace_back(window(entry).id, entry); });
    close_in_order(ending_, mark.stamp, mark.sequence.cause, mark.before);
  }
  annotator_.forward(mark);
}

void SubstreamWindows::evict(std::span<const Entry> groups) {
  for (const Entry entry : groups) is_kept(entry) ? forget(entry) : close(entry, std::max(now_, output_.last()), {}, 0);
  finish_batch();
}

void SubstreamWindows::pass_time(Stamp stamp) {
  if (stamp.epoch == now_.epoch) {
    fire_timers(stamp.clock, 0);
    return finish_batch();
  }
  if (is_timed() || stamp.is_end()) {
    Numbered open(&heap_);
    open.reserve(groups_->size());
    timers_.prune([](const Timers::Timer&) { return true; });
    groups_->for_each([&](Entry entry) { open.emplace_back(window(entry).id, entry); });
    close_in_order(open, stamp_at_end(), Sequence::kEnd, 0);
    if (stamp.is_end()) closed_.clear();
  }
  finish_batch();
  // The windows that stay open began by another clock, and so hold nothing back in this one.
  openings_.clear();
  held_since_ = kForever;
  input_holds_.enter_epoch(stamp.epoch);
}

}  // namespace tq
