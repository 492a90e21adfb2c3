#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/saved_table.h>

namespace composer::detail {

/// A location that holds tables. Those of a checkpoint or a file of weights share what is opened or
/// downloaded, and are of one checkpoint even if a live run moves its `latest`.
class TableSource {
 public:
  explicit TableSource(std::string location);

  /// As `open_saved_table`. The result may outlive this.
  std::unique_ptr<SavedTable> open(std::string_view name) const;

 private:
  std::string location_;
  /// Unset for a folder of torchsnapshot's.
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace composer::detail
