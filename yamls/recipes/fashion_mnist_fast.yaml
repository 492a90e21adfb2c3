# Fashion-MNIST to 92% in two epochs. docs/recipes.md shows what each choice is worth.
#   scripts/composer train -f yamls/recipes/fashion_mnist_fast.yaml
model:
  sequential:
    layers:
      # Pooling comes before the norm and the activation, which then have a quarter of the work.
      - conv2d: {out_channels: 16, kernel_size: 3, padding: 1, bias: false}
      - max_pool2d: {kernel_size: 2}
      - batch_norm
      - relu
      - conv2d: {out_channels: 64, kernel_size: 3, padding: 1, bias: false}
      - max_pool2d: {kernel_size: 2}
      - batch_norm
      - relu
      - conv2d: {out_channels: 64, kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - flatten
      - linear: {out_features: 64, bias: false}
      - batch_norm
      - relu
      - linear

train_dataset:
  fashion_mnist: {is_train: true}
val_dataset:
  fashion_mnist: {is_train: false, shuffle: false, drop_last: false}

optimizers:
  muon:
    lr: 0.02
    momentum: 0.9
    weight_decay: 0.1
    adamw_match: ["15.*"] # The head.
    adamw_lr_ratio: 0.1
schedulers:
  - linear_decay_with_warmup: {t_warmup: 0.05dur}
algorithms:
  label_smoothing: {smoothing: 0.1}

max_duration: 2ep
eval_interval: 1dur
train_batch_size: 128
seed: 17
