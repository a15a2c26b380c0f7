// SSH (RFC 4253), up to where it is encrypted: the banners and the key exchange.
#include <fmt/format.h>

#include "base/crypto.h"
#include "protocols/application/messages.h"
#include "protocols/application/parser.h"
#include "protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kLargestSshPacket = 35000;
constexpr size_t kLongestBanner = 255;
constexpr uint8_t kKexInit = 20;
constexpr uint8_t kNewKeys = 21;
constexpr size_t kSshListCount = 8;  // that a KEXINIT offers, less the languages

bool starts_ssh_banner(std::string_view text) { return text.starts_with("SSH-1.") || text.starts_with("SSH-2."); }

// The size of the packet in the clear that starts these bytes; 0 if none does.
size_t ssh_packet_size(Bytes bytes) {
  if (!bytes.has(0, 6)) return 0;
  const size_t size = size_t{4} + load_be32(bytes.data);
  const bool is_of_transport = bytes[5] >= 1 && bytes[5] <= 49;
  return size <= kLargestSshPacket && size % 8 == 0 && bytes[4] >= 4 && size_t{6} + bytes[4] <= size && is_of_transport
             ? size
             : 0;
}

// Nothing unless all of it is there.
std::optional<Bytes> take_ssh_string(Bytes& bytes) {
  if (!bytes.has(0, 4) || !bytes.has(4, load_be32(bytes.data))) return std::nullopt;
  const Bytes value = bytes.from(4).first(load_be32(bytes.data));
  bytes = bytes.from(4 + value.size);
  return value;
}

// One of the lists of a KEXINIT.
std::optional<Bytes> ssh_list(Bytes message, size_t index) {
  Bytes rest = message.from(1 + 16);
  std::optional<Bytes> list = take_ssh_string(rest);
  while (list && index-- > 0) list = take_ssh_string(rest);
  return list;
}

// The client's first that the server has too.
std::string_view first_in_common(std::string_view clients, std::string_view servers) {
  const auto take_name = [](std::string_view& list) {
    const std::string_view name = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), name.size() + 1));
    return name;
  };
  // Sorted, since each list may have thousands of names.
  std::vector<std::string_view> known;
  while (!servers.empty()) known.push_back(take_name(servers));
  std::ranges::sort(known);
  while (!clients.empty()) {
    if (const std::string_view name = take_name(clients); std::ranges::binary_search(known, name)) return name;
  }
  return {};
}

class SshParser final : public MessageParser {
 public:
  explicit SshParser(Heap& heap) : offers_{std::pmr::string(&heap), std::pmr::string(&heap)}, facts_(&heap) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    Phase& phase = phases_[context.side];
    if (phase == Phase::Encrypted) return {.skip = ParseStep::kToTheEnd};
    if (phase == Phase::Banner && bytes[0] != 0) return read_line(bytes, context);
    phase = Phase::Packets;
    if (!bytes.has(0, 6)) return ParseStep::wait_for(6);
    const size_t size = ssh_packet_size(bytes);
    if (size == 0) return phase = Phase::Encrypted, ParseStep{.skip = ParseStep::kToTheEnd};
    if (size > bytes.size) return ParseStep::wait_for(size);
    if (bytes[5] == kKexInit) note_offer(bytes.first(size).from(5), context);
    if (bytes[5] == kNewKeys) phase = Phase::Encrypted;
    context.add({.bytes = bytes.first(size), .facts = Bytes::of(facts_)});
    return {.used = size};
  }

  void interrupt(Break why, Bytes held, std::optional<Skipped> /*body*/, ParseContext& context) override {
    if (phases_[context.side] != Phase::Encrypted && loses_message(why, held)) context.give_up();
  }

  bool knows_all() const override { return !facts_.empty(); }

 private:
  enum class Phase : uint8_t { Banner, Packets, Encrypted };

  // A server may send other lines before its banner.
  ParseStep read_line(Bytes bytes, ParseContext& context) {
    const size_t end = bytes.text().find('\n');
    if (end == std::string_view::npos)
      return bytes.size <= kLargestSshPacket ? ParseStep::wait_for(bytes.size + 1) : ParseStep::foreign();
    if (starts_ssh_banner(bytes.text())) {
      // Version 1 has other packets.
      const bool is_version_2 = bytes[4] == '2' || bytes.text().starts_with("SSH-1.99");
      phases_[context.side] = is_version_2 ? Phase::Packets : Phase::Encrypted;
      context.add({.bytes = bytes.first(end + 1)});
    }
    return {.used = end + 1};
  }

  // The facts are a tag, then what was agreed of each list, on a line of its own.
  void note_offer(Bytes message, ParseContext& context) {
    // A side offers only once before it encrypts (RFC 4253, 7.1).
    if (!offers_[context.from_client].empty()) return;
    offers_[context.from_client] = message.text();
    if (offers_[0].empty() || offers_[1].empty()) return;
    facts_ = "S";
    for (size_t i = 0; i < kSshListCount; ++i) {
      const auto list_of = [&](bool client) {
        return ssh_list(Bytes::of(offers_[client]), i).value_or(Bytes{}).text();
      };
      const std::string_view name = first_in_common(list_of(true), list_of(false));
      facts_.append(name.substr(0, name.find('\n'))) += '\n';
    }
    context.note_facts(Bytes::of(facts_));
  }

  Phase phases_[2] = {};
  std::pmr::string offers_[2];  // the server's KEXINIT, and the client's
  std::pmr::string facts_;
};

