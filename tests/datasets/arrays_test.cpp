// The files are NumPy's, from scripts/record/tables.py.
#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/arrays.h>

#include <tests/datasets/helpers.h>

#include <tests/support/test.h>

namespace composer::test::arrays_test {
namespace {

const std::string folder = "tests/datasets/arrays/";
const std::string labels = folder + "labels.npy";

at::Tensor values() { return at::arange(24, at::kFloat).view({4, 2, 3}); }

std::shared_ptr<Dataset> from_npz(const std::string& inputs, const std::string& targets,
                                  std::optional<SupervisedTask> task = {}) {
  return Arrays::make(
      {.path = folder + "all.npz", .inputs = inputs, .targets = targets, .task = task});
}

TEST_CASE("arrays reads every version, order and dtype of .npy") {
  for (const char* name : {"version1.npy", "version2.npy", "version3.npy", "fortran.npy"}) {
    CAPTURE(name);
    const auto dataset = Arrays::make({.inputs = folder + name, .targets = labels});
    CHECK(all_of(*dataset)["input"].equal(values()));
    CHECK(all_of(*dataset)["target"].equal(at::tensor({2, 0, 1, 2}, at::kLong)));
    CHECK(dataset->shape().num_classes == 3);
  }
  for (const std::string order : {"<", ">"}) {
    for (const char* type : {"i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"}) {
      CAPTURE(order + type);
      CHECK(all_of(*from_npz(order + type, "flags"))["input"].equal(values()));
    }
  }
  CHECK(all_of(*from_npz("flags", "flags"))["input"].equal(
      at::tensor({1.F, 0.F, 0.F, 1.F}).view({4, 1})));
}

TEST_CASE("arrays reads safetensors by name") {
  const auto dataset = Arrays::make({.path = "tests/checkpoint/every_dtype.safetensors",
                                     .inputs = "bfloat16",
                                     .targets = "float64"});
  CHECK(all_of(*dataset)["input"].equal(at::arange(6, at::kFloat).view({2, 3})));
  CHECK(all_of(*dataset)["target"].equal(at::arange(6, at::kFloat).view({2, 3})));
  CHECK(dataset->shape().num_targets == 3);
}

TEST_CASE("integer targets are classes and float ones are amounts, unless the task is given") {
  const at::Tensor classes = at::tensor({2, 0, 1, 2}, at::kLong);
  CHECK(all_of(*from_npz("<f4", "column"))["target"].equal(classes));
  CHECK(all_of(*from_npz("<f4", "whole", SupervisedTask::classification))["target"].equal(classes));
  CHECK(from_npz("<f4", "whole")->shape().num_targets == 1);
  CHECK(all_of(*from_npz("<f4", "column", SupervisedTask::regression))["target"].equal(
      classes.to(at::kFloat).view({4, 1})));
  CHECK(from_npz("images", "<i4")->shape().labels_per_pixel);
}

TEST_CASE("a label can be ignored, and inputs can stay integers") {
  ArraysHparams masks{
      .path = folder + "all.npz", .inputs = "images", .targets = "<u1", .ignore_label = 23};
  const at::Tensor expected = values().to(at::kLong).masked_fill(values().eq(23), -1);
  CHECK(all_of(*Arrays::make(masks))["target"].equal(expected));
  CHECK(Arrays::make(masks)->shape().num_classes == 23);
  masks.task = SupervisedTask::regression;
  CHECK_FAILS(ConfigError, "remove ignore_label", Arrays::make(masks));

  ArraysHparams tokens{
      .path = folder + "all.npz", .inputs = "<i4", .targets = "flags", .integer_inputs = true};
  const at::Tensor inputs = all_of(*Arrays::make(tokens))["input"];
  CHECK(!inputs.is_floating_point());
  CHECK(inputs.equal(values().to(at::kLong)));
  tokens.inputs = "<f4";
  CHECK_FAILS(DataError, "holds floats", Arrays::make(tokens));
}

TEST_CASE("a holdout splits the arrays, and keeps each input with its target") {
  const auto side = [](bool held) {
    return all_of(*Arrays::make({.path = folder + "all.npz",
                                 .inputs = "amounts",
                                 .targets = "amounts",
                                 .holdout = {1, held}}));
  };
  CHECK(side(true).samples() == 1);
  CHECK(side(false)["input"].equal(side(false)["target"]));
  const at::Tensor both = at::cat({side(true)["input"], side(false)["input"]}).flatten();
  CHECK(both.msort().equal(at::tensor({0.5F, 1.F, 2.F, 3.F})));
}

TEST_CASE("the synthetic twin of arrays has their shapes") {
  const auto twin = Arrays::make(
      {.inputs = folder + "version1.npy", .targets = labels, .synthetic = {.use_synthetic = true}});
  CHECK(twin->shape().num_classes == 3);
  CHECK(all_of(*twin)["input"].sizes() == values().sizes());
  CHECK(!all_of(*twin)["input"].equal(values()));
}

TEST_CASE("arrays that cannot be trained on are refused with the place and the fix") {
  CHECK_FAILS(DataError, "sample 2 (from 0) holds nan", from_npz("gap", "flags"));
  CHECK_FAILS(DataError, "sample 1 (from 0) holds -1", from_npz("<f4", "signs"));
  CHECK_FAILS(DataError, "holds 0.5", from_npz("<f4", "amounts", SupervisedTask::classification));
  CHECK_FAILS(DataError, "argmax(1)", from_npz("<f4", "one_hot"));
  CHECK_FAILS(DataError, "one row for each sample", from_npz("<f4", "short"));
  CHECK_FAILS(DataError, "did you mean 'images'?", from_npz("image", "flags"));
  CHECK_FAILS(DataError, "has the dtype \"U1\"", from_npz("words", "flags"));
  CHECK_FAILS(DataError, "structured", from_npz("records", "flags"));
  CHECK_FAILS(ConfigError, "needs targets", Arrays::make({.inputs = labels}));
  CHECK(!all_of(*Arrays::make({.inputs = labels}, {.split = "eval"})).contains("target"));
}

TEST_CASE("files that are not plain, whole arrays are refused") {
  const TemporaryFolder scratch;
  const auto open = [](const std::string& path) {
    return Arrays::make({.inputs = path, .targets = labels});
  };
  CHECK_FAILS(DataError, "pickled Python objects", open(folder + "objects.npy"));
  CHECK_FAILS(DataError, "absent.npy", open("absent.npy"));
  CHECK_FAILS(DataError, "use table", open(scratch.write("a.csv", "a,b\n1,2\n")));
  CHECK_FAILS(DataError, "give it as path", open("tests/checkpoint/every_dtype.safetensors"));
  const std::string npy = detail::read_file(folder + "version1.npy", 1 << 20);
  CHECK_FAILS(DataError, "too short", open(scratch.write("cut.npy", npy.substr(0, 200))));

  std::string npz = detail::read_file(folder + "all.npz", 1 << 20);
  CHECK_FAILS(DataError, "is damaged", open(scratch.write("cut.npz", npz.substr(0, 900))));
  // The first array's checksum, in its own header and in the directory.
  npz[14] ^= 1;
  npz[npz.find("PK\1\2") + 16] ^= 1;
  CHECK_FAILS(
      DataError, "CRC",
      Arrays::make({.path = scratch.write("bad.npz", npz), .inputs = "<i1", .targets = "flags"}));
}

}  // namespace
}  // namespace composer::test::arrays_test
