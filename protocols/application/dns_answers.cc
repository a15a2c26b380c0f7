// The answer section of a DNS response as text, in the words of Zeek's dns.log.
#include <fmt/format.h>

#include "base/ascii.h"
#include "protocols/application/dns.h"
#include "protocols/declare.h"
#include "types/text.h"

namespace tq {
namespace {

// Empty if Zeek logs nothing of it.
std::string dns_answer_text(const DnsRecord& record, Arena& arena) {
  const uint16_t type = record.type;
  const size_t at = record.data_at;
  Bytes data = record.data;
  const auto name_at = [&](size_t offset) {
    const std::string_view name = read_dns_name(record.message, offset, arena).value_or(Bytes{}).text();
    return name == "<Root>" ? std::string(name) : lower_case(name);
  };
  const auto byte = [&](size_t index) { return data.has(index, 1) ? data[index] : 0; };
  const auto word = [&](size_t index) { return byte(index) << 8 | byte(index + 1); };
  std::string text;
  switch (type) {
    case 1:
    case 28:
      if (data.size != (type == 1 ? 4U : 16U)) return text;
      return to_text(Value::of(kAddr, type == 1 ? Addr::v4(load_be32(data.data)) : Addr::v6(data.data)));
    case 2:
    case 5:
    case 6:
    case 12: return name_at(at);
    case 15: return name_at(at + 2);
    case 33: return name_at(at + 6);
    case 16:
    case 99:
      for (; !data.empty(); data = data.from(data[0] + 1)) {
        text += fmt::format("{}{} {} ", text.empty() ? "" : " ", type == 16 ? "TXT" : "SPF", data[0]);
        text += data.from(1).first(data[0]).text();
      }
      return text;
    case 29: return fmt::format("LOC:  {} {} {}", byte(1), byte(2), byte(3));
    case 35:
      text = fmt::format("NAPTR {} {}", word(0), word(2));
      for (size_t i = 0, next = 4; i < 4 && next < data.size; ++i, next += data[next] + 1) {
        const std::string part = i < 3 ? std::string(data.from(next + 1).first(data[next]).text()) : name_at(at + next);
        if (i < 2 || (!part.empty() && part != "<Root>")) text += " " + part;
      }
      return text;
    case 43: return fmt::format("DS {} {}", byte(2), byte(3));
    case 44: return "SSHFP: " + to_text(Value::of(kBytes, data.from(2)));
    case 46: return fmt::format("RRSIG {} {}", word(0), name_at(at + 18));
    case 47: return fmt::format("NSEC {} {}", name_at(record.name_at), name_at(at));
    case 48: return fmt::format("DNSKEY {}", byte(3));
    case 50: return "NSEC3";
    case 51: return "NSEC3PARAM";
    case 65534: return "BIND9 signing signal";
    case 11:
    case 13:
    case 41:
    case 64:
    case 65:
    case 249:
    case 250:
    case 257: return text;
    default: return fmt::format("<unknown type={}>", type);
  }
}

// Registers `name(message)`: a list with an element for each answer that has a text.
template <class T>
bool define_dns_answers(const char* name, Type element, T (*choose)(std::string_view text, uint32_t ttl, Arena&)) {
  const auto gather = [choose](const Call& call, Bytes message) {
    ListBuilder<T> list(call.arena);
    visit_dns_records(message, DnsSections::Answers, [&](const DnsRecord& record) {
      const std::string text = record.is_cut() ? "" : dns_answer_text(record, call.arena);
      if (!text.empty()) list.add(choose(text, load_be32(record.fixed + 4), call.arena));
    });
    return list.finish();
  };
  return define(name, "", {kBytes}, list_of(element), gather, {.cost = 200});
}

const bool kDnsAnswersDefined[] = {
    define_dns_answers<Bytes>("_dns_answers", kString,
                              [](std::string_view text, uint32_t, Arena& arena) { return arena.copy(text); }),
    define_dns_answers<int64_t>("_dns_answer_ttls", kDuration,
                                [](std::string_view, uint32_t ttl, Arena&) { return ttl * kSecond; }),
};

}  // namespace
}  // namespace tq
