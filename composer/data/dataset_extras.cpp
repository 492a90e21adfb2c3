#include <composer/data/dataset_extras.h>

#include <algorithm>

#include <composer/base/error.h>

namespace composer {

void check_same_classes(const Dataset& training, const Dataset& evaluation,
                        std::string_view label) {
  const auto* trained = dynamic_cast<const NamesClasses*>(&training);
  const auto* evaluated = dynamic_cast<const NamesClasses*>(&evaluation);
  if (trained == nullptr || evaluated == nullptr) return;
  const auto known = trained->class_names();
  const auto names = evaluated->class_names();
  const auto [name, meant] = std::ranges::mismatch(names, known);
  if (name == names.end() || known.empty()) return;
  throw ConfigError(
      "label {} is '{}' in the evaluation set '{}', but {} in training; give both the same "
      "classes, or set an image folder's classes_from to the training folder",
      name - names.begin(), *name, label,
      meant == known.end() ? "no class" : fmt::format("'{}'", *meant));
}

}  // namespace composer
