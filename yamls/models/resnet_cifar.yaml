# ResNet-20 on random images of CIFAR-10's size. For the real ones, turn use_synthetic off and give
# datadir, drop the two subsets, and train for about 160ep.
model:
  resnet_cifar:
    model_name: resnet_20
    initializers: [kaiming_normal, bn_uniform]
train_dataset:
  cifar10: {use_synthetic: true}
val_dataset:
  cifar10: {use_synthetic: true, is_train: false, shuffle: false, drop_last: false}
train_batch_size: 64
eval_batch_size: 100
train_subset_num_batches: 50
eval_subset_num_batches: 2
optimizers:
  sgd: {lr: 0.05, momentum: 0.9, weight_decay: 1e-4}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.05dur}
max_duration: 1ep
seed: 17
