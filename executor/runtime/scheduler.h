// Shares the work on a stream of chunks among threads.
//
// Any thread reads a chunk into a free slot and prepares it. Each stage then gets every chunk, in order, on one thread
// at a time. So a stage sees what it would on one thread, and different stages run at once.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

namespace tq {

// Which thread runs a stage, so that what it touches most is in that core's caches.
struct StagePlan {
  enum class Stays : uint8_t {
    WithChunk,   // it has little state, so the thread that read a chunk runs it
    WithThread,  // it moves only to a thread that has nothing else to do
    Pinned,      // it moves only if its thread is held up
  };
  Stays stays = Stays::WithChunk;
  size_t thread = 0;           // where it starts
  std::vector<size_t> awaits;  // the stages that must have had a chunk first
};

class ChunkWork {
 public:
  struct Read {
    uint64_t sequence = 0;
    size_t parts = 1;      // the chunk is prepared, and goes through the stages, in so many steps
    bool flushes = false;  // the source may now block
  };

  virtual ~ChunkWork() = default;
  // Nothing at the end of input.
  virtual std::optional<Read> read(size_t slot) = 0;
  virtual void prepare(size_t slot, size_t part) = 0;
  virtual void run(size_t stage, size_t slot) = 0;
  // Follows a chunk that flushes. No stage runs meanwhile.
  virtual void flush(size_t slot) = 0;
  // Every stage has had the whole of the slot's chunk.
  virtual void release(size_t slot) = 0;
  // Makes every read end soon, after a failure.
  virtual void abandon() = 0;
};

class Scheduler {
 public:
  // If the stages `take_turns`, every slot is filled first, and each stage then gets all those chunks in a row, while
  // its state is in the caches.
  Scheduler(ChunkWork& work, const std::vector<StagePlan>& stages, size_t threads, size_t slots, bool take_turns);

  // Returns once every chunk has been through every stage. Throws the first failure of any thread.
  void run();

 private:
  // A chunk's sequence, then the number of its part, then whether the stage is running.
  using Position = uint64_t;
  static constexpr Position kRunning = 1;
  static constexpr Position kPart = 2;
  static constexpr Position kChunk = 1 << 24;

  // How much a thread may take that is not its own.
  enum class Reach : uint8_t { Own, Unpinned, All };

  struct alignas(64) Stage {
    StagePlan plan;
    std::atomic<Position> next = 0;
    std::atomic<size_t> thread = 0;
  };
  struct alignas(64) Slot {
    std::atomic<bool> is_taken = false;
    std::atomic<size_t> stages_left = 0;
    ChunkWork::Read read;
  };
  // Where the stages find a chunk, by its sequence.
  struct alignas(64) Notice {
    std::atomic<Position> ready = kRunning;
    std::atomic<size_t> slot = 0;
    std::atomic<size_t> thread = 0;
  };

  void work(size_t thread);
  // Each returns whether it did anything.
  bool run_stages(size_t thread, Reach reach);
  bool run_stage(size_t index, size_t thread, Reach reach);
  bool read(size_t thread, uint64_t& awaited_flush);
  void publish(size_t slot, size_t part, size_t thread);
  void finish(size_t slot, size_t part, size_t thread);
  void release(size_t slot);
  bool spin_for_news(uint32_t seen) const;
  void announce();

  ChunkWork& work_;
  const size_t threads_;
  const bool take_turns_;
  std::vector<Stage> stages_;
  std::vector<Slot> slots_;
  std::vector<Notice> notices_;
  alignas(64) std::atomic<uint32_t> news_ = 0;  // changes whenever there may be more to do
  std::atomic<size_t> taken_slots_ = 0;
  alignas(64) std::atomic<uint64_t> flushed_ = 0;  // the sequence after the last chunk that flushed
  std::atomic<bool> has_input_ended_ = false;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace tq
