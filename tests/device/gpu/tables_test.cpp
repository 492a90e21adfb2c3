#include <array>
#include <limits>
#include <vector>

#include <ATen/CPUGeneratorImpl.h>

#include <composer/base/error.h>
#include <composer/embedding/table.h>

#include <tests/device/gpu/cuda_kernels.h>
#include <tests/device/gpu/table_forms.h>
#include <tests/device/simulator/simulator.h>

namespace composer::test::tables_test {
namespace {

using enum RowRule;
using Tensors = std::vector<at::Tensor>;

constexpr std::array every_rule{sgd, adagrad, rowwise_adagrad, adam, partial_rowwise_adam};

EmbeddingTableOptions table_of(int64_t rows, int64_t width, RowRule rule = sgd,
                               TableType type = TableType::fp32) {
  EmbeddingTableOptions options{.name = "user",
                                .num_embeddings = rows,
                                .embedding_dim = width,
                                .data_type = type,
                                .optimizer = {.rule = rule},
                                .key = RandomKey(5),
                                .device = test_device()};
  // A smaller one would turn the rounding of a gradient near 0 into a whole step.
  if (rule != sgd) options.optimizer.eps = 1e-2;
  return options;
}

JaggedTensor bag_of(at::IntArrayRef ids) {
  return JaggedTensor(at::tensor(ids), at::tensor({std::ssize(ids)})).to(test_device());
}

/// Three steps, on bags of up to four ids. Some are empty, and the first row is in most.
struct Steps {
  EmbeddingTableOptions options;
  bool is_weighted = false;
  int64_t samples = 24;
  int64_t microbatch = samples;

  /// The first lookup, then the weights and moments at the end.
  Tensors run() const {
    EmbeddingTable table(options);
    const Share rows = table.part().rows;
    const at::Generator random = at::detail::createCPUGenerator(3);
    Tensors results;
    for (int step = 0; step < 3; ++step) {
      const at::Tensor lengths = at::randint(5, {samples}, random, at::kLong);
      const auto count = lengths.sum().item<int64_t>();
      const at::Tensor ids =
          at::randint(rows.begin - (rows.size() / 2), rows.end, {count}, random, at::kLong);
      const JaggedTensor bags =
          JaggedTensor(ids.clamp_min(rows.begin), lengths,
                       is_weighted ? at::randn({count}, random) : at::Tensor())
              .to(options.device);
      // Columns of a wider matrix. No row may get an empty bag's gradient.
      const at::Tensor gradient =
          at::randn({samples, table.gradient_columns().size() + 3}, random)
              .masked_fill(lengths.eq(0).unsqueeze(1), std::numeric_limits<double>::quiet_NaN())
              .to(options.device)
              .slice(1, 3);
      if (step == 0) results.push_back(table.lookup(bags));
      for (int64_t begin = 0; begin < samples; begin += microbatch) {
        const int64_t end = std::min(begin + microbatch, samples);
        table.accumulate_views(bags.slice(begin, end), gradient.slice(0, begin, end));
      }
      table.step(0.05);
    }
    for (const at::Tensor& held : {table.weight(), table.first_moment(), table.second_moment()}) {
      if (held.defined()) results.push_back(held);
    }
    return results;
  }

