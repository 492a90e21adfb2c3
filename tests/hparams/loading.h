// Short ways to load the fixtures.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <composer/hparams/load.h>

#include <tests/hparams/fixtures.h>

namespace composer::test {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

inline Loaded<Run> loaded(std::string text, Words flags = {}, Variables variables = {}) {
  return load<Run>(registry(), {.text = std::move(text),
                                .arguments = std::move(flags),
                                .environment = std::move(variables)});
}

inline Run run(std::string text, Words flags = {}, Variables variables = {}) {
  return loaded(std::move(text), std::move(flags), std::move(variables)).hparams;
}

inline Run run_file(const std::filesystem::path& file, Words flags = {}) {
  return load<Run>(registry(), {.file = file, .arguments = std::move(flags)}).hparams;
}

inline const DigitsHparams& digits(const Choice<Data>& data) { return *data.find<DigitsHparams>(); }
inline double sgd_lr(const Run& hparams) { return hparams.optimizers.find<SgdHparams>()->lr; }
inline double alpha(const Choice<Method>& method) { return method.find<MixHparams>()->alpha; }

inline Words algorithm_names(const Run& hparams) {
  Words names;
  for (const auto& algorithm : hparams.algorithms) names.emplace_back(algorithm.name());
  return names;
}

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace composer::test
