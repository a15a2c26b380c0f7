// Serves /metrics over HTTP, through CivetWeb, on threads of its own. The library is loaded only now.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/socket_address.h"

struct mg_connection;
struct mg_context;

namespace tq {

// Of --metrics: ADDRESS:PORT, or a port on the loopback address. Throws UsageError.
SocketAddress metrics_address_of(const std::string& option);

class ScrapeServer {
 public:
  // The parts of an answer. They are shared, so that a slow reader costs no copy.
  using Page = std::vector<std::shared_ptr<const std::string>>;

  // `make_page` is called from several threads at once. Throws RunError.
  ScrapeServer(const std::string& option, std::function<Page()> make_page);
  ScrapeServer(const ScrapeServer&) = delete;
  ~ScrapeServer();

 private:
  int answer(mg_connection* connection) const;

  SocketAddress address_;
  std::function<Page()> make_page_;
  mg_context* context_ = nullptr;
};

}  // namespace tq
