#pragma once

#include <map>
#include <string>
#include <vector>

#include <composer/core/batch.h>
#include <composer/core/outputs.h>

namespace composer::detail {

/// Keeps the outputs of batches on the CPU, and joins their rows.
class GatheredOutputs {
 public:
  void add(const Batch& batch, const Outputs& outputs);
  /// Batches of text may differ in length, and are padded to the longest.
  NamedTensors joined() const;

 private:
  std::map<std::string, std::vector<at::Tensor>> pieces_;
  bool is_text_ = false;
};

}  // namespace composer::detail
