# DeepLabV3+ on small random images, with a random class for each pixel.
model:
  deeplabv3:
    backbone_arch: resnet18
    cross_entropy_weight: 0.375
    dice_weight: 1.125
train_dataset: &data
  synthetic:
    total_dataset_size: 80
    data_shape: [3, 64, 64]
    label_shape: [64, 64]
    num_classes: 10
val_dataset: *data
train_batch_size: 4
eval_batch_size: 4
eval_subset_num_batches: 2
optimizers:
  sgd: {lr: 0.01, momentum: 0.9, weight_decay: 5e-4}
schedulers:
  - polynomial: {power: 0.9, alpha_f: 0.01}
max_duration: 1ep
seed: 17
