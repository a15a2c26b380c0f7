// Finds a filter, in libpcap's syntax, that passes at least the packets that some query keeps.
//
// The filter judges only plain packets: IPv4 with no options or IPv6 with no extension headers, right after the
// Ethernet header, not fragments, and long enough to hold their transport header. It passes all others, for tq to
// decode. Linux takes an outer VLAN tag off before it filters, so one tag still leaves a packet plain.
#include <fmt/format.h>

#include "optimizer/passes.h"
#include "protocols/decode/layers.h"

namespace tq {
namespace {

// Longer lists and filters are left to tq, since the kernel tries their terms one by one.
constexpr size_t kMostListedValues = 24;
constexpr size_t kLongestKernelFilter = 6000;

// Where the fields of a plain packet are.
struct IpFamily {
  std::string_view name;
  uint8_t layer;
  unsigned proto_at;
  unsigned source_at;
  unsigned address_size;
  unsigned header_size;
  std::string_view is_plain;
};

constexpr IpFamily kIpFamilies[] = {
    {"ip", kHasIpv4, 9, 12, 4, 20,
     "len >= 42 and ip[0] = 0x45 and ip[6:2] & 0x3fff = 0 and ip[2:2] >= 28 and ip[9] != 51 and "
     "(ip[9] != 6 or (len >= 54 and ip[2:2] >= 40))"},
    {"ip6", kHasIpv6, 6, 8, 16, 40,
     "len >= 62 and ip6[0] & 0xf0 = 0x60 and ip6[4:2] >= 8 and "
     "(ip6[6] = 17 or ip6[6] = 58 or (ip6[6] = 6 and len >= 74 and ip6[4:2] >= 20))"}};

// A condition in libpcap's syntax, or one that always has the same value.
struct BpfTest {
  std::string text;
  bool value = false;  // if there is no text
  char junction = 0;   // 'a' or 'o', if the text needs brackets

  static BpfTest always(bool value) { return {"", value}; }
  bool is(bool constant) const { return text.empty() && value == constant; }
  std::string within(char outer) const { return junction && junction != outer ? '(' + text + ')' : text; }
};

BpfTest join_tests(bool is_or, const BpfTest& a, const BpfTest& b) {
  if (a.is(is_or) || b.is(!is_or) || (!a.text.empty() && a.text == b.text)) return a;
  if (b.is(is_or) || a.is(!is_or)) return b;
  const char junction = is_or ? 'o' : 'a';
  return {a.within(junction) + (is_or ? " or " : " and ") + b.within(junction), false, junction};
}
BpfTest operator|(const BpfTest& a, const BpfTest& b) { return join_tests(true, a, b); }
BpfTest operator&(const BpfTest& a, const BpfTest& b) { return join_tests(false, a, b); }
BpfTest operator!(const BpfTest& a) {
  return a.text.empty() ? BpfTest::always(!a.value) : BpfTest{"not (" + a.text + ')'};
}

// Translates conditions for the plain packets of one family.
class BpfTranslator {
 public:
  BpfTranslator(const IpFamily& family, Expr packet) : family_(family), packet_(packet) {}

  // It holds wherever `condition` is true, if `is_wide`; otherwise only there.
  BpfTest translate(Expr condition, bool is_wide) {
    if (++steps_ > kLongestKernelFilter) return BpfTest::always(is_wide);
    if (condition->is_constant()) return BpfTest::always(condition->is_true());
    if (condition->kind == ExprKind::Not) return !translate(condition->args[0], !is_wide);
    if (condition->kind == ExprKind::And || condition->kind == ExprKind::Or) {
      const bool is_or = condition->kind == ExprKind::Or;
      BpfTest all = BpfTest::always(!is_or);
      for (const Expr term : condition->args) all = join_tests(is_or, all, translate(term, is_wide));
      return all;
    }
    if (condition->kind == ExprKind::If) {
      const Exprs& args = condition->args;
      return (translate(args[0], is_wide) & translate(args[1], is_wide)) |
             ((!translate(args[0], !is_wide)) & translate(args[2], is_wide));
    }
    return exact(condition).value_or(BpfTest::always(is_wide));
  }

 private:
  // Some bits of a header, which is there if `is_present`. An address has no mask.
  struct Place {
    BpfTest is_present;
    unsigned at = 0;
    unsigned size = 0;
    uint32_t mask = 0;
    bool is_address = false;
  };

  bool is_of_packet(Expr call) const {
    return call->kind == ExprKind::Call && !call->args.empty() && call->args[0] == packet_;
  }
  std::string load(unsigned at, unsigned size) const {
    return size == 1 ? fmt::format("{}[{}]", family_.name, at) : fmt::format("{}[{}:{}]", family_.name, at, size);
  }
  BpfTest has_proto(uint8_t proto) const { return {fmt::format("{} = {}", load(family_.proto_at, 1), proto)}; }

