#include "protocols/application/dns_over_http.h"

#include <strings.h>

#include "base/crypto.h"
#include "protocols/application/dns.h"
#include "protocols/application/http.h"
#include "protocols/application/made_messages.h"

namespace tq {
namespace {

constexpr size_t kLargestFramedDns = 2 + UINT16_MAX;

const ApplicationProtocol& dns_application() {
  static const ApplicationProtocol& protocol = application_named("dns");
  return protocol;
}

// The value of `dns` in the target of a GET; empty if there is none.
std::string_view dns_parameter_of(std::string_view head) {
  if (!head.starts_with("GET ")) return {};
  const std::string_view target = head.substr(0, head.find_first_of(" \n", 4));
  const size_t at = std::min(target.find("?dns="), target.find("&dns="));
  return at == target.npos ? std::string_view() : target.substr(at + 5, target.find_first_of("&%", at + 5) - at - 5);
}

}  // namespace

void DnsOverHttp::open(Bytes head, std::optional<uint64_t> pair, ParseContext& context) {
  constexpr std::string_view kType = "application/dns-message";
  // Its pair must differ from that of every HTTP request.
  constexpr uint64_t kDnsPair = uint64_t{1} << 60;
  framed_.clear();
  if (!context.wants(dns_application())) return;
  pair_ = pair ? std::optional(*pair | kDnsPair) : std::nullopt;
  if (const std::string_view encoded = dns_parameter_of(head.text()); !encoded.empty()) {
    const std::string query = from_base64(encoded).value_or("");
    if (!is_well_formed_dns(Bytes::of(query), query.size())) return;
    framed_.assign(2, 0).append(query);
    return close(true, context);
  }
  const std::string_view type = http_field(head, "content-type").value_or(Bytes{}).text();
  if (type.size() >= kType.size() && strncasecmp(type.data(), kType.data(), kType.size()) == 0) framed_.assign(2, 0);
}

void DnsOverHttp::add(Bytes bytes) {
  if (!framed_.empty() && framed_.size() <= kLargestFramedDns) framed_ += bytes.text();
}

void DnsOverHttp::close(bool is_whole, ParseContext& context) {
  if (framed_.size() <= 2) return framed_.clear();
  const ReadingAs dns(dns_application(), context);
  store(framed_.data(), __builtin_bswap16(static_cast<uint16_t>(framed_.size() - 2)));
  const Bytes framed = Bytes::of(framed_);
  if (is_whole && framed.size <= kLargestFramedDns && is_well_formed_dns(framed.from(2), framed.size - 2)) {
    const Message::Role role = framed[4] & 0x80 ? Message::Role::Response : Message::Role::Request;
    context.add({.bytes = framed, .role = role, .pair = pair_, .tag = kInnerDns});
  } else {
    context.give_up();
  }
  framed_.clear();
  framed_.shrink_to_fit();
}

}  // namespace tq
