// `dns_name`: the name that a client last resolved to an address. Its state is by client, since one answer names many
// addresses.
#include <map>

#include "connections/connection.h"
#include "functions/lift.h"
#include "protocols/application/dns.h"
#include "types/tracker.h"

namespace tq {
namespace {

// Its arguments are the packet, the client, the server, and of a DNS response the message and its question's name.
class DnsNameTracker final : public Tracker {
 public:
  explicit DnsNameTracker(const TrackerSetup& setup) : heap_(setup.heap), output_(setup.output) {}

  size_t state_size() const override { return sizeof(State); }

  int64_t add(void* memory, const TrackerInput& input) override {
    State& state = *static_cast<State*>(memory);
    const Row row = input.row;
    if (state.names && !input.args[kServer].nulls[row]) {
      // A client's packets come in runs to one server.
      const Addr server = input.args[kServer].as<Addr>()[row];
      if (server != std::exchange(state.last_server, server)) state.last = find(*state.names, server);
      if (state.last && input.clock < state.last->forget_at) output_.set(0, row, output_.arena->copy(state.last->name));
    }
    if (!input.args[kName].nulls[row])
      note_answers(state, input.args[kMessage].as<Bytes>()[row], input.args[kName].as<Bytes>()[row], input);
    return state.names ? state.forget_at : kEmpty;
  }

  void end(void* memory) override {
    if (Names* names = static_cast<State*>(memory)->names)
      std::pmr::polymorphic_allocator<>(&heap_).delete_object(names);
  }

 private:
  enum Argument : uint8_t { kServer = 2, kMessage, kName };
  static constexpr size_t kMostAddresses = 1 << 16;

  struct Resolved {
    std::pmr::string name;
    int64_t forget_at;
    uint64_t number;  // of the packet
  };
  using Names = std::pmr::map<std::pair<uint64_t, uint64_t>, Resolved>;
  struct State {
    Names* names;
    int64_t forget_at;
    Addr last_server;
    const Resolved* last;
  };

  static const Resolved* find(const Names& names, Addr address) {
    const auto found = names.find({address.lo, address.hi});
    return found == names.end() ? nullptr : &found->second;
  }

  // Only the answers count: the addresses in other sections are those of name servers.
  void note_answers(State& state, Bytes message, Bytes name, const TrackerInput& input) {
    visit_dns_records(message, DnsSections::Answers, [&](const DnsRecord& record) {
      const Bytes data = record.data;
      if (record.type == 1 && data.size == 4) note(state, Addr::v4(load_be32(data.data)), name, input);
      if (record.type == 28 && data.size == 16) note(state, Addr::v6(data.data), name, input);
    });
  }

  void note(State& state, Addr address, Bytes name, const TrackerInput& input) {
    if (!state.names) state.names = std::pmr::polymorphic_allocator<>(&heap_).new_object<Names>();
    if (state.names->size() >= kMostAddresses) forget_older_half(*state.names);
    state.forget_at = saturated_add(input.clock, kLongMemory);
    state.names->insert_or_assign({address.lo, address.hi}, Resolved{std::pmr::string(name.text(), &heap_),
                                                                     state.forget_at, input.packet().number});
    state.last = find(*state.names, state.last_server);
  }

  static void forget_older_half(Names& names) {
    std::vector<uint64_t> numbers;
    for (const auto& [address, resolved] : names) numbers.push_back(resolved.number);
    const auto middle = numbers.begin() + std::ssize(numbers) / 2;
    std::ranges::nth_element(numbers, middle);
    std::erase_if(names, [&](const auto& entry) { return entry.second.number <= *middle; });
  }

  Heap& heap_;
  TrackerOutput& output_;
};

const bool kDnsNamesRegistered = register_tracker({
    .name = "_dns_names",
    .outputs = {{"_dns_name", kString}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<DnsNameTracker>(setup); },
    .key_tells_hosts = false,
    .entry = "client's names",
    .lifetime = kLongMemory,
});

}  // namespace
}  // namespace tq