  std::optional<BpfTest> has_layer(uint64_t layers) const {
    if (layers & kIsFragment) return std::nullopt;
    BpfTest any = BpfTest::always(layers & (family_.layer | kHasProto));
    for (const uint8_t proto : {kProtoTcp, kProtoUdp, kProtoSctp, kProtoUdpLite}) {
      if (layers & transport_flag(proto)) any = any | has_proto(proto);
    }
    return any;
  }

  std::optional<BpfTest> has_header(Expr header) const {
    if (!is_of_packet(header)) return std::nullopt;
    if (header->name == "_icmp_header") return has_proto(kProtoIcmp);
    if (header->name == "_icmpv6_header") return has_proto(kProtoIcmpv6);
    if (header->name == "_arp_header") return BpfTest::always(false);
    return header->type->borrows() && header->overload->layer ? has_layer(header->overload->layer) : std::nullopt;
  }

  std::optional<Place> place_of(Expr value) const {
    if (value->kind == ExprKind::Retype) return place_of(value->args[0]);
    if (value->kind == ExprKind::Call && value->args.size() == 1 && is_of_packet(value->args[0]))
      return place_in_header(has_header(value->args[0]), value->args[0]->overload->layer, value->name);
    if (!is_of_packet(value)) return std::nullopt;
    const BpfTest yes = BpfTest::always(true);
    const std::string& name = value->name;
    if (name == "_proto") return Place{yes, family_.proto_at, 1, 0xff};
    if (name == "_src" || name == "_dst")
      return Place{yes, family_.source_at + (name == "_dst" ? family_.address_size : 0), 0, 0, true};
    if (name == "_sport" || name == "_dport")
      return Place{has_layer(kHasPorts).value_or(yes), family_.header_size + (name == "_dport" ? 2 : 0), 2, 0xffff};
    const size_t dot = name.find('.');
    const uint8_t layer = value->overload->layer;
    return dot == std::string::npos || !layer ? std::nullopt
                                              : place_in_header(has_layer(layer), layer, name.substr(dot + 1));
  }

  // `field` is the name of a WireField, such as `u1@13.6`. A header with no `layer` is that of ICMP.
  std::optional<Place> place_in_header(const std::optional<BpfTest>& is_present, uint8_t layer,
                                       const std::string& field) const {
    if (!is_present) return std::nullopt;
    unsigned width = 0, at = 0, bit = 0;
    const unsigned sure_size = layer == kHasIpv6 ? 40 : layer == kHasIpv4 || layer == kHasTcp ? 20 : 8;
    const char* address = layer == kHasIpv4 ? "ipv4_32@%u" : "ipv6_128@%u";
    if ((layer & kHasIp) && sscanf(field.c_str(), address, &at) == 1)
      return at + family_.address_size <= sure_size || is_present->is(false)
                 ? std::optional(Place{*is_present, at, 0, 0, true})
                 : std::nullopt;
    if (sscanf(field.c_str(), "u%u@%u.%u", &width, &at, &bit) < 2) return std::nullopt;
    const unsigned size = (bit + width + 7) / 8;
    if (width == 0 || size > 2 || at + size > sure_size) return std::nullopt;
    return Place{*is_present, at + (layer & kHasIp ? 0 : family_.header_size), size,
                 ((1U << width) - 1) << (size * 8 - bit - width)};
  }

  BpfTest is_in_net(unsigned at, const Net& net) const {
    const unsigned first_word = 4 - family_.address_size / 4;
    const Addr mask = Addr{~0ULL, ~0ULL}.masked(net.bits);
    const auto word = [](const Addr& address, unsigned i) {
      return static_cast<uint32_t>((i < 2 ? address.hi : address.lo) >> (i % 2 ? 0 : 32));
    };
    BpfTest all = BpfTest::always(true);
    for (unsigned i = first_word; i < 4 && word(mask, i); ++i) {
      const std::string masking = word(mask, i) == UINT32_MAX ? "" : fmt::format(" & {:#x}", word(mask, i));
      all = all & BpfTest{fmt::format("{}{} = {:#x}", load(at + 4 * (i - first_word), 4), masking, word(net.base, i))};
    }
    return all;
  }

  std::optional<BpfTest> compare(const Place& place, std::string_view comparison, Type type, const void* cell) const {
    if (place.is_address) {
      if (comparison != "=" || (type->kind != Kind::Addr && type->kind != Kind::Net)) return std::nullopt;
      const Net net = type->kind == Kind::Net ? tq::load<Net>(cell) : Net{tq::load<Addr>(cell), 128};
      return net.base.is_v4() == (family_.layer == kHasIpv4) ? is_in_net(place.at, net) : BpfTest::always(false);
    }
    if (!type->is_integer() && type->kind != Kind::Enum) return std::nullopt;
    const auto number = tq::load<uint64_t>(cell);
    if (number > 0xffff) return std::nullopt;
    const std::string masking = place.mask == (1U << place.size * 8) - 1 ? "" : fmt::format(" & {:#x}", place.mask);
    return BpfTest{fmt::format("{}{} {} {}", load(place.at, place.size), masking, comparison,
                               number << std::countr_zero(place.mask))};
  }

