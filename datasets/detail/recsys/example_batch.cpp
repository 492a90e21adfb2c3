#include <composer/datasets/detail/recsys/example_batch.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

at::Tensor joined(const std::vector<Bags>& features, std::vector<int64_t> Bags::* column) {
  int64_t total = 0;
  for (const Bags& bags : features) total += std::ssize(bags.*column);
  at::Tensor all = at::empty({total}, at::kLong);
  auto* to = all.mutable_data_ptr<int64_t>();
  for (const Bags& bags : features) to = std::ranges::copy(bags.*column, to).out;
  return all;
}

}  // namespace

KeyedJaggedTensor keyed_bags(std::vector<std::string> keys, const std::vector<Bags>& features) {
  return {std::move(keys), joined(features, &Bags::ids), joined(features, &Bags::lengths)};
}

Batch batch_of(const ExampleColumns& examples, std::vector<std::string> keys) {
  Batch batch;
  const auto add_matrix = [&](const char* name, const std::vector<float>& numbers) {
    if (!numbers.empty()) batch.set(name, at::tensor(numbers).view({examples.samples, -1}));
  };
  add_matrix("dense", examples.dense);
  add_matrix("binary", examples.binary);
  if (!keys.empty()) batch.set("sparse", keyed_bags(std::move(keys), examples.sparse));
  add_matrix("labels", examples.labels);
  if (!examples.weights.empty()) batch.set("weights", at::tensor(examples.weights));
  return batch;
}

}  // namespace composer::detail
