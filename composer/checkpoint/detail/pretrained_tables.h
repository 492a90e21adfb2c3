#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <composer/checkpoint/detail/live_tables.h>
#include <composer/checkpoint/saved_table.h>

namespace composer::detail {

/// Acts on those of a network's tables that have `pretrained`, and that nothing has filled yet.
class PretrainedTables {
 public:
  explicit PretrainedTables(torch::nn::Module& network) : tables_(live_tables(network)) {}

  /// Opens their sources, and throws unless all fit. The tables need not have their memory yet.
  void check();
  /// Checks them, and reads this rank's parts.
  void fill();

 private:
  std::vector<LiveTable> tables_;
  /// By the weight's name.
  std::map<std::string, std::unique_ptr<SavedTable>> sources_;
};

}  // namespace composer::detail
