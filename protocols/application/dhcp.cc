// DHCP (RFC 2131) and its common options (RFC 2132).
#include "protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kDhcpOptionsAt = 240;
constexpr size_t kMostDhcpOptionBytes = 4096;
constexpr uint8_t kDhcpEnd = 255;
constexpr uint8_t kDhcpOverload = 52;

// An option that appears several times is one value in parts (RFC 3396).
void gather_dhcp_option(Bytes options, int64_t code, std::optional<Bytes>& value, Arena& arena) {
  while (options.has(0, 2) && options[0] != kDhcpEnd) {
    if (options[0] == code && options.has(2, options[1])) {
      const Bytes part = options.from(2).first(options[1]);
      value = value ? arena.copy(std::string(value->text()).append(part.text())) : part;
    }
    options = options.from(options[0] == 0 ? 1 : 2 + options[1]);
  }
}

// Options may go on in the fields for the boot file and the server's name.
std::optional<Bytes> find_dhcp_option(Bytes message, int64_t code, Arena& arena) {
  if (!message.has(0, kDhcpOptionsAt) || load_be32(message.data + kDhcpOptionsAt - 4) != 0x63825363)
    return std::nullopt;
  std::optional<Bytes> found;
  std::optional<Bytes> overload;
  gather_dhcp_option(message.from(kDhcpOptionsAt).first(kMostDhcpOptionBytes), code, found, arena);
  gather_dhcp_option(message.from(kDhcpOptionsAt).first(kMostDhcpOptionBytes), kDhcpOverload, overload, arena);
  const uint8_t fields = overload && !overload->empty() ? (*overload)[0] : 0;
  if (fields & 1) gather_dhcp_option(message.from(108).first(128), code, found, arena);
  if (fields & 2) gather_dhcp_option(message.from(44).first(64), code, found, arena);
  return found;
}

const bool kDhcpDefined[] = {
    define("_dhcp_option", "", {kBytes, kInt}, kBytes,
           [](const Call& call, Bytes message, int64_t code) { return find_dhcp_option(message, code, call.arena); },
           {.cost = 20}),
    define("_dhcp_text", "", {kBytes}, kString, [](Bytes value) { return value.first(value.text().find('\0')); }),
    define("_dhcp_addresses", "", {kBytes}, list_of(kAddr),
           [](const Call& call, Bytes value) {
             ListBuilder<Addr> list(call.arena);
             for (; value.has(0, 4); value = value.from(4)) list.add(Addr::v4(load_be32(value.data)));
             return list.finish();
           }),
    define("_dhcp_codes", "", {kBytes}, list_of(kInt),
           [](const Call& call, Bytes value) {
             ListBuilder<int64_t> list(call.arena);
             for (size_t i = 0; i < value.size; ++i) list.add(value[i]);
             return list.finish();
           }),
    register_protocol({"dhcp", R"(
type agent_option { size 2 + length, code: u8, length: u8, switch code { case 1 { circuit: bytes(..) }, case 2 { remote: bytes(..) } } }

type dhcp extends udp when udp.port in [67, 68] {                         # Dynamic Host Configuration Protocol
  type: u8                                                                # 1 for a request, 2 for a reply
  hw.type: u8                                                             # Hardware type
  hw.len: u8                                                              # Length of a hardware address
  hops: u8                                                                # Relays passed
  id: u32                                                                 # Transaction identifier
  secs: u16                                                               # Seconds since the client began
  flags: u16                                                              # Flags
  flags.bc: bits(1) at bit 80 as bool                                     # The reply must be broadcast
  ip.client: ipv4 at 12                                                   # The client's present address
  ip.your: ipv4                                                           # The address given to the client
  ip.server: ipv4                                                         # The next server
  ip.relay: ipv4                                                          # The relay agent
  hw.mac_addr: mac if hw.len == 6                                         # The client's MAC address
  option.dhcp = _dhcp_option(this, 53)[0]                                 # Message type: 1 discover, 2 offer, 3 request, 5 ack, 6 nak
  option.subnet_mask = addr(_dhcp_option(this, 1))                        # Subnet mask
  option.router = _dhcp_addresses(_dhcp_option(this, 3))                  # Routers
  option.domain_name_server = _dhcp_addresses(_dhcp_option(this, 6))      # Name servers
  option.hostname = _dhcp_text(_dhcp_option(this, 12))                    # Host name
  option.domain_name = _dhcp_text(_dhcp_option(this, 15))                 # Domain name
  option.requested_ip_address = addr(_dhcp_option(this, 50))              # Requested address
  option.ip_address_lease_time = _number_at(_dhcp_option(this, 51), 0, 4) # Lease time in seconds
  option.dhcp_server_id = addr(_dhcp_option(this, 54))                    # Server identifier
  option.request_list_item = _dhcp_codes(_dhcp_option(this, 55))          # Options that the client asks for
  option.renewal_time_value = _number_at(_dhcp_option(this, 58), 0, 4)    # Renewal time in seconds
  option.rebinding_time_value = _number_at(_dhcp_option(this, 59), 0, 4)  # Rebinding time in seconds
  option.vendor_class_id = _dhcp_text(_dhcp_option(this, 60))             # Vendor class
  option.message = _dhcp_text(_dhcp_option(this, 56))                     # Why a server refuses
  option.client_id = _dhcp_option(this, 61)                               # Client identifier
  _agent: agent_option[..] from _dhcp_option(this, 82)
  option.agent_information_option.suboption = _agent.code                 # Codes of what a relay agent adds (RFC 3046)
  option.agent_information_option.agent_circuit_id = pick(_agent.circuit) # The circuit on which it heard the client
  option.agent_information_option.agent_remote_id = pick(_agent.remote)   # The device at its far end
})"}),
};

}  // namespace
}  // namespace tq
