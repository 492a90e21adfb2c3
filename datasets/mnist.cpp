#include <composer/datasets/mnist.h>

#include <composer/datasets/detail/idx_files.h>
#include <composer/datasets/detail/image_dataset.h>

namespace composer {
namespace {

SyntheticSamples samples_of(const MnistHparams& hparams) {
  return {.size = hparams.is_train ? 60'000 : 10'000,
          .data_shape = {1, 28, 28},
          .num_classes = detail::Images::num_classes,
          .is_train = hparams.is_train};
}

std::shared_ptr<Dataset> open(const detail::Source& source, const MnistHparams& hparams,
                              const DatasetContext& context) {
  if (hparams.synthetic.use_synthetic) {
    return synthetic_twin(hparams.synthetic, samples_of(hparams), hparams.sampling, context);
  }
  return std::make_shared<detail::ImageDataset>(
      detail::open_idx(source, hparams.files, hparams.is_train), detail::Preprocessing{},
      hparams.sampling);
}

}  // namespace

void MnistHparams::describe(Schema& s) {
  s.field("is_train", is_train, "The training split, or else the test split");
  s.mixin(files);
  s.mixin(sampling);
  s.mixin(synthetic);
  synthetic.check_format(s, samples_of(*this));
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
  return open(source, hparams, context);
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
  return open(source, hparams, context);
}

}  // namespace composer
