#include <composer/stores/object/object_files.h>

#include <algorithm>
#include <forward_list>
#include <mutex>
#include <tuple>
#include <utility>

#include <arrow/io/interfaces.h>

#include <composer/stores/object/request.h>

namespace composer::detail {
namespace {

using Stream = std::shared_ptr<arrow::io::OutputStream>;

constexpr int64_t read_ahead_bytes = int64_t{8} << 20;
/// The most that one request asks for, and the most that waits in memory to be sent.
constexpr int64_t transfer_bytes = int64_t{64} << 20;

class ObjectInput : public Input {
 public:
  ObjectInput(std::string name, int64_t size, std::shared_ptr<arrow::io::RandomAccessFile> file,
              Progress progress)
      : request_{"read", std::move(name)},
        size_(size),
        file_(std::move(file)),
        progress_(std::move(progress)) {}

  std::string name() const override { return request_.location; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<char> target) override {
    if (offset < 0 || std::ssize(target) > size_ - offset) request_.fail("it is too short");
    while (!target.empty()) {
      const int64_t count = read_some(offset, target);
      offset += count;
      target = target.subspan(count);
    }
  }

 private:
  int64_t read_some(int64_t offset, std::span<char> target) {
    if (offset < block_start_ || offset >= block_start_ + std::ssize(block_)) {
      if (std::ssize(target) >= read_ahead_bytes) {
        return fetch(offset, target.first(std::min<int64_t>(std::ssize(target), transfer_bytes)));
      }
      std::string block = std::exchange(block_, {});
      block.resize(std::min(read_ahead_bytes, size_ - offset));
      fetch(offset, block);
      block_ = std::move(block);
      block_start_ = offset;
    }
    return static_cast<int64_t>(block_.copy(target.data(), target.size(), offset - block_start_));
  }

  int64_t fetch(int64_t offset, std::span<char> target) {
    const int64_t count =
        request_.value_of(file_->ReadAt(offset, std::ssize(target), target.data()));
    if (count != std::ssize(target)) request_.fail("it shrank");
    fetched_ = std::min(fetched_ + count, size_);
    if (progress_) progress_(fetched_, size_);
    return count;
  }

  Request request_;
  int64_t size_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  Progress progress_;
  std::string block_;
  int64_t block_start_ = 0;
  int64_t fetched_ = 0;
};

/// Arrow commits a stream that is destroyed while open, so this one never is.
void abandon(Stream stream) {
  static auto& abandoned = *new std::forward_list<Stream>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  abandoned.push_front(std::move(stream));
}

class ObjectOutput : public Output {
 public:
  ObjectOutput(std::string name, Stream stream, bool can_abort)
      : request_{"write", std::move(name)}, stream_(std::move(stream)), can_abort_(can_abort) {}

  ~ObjectOutput() override {
    if (stream_->closed()) return;
    if (can_abort_) {
      // A part that arrived after the abort would stay, and be paid for.
      std::ignore = stream_->Flush();
      if (stream_->Abort().ok()) return;
    }
    abandon(std::move(stream_));
  }
  ObjectOutput(const ObjectOutput&) = delete;
  ObjectOutput& operator=(const ObjectOutput&) = delete;

  /// Arrow copies the bytes, and sends several parts at once.
  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, transfer_bytes - unsent_);
      request_.check(stream_->Write(piece));
      bytes.remove_prefix(piece.size());
      unsent_ = (unsent_ + std::ssize(piece)) % transfer_bytes;
      if (unsent_ == 0) request_.check(stream_->Flush());
    }
  }

  void finish() override { request_.check(stream_->Close()); }

 private:
  Request request_;
  Stream stream_;
  bool can_abort_;
  int64_t unsent_ = 0;
};

}  // namespace

std::unique_ptr<Input> object_input(std::string name, int64_t size,
                                    std::shared_ptr<arrow::io::RandomAccessFile> file,
                                    Progress progress) {
  return std::make_unique<ObjectInput>(std::move(name), size, std::move(file), std::move(progress));
}

std::unique_ptr<Output> object_output(std::string name, Stream stream, bool can_abort) {
  return std::make_unique<ObjectOutput>(std::move(name), std::move(stream), can_abort);
}

}  // namespace composer::detail
