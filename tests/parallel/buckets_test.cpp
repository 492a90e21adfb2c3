#include <fmt/ranges.h>

#include <composer/composer.h>

#include <tests/parallel/runs.h>

#include <tests/support/test.h>

namespace composer::test::buckets_test {
namespace {

/// Rank 0 of two, whose partner adds nothing. It notes each sum of gradients that starts.
struct LoneGroup : ProcessGroup {
  LoneGroup() : ProcessGroup({.world_size = 2}) {}

  Pending all_reduce(const at::Tensor& tensor, Reduction /*reduction*/) override {
    if (tensor.scalar_type() == at::kFloat)
      happenings.push_back(fmt::format("sum {}", tensor.numel()));
    return {};
  }
  Pending broadcast(const at::Tensor& /*tensor*/, int /*root*/) override { return {}; }
  Pending all_gather(const at::Tensor& rows) override {
    rows[1].copy_(rows[0]);
    return {};
  }
  Pending reduce_scatter(const at::Tensor& /*rows*/) override { return {}; }
  Pending all_to_all(const at::Tensor& /*received*/, std::span<const int64_t> /*received_rows*/,
                     const at::Tensor& /*sent*/, std::span<const int64_t> /*sent_rows*/) override {
    return {};
  }
  Group split(int /*color*/) override { return nullptr; }

  std::vector<std::string> happenings;
};

}  // namespace

TEST_CASE("buckets leave during the last backward pass, once a batch, and follow freezing") {
  const auto group = std::make_shared<LoneGroup>();
  const auto network = std::make_shared<nn::Sequential>();
  // The two large layers take 3 MiB each, and so do not fit one bucket.
  nn::Slot& first =
      network->push_back(torch::nn::Linear(torch::nn::LinearOptions(768, 1024).bias(false)));
  network->push_back(torch::nn::Linear(torch::nn::LinearOptions(1024, 784).bias(false)));
  first.intercept([&](const at::Tensor& /*input*/, const at::Tensor& output) {
    if (!output.requires_grad()) return output;
    output.register_hook(
        [&](const at::Tensor& /*gradient*/) { group->happenings.emplace_back("first layer"); });
    return output;
  });
  Trainer trainer({.model = std::make_shared<Classifier>(network),
                   .train_data = TensorDataset::make(at::ones({8, 768}), at::zeros({8}, at::kLong)),
                   .optimizer = SGD::with({.lr = 0.1}),
                   .device = at::kCPU,
                   .process_group = group,
                   .hparams = {.max_duration = 3_ba, .train_batch_size = 8, .grad_accum = {2}}});
  const auto step = [&] {
    trainer.step();
    return fmt::format("{}", fmt::join(std::exchange(group->happenings, {}), ", "));
  };

  const std::string both =
      fmt::format("first layer, sum {}, first layer, sum {}", 1024 * 784, 768 * 1024);
  CHECK(step() == both);
  const at::Tensor weight = first.module()->parameters().front().requires_grad_(false);
  const at::Tensor frozen = weight.clone();
  CHECK(step() == fmt::format("sum {}", 1024 * 784));
  CHECK(weight.equal(frozen));
  weight.requires_grad_(true);
  CHECK(step() == both);
}

}  // namespace composer::test::buckets_test
