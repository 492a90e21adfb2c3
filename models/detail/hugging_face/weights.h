#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <composer/core/stateful.h>

namespace composer::detail {

/// What must be known of a class of `transformers` to read the files of its relatives.
struct Architecture {
  std::string_view name;
  /// Begins the names of the body's tensors, unless the body was saved alone.
  std::string_view body;
  /// Begin the names of the parts that a file may lack.
  std::vector<std::string_view> heads;
  /// Second names of tied tensors, with the names that they have here.
  std::map<std::string, std::string> ties;
};

struct LoadedWeights {
  /// The tensors of heads that keep their first values.
  std::vector<std::string> fresh;
  /// Those of the files that the network has no place for.
  std::vector<std::string> unused;
};

/// Copies the weights of a folder, or of a model on the hub, into `tensors`, one file at a time.
/// Throws DataError if anything but a head is missing or has another shape.
LoadedWeights load_pretrained(const std::string& model, const Architecture& architecture,
                              const NamedTensors& tensors);

}  // namespace composer::detail
