#include "optimizer/explain.h"

#include <fmt/core.h>

#include <map>

#include "base/saturate.h"
#include "optimizer/describe.h"
#include "optimizer/memory_bounds.h"
#include "types/escape.h"
#include "types/text.h"

namespace tq {
namespace {

std::string size_text(double bytes) {
  static constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit && bytes < 10 ? 1 : 0, kUnits[unit]);
}
std::string size_text(size_t bytes) { return size_text(static_cast<double>(bytes)); }

std::string count_text(double count) {
  std::string digits = fmt::format("{:.0f}", count);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, ",");
  return digits;
}

std::string json_text(std::string_view text) {
  std::string out;
  append_json_string(text, out);
  return out;
}

std::string join_texts(const std::vector<std::string>& texts, std::string_view separator) {
  std::string joined;
  for (const std::string& text : texts) joined += (&text == texts.data() ? "" : std::string(separator)) + text;
  return joined;
}

std::string bound_text(const MemoryBound& bound) {
  const std::string each =
      fmt::format("{} for each {}{}", size_text(bound.entry_bytes), bound.entry,
                  bound.value_bytes ? ", and " + size_text(bound.value_bytes) + " for each distinct value" : "");
  if (bound.kind == MemoryBound::Kind::ByData) return "depends on the data: " + each;
  return fmt::format("{}: {} at most, {}",
                     bound.kind == MemoryBound::Kind::Fixed ? "fixed" : "bounded by its key's type",
                     size_text(bound.most_entries * static_cast<double>(bound.entry_bytes)), each);
}

// One operator, with all that is known of it.
struct Line {
  const Node* node;
  std::vector<std::string> inputs;  // their numbers
  std::string text;
  MemoryBound bound;
  const NodeProfile* estimated = nullptr;
  const NodeProfile* measured = nullptr;

  std::vector<std::string> details() const {
    std::vector<std::string> lines;
    if (bound.kind != MemoryBound::Kind::None) lines.push_back("memory " + bound_text(bound));
    for (const auto& [word, profile] : {std::pair("estimated", estimated), std::pair("measured", measured)}) {
      if (!profile) continue;
      lines.push_back(fmt::format(
          "{}: {} in, {:.3f} s{}", word,
          profile->rows == 1 ? "1 row" : count_text(static_cast<double>(profile->rows)) + " rows", profile->seconds,
          bound.kind == MemoryBound::Kind::None ? "" : ", " + size_text(profile->peak_memory)));
    }
    return lines;
  }
};

class Explainer {
 public:
  Explainer(const Graph& graph, const Explanation& facts) : graph_(graph), facts_(facts) {
    const auto demands = demand_of(graph);
    std::unordered_map<const Node*, size_t> numbers;
    for (const auto& node : graph.nodes) {
      const auto find = [&](const Profile& profile) {
        return !node->inputs.empty() && profile.contains(node.get()) ? &profile.at(node.get()) : nullptr;
      };
      Line& line = lines_.emplace_back(
          Line{node.get(), {}, describe_operator(*node, graph), memory_bound_of(*node, demands.at(node.get()))});
      numbers[node.get()] = lines_.size();
      for (const Port& port : node->inputs) line.inputs.push_back(std::to_string(numbers[port.node]));
      if (facts.estimate) line.estimated = find(facts.estimate->profile);
      if (facts.measured) line.measured = find(facts.measured->profile);
      state_ += line.estimated ? line.estimated->peak_memory : 0;
    }
  }

