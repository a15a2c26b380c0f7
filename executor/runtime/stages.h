// Cuts the work below the source's region into stages that threads can run at once.
#pragma once

#include "executor/runtime/network.h"
#include "executor/runtime/scheduler.h"

namespace tq {

struct StageWork {
  struct Feed {
    size_t leaf;  // of the source's region
    Receiver* receiver;
  };
  std::vector<Feed> feeds;
  Divided* drains = nullptr;  // a partition of it
  size_t partition = 0;
  Divided* merges = nullptr;
};

struct Stages {
  std::vector<StageWork> work;  // at least one
  std::vector<StagePlan> plans;
  bool share_packets = false;  // more than one reads the source's packets themselves
};

// `region` is any copy of the source's.
Stages plan_stages(const Runtime& runtime, const Network& network, const Region& region);

}  // namespace tq
