// The messages of flow export: how they are recognized, their headers, and the records that need no template.
#pragma once

#include "connections/flows/record.h"

namespace tq {

enum class ExportFormat : uint8_t { NetFlow5, NetFlow9, Ipfix, SFlow };

struct ExportMessage {
  ExportFormat format = ExportFormat::NetFlow5;
  std::optional<Addr> exporter;  // none in a file
  Addr collector;
  uint64_t session = 0;  // its ports or its file; never 0
  uint32_t domain = 0;
  uint32_t sequence = 0;
  uint32_t count = 0;  // of records or samples, in NetFlow v5 and sFlow
  ExportTime sent;
  Bytes header;
  Bytes body;                // as far as it was captured
  bool is_sound = false;     // its lengths agree, which is how it is told from other traffic
  bool is_cut = false;       // by the snap length, or before the end of its header
  bool is_expected = false;  // it came to a usual port or to a listener, or from a file
};

// Whether the packet goes to IPFIX's port by TCP or SCTP, with data. Those are counted, but not read.
bool is_export_over_stream(const Packet& packet);
// Nothing unless the packet starts with a version of one of the formats.
std::optional<ExportMessage> read_export_message(const Packet& packet);

// Takes the next set off the body of a NetFlow v9 or IPFIX message. One that is cut short comes with what there is.
struct ExportSet {
  uint16_t id = 0;
  Bytes data;
};
std::optional<ExportSet> take_export_set(Bytes& body);

constexpr size_t kNetFlow5RecordSize = 48;
void read_netflow5_record(const ExportMessage& message, Bytes bytes, FlowRecord& record);

// In sflow.cc. Takes the next sample off a body, and fills in the record if it is of a flow.
enum class SFlowSample : uint8_t { Flow, Other, Damaged };
SFlowSample take_sflow_sample(Bytes& body, FlowRecord& record);

}  // namespace tq
