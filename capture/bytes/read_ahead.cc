#include "capture/bytes/read_ahead.h"

#include <condition_variable>
#include <deque>
#include <thread>
#include <vector>

namespace tq {
namespace {

// Blocks change hands by swapping, so their bytes are never copied.
class ReadAhead final : public Blocks {
 public:
  ReadAhead(std::shared_ptr<Blocks> inner, std::shared_ptr<InputFile> file, size_t depth, InputMemory& input_memory)
      : inner_(std::move(inner)), file_(std::move(file)), wake_reader_at_(file_->is_stream() ? 1 : kWakeEvery) {
    for (size_t i = 0; i < std::max(depth, 2 * kWakeEvery); ++i) spare_.emplace_back(input_memory);
    thread_ = std::thread([this] { produce(); });
  }
  ~ReadAhead() override {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
    }
    has_spare_.notify_one();
    file_->abandon();
    thread_.join();
  }

  void load(uint64_t, Block& block) override {
    std::unique_lock lock(mutex_);
    has_ready_.wait(lock, [this] { return !ready_.empty() || has_ended_; });
    if (ready_.empty()) {
      if (failure_) std::rethrow_exception(failure_);
      block.prepare(0);
      return;
    }
    spare_.push_back(std::exchange(block, std::move(ready_.front())));
    ready_.pop_front();
    if (spare_.size() >= kWakeEvery) has_spare_.notify_one();
  }
  bool would_wait() override {
    const std::lock_guard lock(mutex_);
    return file_->is_stream() && ready_.empty();
  }

 private:
  // Waking a thread costs the waker a system call, so it is done for several blocks at once.
  static constexpr size_t kWakeEvery = 4;

  void produce() {
    std::unique_lock lock(mutex_);
    while (!has_ended_) {
      has_spare_.wait(lock, [this] { return !spare_.empty() || is_closing_; });
      if (is_closing_) return;
      Block block = std::move(spare_.back());
      spare_.pop_back();
      lock.unlock();
      std::exception_ptr failure;
      try {
        inner_->load(0, block);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      failure_ = failure;
      has_ended_ = failure || block.bytes().empty();
      if (!has_ended_) ready_.push_back(std::move(block));
      if (has_ended_ || ready_.size() >= wake_reader_at_) has_ready_.notify_one();
    }
  }

  std::shared_ptr<Blocks> inner_;
  std::shared_ptr<InputFile> file_;
  size_t wake_reader_at_;
  std::mutex mutex_;
  std::condition_variable has_ready_;
  std::condition_variable has_spare_;
  std::deque<Block> ready_;
  std::vector<Block> spare_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace

std::shared_ptr<Blocks> read_ahead(std::shared_ptr<Blocks> inner, std::shared_ptr<InputFile> file, size_t depth,
                                   InputMemory& input_memory) {
  return std::make_shared<ReadAhead>(std::move(inner), std::move(file), depth, input_memory);
}

}  // namespace tq
