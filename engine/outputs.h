// The open outputs of a run: a sink for each result.
#pragma once

#include "capture/packet_source.h"
#include "engine/protected_files.h"
#include "engine/routes.h"
#include "output/retention.h"
#include "output/shared_stdout.h"

namespace tq {

struct OutputContext {
  const PacketSource& source;
  const ProtectedFiles& protected_files;
  Budget& budget;
  Report& counts;
  size_t buffer_size = 0;
  size_t gathered_rows = 0;  // the bytes that a result may hold back
  std::function<RunReport()> report;
  const RunOptions& options;
  Retention* retention = nullptr;  // of the files that rotate
};

class Outputs {
 public:
  // Throws RunError.
  Outputs(std::vector<Route> routes, OutputContext context);

  std::span<Sink* const> sinks() const { return sinks_; }
  // Whether every result that emits only at the end goes to a terminal, which can show it meanwhile.
  bool can_preview() const;
  bool has_reader_left() const;
  // Completes every output, and only then puts the files in place.
  void finish();

 private:
  bool is_live() const { return !context_.options.interfaces.empty(); }
  Sink& open(const Route& route);
  OnRotated retained(const std::string& pattern) const;
  Sink& open_stdout(const Route& route);
  bool writes_pcapng(const Route& route) const;
  WriterFactory writer_factory(const Route& route) const;

  std::vector<Route> routes_;
  OutputContext context_;
  Origin expected_origin_;
  bool has_many_link_types_ = false;
  std::unique_ptr<SharedStdout> stdout_;
  std::vector<std::unique_ptr<Destination>> files_;
  std::vector<Sink*> sinks_;
};

}  // namespace tq
