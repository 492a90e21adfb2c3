#include <composer/trainer/detail/transformed_data.h>

#include <optional>
#include <utility>

namespace composer::detail {
namespace {

class DatasetView : public Dataset {
 public:
  explicit DatasetView(std::shared_ptr<const Dataset> data)
      : Dataset(data->sampling()), data_(std::move(data)) {}

  std::optional<int64_t> size() const override { return data_->size(); }
  DataShape shape() const override { return data_->shape(); }
  std::function<int64_t(int64_t)> shuffled_order(RandomKey key) const override {
    return data_->shuffled_order(key);
  }

 protected:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override {
    // One wait on a loader thread for a batch from a GPU, and not one for each of its samples.
    return data_->batch(indices, key).to(at::kCPU);
  }

 private:
  std::shared_ptr<const Dataset> data_;
};

}  // namespace

std::shared_ptr<const Dataset> transformed(std::shared_ptr<const Dataset> data,
                                           std::span<const std::shared_ptr<Algorithm>> algorithms) {
  std::shared_ptr<DatasetView> view;
  for (const auto& algorithm : algorithms) {
    SampleTransform transform = algorithm->sample_transform(data->shape());
    if (!transform) continue;
    if (!view) view = std::make_shared<DatasetView>(data);
    view->add_transform(
        [transform = std::move(transform)](const at::Tensor& input, RandomStream& random) {
          // The dataset's own transforms start from the same stream.
          RandomStream own{RandomKey(random())};
          return transform(input, own);
        });
  }
  return view ? view : std::move(data);
}

}  // namespace composer::detail
