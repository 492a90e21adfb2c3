#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace composer::detail {

/// The place that holds a run's checkpoints, which a disk and an object store keep whole in
/// different ways. Opening one claims it: that throws DataError if another run is using it.
class Shelf {
 public:
  virtual ~Shelf() = default;

  /// Of the folders that might be checkpoints.
  virtual std::vector<std::string> names() = 0;

  /// Returns where to write the checkpoint. `commit` or `abandon` must follow.
  virtual std::string begin(const std::string& name) = 0;
  virtual void commit(const std::string& name) = 0;
  virtual void abandon(const std::string& name) = 0;

  /// Leaves any file in it that is not the checkpoint's own.
  virtual void remove(const std::string& name) = 0;
  /// Keeps a damaged checkpoint from being taken for one again.
  virtual void set_aside(const std::string& name) = 0;

  /// What the pointer names, if there is such a pointer.
  virtual std::optional<std::string> target(const std::string& pointer) = 0;
  /// Creates or replaces a pointer, in one step.
  virtual void point(const std::string& pointer, const std::string& name) = 0;
};

std::unique_ptr<Shelf> open_disk_shelf(const std::string& path);
std::unique_ptr<Shelf> open_object_shelf(const std::string& url);

}  // namespace composer::detail
