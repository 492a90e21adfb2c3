// The YAML layer: a file, then any words of a command line, each after a record separator.
#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/dump.h>

#include <tests/fuzz/target.h>
#include <tests/hparams/loading.h>

namespace composer::fuzz {
namespace {

constexpr char separator = '\x1e';

/// `inherits` would open whichever file the input happens to name.
bool may_inherit(const std::string& text) {
  const auto names_it = [](const std::string& part) { return test::has(part, "inherits"); };
  const auto leaves =
      unless_refused<ConfigError>([&] { return detail::flatten_yaml(text, "fuzzed"); });
  return names_it(text) || (leaves && (std::ranges::any_of(std::views::keys(*leaves), names_it) ||
                                       std::ranges::any_of(std::views::values(*leaves), names_it)));
}

bool check_yaml(std::string_view bytes) {
  test::Words parts(1);
  for (const char c : bytes) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  if (std::ranges::any_of(parts, may_inherit)) return false;

  const auto run = unless_refused<ConfigError>(
      [&] { return test::run(parts[0], {parts.begin() + 1, parts.end()}, {{"NAME", "a: b"}}); });
  if (!run) return false;
  const std::string dumped = dump(*run);
  require(dump(test::run(dumped)) == dumped, "a dump loads back to the same values");
  return true;
}

Seeds yaml_seeds() {
  Seeds texts = files_in("yamls/models", ".yaml");
  texts.push_back(dump(test::Run()));
  texts.emplace_back(R"(run_name: "${env:NAME}-${seed}\u00e9"
seed: 1_000
memory_limit: 1.5GiB
tags: ['a', ~b, "null"]
extra: {a: [1, 2.5, {b: null}], c: &loader {num_workers: 2}}
dataloader: {<<: *loader, timeout: 2e-3}
eval_loader: ${dataloader}
filename: |
  two
  lines
algorithms:
  - mixup+a: {alpha: 1}
  - chain: {steps: [mixup, blurpool]}
evaluators:
  - {label: one, eval_dataset: mnist, eval_interval: 1h30m}
)");
  const test::Words words{"optimizers: adam", "--optimizers.adam.betas",
                          "[0.5, 0.6]",       "--seed=3",
                          "--algorithms",     "mixup",
                          "blurpool",         "--extra.a.b=c"};
  texts.push_back(fmt::to_string(fmt::join(words, std::string(1, separator))));
  return texts;
}

}  // namespace

const Target yaml_target{check_yaml, yaml_seeds};

}  // namespace composer::fuzz
