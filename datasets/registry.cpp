#include <composer/datasets/registry.h>

#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <composer/datasets/ade20k.h>
#include <composer/datasets/arrays.h>
#include <composer/datasets/c4.h>
#include <composer/datasets/cifar.h>
#include <composer/datasets/criteo.h>
#include <composer/datasets/glue.h>
#include <composer/datasets/image_folder.h>
#include <composer/datasets/imagenet.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/mnist.h>
#include <composer/datasets/parallel_text.h>
#include <composer/datasets/parquet_edges.h>
#include <composer/datasets/parquet_features.h>
#include <composer/datasets/synthetic.h>
#include <composer/datasets/table.h>
#include <composer/datasets/tfrecord.h>
#include <composer/hparams/registry.h>

namespace composer {

void register_datasets(Registry& registry) {
  registry.add<Ade20k>();
  registry.add<Arrays>();
  registry.add<C4>();
  registry.add<Cifar10>();
  registry.add<Cifar100>();
  registry.add<Criteo>();
  registry.add<FashionMnist>();
  registry.add<Glue>();
  registry.add<ImageFolder>();
  registry.add<ImageNet>();
  registry.add<Lm>();
  registry.add<Mnist>();
  registry.add<ParallelText>();
  registry.add<ParquetEdges>();
  registry.add<ParquetFeatures>();
  registry.add<Synthetic>();
  registry.add<TableDataset>();
  registry.add<TfRecord>();

  const auto refuse = [&](std::string_view name, std::string_view reason) {
    registry.add_unsupported(Dataset::kind, name, reason);
  };
  refuse("brats", "there is no reader of volumes; save them as .npy or .npz, and use `arrays`");
  for (const auto* name : {"coco", "streaming_coco"}) {
    refuse(name,
           "there is no reader of detection data; write a Dataset of your own, or for "
           "segmentation, save the images and masks as .npy or .npz and use `arrays`");
  }
  for (const auto& [name, local] : {std::pair{"streaming_ade20k", "ade20k"},
                                    {"streaming_c4", "c4"},
                                    {"streaming_cifar10", "cifar10"},
                                    {"streaming_imagenet1k", "imagenet"}}) {
    refuse(name, fmt::format("there is no reader of streaming shards; use `{}`, with the dataset's "
                             "own files as datadir",
                             local));
  }
}

}  // namespace composer
