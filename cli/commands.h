// Each command takes the words after its name, and returns the exit status.
#pragma once

#include <string>
#include <vector>

#include <composer/hparams/registry.h>

namespace composer::cli {

using Words = std::vector<std::string>;

int train(const Registry& registry, const Words& words);
int eval(const Registry& registry, const Words& words);
int predict(const Registry& registry, const Words& words);
int bench(const Registry& registry, const Words& words);
int tune(const Registry& registry, const Words& words);
int trial(const Registry& registry, const Words& words);
int report(const Registry& registry, const Words& words);
int data(const Registry& registry, const Words& words);
int list(const Registry& registry, const Words& words);
int inspect(const Registry& registry, const Words& words);
int export_weights(const Registry& registry, const Words& words);
int schema(const Registry& registry, const Words& words);

}  // namespace composer::cli
