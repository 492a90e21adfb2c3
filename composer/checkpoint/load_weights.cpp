#include <composer/checkpoint/load_weights.h>

#include <composer/checkpoint/detail/copy_weights.h>
#include <composer/checkpoint/detail/pretrained_tables.h>

namespace composer {

void load_weights(Model& model, const std::string& location) {
  detail::StatePatterns none({});
  const detail::ReadOptions options{.weights_only = true, .defer = detail::Deferral::tables};
  detail::copy_weights(model, detail::read_checkpoint(location, options), detail::Matching::strict,
                       none);
}

void load_pretrained_tables(torch::nn::Module& network) {
  detail::PretrainedTables(network).fill();
}

}  // namespace composer
