# ResNet-18 on random images of ImageNet's size. Try --model_name resnet50.
model:
  resnet:
    model_name: resnet18
train_dataset:
  imagenet: {use_synthetic: true}
val_dataset:
  imagenet: {use_synthetic: true, is_train: false, shuffle: false, drop_last: false}
train_batch_size: 8
eval_batch_size: 8
train_subset_num_batches: 20
eval_subset_num_batches: 2
optimizers:
  sgd: {lr: 0.01, momentum: 0.9, weight_decay: 1e-4}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.1dur}
max_duration: 1ep
seed: 17
