// Serves /metrics over HTTP, through libmicrohttpd, on a thread of its own. The library is loaded when a server starts.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/socket_address.h"

struct MHD_Daemon;

namespace tq {

// Of --metrics: ADDRESS:PORT, or a port on the loopback address. Throws UsageError.
SocketAddress metrics_address_of(const std::string& option);

class ScrapeServer {
 public:
  // The parts of an answer. They are shared, so that a slow reader costs no copy.
  using Page = std::vector<std::shared_ptr<const std::string>>;
  using MakePage = std::function<Page()>;

  // `make_page` is called on the server's thread. Throws RunError.
  ScrapeServer(const std::string& option, MakePage make_page);
  ScrapeServer(const ScrapeServer&) = delete;
  ~ScrapeServer();

 private:
  MakePage make_page_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace tq