bool starts_kex_init(Bytes bytes) {
  const Bytes first = bytes.from(6 + 16 + 4).first(8);
  const auto is_in_name = [](char c) { return c > ' ' && c < 0x7f; };
  return ssh_packet_size(bytes) && bytes[5] == kKexInit && first.size == 8 &&
         std::ranges::all_of(first.text(), is_in_name);
}

Fit probe_ssh(const PayloadSample& sample) {
  const std::string_view text = sample.text();
  if (text.size() < 6 && std::string_view("SSH-").starts_with(text.substr(0, 4))) return Fit::Unsure;
  const bool has_later_banner = sample.uses(22) && text.substr(0, 1024).find("\nSSH-2.0-") != text.npos;
  return certain_if(starts_ssh_banner(text) || has_later_banner || starts_kex_init(sample.bytes));
}

// Away from its port, only a banner or a KEXINIT tells SSH in a segment by itself.
MessageExtent measure_ssh(Bytes bytes, uint8_t /*mode*/, const Packet& segment) {
  if (starts_ssh_banner(bytes.text())) {
    const size_t end = bytes.text().find('\n');
    return MessageExtent::of(end == std::string_view::npos ? bytes.size + 1 : end + 1, bytes);
  }
  const Bytes ports = transport_bytes(segment);
  const bool is_expected =
      segment.reassembled || (ports.has(0, 4) && (load_be16(ports.data) == 22 || load_be16(ports.data + 2) == 22));
  // The later steps of a key exchange have codes from 30.
  const size_t size = ssh_packet_size(bytes);
  const bool is_ssh = size && (is_expected || starts_kex_init(bytes) || (size == bytes.size && bytes[5] >= kNewKeys) ||
                               (bytes[5] >= 30 && ssh_packet_size(bytes.from(size))));
  return is_ssh ? MessageExtent::of(size, bytes) : MessageExtent{};
}

// Calls `visit` with each message, from its code on.
template <class Visit>
void visit_ssh_messages(Bytes bytes, Visit visit) {
  if (starts_ssh_banner(bytes.text())) bytes = bytes.from(std::min(bytes.text().find('\n'), bytes.size) + 1);
  for (; ssh_packet_size(bytes); bytes = bytes.from(ssh_packet_size(bytes))) {
    visit(bytes.first(ssh_packet_size(bytes)).from(5));
    if (bytes[5] == kNewKeys) break;
  }
}

std::optional<Bytes> ssh_kex_init(Bytes bytes) {
  std::optional<Bytes> found;
  visit_ssh_messages(bytes, [&](Bytes message) { found = !found && message[0] == kKexInit ? message : found; });
  return found;
}

// The replies of all the exchanges start with the host's key, which starts with the name of its type. A group's prime,
// which has the same code as one of them, does not.
std::optional<Bytes> ssh_host_key(Bytes bytes) {
  std::optional<Bytes> found;
  visit_ssh_messages(bytes, [&](Bytes message) {
    Bytes rest = message[0] == 31 || message[0] == 33 ? message.from(1) : Bytes{};
    const Bytes key = take_ssh_string(rest).value_or(Bytes{});
    Bytes parts = key;
    const std::string_view type = take_ssh_string(parts).value_or(Bytes{}).text();
    if (!type.empty() && std::ranges::all_of(type, [](char c) { return c > ' ' && c < 0x7f; })) found = key;
  });
  return found;
}

std::optional<Bytes> agreed_ssh_algorithm(Bytes facts, int64_t index) {
  if (!facts.text().starts_with('S')) return std::nullopt;
  for (facts = facts.from(1); index > 0; --index) facts = facts.from(facts.text().find('\n') + 1);
  return unless_empty(facts.first(facts.text().find('\n')));
}

