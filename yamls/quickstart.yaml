# A small convolutional network on Fashion-MNIST:
#   scripts/composer train -f yamls/quickstart.yaml
model:
  sequential:
    layers:
      - conv2d: {out_channels: 16, kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - max_pool2d: {kernel_size: 2}
      - conv2d: {out_channels: 32, kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - max_pool2d: {kernel_size: 2}
      - flatten
      - linear: {out_features: 128}
      - relu
      - linear # One output for each of the dataset's classes.

train_dataset:
  fashion_mnist: {is_train: true}
val_dataset:
  fashion_mnist: {is_train: false, shuffle: false, drop_last: false}

optimizers:
  sgd: {lr: 0.05, momentum: 0.9, nesterov: true, weight_decay: 5.0e-4}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.05dur}

max_duration: 3ep
train_batch_size: 128
seed: 17