  void check_forms_agree() const {
    Steps on_cpu = *this;
    on_cpu.options.device = at::kCPU;
    const Tensors expected = on_cpu.run();
    const Tensors reference = with_cuda_kernels(false, [&] { return run(); });
    const Tensors kernels = with_cuda_kernels(true, [&] { return run(); });
    for (size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(i);
      CHECK(kernels.at(i).device() == options.device);
      check_close(reference.at(i), expected[i]);
      check_close(kernels.at(i), expected[i]);
      check_close(kernels.at(i), reference.at(i));
    }
  }
};

}  // namespace

TEST_CASE("a table's two forms on a GPU agree with each other, and with the CPU's") {
  for (const RowRule rule : every_rule) {
    for (const TableType type : {TableType::fp32, TableType::fp16}) {
      for (const int64_t width : {1, 7, 32, 77}) {
        INFO("rule ", static_cast<int>(rule), ", type ", static_cast<int>(type), ", width ", width);
        Steps steps{table_of(40, width, rule, type)};
        steps.check_forms_agree();
        Steps{steps.options, /*is_weighted=*/true}.check_forms_agree();
        steps.options.pooling = Pooling::mean;
        steps.check_forms_agree();
      }
    }
  }
}

TEST_CASE("so do they for a part with ids near 2^32") {
  constexpr int64_t rows = EmbeddingTable::max_rows;
  for (const RowRule rule : every_rule) {
    EmbeddingTableOptions options = table_of(rows, 70, rule, TableType::fp16);
    options.part = {{rows - 30, rows, rows}, {9, 50, 70}};
    Steps{options}.check_forms_agree();
  }
}

TEST_CASE("so do they for more bags than the grid has warps") {
  Steps{.options = table_of(100'000, 2, rowwise_adagrad), .samples = 40'000}.check_forms_agree();
}

TEST_CASE("a table on a GPU starts as on the CPU, also if it is drawn in several blocks") {
  EmbeddingTableOptions options = table_of(70, EmbeddingTable::max_width, sgd, TableType::fp16);
  options.part = {{3, 70, 70}, share_of(options.embedding_dim, 0, 1)};
  const at::Tensor weight = EmbeddingTable(options).weight().cpu();
  options.device = at::kCPU;
  CHECK(weight.equal(EmbeddingTable(options).weight()));
}

TEST_CASE("microbatches change no bit of an update on a GPU") {
  in_both_forms([] {
    for (const RowRule rule : every_rule) {
      Steps steps{table_of(40, 7, rule, TableType::fp16), /*is_weighted=*/true};
      const Tensors whole = steps.run();
      steps.microbatch = 5;
      const Tensors cut = steps.run();
      for (size_t i = 0; i < whole.size(); ++i) CHECK(cut.at(i).equal(whole[i]));
    }
  });
}

TEST_CASE("a repeated id is updated once, and a row with no gradient stays under an eps of 0") {
  in_both_forms([] {
    EmbeddingTableOptions options = table_of(3, 2, rowwise_adagrad);
    options.optimizer.eps = 0;
    EmbeddingTable table(options);
    table.weight().fill_(1);
    table.accumulate(bag_of({1}), at::tensor({1.F, 2.F}).unsqueeze(0));
    table.accumulate(bag_of({1}).with_weights(at::tensor({2.F})), at::ones({1, 2}));
    table.accumulate(bag_of({2}), at::zeros({1, 2}));
    table.step(0.1);
    // The gradient is [3, 4], and its mean square 12.5.
    check_close(table.second_moment().flatten(), at::tensor({0.F, 12.5F, 0.F}));
    check_close(table.weight().flatten(), at::tensor({1.F, 1.F, 0.915147F, 0.886863F, 1.F, 1.F}));
  });
}

TEST_CASE("on a GPU, updates too small for fp16 count on average") {
  in_both_forms([] {
    EmbeddingTable table(table_of(1, 40'000, sgd, TableType::fp16));
    table.weight().fill_(1);
    table.accumulate(bag_of({0}), at::full({1, 40'000}, -1.0));
    table.step(0x1p-13);
    const auto mean = table.weight().cpu().to(at::kDouble).mean().item<double>();
    CHECK((mean - 1) * 0x1p13 == doctest::Approx(1).epsilon(0.03));
  });
}

TEST_CASE("a table on a GPU takes a batch with no ids, and refuses an id without a row") {
  in_both_forms([] {
    EmbeddingTable table(table_of(3, 2, adam));
    const at::Tensor before = table.weight().cpu();
    const at::Tensor gradient = at::ones({1, 2});
    CHECK(table.lookup(bag_of({})).cpu().equal(at::zeros({1, 2})));
    table.accumulate(bag_of({}), gradient);
    CHECK_FAILS(Error, "has the id 3, but", table.lookup(bag_of({0, 3})));
    CHECK_FAILS(Error, "has the id -1, but", table.accumulate(bag_of({-1, 0}), gradient));
    table.step(1);
    CHECK(table.weight().cpu().equal(before));
  });
}

TEST_CASE("our kernels run unless cuda_kernels or fast paths are off" *
          doctest::skip(!simulator::is_installed())) {
  EmbeddingTable table(table_of(3, 2, adam));
  table.prepare_moments();
  const JaggedTensor bag = bag_of({0, 2});
  const auto launches = [&] {
    const simulator::Counts before = simulator::counts();
    table.accumulate(bag, table.lookup(bag));
    table.step(0.1);
    return (simulator::counts() - before).launches;
  };
  const int64_t of_aten = with_cuda_kernels(false, launches);
  CHECK(launches() < of_aten);
  CHECK(with_cuda_kernels(true, launches) < of_aten);
  table.set_fast_paths(false);
  CHECK(with_cuda_kernels(true, launches) == of_aten);
}

}  // namespace composer::test::tables_test