  std::optional<BpfTest> is_among(const Place& place, const Value& values) const {
    const Type element = values.type()->element;
    if (!element) return compare(place, "=", values.type(), values.cell());
    const auto list = values.as<List>();
    if (list.size > kMostListedValues || list.has_nulls) return std::nullopt;
    BpfTest any;
    for (size_t i = 0; i < list.size; ++i) {
      const auto one = compare(place, "=", element, static_cast<const uint8_t*>(list.data) + i * element->width);
      if (!one) return std::nullopt;
      any = any | *one;
    }
    return any;
  }

  // Nothing if the kernel cannot tell.
  std::optional<BpfTest> exact(Expr condition) const {
    const Exprs& args = condition->args;
    if (condition->kind == ExprKind::IsNull) {
      const std::optional<Place> place = place_of(args[0]);
      const std::optional<BpfTest> is_present = place ? place->is_present : has_header(args[0]);
      return is_present ? std::optional(!*is_present) : std::nullopt;
    }
    if (is_of_packet(condition)) {
      if (condition->name == "has_layers") return has_layer(args[1]->constant.as<uint64_t>());
      // Only an operator gives a packet its messages.
      if (condition->name == "_carries_messages") return BpfTest::always(false);
    }
    if (const std::optional<Place> flag = place_of(condition)) {
      const std::optional<BpfTest> is_set = test_at(*flag, "bool", {condition});
      return is_set ? std::optional(flag->is_present & *is_set) : std::nullopt;
    }
    const std::optional<Place> place = args.empty() ? std::nullopt : place_of(args[0]);
    const auto is_known = [](Expr arg) { return arg->is_constant() && !arg->is_null(); };
    if (!place || condition->kind != ExprKind::Call || !std::all_of(args.begin() + 1, args.end(), is_known))
      return std::nullopt;
    const std::optional<BpfTest> test = test_at(*place, condition->name, args);
    return test ? std::optional(place->is_present & *test) : std::nullopt;
  }

  std::optional<BpfTest> test_at(const Place& place, const std::string& name, const Exprs& args) const {
    const auto against = [&](std::string_view comparison, Expr bound) {
      return compare(place, comparison, bound->type, bound->constant.cell());
    };
    const int64_t zero = 0;
    if (name == "bool" && args.size() == 1) return compare(place, "!=", type_of(Kind::Int), &zero);
    if (name == "_between" && args.size() == 3) {
      const auto low = against(">=", args[1]), high = against("<=", args[2]);
      return low && high ? std::optional(*low & *high) : std::nullopt;
    }
    if (args.size() != 2) return std::nullopt;
    if (name == "in") return is_among(place, args[1]->constant);
    if (name == "==") return against("=", args[1]);
    const bool is_comparison = name == "!=" || name == "<" || name == "<=" || name == ">" || name == ">=";
    return is_comparison ? against(name, args[1]) : std::nullopt;
  }

  const IpFamily& family_;
  Expr packet_;
  size_t steps_ = 0;
};

// It holds for every packet that gets from `node` to an operator that does more than filter.
BpfTest needed_below(Node& node, const Readers& readers, BpfTranslator& translator) {
  if (!node.is<SourceSpec, FilterSpec, ComputeSpec>()) return BpfTest::always(true);
  BpfTest any;
  for (const Reader& reader : readers.at(&node)) any = any | needed_below(*reader.node, readers, translator);
  return node.is<FilterSpec>() ? translator.translate(condition_of(node), true) & any : any;
}

// A packet's number counts the packets before it, needed or not.
bool reads_packet_numbers(const Graph& graph) {
  bool found = false;
  for (const auto& node : graph.nodes) {
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      node->for_each_read(port, [&](Expr read) {
        visit_parts(read, [&](Expr part) { return !(found |= part->is_call("_frame_number")); });
      });
    }
  }
  return found;
}

}  // namespace

void choose_kernel_filter(Graph& graph) {
  Input& input = graph.outline.input;
  if (input.records || !input.rows.empty()) return;
  const Readers readers = readers_of(graph);
  BpfTest unneeded;
  for (const IpFamily& family : kIpFamilies) {
    BpfTranslator translator(family, graph.source->outputs[0]);
    const BpfTest is_plain{fmt::format("{} and {}", family.name, family.is_plain), false, 'a'};
    unneeded = unneeded | (is_plain & !needed_below(*graph.source, readers, translator));
  }
  if (unneeded.text.size() < kLongestKernelFilter && !unneeded.text.empty() && !reads_packet_numbers(graph))
    input.kernel_filter = (!unneeded).text;
}

}  // namespace tq
