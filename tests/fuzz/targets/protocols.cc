// The protocol decoders, alone and after the operators that replace packets.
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

// Decoders with vector instructions take eight packets of one link type at a time.
constexpr size_t kPacketsInVector = 8;

class PacketsTwoWays {
 public:
  explicit PacketsTwoWays(std::string_view input) {
    std::vector<std::string_view> records = split(input, "|PKT");
    if (records.empty()) records.emplace_back();
    for (size_t i = 0; records.size() % kPacketsInVector; ++i) records.push_back(records[i]);
    int64_t time = 1000 * kSecond;
    for (std::string_view record : records) {
      const uint32_t high = take_byte(record);
      const uint32_t link_type = (high == 0xff ? kLinkRawRecord : high << 8) | take_byte(record);
      const int64_t step = static_cast<int8_t>(take_byte(record));
      const uint32_t cut = take_byte(record);
      time += step * step * step * 1'000'000;
      add(record, cut == 0xff ? record.size() / 2 : record.size() + cut * cut * cut * cut, time, link_type);
    }
    add({}, 0, time, kLinkRawRecord + 0x100);
    together_.append(kPacketSlack, kFiller);
    caplens_.resize(caplens_.size() + FrameList::kSlack);
    lengths_.resize(caplens_.size());
    starts_.resize(caplens_.size());
    times_.resize(caplens_.size());
  }

  // Each packet has an allocation of its own, which ends with the slack that decoders may load but must not use. The
  // last packet's link type is like no other, so all are decoded one by one.
  void run_apart(const Query& query, const std::vector<Sink*>& sinks) {
    std::vector<Packet> packets = packets_;
    run(query, sinks, {{.packets = packets}});
  }

  // The packets lie in one block, with other bytes between them, and are only listed if they can be.
  void run_together(const Query& query, const std::vector<Sink*>& sinks) {
    const FrameList list{packets_.size() - 1, Bytes::of(together_).data, packets_[0].origin, 1,
                         starts_.data(),      caplens_.data(),           lengths_.data(),    times_.data()};
    const bool is_listed = origins_.size() == 2;
    std::vector<Packet> packets = packets_;
    for (size_t i = 0; i < list.count; ++i)
      is_listed ? void(packets[i] = {}) : void(packets[i].data = list.base + starts_[i]);
    run(query, sinks,
        {{.packets = std::span(packets).first(list.count), .list = is_listed ? &list : nullptr},
         {.sequence = 1, .packets = std::span(packets).last(1)}});
  }

 private:
  static constexpr char kFiller = 0x45;

  struct Chunks final : Source, Lane {
    explicit Chunks(std::span<const Chunk> chunks) : rest(chunks) {}
    std::unique_ptr<Lane> open_lane() override { return std::make_unique<Chunks>(rest); }
    void stop() override {}
    std::optional<Chunk> next() override {
      if (rest.empty()) return {};
      return std::exchange(rest, rest.subspan(1))[0];
    }
    std::span<const Chunk> rest;
  };

  void add(std::string_view bytes, uint32_t length, int64_t time, uint32_t link_type) {
    std::vector<uint8_t>& own = apart_.emplace_back(bytes.size() + kPacketSlack);
    std::ranges::copy(bytes, own.begin());
    const Origin& origin = origins_.try_emplace(link_type, Origin{.link_type = link_type}).first->second;
    packets_.push_back({own.data(), static_cast<uint32_t>(bytes.size()), length, time, &origin, packets_.size() + 1});
    starts_.push_back(static_cast<int32_t>(together_.size()));
    caplens_.push_back(bytes.size());
    lengths_.push_back(length);
    times_.push_back(time);
    together_.append(bytes).append(16, kFiller);
  }

  void run(const Query& query, const std::vector<Sink*>& sinks, const std::vector<Chunk>& chunks) {
    Budget budget(64 << 20);
    Chunks source(chunks);
    execute(*query.compiled().graph, source, sinks, {}, budget, report_);
  }

  std::map<uint32_t, Origin> origins_;
  std::vector<Packet> packets_;
  std::vector<std::vector<uint8_t>> apart_;
  std::string together_;
  std::vector<int32_t> starts_;
  std::vector<uint32_t> caplens_;
  std::vector<int64_t> lengths_;
  std::vector<int64_t> times_;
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
  const auto all = list_fields("");
  for (const HelpEntry& field : all) {
    const std::string protocol = field.name.substr(0, field.name.find('.'));
    if (protocol == "AtmTrace") continue;
    const auto is_its_own = [start = protocol + '.'](const HelpEntry& each) { return each.name.starts_with(start); };
    const bool is_short = protocol == "frame" || std::ranges::none_of(all, is_its_own);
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
  static constexpr const char* kRewriters[] = {"",
                                               "decap | ",
                                               "reassemble | ",
                                               "defrag | decap | reassemble | ",
                                               "messages | ",
                                               "tag_fragments | message_heads | ",
                                               "anonymize \"key\" | ",
                                               "dedup | truncate headers | "};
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
  PacketsTwoWays packets(input);
  packets.run_apart(selection(rewriters, lists.conditions), {&presence});

  for (size_t i = 0; i < lists.fields.size(); ++i) {
    if (!presence.is_present[i]) continue;
    const Query& query = selection(rewriters, lists.fields[i]);
    Results apart(query);
    Results together(query);
    packets.run_apart(query, apart.sinks());
    packets.run_together(query, together.sinks());
    if (apart.finish() != together.finish()) require(false, ("both ways give the same " + lists.fields[i]).c_str());
  }
}

// The input is packets, as above.
void find_files(std::string_view input) {
  static const Query query = compile_text(R"(
out files = messages(file_piece) | select conn.uid, file.uid, file.name, file.type, file.size, file.missing, file.problem,
                                          file.piece, file.md5, request.http.host
out summaries = zeek_conns | select conn.uid, service, inner_service, login, conn_state, history, orig_bytes, missed_bytes)");
  PacketsTwoWays packets(input);
  Results apart(query);
  Results together(query);
  packets.run_apart(query, apart.sinks());
  packets.run_together(query, together.sinks());
  require(apart.finish() == together.finish(), "both ways give the same files and connections");
}

const bool has_protocol_targets = add_target("protocols", decode_packets) && add_target("files", find_files);

}  // namespace
}  // namespace tq::fuzz
