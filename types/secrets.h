// The decryption secrets blocks of one pcapng file. Its framer adds to them while other threads read them.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace tq {

class Secrets {
 public:
  struct Entry {
    uint32_t type = 0;
    std::string data;
  };

  void add(Entry entry) {
    const std::lock_guard lock(mutex_);
    entries_.push_back(std::make_unique<Entry>(std::move(entry)));
  }
  size_t size() const {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }
  // It stays valid as more are added.
  const Entry& operator[](size_t index) const {
    const std::lock_guard lock(mutex_);
    return *entries_[index];
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace tq
