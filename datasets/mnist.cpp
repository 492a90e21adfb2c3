#include <composer/datasets/mnist.h>

#include <utility>

#include <composer/datasets/detail/gpu_image_dataset.h>
#include <composer/datasets/detail/idx_files.h>
#include <composer/datasets/detail/image_dataset.h>

namespace composer {
namespace {

const std::vector<int64_t> mnist_shape{1, 28, 28};

bool trains(const MnistHparams& hparams) {
  return hparams.is_train && !hparams.holdout.use_holdout;
}

std::shared_ptr<Dataset> open_mnist(const detail::Source& source, const MnistHparams& hparams,
                                    const DatasetContext& context) {
  if (hparams.synthetic.use_synthetic) {
    const SyntheticSamples samples{
        .size = hparams.holdout.size_of(hparams.is_train ? 60'000 : 10'000),
        .data_shape = mnist_shape,
        .num_classes = 10,
        .is_train = trains(hparams)};
    return synthetic_twin(hparams.synthetic, samples, hparams.sampling, context);
  }
  detail::Images images = detail::open_idx(source, hparams.files, hparams.is_train);
  images.samples = hparams.holdout.select(images.samples);
  detail::Preprocessing preprocessing;
  if (trains(hparams)) preprocessing = {.max_shift = hparams.max_shift, .flips = hparams.flip};
  if (hparams.residence.keep_on_gpu) {
    return std::make_shared<detail::GpuImageDataset>(images, preprocessing, hparams.sampling);
  }
  return std::make_shared<detail::ImageDataset>(std::move(images), preprocessing, hparams.sampling);
}

}  // namespace

void MnistHparams::describe(Schema& s) {
  s.field("is_train", is_train, "The training split, or else the test split");
  s.field("max_shift", max_shift, "Shift training images by up to this many pixels")
      .at_least(0)
      .below(28);
  s.field("flip", flip, "Mirror half of the training images left to right");
  s.mixin(files);
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(residence);
  s.mixin(synthetic);
  constexpr auto only_in_training = "is only for the training split; remove it";
  s.check(is_train || max_shift == 0, "max_shift", only_in_training);
  s.check(is_train || !flip, "flip", only_in_training);
  holdout.check_split(s, is_train);
  synthetic.check_format(s, {.data_shape = mnist_shape});
}

std::shared_ptr<Dataset> Mnist::build(const Hparams& hparams, const DatasetContext& context) {
  const detail::Source source{
      .name = info.name,
      .subfolders = {"MNIST/raw", "raw"},
      .url = "https://ossci-datasets.s3.amazonaws.com/mnist",
      .md5_of = {{"train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"},
                 {"train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"},
                 {"t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"},
                 {"t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"}}};
  return open_mnist(source, hparams, context);
}

std::shared_ptr<Dataset> FashionMnist::build(const Hparams& hparams,
                                             const DatasetContext& context) {
  const detail::Source source{
      .name = info.name,
      .system_folder = "/usr/share/datasets/fashion-mnist",
      .subfolders = {"FashionMNIST/raw", "raw"},
      .url = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
      .md5_of = {{"train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"},
                 {"train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"},
                 {"t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"},
                 {"t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"}}};
  return open_mnist(source, hparams, context);
}

}  // namespace composer
