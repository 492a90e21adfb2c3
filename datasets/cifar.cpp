#include <composer/datasets/cifar.h>

#include <utility>

#include <composer/datasets/detail/cifar_files.h>
#include <composer/datasets/detail/gpu_image_dataset.h>
#include <composer/datasets/detail/image_dataset.h>

namespace composer {
namespace {

const std::vector<int64_t> cifar_shape{3, 32, 32};
constexpr std::string_view home = "https://www.cs.toronto.edu/~kriz";

std::shared_ptr<Dataset> open_cifar(const detail::Source& source, const detail::CifarLayout& layout,
                                    const detail::Normalisation& normalisation,
                                    const CifarHparams& hparams, const DatasetContext& context) {
  const bool trains = hparams.is_train && !hparams.holdout.use_holdout;
  if (hparams.synthetic.use_synthetic) {
    const SyntheticSamples samples{
        .size = hparams.holdout.size_of(hparams.is_train ? 50'000 : 10'000),
        .data_shape = cifar_shape,
        .num_classes = layout.num_classes,
        .is_train = trains};
    return synthetic_twin(hparams.synthetic, samples, hparams.sampling, context);
  }
  detail::Images images = detail::open_cifar(source, layout, hparams.files, hparams.is_train);
  images.samples = hparams.holdout.select(images.samples);
  const detail::Preprocessing preprocessing{
      .normalisation = normalisation, .max_shift = trains ? 4 : 0, .flips = trains};
  if (hparams.residence.keep_on_gpu) {
    return std::make_shared<detail::GpuImageDataset>(images, preprocessing, hparams.sampling);
  }
  return std::make_shared<detail::ImageDataset>(std::move(images), preprocessing, hparams.sampling);
}

}  // namespace

void CifarHparams::describe(Schema& s) {
  s.field("is_train", is_train, "The training split, with augmentation, or else the test split");
  s.mixin(files);
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(residence);
  s.mixin(synthetic);
  s.mixin(ffcv);
  holdout.check_split(s, is_train);
  synthetic.check_format(s, {.data_shape = cifar_shape});
}

std::shared_ptr<Dataset> Cifar10::build(const Hparams& hparams, const DatasetContext& context) {
  const detail::Source source{
      .name = info.name,
      .subfolders = {"cifar-10-batches-bin", "cifar-10-batches-py"},
      .url = home,
      .md5_of = {{"cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530"}}};
  return open_cifar(source, detail::cifar10_layout(),
                    {.mean = {0.4914F, 0.4822F, 0.4465F}, .deviation = {0.247F, 0.243F, 0.261F}},
                    hparams, context);
}

std::shared_ptr<Dataset> Cifar100::build(const Hparams& hparams, const DatasetContext& context) {
  const detail::Source source{
      .name = info.name,
      .subfolders = {"cifar-100-binary", "cifar-100-python"},
      .url = home,
      .md5_of = {{"cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"}}};
  return open_cifar(source, detail::cifar100_layout(),
                    {.mean = {0.5071F, 0.4865F, 0.4409F}, .deviation = {0.2673F, 0.2564F, 0.2762F}},
                    hparams, context);
}

}  // namespace composer
