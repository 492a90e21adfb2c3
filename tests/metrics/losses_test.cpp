#include <cmath>
#include <vector>

#include <torch/autograd.h>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/metrics/losses.h>

#include <tests/support/test.h>

namespace composer::test::losses_test {
namespace {

using doctest::Approx;

void check_same(const at::Tensor& loss, const at::Tensor& expected, const at::Tensor& input) {
  const auto gradient = [&](const at::Tensor& of) {
    return torch::autograd::grad({of}, {input}, {}, /*retain_graph=*/true)[0];
  };
  CHECK(loss.dim() == 0);
  CHECK(loss.item<double>() == Approx(expected.item<double>()).epsilon(1e-6));
  CHECK(at::allclose(gradient(loss), gradient(expected), 1e-5, 1e-6));
}

at::Tensor pytorch_loss(const at::Tensor& logits, const at::Tensor& labels, double smoothing) {
  return at::cross_entropy_loss(logits, labels, {}, at::Reduction::Mean, -100, smoothing);
}

TEST_CASE("cross-entropy is PyTorch's") {
  at::manual_seed(0);
  for (const std::vector<int64_t>& shape : {std::vector<int64_t>{7, 4}, {3, 4, 5}, {2, 4, 3, 2}}) {
    const at::Tensor logits = at::randn(shape).requires_grad_();
    const at::Tensor soft = at::randn(shape).softmax(1);
    const at::Tensor hard = soft.argmax(1);
    const at::Tensor other = at::randn(shape).argmax(1);
    for (const double smoothing : {0.0, 0.2}) {
      const auto expected = [&](const at::Tensor& y) { return pytorch_loss(logits, y, smoothing); };
      check_same(cross_entropy(logits, {hard, smoothing}), expected(hard), logits);
      check_same(cross_entropy(logits, {hard.to(at::kByte), smoothing}), expected(hard), logits);
      check_same(cross_entropy(logits, {soft, smoothing}), expected(soft), logits);
      check_same(cross_entropy(logits, {hard, smoothing, {{other, 0.3}}}),
                 (0.7 * expected(hard)) + (0.3 * expected(other)), logits);

      const at::Tensor ignored = other.eq(0);
      check_same(cross_entropy(logits, {at::where(ignored, -1 - hard, hard), smoothing}),
                 expected(hard.masked_fill(ignored, -100)), logits);
    }
  }
}

TEST_CASE("binary cross-entropy sums over classes, and averages over the targets that count") {
  at::manual_seed(0);
  const at::Tensor logits = at::randn({3, 2}).requires_grad_();
  const auto expected = [](const at::Tensor& rows, const at::Tensor& wanted) {
    return 2 * at::binary_cross_entropy_with_logits(rows, wanted);
  };
  const at::Tensor soft = at::rand({3, 2});
  check_same(composer::binary_cross_entropy(logits, {soft}), expected(logits, soft), logits);
  check_same(composer::binary_cross_entropy(logits, {torch::tensor({0, 1, -1}), 0.2}),
             expected(logits.slice(0, 0, 2), torch::tensor({{0.9, 0.1}, {0.1, 0.9}})), logits);
  check_same(composer::binary_cross_entropy(
                 logits, {torch::tensor({0, 1, 1}), 0, {{torch::tensor({1, 1, 0}), 0.25}}}),
             expected(logits, torch::tensor({{0.75, 0.25}, {0.0, 1.0}, {0.25, 0.75}})), logits);

  const at::Tensor one_logit =
      composer::binary_cross_entropy(at::zeros({2, 1}), {torch::tensor({0.0, 1.0})});
  CHECK(one_logit.item<double>() == Approx(std::log(2)));
}

TEST_CASE("weighted by their counts, microbatches give the loss of the whole batch") {
  at::manual_seed(0);
  const at::Tensor logits = at::randn({6, 3}).requires_grad_();
  const at::Tensor labels = torch::tensor({-1, -1, 2, -1, 0, 1});
  const at::Tensor mixed = torch::tensor({-1, -1, -1, -1, 1, 1});
  for (auto* loss : {cross_entropy, binary_cross_entropy}) {
    at::Tensor sum = at::zeros({});
    for (int i = 0; i < 6; i += 2) {
      const ClassTargets part{labels.narrow(0, i, 2), 0.1, {{mixed.narrow(0, i, 2), 0.4}}};
      sum = sum + (loss(logits.narrow(0, i, 2), part) * part.count());
    }
    check_same(loss(logits, {labels, 0.1, {{mixed, 0.4}}}), sum / ((0.6 * 3) + (0.4 * 2)), logits);
  }
}

TEST_CASE("if nothing counts, loss and gradient are zero") {
  for (auto* measure : {cross_entropy, binary_cross_entropy}) {
    for (const int samples : {0, 3}) {
      for (const double smoothing : {0.0, 0.1}) {
        const at::Tensor logits = at::randn({samples, 4}).requires_grad_();
        const at::Tensor loss = measure(logits, {at::full({samples}, -100, at::kLong), smoothing});
        loss.backward();
        CHECK(loss.item<double>() == 0);
        CHECK(logits.grad().count_nonzero().item<int>() == 0);
      }
    }
  }
  CHECK(regression_loss(Loss::mse, at::zeros({0, 2}), at::zeros({0, 2})).item<double>() == 0);
}

TEST_CASE("half-precision inputs are judged in fp32") {
  const at::Tensor logits = at::zeros({4096, 3}, at::kBFloat16);
  const ClassTargets targets{at::zeros({4096}, at::kLong)};
  CHECK(cross_entropy(logits, targets).item<double>() == Approx(std::log(3)));
  CHECK(composer::binary_cross_entropy(logits, targets).item<double>() == Approx(3 * std::log(2)));
  CHECK(regression_loss(Loss::mse, at::full({2}, 300, at::kHalf), at::zeros({2})).item<double>() ==
        90'000);
}

TEST_CASE("cross-entropy reads no value from its device") {
  const at::Tensor logits = at::empty({5, 3}, at::kMeta);
  const at::Tensor labels = at::empty({5}, logits.options().dtype(at::kLong));
  CHECK(cross_entropy(logits, {labels, 0.1, {{labels, 0.3}}}).is_meta());
}

TEST_CASE("regression losses") {
  const at::Tensor predictions = torch::tensor({{0.5}, {5.0}});
  const at::Tensor targets = torch::tensor({0, 2});
  CHECK(regression_loss(Loss::mse, predictions, targets).item<double>() == (0.25 + 9) / 2);
  CHECK(regression_loss(Loss::l1, predictions, targets).item<double>() == (0.5 + 3) / 2);
  CHECK(regression_loss(Loss::huber, predictions, targets).item<double>() == (0.125 + 2.5) / 2);
  CHECK_FAILS(ConfigError, "no regression loss",
              regression_loss(Loss::cross_entropy, predictions, targets));
}

TEST_CASE("targets that do not fit are refused") {
  const at::Tensor logits = at::zeros({2, 3});
  CHECK(cross_entropy(logits, {torch::tensor({{0}, {2}})}).item<double>() == Approx(std::log(3)));
  for (auto* loss : {cross_entropy, binary_cross_entropy}) {
    CHECK_FAILS(Error, "label 3 is out of range for a model with 3 classes",
                loss(logits, {torch::tensor({-1, 3})}));
    CHECK_FAILS(Error, "integer labels of shape [3]", loss(logits, {torch::tensor({0, 1, 2})}));
    CHECK_FAILS(Error, "floating-point labels of shape [2]", loss(logits, {at::zeros({2})}));
    CHECK_FAILS(Error, "[samples, classes", loss(at::zeros({2}), {torch::tensor({0, 1})}));
  }
  CHECK_FAILS(Error, "targets of shape [2, 1] do not fit predictions of shape [2, 3]",
              regression_loss(Loss::mse, logits, at::zeros({2, 1})));
}

}  // namespace
}  // namespace composer::test::losses_test
