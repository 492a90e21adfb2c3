# Fine-tunes timm's ImageNet ResNet-18 on CIFAR-10, with a new head for its ten classes. The first
# run downloads the weights and the data.
model:
  resnet:
    weights: timm/resnet18.a1_in1k
train_dataset:
  cifar10: {}
val_dataset:
  cifar10: {is_train: false, shuffle: false, drop_last: false}
train_batch_size: 128
eval_batch_size: 256
optimizers:
  adamw: {lr: 1e-3, weight_decay: 0.01}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.1dur}
max_duration: 3ep
seed: 17