const bool kSshDefined[] = {
    register_application({
        .name = "ssh",
        .transports = kOverTcp,
        .ports = {22},
        .probe = probe_ssh,
        .make_parser = [](Heap& heap) { return make_parser<SshParser>(heap, heap); },
        .rank = 2,
        .gives_facts = true,
    }),
    define("_ssh_messages", "", {kPacket}, kBytes,
           [](const Call& call, const Packet& packet) {
             return unless_empty(messages_of(packet, measure_ssh, call.report));
           },
           {.cost = 10}),
    define("_ssh_banner", "", {kBytes}, kString,
           [](Bytes bytes) {
             return unless_empty(starts_ssh_banner(bytes.text())
                                     ? bytes.first(std::min(kLongestBanner, bytes.text().find_first_of("\r\n")))
                                     : Bytes{});
           }),
    define("_ssh_codes", "", {kBytes}, list_of(kInt),
           [](const Call& call, Bytes bytes) {
             ListBuilder<int64_t> codes(call.arena);
             visit_ssh_messages(bytes, [&](Bytes message) { codes.add(message[0]); });
             return codes.finish();
           }),
    define("_ssh_kex_init", "", {kBytes}, kBytes, [](Bytes bytes) { return ssh_kex_init(bytes); }),
    define("_ssh_list", "", {kBytes, kInt}, kString,
           [](Bytes message, int64_t index) { return ssh_list(message, index); }),
    define("_ssh_host_key", "", {kBytes}, kBytes, [](Bytes bytes) { return ssh_host_key(bytes); }),
    define("_ssh_string", "", {kBytes}, kString, [](Bytes bytes) { return take_ssh_string(bytes); }),
    define("_ssh_fingerprint", "", {kBytes}, kString,
           [](Bytes key) {
             const std::string text = to_base64(Bytes::of(hash_of(HashKind::Sha256, key)));
             return "SHA256:" + text.substr(0, text.find('='));
           },
           {.cost = 600}),
    define("_ssh_agreed", "", {kBytes, kInt}, kString,
           [](Bytes facts, int64_t index) { return agreed_ssh_algorithm(facts, index); }),
    register_yielding_protocol({"ssh", R"(
type ssh at _ssh_messages(_packet) when proto == 6 {                  # Secure Shell, until it is encrypted
  protocol = _ssh_banner(this)                                        # Banner
  message_code = _ssh_codes(this)                                     # Codes of the messages: 20 KEXINIT, 21 NEWKEYS
  _offer = _ssh_kex_init(this)
  kex_algorithms = _ssh_list(_offer, 0)                               # Key exchanges offered
  server_host_key_algorithms = _ssh_list(_offer, 1)                   # Types of host key offered
  encryption_algorithms_client_to_server = _ssh_list(_offer, 2)       # Ciphers offered for the client's data
  encryption_algorithms_server_to_client = _ssh_list(_offer, 3)       # And for the server's
  mac_algorithms_client_to_server = _ssh_list(_offer, 4)              # MACs offered for the client's data
  mac_algorithms_server_to_client = _ssh_list(_offer, 5)              # And for the server's
  compression_algorithms_client_to_server = _ssh_list(_offer, 6)      # Compression offered for the client's data
  compression_algorithms_server_to_client = _ssh_list(_offer, 7)      # And for the server's
  kex.hassh_algorithms = if(_from_client(_packet), concat(kex_algorithms, ";", _ssh_list(_offer, 2), ";", _ssh_list(_offer, 4), ";", _ssh_list(_offer, 6)), null)   # What HASSH hashes
  kex.hassh = _md5_text(kex.hassh_algorithms)                         # HASSH fingerprint of a client's offer
  kex.hasshserver_algorithms = if(_from_client(_packet), null, concat(kex_algorithms, ";", _ssh_list(_offer, 3), ";", _ssh_list(_offer, 5), ";", _ssh_list(_offer, 7)))   # What it hashes of a server's
  kex.hasshserver = _md5_text(kex.hasshserver_algorithms)             # HASSH fingerprint of a server's offer
  host_key.data = _ssh_host_key(this)                                 # The host's public key
  host_key.type = _ssh_string(host_key.data)                          # Its type
  host_key.fingerprint = _ssh_fingerprint(host_key.data)              # Its fingerprint, as OpenSSH prints it
  _facts = _connection_facts(_packet)
  session.kex = _ssh_agreed(_facts, 0)                                # The key exchange agreed, once both have offered
  session.host_key_algorithm = _ssh_agreed(_facts, 1)                 # The algorithm agreed for the host's key
  session.cipher = _ssh_agreed(_facts, 2)                             # The cipher agreed for the client's data
  session.server_cipher = _ssh_agreed(_facts, 3)                      # And for the server's
  session.mac = _ssh_agreed(_facts, 4)                                # The MAC agreed for the client's data; a cipher with its own ignores it
  session.server_mac = _ssh_agreed(_facts, 5)                         # And for the server's
  session.compression = _ssh_agreed(_facts, 6)                        # The compression agreed for the client's data
})"}),
};

}  // namespace
}  // namespace tq
