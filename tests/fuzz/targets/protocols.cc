// The protocol decoders, alone and after defrag, decap and reassemble.
//
// The input is a byte that chooses the rewriters, a byte that chooses a protocol, and packets separated by `|PKT`. Each
// starts with its link type in two bytes, a step of time, and how much longer it was on the wire. Every field is read
// of the chosen protocol, and of each one that some packet has.
#include <map>

#include "engine/compiled.h"
#include "executor/execute.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

// Each packet has an allocation of its own, which ends with the slack that decoders may load but must not use.
class LoosePackets final : public Source {
 public:
  explicit LoosePackets(std::string_view input) {
    const std::vector<std::string_view> records = split(input, "|PKT");
    origins_.reserve(records.size());
    int64_t time = 1000 * kSecond;
    for (std::string_view record : records) {
      const uint32_t high = take_byte(record);
      const uint32_t link_type = (high == 0xff ? kLinkRawRecord : high << 8) | take_byte(record);
      const int64_t step = static_cast<int8_t>(take_byte(record));
      const uint32_t cut = take_byte(record);
      const uint32_t size = record.size();
      std::vector<uint8_t>& data = buffers_.emplace_back(size + kPacketSlack);
      std::ranges::copy(record, data.begin());
      packets_.push_back({.data = data.data(),
                          .caplen = size,
                          .len = cut == 0xff ? size / 2 : size + cut * cut * cut * cut,
                          .ts = time += step * step * step * 1'000'000,
                          .origin = &origins_.emplace_back(Origin{.link_type = link_type}),
                          .number = packets_.size() + 1});
    }
  }

  void fill_slack(uint8_t filler) {
    for (std::vector<uint8_t>& data : buffers_) std::fill(data.end() - kPacketSlack, data.end(), filler);
  }
  void run(const Query& query, const std::vector<Sink*>& sinks) {
    Budget budget(64 << 20);
    execute(*query.compiled().graph, *this, sinks, {}, budget, report_);
  }

  std::unique_ptr<Lane> open_lane() override { return std::make_unique<OneChunk>(packets_); }
  void stop() override {}

 private:
  class OneChunk final : public Lane {
   public:
    explicit OneChunk(std::vector<Packet> packets) : packets_(std::move(packets)) {}
    std::optional<Chunk> next() override {
      if (std::exchange(is_taken_, true)) return {};
      return Chunk{.packets = packets_};
    }

   private:
    std::vector<Packet> packets_;
    bool is_taken_ = false;
  };

  std::vector<Origin> origins_;
  std::vector<std::vector<uint8_t>> buffers_;
  std::vector<Packet> packets_;
  Report report_;
};

// Notes which of its columns were ever true.
struct Presence final : Sink {
  void write(std::span<const Column> columns, Rows rows) override {
    for (size_t i = 0; i < is_present.size(); ++i) {
      for (const Row row : rows) is_present[i] = is_present[i] || columns[i].as<bool>()[row];
    }
  }
  std::vector<bool> is_present;
};

struct FieldLists {
  std::string conditions = "true";
  std::vector<std::string> fields = {""};  // the short ones, then those of each protocol
};

FieldLists list_all_fields() {
  std::map<std::string, std::string> by_protocol;
  FieldLists lists;
  for (const HelpEntry& field : list_fields("")) {
    const std::string protocol = field.name.substr(0, field.name.find('.'));
    if (protocol == "AtmTrace") continue;
    const bool is_short = protocol == "frame" || list_fields(protocol + '.').empty();
    if (field.name != "frame") (is_short ? lists.fields[0] : by_protocol[protocol]) += ", " + field.name;
  }
  lists.fields[0].erase(0, 2);
  for (const auto& [protocol, fields] : by_protocol) {
    lists.conditions += ", " + protocol;
    lists.fields.push_back(fields.substr(2));
  }
  return lists;
}

const Query& selection(size_t choice, const std::string& columns) {
  static constexpr const char* kRewriters[] = {"", "decap | ", "reassemble | ", "defrag | decap | reassemble | "};
  static std::map<std::pair<size_t, const void*>, Query> compiled;
  const std::pair<size_t, const void*> key(choice % std::size(kRewriters), &columns);
  if (!compiled.contains(key)) {
    try {
      compiled.emplace(key, compile_text(kRewriters[key.first] + ("select " + columns)));
    } catch (const UsageError& error) {
      require(false, error.what());
    }
  }
  return compiled.at(key);
}

void decode_packets(std::string_view input) {
  static const FieldLists lists = list_all_fields();
  const uint8_t rewriters = take_byte(input);
  Presence presence;
  presence.is_present.resize(lists.fields.size());
  presence.is_present[take_byte(input) % lists.fields.size()] = true;
  LoosePackets packets(input);
  packets.run(selection(rewriters, lists.conditions), {&presence});

  for (size_t i = 0; i < lists.fields.size(); ++i) {
    if (!presence.is_present[i]) continue;
    const Query& query = selection(rewriters, lists.fields[i]);
    const auto hash_with = [&](uint8_t filler) {
      Results results(query);
      packets.fill_slack(filler);
      packets.run(query, results.sinks());
      return results.finish();
    };
    require(hash_with(0) == hash_with(0x45), "no field depends on the bytes after a packet");
  }
}

const bool has_protocol_target = add_target("protocols", decode_packets);

}  // namespace
}  // namespace tq::fuzz
