#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/datasets/cifar.h>

#include <tests/datasets/helpers.h>

#include <tests/support/test.h>

namespace composer::test::cifar_test {
namespace {

std::shared_ptr<Dataset> open_cifar(const Files& files, bool is_train = false) {
  const TemporaryFolder folder;
  for (const auto& [name, bytes] : files) folder.write(name, bytes);
  return Cifar10::make(
      {.is_train = is_train, .files = {.datadir = folder.path(), .download = false}});
}

/// The two images of every batch file here, scaled to [0, 1].
at::Tensor scaled_images() {
  return at::arange(2 * 3072).remainder(251).view({2, 3, 32, 32}).div(255);
}

at::Tensor normalised(const at::Tensor& images) {
  return (images - at::tensor({0.4914F, 0.4822F, 0.4465F}).view({3, 1, 1})) /
         at::tensor({0.247F, 0.243F, 0.261F}).view({3, 1, 1});
}

void check_reads(const Files& files) {
  const Batch test = all_of(*open_cifar(files));
  CHECK(at::allclose(test["input"], normalised(scaled_images()), 0, 1e-6));
  CHECK(at::equal(test["target"], at::tensor({6, 9}, at::kLong)));
  CHECK(at::equal(all_of(*open_cifar(files, true))["target"], test["target"].repeat(5)));
}

}  // namespace

TEST_CASE("CIFAR-10 is read from either edition, loose or in its archive") {
  const Files binary = cifar_batches("cifar-10-batches-bin/", ".bin", cifar_binary_batch());
  const Files pickled = cifar_batches("cifar-10-batches-py/", "", recorded_pickle("batch_python2"));
  check_reads(binary);
  check_reads(pickled);
  check_reads(cifar_batches("", ".bin.gz", gzipped(cifar_binary_batch())));
  check_reads({{"cifar-10-binary.tar.gz", gzipped(tarred(binary))}});
  check_reads({{"cifar-10-python.tar.gz", gzipped(tarred(pickled))}});
  check_reads({{"cifar-10-python.tar", tarred(pickled)}});
}

TEST_CASE("CIFAR-10 is read after Python 3 has saved it again") {
  for (const auto* name : {"batch_protocol2", "batch_protocol4", "batch_protocol5"}) {
    check_reads(cifar_batches("", "", recorded_pickle(name)));
  }
}

TEST_CASE("CIFAR-100 gives the fine labels of either edition") {
  const std::string images = pixels(size_t{2} * 3072);
  const std::string batch = "\x13\x06" + images.substr(0, 3072) + "\x02\x63" + images.substr(3072);
  const Files binary{{"cifar-100-binary/train.bin", batch}, {"cifar-100-binary/test.bin", batch}};
  for (const Files& files :
       {binary, cifar100_pickles(), Files{{"cifar-100-binary.tar.gz", gzipped(tarred(binary))}}}) {
    const TemporaryFolder folder;
    for (const auto& [name, bytes] : files) folder.write(name, bytes);
    const DataFiles here{.datadir = folder.path(), .download = false};
    const auto test = Cifar100::make({.is_train = false, .files = here});
    const DataShape shape = test->shape();
    CHECK(shape.num_classes == 100);
    const Batch all = all_of(*test);
    const at::Tensor restored = all["input"] * at::tensor(shape.pixel_deviation).view({3, 1, 1}) +
                                at::tensor(shape.pixel_mean).view({3, 1, 1});
    CHECK(at::allclose(restored, scaled_images(), 0, 1e-6));
    CHECK(at::equal(all["target"], at::tensor({6, 99}, at::kLong)));
    CHECK(Cifar100::make({.files = here})->size() == 2);
  }
}

TEST_CASE("held-out CIFAR images are not augmented") {
  const TemporaryFolder folder;
  for (const auto& [name, bytes] : cifar_batches("", ".bin", cifar_binary_batch(0, 1))) {
    folder.write(name, bytes);
  }
  const Batch held = all_of(*Cifar10::make({.files = {.datadir = folder.path(), .download = false},
                                            .holdout = {.holdout = 4, .use_holdout = true}}));
  CHECK(held.samples() == 4);
  CHECK(at::allclose(held["input"], normalised(scaled_images()).index_select(0, held["target"]), 0,
                     1e-6));
}

TEST_CASE("a batch may be far larger than its file, and than a block of the reader") {
  const std::string black_images(size_t{200} * 3073, '\0');
  CHECK(open_cifar({{"test_batch.bin", gzipped(black_images)}})->size() == 200);
  const std::string archive = gzipped(tarred({{"test_batch.bin", black_images}}));
  CHECK(open_cifar({{"cifar-10-binary.tar.gz", archive}})->size() == 200);
}

TEST_CASE("a training image is any of the 162 crops and flips of the padded one") {
  const auto train = open_cifar(cifar_batches("", ".bin", cifar_binary_batch()), true);
  const at::Tensor padded = normalised(at::constant_pad_nd(scaled_images()[1], {4, 4, 4, 4}));
  const at::Tensor crops = padded.unfold(1, 32, 1).unfold(2, 32, 1).flatten(1, 2).transpose(0, 1);
  const at::Tensor variants = at::cat({crops, crops.flip(3)}).flatten(1);

  std::vector<at::Tensor> drawn(1500);
  for (size_t key = 0; key < drawn.size(); ++key) drawn[key] = batch_of(*train, {1}, key)["input"];
  const at::Tensor inputs = at::cat(drawn).flatten(1);
  const at::Tensor nearest = at::cdist(inputs, variants).argmin(1);
  CHECK(at::allclose(inputs, variants.index_select(0, nearest), 0, 1e-6));
  CHECK(at::bincount(nearest).count_nonzero().item<int64_t>() == 162);
}

TEST_CASE("augmentation depends on the key and the index, not on the batch") {
  const auto train = open_cifar(cifar_batches("", ".bin", cifar_binary_batch()), true);
  std::vector<int64_t> indices(50, 1);
  indices.back() = 3;
  const at::Tensor together = batch_of(*train, indices, 5)["input"];
  CHECK(at::equal(together[49], batch_of(*train, {3}, 5)["input"][0]));
  CHECK(at::equal(together[48], together[0]));
  CHECK_FALSE(at::equal(together[49], together[0]));
}

TEST_CASE("a bad CIFAR-10 file is an error that names it and the sample") {
  CHECK_FAILS(DataError, "test_batch.bin is truncated: it ends at sample 1",
              open_cifar({{"test_batch.bin", cifar_binary_batch().substr(0, 4000)}}));
  CHECK_FAILS(DataError, "test_batch.bin: sample 1 has the label 200",
              open_cifar({{"test_batch.bin", cifar_binary_batch(0, '\xc8')}}));

  std::string pickle = recorded_pickle("batch_python2");
  CHECK_FAILS(DataError, "test_batch at byte",
              open_cifar({{"test_batch", pickle.substr(0, 4000)}}));
  pickle[pickle.find("K\x06K\x09") + 3] = 10;
  CHECK_FAILS(DataError, "test_batch: sample 1 has the label 10",
              open_cifar({{"test_batch", pickle}}));
  CHECK_FAILS(DataError, "not a CIFAR-10 batch",
              open_cifar({{"test_batch", recorded_pickle("values_protocol2")}}));
  CHECK_FAILS(DataError, "use_synthetic",
              open_cifar({{"data_batch_1.bin", cifar_binary_batch()}}, true));
}

TEST_CASE("a bad CIFAR-10 archive is an error that names it") {
  const auto open_archive = [](const std::string& bytes) {
    return open_cifar({{"cifar-10-binary.tar.gz", bytes}});
  };
  const std::string tar = tarred(cifar_batches("", ".bin", cifar_binary_batch()));
  std::string packed = gzipped(tar);
  CHECK_FAILS(DataError, "tar.gz is truncated", open_archive(tar.substr(0, 37'000)));
  CHECK_FAILS(DataError, "tar.gz is truncated", open_archive(packed.substr(0, packed.size() / 2)));
  CHECK_FAILS(DataError, "not a tar archive", open_archive("<html>Not found</html>"));
  CHECK_FAILS(DataError, "tar.gz lacks test_batch.bin", open_archive(tarred({{"a", "b"}})));
  CHECK_FAILS(DataError, "tar.gz: sample 0 has the label 11",
              open_archive(tarred({{"test_batch.bin", cifar_binary_batch(11)}})));
  packed[packed.size() - 8] ^= 1;
  CHECK_FAILS(DataError, "tar.gz is damaged", open_archive(packed));
}

TEST_CASE("mutated CIFAR-10 pickles are read whole or refused") {
  const TemporaryFolder folder;
  const DataFiles files{.datadir = folder.path(), .download = false};
  for (const auto* name :
       {"batch_python2", "batch_protocol2", "batch_protocol4", "batch_protocol5"}) {
    const std::string pickle = recorded_pickle(name);
    int refused = 0;
    for (int seed = 0; seed < 400; ++seed) {
      const auto path = folder.write("test_batch", mutated(pickle, seed));
      try {
        const auto dataset = Cifar10::make({.is_train = false, .files = files});
        CHECK(all_of(*dataset)["target"].max().item<int64_t>() < 10);
      } catch (const DataError&) {
        ++refused;
      }
      std::filesystem::remove(path);
    }
    CHECK(refused > 200);
    CHECK(refused < 400);
  }
}

}  // namespace composer::test::cifar_test
