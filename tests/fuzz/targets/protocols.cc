// The protocol decoders, alone and after the operators that replace packets.
//
// The input is a byte that chooses the rewriters, a byte that chooses a protocol, and packets separated by `|PKT`. Each
// starts with its link type in two bytes, a step of time, and how much longer it was on the wire. Every field is read
// of the chosen protocol, and of each one that some packet has.
#include <map>

#include "engine/compiled.h"
#include "executor/execute.h"
#include "plan/evaluator.h"
#include "protocols/decode/digester.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

// Decoders with vector instructions take eight packets of one link type at a time.
constexpr size_t kPacketsInVector = 8;

class PacketsTwoWays {
 public:
  explicit PacketsTwoWays(std::string_view input) {
    std::vector<std::string_view> records = split(input, "|PKT");
    records.resize(std::clamp<size_t>(records.size(), 1, kBatchCapacity - kPacketsInVector));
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
  void run_apart(const Query* query, const std::vector<Sink*>& sinks) {
    std::vector<Packet> packets = packets_;
    run(query, sinks, {{.packets = packets}});
  }

  // The packets lie in one block, with other bytes between them, and are only listed if they can be.
  void run_together(const Query* query, const std::vector<Sink*>& sinks) {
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

  // With no query, the one sink gets the packets as a query's first expressions would.
  void run(const Query* query, const std::vector<Sink*>& sinks, const std::vector<Chunk>& chunks) {
    if (!query) {
      for (const Chunk& chunk : chunks) {
        Digester digester;
        const Digest digest = digester.digest(chunk.packets, chunk.list, true);
        const Column column{type_of(Kind::Packet), chunk.packets.data(), kNoNulls, &digest};
        sinks[0]->write({&column, 1}, first_rows(chunk.packets.size()));
      }
      return;
    }
    Budget budget(64 << 20);
    Chunks source(chunks);
    execute(*query->compiled().graph, source, sinks, {}, budget, report_);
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

void require_same_results(PacketsTwoWays& packets, const Query& query) {
  Results apart(query);
  Results together(query);
  packets.run_apart(&query, apart.sinks());
  packets.run_together(&query, together.sinks());
  require(apart.finish() == together.finish(), "both ways give the same results");
}

// The names of the fields, in groups: the short ones, then those of each protocol after its own name.
std::vector<std::vector<std::string>> list_all_fields() {
  std::map<std::string, std::vector<std::string>> by_protocol = {{"", {"frame"}}};
  const auto all = list_fields("");
  std::set<std::string> protocols;
  for (const HelpEntry& field : all) {
    if (const size_t dot = field.name.find('.'); dot != std::string::npos) protocols.insert(field.name.substr(0, dot));
  }
  for (const HelpEntry& field : all) {
    const std::string protocol = field.name.substr(0, field.name.find('.'));
    if (protocol == "AtmTrace" || field.name == "frame") continue;
    const bool is_short = protocol == "frame" || !protocols.contains(protocol);
    std::vector<std::string>& group = by_protocol[is_short ? "" : protocol];
    if (group.empty()) group.push_back(protocol);
    if (field.name != group[0]) group.push_back(field.name);
  }
  std::vector<std::vector<std::string>> groups;
  for (auto& [protocol, group] : by_protocol) groups.push_back(std::move(group));
  return groups;
}

// Declared protocols have no code of their own. So libFuzzer is told which fields an input gives, as if they were
// edges.
[[gnu::section("__libfuzzer_extra_counters")]] uint8_t given_fields[4096];

// Reads the fields that need no other packet. It is set up once, which would take a query most of its time.
class FieldReader final : public Sink {
 public:
  FieldReader() {
    const auto groups = list_all_fields();
    std::string text = "messages | select true";
    for (const auto& group : groups) {
      for (const std::string& name : group) text += ", " + name;
    }
    graph_ = compile_text(text, {.optimizes = false}).compiled().graph;
    const Expr packet = make_evaluator();
    auto value = graph_->nodes.back()->input().args.begin();
    for (const auto& group : groups) {
      groups_.emplace_back();
      for (const std::string& name : group) {
        groups_.back().push_back({name, evaluator_->compile(*++value)});
        if (columns_of(*value) != ExprSet{packet}) tracked_fields += ", " + name;
      }
    }
  }

  // The first column is of packets.
  void write(std::span<const Column> columns, Rows rows) override {
    const Selection all = evaluator_->begin(columns.first(1), rows);
    size_t number = 0;
    for (size_t i = 0; i < groups_.size(); number += groups_[i++].size()) {
      const Column is_present = evaluator_->evaluate(groups_[i][0].step, all);
      const bool has_any = std::ranges::any_of(rows, [&](Row row) { return is_present.as<bool>()[row]; });
      if (i == 0 ? !reads_short_fields : !has_any && i != chosen % groups_.size()) continue;
      for (size_t j = 0; j < groups_[i].size(); ++j) {
        const Column column = evaluator_->evaluate(groups_[i][j].step, all);
        std::string& own = cells[groups_[i][j].name];
        for (const Row row : rows) {
          if (column.nulls[row] || (column.type->kind == Kind::Bool && !column.as<bool>()[row])) continue;
          given_fields[(number + j) % std::size(given_fields)] = 1;
          append_cell(column, row, own);
        }
      }
    }
  }

  std::string tracked_fields = "true";  // the others
  size_t chosen = 0;                    // a protocol that is read even where no packet has it
  bool reads_short_fields = true;       // they cost much, as `info` asks every protocol
  std::map<std::string_view, std::string> cells;

 private:
  struct Field {
    std::string name;
    Evaluator::Step* step;
  };

  // Returns the column of packets. What trackers would give is null.
  Expr make_evaluator() {
    const auto parses = [](const auto& node) {
      return node->template is<TrackSpec>() && node->template as<TrackSpec>()->kind->name == "messages";
    };
    const Expr packet = (*std::ranges::find_if(graph_->nodes, parses))->outputs[0];
    evaluator_.emplace(Exprs{packet}, report_);
    for (const auto& node : graph_->nodes) {
      for (const Expr column : node->added_columns()) evaluator_->define(column, graph_->exprs.null(column->type));
    }
    return packet;
  }

  std::shared_ptr<Graph> graph_;
  Report report_;
  std::optional<Evaluator> evaluator_;
  std::vector<std::vector<Field>> groups_;
};

constexpr const char* kRewriters[] = {"packets",           "decap",
                                      "reassemble",        "defrag | decap | reassemble",
                                      "messages",          "tag_fragments | message_heads",
                                      "anonymize \"key\"", "dedup | truncate headers"};

// Its result is the packets, or else these columns.
const Query& rewriting(size_t rewriter, const std::string& columns = "") {
  static std::map<std::pair<size_t, bool>, Query> compiled;
  const std::pair key(rewriter, columns.empty());
  if (!compiled.contains(key)) {
    try {
      const std::string text = kRewriters[rewriter] + (columns.empty() ? "" : " | select " + columns);
      compiled.emplace(key, compile_text(text, {.keeps_packets = columns.empty()}));
    } catch (const UsageError& error) {
      require(false, error.what());
    }
  }
  return compiled.at(key);
}

void decode_packets(std::string_view input) {
  static FieldReader reader;
  const bool reads_tracked_fields = is_one_in(32, input);
  reader.reads_short_fields = is_one_in(8, input);
  const size_t rewriter = take_byte(input) % std::size(kRewriters);
  reader.chosen = take_byte(input);
  PacketsTwoWays packets(input);
  reader.cells.clear();
  const Query* query = rewriter ? &rewriting(rewriter) : nullptr;
  packets.run_apart(query, {&reader});
  auto cells_apart = std::exchange(reader.cells, {});
  if (!reader.reads_short_fields) return;
  packets.run_together(query, {&reader});
  const auto cells_together = std::exchange(reader.cells, {});
  for (const auto& [name, cells] : cells_together) {
    if (cells != cells_apart[name]) require(false, ("both ways give the same " + std::string(name)).c_str());
  }
  require(cells_together == cells_apart, "both ways give the same protocols");
  if (reads_tracked_fields) require_same_results(packets, rewriting(rewriter, reader.tracked_fields));
}

// The input is packets, as above.
void find_files(std::string_view input) {
  static const Query query = compile_text(R"(
out files = messages(file_piece) | select conn.uid, file.uid, file.name, file.type, file.size, file.missing, file.problem,
                                          file.piece, file.md5, request.http.host
out summaries = zeek_conns | select conn.uid, service, inner_service, login, conn_state, history, orig_bytes, missed_bytes)");
  PacketsTwoWays packets(input);
  require_same_results(packets, query);
}

const bool has_protocol_targets = add_target("protocols", decode_packets) && add_target("files", find_files);

}  // namespace
}  // namespace tq::fuzz
