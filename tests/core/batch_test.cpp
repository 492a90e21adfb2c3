#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/core/batch.h>
#include <composer/core/class_targets.h>
#include <composer/core/outputs.h>
#include <composer/sparse/jagged_tensor.h>

#include <tests/support/test.h>

namespace composer::test::batch_test {

TEST_CASE("fields are reached by name or position") {
  Batch batch{{"input_ids", at::zeros({2, 5})}, {"labels", at::ones({2})}};
  CHECK(batch["labels"].is_same(batch[1]));
  CHECK(batch["1"].is_same(batch[1]));
  CHECK(batch.samples() == 2);
  CHECK(batch.tokens() == 10);
  batch.set("mask", at::ones({2}));
  CHECK(batch.fields().at(2).name == "mask");
  CHECK_FAILS(Error, "no field 'x'; its fields are, from position 0: input_ids, labels, mask",
              batch["x"]);
  CHECK_FAILS(Error, "no field '3'", batch.set(3, at::ones({2})));
}

TEST_CASE("a slice cuts dense and jagged fields at the same samples") {
  const Batch batch{{"dense", at::arange(4)},
                    {"bags", JaggedTensor(at::tensor({10, 20, 21}), at::tensor({1, 0, 2, 0}))}};
  const Batch part = batch.slice(1, 9);
  CHECK(part["dense"].equal(at::arange(1, 4)));
  CHECK(part.jagged("bags").values().equal(at::tensor({20, 21})));
  CHECK(part.jagged("bags").offsets().equal(at::tensor({0, 0, 2, 2}).to(at::kLong)));
  CHECK_FAILS(Error, "3 values, but its lengths add up to 2",
              JaggedTensor(at::ones({3}), at::tensor({1, 1})));
}

TEST_CASE("class targets are dense only on request, and cannot be read without their smoothing") {
  const ClassTargets targets{
      .labels = at::tensor({0, -1}), .smoothing = 0.2, .mixed = {{at::tensor({1, -1}), 0.25}}};
  CHECK(targets.dense(2).allclose(at::tensor({0.7F, 0.3F, 0.0F, 0.0F}).view({2, 2})));
  CHECK(targets.count().item<double>() == 1);
  CHECK_FAILS(Error, "class_targets()", Batch{{"target", targets}}[0]);
}

TEST_CASE("deferred logits are computed when first read") {
  Outputs outputs;
  outputs.set("logits", DeferredLogits{at::ones({1, 2}), at::full({3, 2}, 2.0F), at::ones({3})});
  CHECK(outputs.deferred("logits") != nullptr);
  CHECK(outputs["logits"].equal(at::full({1, 3}, 5.0F)));
  CHECK(outputs.deferred("logits") == nullptr);
  CHECK_FAILS(Error, "no output 'x'; it has: logits", outputs["x"]);
}

}  // namespace composer::test::batch_test
