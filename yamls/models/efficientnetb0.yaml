# EfficientNet-B0 on random images of ImageNet's size.
model:
  efficientnetb0:
    drop_connect_rate: 0.2
train_dataset:
  imagenet: {use_synthetic: true}
val_dataset:
  imagenet: {use_synthetic: true, is_train: false, shuffle: false, drop_last: false}
train_batch_size: 8
eval_batch_size: 8
train_subset_num_batches: 20
eval_subset_num_batches: 2
optimizers:
  rmsprop: {lr: 0.001, momentum: 0.9, alpha: 0.9, eps: 0.01, weight_decay: 1e-5}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.1dur}
max_duration: 1ep
seed: 17
