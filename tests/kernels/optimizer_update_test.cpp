#include <cstdint>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/kernels/optimizer_update.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::kernels::optimizer_update_test {
namespace {

struct Variant {
  UpdateRule rule;
  int moments;
};

std::vector<Variant> variants() {
  constexpr WeightDecay decay{.l2 = 0.1, .shrink = 0.95};
  return {
      {SgdRule{.lr = 0.1}, 0},
      {SgdRule{decay, 0.1, 0.9, 0.7, false}, 1},
      {SgdRule{decay, 0.1, 0.9, 1, true}, 1},
      {AdamRule{decay, 0.1, 0.9, 0.6, 2, 0.01, false}, 2},
      {AdamRule{decay, 0.1, 0.9, 0.6, 2, 0.01, true}, 3},
      {RmsPropRule{decay, 0.1, 0.9, 0.01, 0, false}, 1},
      {RmsPropRule{decay, 0.1, 0.9, 0.01, 0.8, false}, 2},
      {RmsPropRule{decay, 0.1, 0.9, 0.01, 0.8, true}, 3},
  };
}

struct Tensors {
  at::Tensor value;
  at::Tensor gradient;
  std::vector<at::Tensor> moments;

  UpdateOperands operands() const { return {&value, &gradient, moments}; }
};

Tensors like(const at::Tensor& value, int moments) {
  Tensors tensors{value.normal_(), at::randn_like(value)};
  for (int i = 0; i < moments; ++i) tensors.moments.push_back(at::zeros_like(value));
  return tensors;
}

at::Tensor channels_last() {
  return at::empty({7, 5, 3, 3}, at::kFloat, at::MemoryFormat::ChannelsLast);
}

// Every tensor after three updates of awkward parameters, as one float64 vector.
at::Tensor outcome(const Variant& variant, decltype(fused_update)& update) {
  at::manual_seed(1);
  std::vector<Tensors> all;
  for (const at::Tensor& value :
       {at::empty({}), at::empty({0}), at::empty({15}), at::empty({257}), at::empty({70'001}),
        at::empty({34}).slice(0, 1), at::empty({9, 4}).t(), channels_last(),
        at::empty({20}).slice(0, 0, 20, 2), at::empty({5}, at::kDouble), channels_last()}) {
    all.push_back(like(value, variant.moments));
  }
  all.back().gradient = all.back().gradient.contiguous();

  std::vector<UpdateOperands> operands;
  operands.reserve(all.size());
  for (const Tensors& tensors : all) operands.push_back(tensors.operands());
  for (const double factor : {1.0, -0.1, 3.0}) {
    for (const Tensors& tensors : all) tensors.gradient.mul_(factor);
    update(variant.rule, operands);
  }

  std::vector<at::Tensor> pieces;
  for (const auto& [value, gradient, moments] : all) {
    pieces.insert(pieces.end(), {value.flatten(), gradient.flatten()});
    for (const at::Tensor& moment : moments) pieces.push_back(moment.flatten());
  }
  return at::cat(pieces);
}

TEST_CASE("fused updates match the reference on every instruction set") {
  for (const Variant& variant : variants()) {
    const at::Tensor expected = outcome(variant, reference_update);
    INFO("rule ", variant.rule.index(), " with ", variant.moments, " moments");
    test::on_each_instruction_set(
        [&] { CHECK(at::allclose(outcome(variant, fused_update), expected, 1e-4, 1e-4)); });
  }
}

TEST_CASE("fused updates do not depend on the number of threads") {
  const int threads = at::get_num_threads();
  for (const Variant& variant : variants()) {
    at::set_num_threads(1);
    const at::Tensor alone = outcome(variant, fused_update);
    at::set_num_threads(3);
    CHECK(at::equal(outcome(variant, fused_update), alone));
  }
  at::set_num_threads(threads);
}

TEST_CASE("any dense layout is fused, if all tensors share it") {
  CHECK(can_fuse(like(channels_last(), 2).operands()));
  CHECK(can_fuse(like(at::empty({9, 4}).t(), 2).operands()));

  Tensors pointwise = like(at::empty({4, 3, 1, 1}, at::kFloat, at::MemoryFormat::ChannelsLast), 1);
  pointwise.gradient = at::ones({4, 3, 1, 1});
  CHECK(can_fuse(pointwise.operands()));

  Tensors mixed = like(channels_last(), 1);
  mixed.moments[0] = mixed.moments[0].contiguous();
  CHECK_FALSE(can_fuse(mixed.operands()));
  CHECK_FALSE(can_fuse(like(at::empty({4}, at::kBFloat16), 1).operands()));
  CHECK_FALSE(can_fuse(like(at::empty({4}, at::kMeta), 1).operands()));
}

TEST_CASE("a fused update writes to its tensors alone, and tells autograd") {
  const at::Tensor memory = at::ones({64});
  const Tensors tensors{memory.slice(0, 1, 20), at::ones({19}), {at::zeros({19})}};
  const int64_t version = memory._version();
  fused_update(SgdRule{.lr = 1, .momentum = 0.5}, std::vector{tensors.operands()});
  CHECK(memory.sum().item<int>() == 64 - 19);
  CHECK(memory._version() > version);
}

TEST_CASE("a moment that fades becomes zero, not subnormal") {
  const Tensors tensors{at::ones({3}), at::zeros({3}), {at::full({3}, 2e-38)}};
  fused_update(SgdRule{.lr = 1, .momentum = 0.5}, std::vector{tensors.operands()});
  CHECK(tensors.moments[0].count_nonzero().item<int>() == 0);
}

TEST_CASE("centered RMSprop stays finite under a steady gradient") {
  for (auto* update : {fused_update, reference_update}) {
    const Tensors tensors = like(at::empty({100}), 2);
    const RmsPropRule rule{.lr = 1e-3, .alpha = 0.7, .eps = 1e-8, .centered = true};
    for (int step = 0; step < 100; ++step) update(rule, std::vector{tensors.operands()});
    CHECK(tensors.value.isfinite().all().item<bool>());
  }
}

}  // namespace
}  // namespace composer::kernels::optimizer_update_test
