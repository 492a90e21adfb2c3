#include <algorithm>
#include <cmath>
#include <functional>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/data/detail/loader.h>
#include <composer/data/tensor_dataset.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::loader_test {

using Values = std::vector<double>;

namespace {

std::shared_ptr<TensorDataset> numbers(int64_t count, Sampling sampling) {
  return TensorDataset::make(at::arange(count, at::kDouble), at::zeros({count}), sampling);
}

Values read_from(detail::Loader& loader, const detail::Cursor& cursor) {
  Values values;
  for (loader.seek(cursor); !loader.exhausted();) {
    for (const at::Tensor& value : loader.next()[0].unbind())
      values.push_back(value.item<double>());
  }
  return values;
}

Values first(int count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// Gives its indices as values, up to `end`. `before_load` may throw or block.
struct Counting : Dataset {
  explicit Counting(Sampling sampling = {false, false}) : Dataset(sampling) {}
  std::optional<int64_t> known_size;
  int64_t end = 10;
  std::function<void(int64_t)> before_load = [](int64_t /*first*/) {};

  std::optional<int64_t> size() const override { return known_size; }
  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    before_load(indices.front());
    const int64_t begin = std::min(indices.front(), end);
    const at::Tensor values = at::arange(begin, std::min(indices.back() + 1, end), at::kFloat);
    return {{"input", values}, {"target", values}};
  }
};

}  // namespace

TEST_CASE("each epoch visits every sample once, in a new order") {
  detail::Loader loader(numbers(40, {true, false}), {.batch_size = 6});
  CHECK(loader.batches_per_epoch() == 7);
  Values zeroth = read_from(loader, {});
  CHECK(zeroth == read_from(loader, {}));
  CHECK(zeroth != read_from(loader, {.epoch = 1}));
  CHECK(zeroth != first(40));
  std::ranges::sort(zeroth);
  CHECK(zeroth == first(40));
}

TEST_CASE("drop_last and subsets cut the epoch short") {
  detail::Loader dropping(numbers(10, {false, true}), {.batch_size = 4});
  CHECK(read_from(dropping, {}) == first(8));
  CHECK(dropping.dropped_samples() == 2);
  detail::Loader subset(numbers(10, {false, true}), {.batch_size = 4, .subset_num_batches = 1});
  CHECK(read_from(subset, {}) == first(4));
  CHECK_FAILS(ConfigError, "10 samples do not fill one batch of 11",
              detail::Loader(numbers(10, {false, true}), {.batch_size = 11}));
}

TEST_CASE("a cursor continues the order, whatever the threads and the batch size") {
  const auto data = numbers(40, {true, true});
  data->add_transform(
      [](const at::Tensor& input, RandomStream& random) { return input + random.uniform(); });
  detail::Loader plain(data, {.batch_size = 4});
  const Values whole = read_from(plain, {.epoch = 2});
  CHECK(whole[0] != std::trunc(whole[0]));

  detail::Loader threaded(data, {.batch_size = 2, .hparams = {.num_workers = 4}});
  CHECK(read_from(threaded, {.epoch = 2, .batches = 3, .samples = 12}) ==
        Values(whole.begin() + 12, whole.end()));
  CHECK_FAILS(Error, "already being read", data->add_transform({}));
}

TEST_CASE("a stream ends its epoch by running dry") {
  for (const int workers : {0, 4}) {
    for (const int end : {8, 10}) {
      const auto stream = std::make_shared<Counting>();
      stream->end = end;
      detail::Loader loader(stream, {.batch_size = 4, .hparams = {.num_workers = workers}});
      CHECK(!loader.batches_per_epoch());
      CHECK(read_from(loader, {}) == first(end));
    }
  }
  detail::Loader dropping(std::make_shared<Counting>(Sampling{false, true}), {.batch_size = 4});
  CHECK(read_from(dropping, {}) == first(8));
}

TEST_CASE("the Trainer trains on a stream") {
  Trainer trainer({.model = std::make_shared<Regressor>(torch::nn::PReLU()),
                   .train_data = std::make_shared<Counting>(),
                   .optimizer = SGD::with({.lr = 0.01}),
                   .hparams = {.max_duration = 2_ep, .train_batch_size = 4}});
  trainer.fit();
  CHECK(trainer.state().timestamp.batch == 6);
  CHECK(trainer.state().timestamp.sample == 20);
}

TEST_CASE("a loader thread's error arrives with its batch") {
  const auto data = std::make_shared<Counting>();
  data->known_size = 10;
  data->before_load = [](int64_t index) {
    if (index == 4) throw DataError("sample 4 is broken");
  };
  detail::Loader loader(data, {.batch_size = 2, .hparams = {.num_workers = 2}});
  loader.seek({});
  loader.next();
  CHECK(loader.next()[0][0].item<double>() == 2);
  CHECK_FAILS(DataError, "sample 4 is broken", loader.next());
}

TEST_CASE("loader threads hand over sparse tensors") {
  const auto data = TensorDataset::make(at::eye(4).to_sparse(), at::zeros({4}), {false, false});
  detail::Loader loader(data, {.batch_size = 2, .hparams = {.num_workers = 1}});
  loader.seek({});
  CHECK(loader.next()[0].to_dense().equal(at::eye(4).slice(0, 0, 2)));
}

TEST_CASE("a dataset that hangs is an error after the timeout") {
  std::promise<void> release;
  const auto data = std::make_shared<Counting>();
  data->before_load = [released = release.get_future().share()](int64_t /*first*/) {
    released.wait();
    throw DataError("released");
  };
  {
    detail::Loader loader(data, {.batch_size = 2, .hparams = {.timeout = 0.01}});
    loader.seek({});
    CHECK_FAILS(DataError, "no batch arrived within 0.01 s", loader.next());
  }
  release.set_value();
  while (data.use_count() > 1) std::this_thread::yield();
}

TEST_CASE("tensors of different lengths are no dataset") {
  CHECK_FAILS(Error, "'input' has 3 rows and 'target' has 2",
              TensorDataset::make(at::ones({3}), at::ones({2})));
}

}  // namespace composer::test::loader_test
