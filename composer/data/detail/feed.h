#pragma once

#include <exception>
#include <optional>

#include <c10/core/Event.h>

#include <composer/base/export.h>
#include <composer/data/detail/loader.h>
#include <composer/data/detail/rotation.h>

namespace composer::detail {

/// A loader's batches, on the device that computes. Those that must go to a GPU are copied one
/// batch ahead, on a stream of their own. Each gets new tensors there, so anyone may keep it.
class COMPOSER_API Feed {
 public:
  /// The loader must outlive it, and have no other reader.
  Feed(Loader& loader, at::Device device) : loader_(loader), device_(device) {}

  /// These four are as in Loader. Work on the current stream may use the batch at once.
  void seek(const Cursor& cursor);
  bool exhausted();
  Batch next();
  const Share& share() const { return share_; }

 private:
  struct Delivery {
    Batch batch;
    Share share;
    /// Of its copy. Null if it needs none.
    c10::Event* event = nullptr;
  };

  Delivery send();
  void send_ahead();

  Loader& loader_;
  at::Device device_;
  Share share_;
  /// The host's side of the last copies.
  std::optional<Rotation<Batch, c10::Event>> sources_;
  std::optional<Delivery> ahead_;
  /// In place of `ahead_`. It is not thrown until that batch is asked for.
  std::exception_ptr error_;
};

}  // namespace composer::detail
