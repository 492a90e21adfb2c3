#include <composer/algorithms/detail/installed_transform.h>

#include <utility>

#include <composer/base/error.h>
#include <composer/core/state.h>

namespace composer::detail {

void InstalledTransform::install(const State& state, SampleTransform transform,
                                 std::string_view who) {
  for (const Installation& earlier : installations_) {
    if (earlier.dataset.lock() == state.train_data) return;
  }
  const auto owned = std::make_shared<const SampleTransform>(std::move(transform));
  try {
    state.train_data->add_transform(
        [weak = std::weak_ptr(owned)](const at::Tensor& image, RandomStream& random) {
          const auto alive = weak.lock();
          return alive ? (*alive)(image, random) : image;
        });
  } catch (const Error&) {
    throw ConfigError(
        "{} cannot add its transform to training data that has been read already; give this "
        "Trainer a dataset of its own",
        who);
  }
  installations_.push_back({state.train_data, owned});
}

}  // namespace composer::detail
