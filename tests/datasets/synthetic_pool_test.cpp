#include <atomic>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>

#include <composer/base/error.h>
#include <composer/datasets/synthetic.h>
#include <composer/kernels/allocator.h>

#include <tests/datasets/helpers.h>

#include <tests/support/test.h>

namespace composer::test::synthetic_pool_test {

namespace {

std::shared_ptr<SyntheticPool> make_pool(std::vector<int64_t> shape = {3, 4, 5},
                                         PoolFormat format = PoolFormat::contiguous_format,
                                         const DatasetContext& context = {}) {
  return Synthetic::make({.total_dataset_size = 100,
                          .data_shape = std::move(shape),
                          .num_unique_samples_to_create = 40,
                          .num_classes = 7,
                          .memory_format = format},
                         context);
}

bool same(const Batch& a, const Batch& b) {
  return at::equal(a["input"], b["input"]) && at::equal(a["target"], b["target"]);
}

bool is_view(const SyntheticPool& pool, const std::vector<int64_t>& indices) {
  return batch_of(pool, indices)["input"].is_alias_of(batch_of(pool, {0})["input"]);
}

}  // namespace

TEST_CASE("item i is entry i mod U, of standard normal inputs and uniform labels") {
  const Batch all = all_of(*make_pool());
  const at::Tensor entries = at::arange(100).remainder(40);
  CHECK(at::equal(all["input"], all["input"].index_select(0, entries)));
  CHECK(at::equal(all["target"], all["target"].index_select(0, entries)));
  CHECK(std::get<0>(at::unique_dim(all["input"], 0)).size(0) == 40);
  // 2400 values, so these are five standard errors.
  CHECK(all["input"].slice(0, 0, 40).mean().abs().item<double>() < 0.1);
  CHECK(all["input"].slice(0, 0, 40).std().sub(1).abs().item<double>() < 0.07);
  CHECK((all["target"].scalar_type() == at::kLong));
  CHECK(all["target"].min().item<int64_t>() == 0);
  CHECK(all["target"].max().item<int64_t>() == 6);
}

TEST_CASE("memory is that of the pool, whatever the length") {
  const auto endless = Synthetic::make(
      {.total_dataset_size = int64_t{1} << 60, .data_shape = {5}, .num_classes = 2});
  CHECK(endless->pool_bytes() == 100 * ((5 * 4) + 8));
  CHECK(endless->pool_device() == at::kCPU);
  CHECK(endless->in_memory());
  CHECK(same(batch_of(*endless, {1'000'000'000'003}), batch_of(*endless, {3})));
  const auto tiny = Synthetic::make({.total_dataset_size = 3, .data_shape = {5}, .num_classes = 2});
  CHECK(tiny->pool_bytes() == 3 * ((5 * 4) + 8));
  CHECK_FAILS(Error, "no sample 3 in a dataset of 3", batch_of(*tiny, {3}));
  CHECK_FAILS(Error, "no sample -1", batch_of(*tiny, {-1}));
}

TEST_CASE("consecutive entries are a view, and any others a copy") {
  const auto pool = make_pool();
  CHECK(is_view(*pool, {5, 6, 7}));
  CHECK(is_view(*pool, {45, 6, 87}));
  CHECK_FALSE(is_view(*pool, {39, 40}));
  CHECK_FALSE(is_view(*pool, {6, 5}));
  CHECK_FALSE(is_view(*pool, {5, 5}));
  CHECK(same(batch_of(*pool, {45, 6, 87}), all_of(*pool).slice(5, 8)));
  CHECK(batch_of(*pool, {}).samples() == 0);
}

TEST_CASE("batches have the exact strides of the format, and the same values in each") {
  struct Case {
    std::vector<int64_t> shape;
    PoolFormat format;
    std::vector<int64_t> strides;
  };
  for (const auto& [shape, format, strides] :
       std::vector<Case>{{{3, 4, 5}, PoolFormat::contiguous_format, {60, 20, 5, 1}},
                         {{3, 4, 5}, PoolFormat::preserve_format, {60, 20, 5, 1}},
                         {{3, 4, 5}, PoolFormat::channels_last, {60, 1, 15, 3}},
                         {{1, 4, 5}, PoolFormat::channels_last, {20, 1, 5, 1}},
                         {{3, 2, 4, 5}, PoolFormat::channels_last_3d, {120, 1, 60, 15, 3}}}) {
    const auto pool = make_pool(shape, format);
    const auto plain = make_pool(shape);
    for (const auto& indices : std::vector<std::vector<int64_t>>{{4}, {4, 5}, {9, 2, 77}}) {
      CHECK(batch_of(*pool, indices)["input"].strides().vec() == strides);
      CHECK(same(batch_of(*pool, indices), batch_of(*plain, indices)));
    }
    CHECK(all_of(*pool)["input"].strides().vec() == strides);
  }
}

TEST_CASE("values depend on the seed and the split, and on nothing else") {
  const auto values = [](const DatasetContext& context) {
    return all_of(*make_pool({1 << 16}, PoolFormat::contiguous_format, context));
  };
  const at::Tensor default_state = at::detail::getDefaultCPUGenerator().get_state();
  const int threads = at::get_num_threads();
  at::set_num_threads(1);
  const Batch reference = values({.seed = 1});
  at::set_num_threads(3);
  CHECK(same(values({.seed = 1}), reference));
  at::set_num_threads(threads);

  CHECK_FALSE(at::equal(reference["input"][0], reference["input"][1]));
  CHECK_FALSE(at::equal(values({.seed = 2})["input"], reference["input"]));
  CHECK_FALSE(at::equal(values({.seed = 1, .split = "eval"})["input"], reference["input"]));
  CHECK(at::equal(at::detail::getDefaultCPUGenerator().get_state(), default_state));
}

TEST_CASE("a write into a view does not reach later batches") {
  const Batch reference = all_of(*make_pool());
  for (const bool in_inference_mode : {false, true}) {
    for (const auto* field : {"input", "target"}) {
      const c10::InferenceMode mode(in_inference_mode);
      const auto pool = make_pool();
      const Batch first = batch_of(*pool, {0, 1, 2});
      const Batch second = batch_of(*pool, {3, 4});
      first[field][1].fill_(99);
      CHECK(same(all_of(*pool), reference));
      second[field].fill_(99);
      CHECK(same(batch_of(*pool, {3, 4}), reference.slice(3, 5)));
      CHECK_FALSE(is_view(*pool, {3, 4}));
    }
  }
}

TEST_CASE("a write that autograd records leaves no history in the pool") {
  const auto pool = make_pool();
  batch_of(*pool, {0, 1})["input"].mul_(at::full({}, 2.0).requires_grad_());
  CHECK_FALSE(batch_of(*pool, {0, 1})["input"].requires_grad());
  CHECK(same(all_of(*pool), all_of(*make_pool())));
}

TEST_CASE("threads that find the pool changed all get its true values") {
  const Batch reference = all_of(*make_pool());
  const auto pool = make_pool();
  batch_of(*pool, {7, 8})["input"].zero_();
  std::atomic<int> correct = 0;
  {
    std::vector<std::jthread> readers(4);
    for (auto& reader : readers) {
      reader = std::jthread([&] { correct += same(all_of(*pool), reference) ? 1 : 0; });
    }
  }
  CHECK(correct == 4);
}

TEST_CASE("a pool that cannot fit is refused") {
  CHECK_FAILS(OutOfMemoryError, "needs 160 TB", make_pool({1'000'000, 1'000'000}));
  CHECK_FAILS(OutOfMemoryError, "synthetic_num_unique_samples",
              make_pool({int64_t{1} << 32, int64_t{1} << 32}));
}

TEST_CASE("a pool is built without a second copy, and obeys the memory limit") {
  install_cpu_allocator({.limit = 16'000'000});
  CHECK(make_pool({4, 128, 128}, PoolFormat::channels_last)->pool_bytes() > 10'000'000);
  CHECK_FAILS(OutOfMemoryError, "synthetic_num_unique_samples", make_pool({8, 128, 128}));
  install_cpu_allocator();
}

TEST_CASE("cuda validates anywhere, and builds only with a GPU") {
  const SyntheticDatasetHparams hparams{.total_dataset_size = 100,
                                        .data_shape = {3, 4, 5},
                                        .num_unique_samples_to_create = 40,
                                        .num_classes = 7,
                                        .device = PoolDevice::cuda};
  CHECK_NOTHROW(validated(hparams));
  if (at::hasCUDA()) {
    CHECK(same(all_of(*Synthetic::make(hparams)).to(at::kCPU), all_of(*make_pool())));
  } else {
    CHECK_FAILS(ConfigError, "no GPU", Synthetic::make(hparams));
  }
}

}  // namespace composer::test::synthetic_pool_test