  std::string text() const {
    std::string out;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const Line& line = lines_[i];
      const bool follows = line.inputs.empty() || line.inputs == std::vector{std::to_string(i)};
      out += fmt::format("{:3}  {}{}\n", i + 1, follows ? "" : "(from " + join_texts(line.inputs, " and ") + ") ",
                         escaped(line.text));
      for (const std::string& detail : line.details()) out += "       " + detail + '\n';
    }
    for (const std::string& sentence : summary()) out += '\n' + escaped(sentence);
    return out.ends_with('\n') ? out : out + '\n';
  }

  std::string dot() const {
    const auto label = [](const std::string& text) {
      std::string out;
      for (const char c : escaped(text))
        out += c == '"' || c == '\\' ? std::string{'\\', c} : c == '&' ? "&amp;" : std::string{c};
      return out + "\\l";
    };
    std::string out = "digraph plan {\n  node [shape=box];\n";
    for (size_t i = 0; i < lines_.size(); ++i) {
      out += fmt::format("  n{} [label=\"{}", i + 1, label(lines_[i].text));
      for (const std::string& detail : lines_[i].details()) out += label(detail);
      out += "\"];\n";
      for (const std::string& input : lines_[i].inputs) out += fmt::format("  n{} -> n{};\n", input, i + 1);
    }
    out += "  label=\"";
    for (const std::string& sentence : summary()) out += label(sentence);
    return out + "\";\n}\n";
  }

  std::string json() const {
    std::vector<std::string> operators;
    for (const Line& line : lines_) operators.push_back(json_of(line, operators.size() + 1));
    std::string out = fmt::format("{{\"operators\": [\n  {}\n ],\n \"memory_limit\": {}",
                                  join_texts(operators, ",\n  "), facts_.memory_limit);
    if (facts_.estimate) {
      out += fmt::format(
          ",\n \"estimate\": {{\"packets\": {:.0f}, \"packets_per_second\": {:.0f}, \"peak_memory\": {}, \"fits\": {}",
          facts_.estimate->packets, facts_.estimate->packets_per_second, facts_.own_memory + state_, fits());
      if (!fits())
        out += fmt::format(", \"blame\": {}, \"remedy\": {}", json_text(largest().node->label),
                           json_text(largest().bound.remedy));
      out += '}';
    }
    if (const auto& run = facts_.measured) {
      out += fmt::format(
          ",\n \"measured\": {{\"packets\": {:.0f}, \"seconds\": {:.6f}, \"peak_memory\": {}, \"spilled_bytes\": {}}}",
          run->packets, run->seconds, run->peak_memory, run->spilled_bytes);
    }
    return out + "}\n";
  }

 private:
  static std::string json_of(const Line& line, size_t number) {
    static constexpr const char* kKinds[] = {"none", "fixed", "key", "data"};
    const MemoryBound& bound = line.bound;
    std::string out = fmt::format(R"({{"id": {}, "inputs": [{}], "operator": {}, "place": {}, "memory": "{}")", number,
                                  join_texts(line.inputs, ", "), json_text(line.text), json_text(line.node->label),
                                  kKinds[static_cast<size_t>(bound.kind)]);
    if (bound.kind != MemoryBound::Kind::None)
      out += fmt::format(R"(, "entry": "{}", "entry_bytes": {})", bound.entry, bound.entry_bytes);
    if (bound.value_bytes) out += fmt::format(R"(, "value_bytes": {})", bound.value_bytes);
    if (bound.most_entries > 0) out += fmt::format(R"(, "most_entries": {:.0f})", bound.most_entries);
    for (const auto& [word, profile] : {std::pair("estimated", line.estimated), std::pair("measured", line.measured)}) {
      if (!profile) continue;
      out += fmt::format(R"(, "{}": {{"rows": {}, "seconds": {:.6f}, "peak_memory": {}}})", word, profile->rows,
                         profile->seconds, profile->peak_memory);
    }
    return out + '}';
  }

  // Operators start to overflow before the budget is spent, to leave room for doing so.
  bool fits() const { return state_ <= facts_.budget / 4 * 3; }
  const Line& largest() const {
    return *std::ranges::max_element(lines_, {},
                                     [](const Line& line) { return line.estimated ? line.estimated->peak_memory : 0; });
  }

  // The numbers of the results that each operator leads to.
  std::unordered_map<const Node*, std::set<size_t>> users() const {
    std::unordered_map<const Node*, std::set<size_t>> users;
    for (size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node& node = *graph_.nodes[i];
      std::set<size_t>& own = users[&node];
      if (const auto* result = node.as<ResultSpec>()) own.insert(result->index);
      for (const Port& port : node.inputs) users[port.node].insert(own.begin(), own.end());
    }
    return users;
  }

  std::string names_of(const std::set<size_t>& results) const {
    constexpr size_t kMostNames = 4;
    std::vector<std::string> names;
    for (const size_t index : results) {
      if (names.size() < kMostNames) names.push_back('`' + graph_.outline.results[index].name + '`');
    }
    const size_t more = results.size() - names.size();
    return join_texts(names, ", ") + (more ? fmt::format(" and {} more", more) : "");
  }

  std::string number_of(const Node* node) const {
    return std::to_string(std::ranges::find(lines_, node, &Line::node) - lines_.begin() + 1);
  }

  // A sentence for each set of results that have operators with state in common.
  std::vector<std::string> sharing_texts() const {
    const auto all = users();
    std::map<std::set<size_t>, std::vector<std::string>> shared;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const std::set<size_t>& own = all.at(lines_[i].node);
      if (own.size() > 1 && lines_[i].bound.kind != MemoryBound::Kind::None)
        shared[own].push_back(std::to_string(i + 1));
    }
    std::vector<std::string> texts;
    texts.reserve(shared.size());
    for (const auto& [results, numbers] : shared)
      texts.push_back(fmt::format("The results {} share {}.", names_of(results), join_texts(numbers, ", ")));
    return texts;
  }

  std::string division_text(const Division& division) const {
    std::vector<std::string> numbers;
    for (const Node* node : division.members) numbers.push_back(number_of(node));
    const Exprs& keys = division.keys;
    const auto is_by = [&](const char* function) { return keys.size() == 1 && keys[0]->is_call(function); };
    return fmt::format("Threads can divide {} by {}.", join_texts(numbers, ", "),
                       keys.empty()      ? "window"
                       : is_by("_hosts") ? "pair of hosts"
                       : is_by("_flow")  ? "flow"
                                         : describe_values(keys));
  }

  std::vector<std::string> summary() const {
    std::vector<std::string> out;
    const Input& input = graph_.outline.input;
    const auto time = [](int64_t value) { return to_text(Value::of(type_of(Kind::Time), value)); };
    if (input.from != kLongAgo || input.to != kForever) {
      out.push_back(fmt::format("An index skips all but the packets{}{}.",
                                input.from == kLongAgo ? "" : " from " + time(input.from),
                                input.to == kForever ? "" : " before " + time(input.to)));
    }
    if (input.search)
      out.push_back("An index skips the stretches that cannot match, by " + input.search->subjects + '.');
    if (!input.search_obstacle.empty())
      out.push_back("An index cannot skip by address or port, as " + input.search_obstacle + " needs every packet.");
    if (input.snap_length)
      out.push_back(fmt::format("A live capture keeps {} bytes of each packet.", *input.snap_length));
    std::ranges::copy(sharing_texts(), std::back_inserter(out));
    for (const Division& division : graph_.divisions) out.push_back(division_text(division));
    if (facts_.filters_in_kernel) out.push_back("On Ethernet, the kernel passes only: " + input.kernel_filter);
    out.push_back(facts_.splitting);
    if (const auto& estimate = facts_.estimate) {
      out.push_back(
          fmt::format("Estimated from the first {} of about {} packets: {} of memory, and {} packets a second.",
                      count_text(estimate->sampled_packets), count_text(estimate->packets),
                      size_text(facts_.own_memory + state_), count_text(estimate->packets_per_second)));
      out.push_back(
          fmt::format("It {} in --memory {}.", fits() ? "fits" : "does not fit", size_text(facts_.memory_limit)));
    }
    if (facts_.estimate && !fits()) {
      const Line& line = largest();
      const size_t enough = (state_ / 3 * 4 + facts_.memory_limit - facts_.budget) / 16 * 17;
      out.push_back(fmt::format("The largest is {}, for {}, with {}; it would {}.", line.node->label,
                                names_of(users().at(line.node)), size_text(line.estimated->peak_memory),
                                line.bound.spills ? "spill to disk, and be slower" : "fail"));
      out.push_back(fmt::format("Give --memory {}MiB, or {}.", (enough >> 20) + 1, line.bound.remedy));
    }
    if (const auto& run = facts_.measured) {
      out.push_back(fmt::format("Measured: {} packets in {:.3f} s, {} of memory, {} spilled.", count_text(run->packets),
                                run->seconds, size_text(run->peak_memory), size_text(run->spilled_bytes)));
    }
    return out;
  }

  const Graph& graph_;
  const Explanation& facts_;
  std::vector<Line> lines_;
  size_t state_ = 0;
};

}  // namespace

std::string explain(const Graph& graph, const Explanation& explanation, ExplainFormat format) {
  const Explainer explainer(graph, explanation);
  return format == ExplainFormat::Text  ? explainer.text()
         : format == ExplainFormat::Dot ? explainer.dot()
                                        : explainer.json();
}

}  // namespace tq
