# Activations and the optimizer's state are of a size.
model:
  vit_small_patch16: {depth: 2}
train_dataset:
  synthetic:
    total_dataset_size: 50000
    data_shape: [3, 128, 128]
    num_classes: 10
    num_unique_samples_to_create: 16
    shuffle: true
train_batch_size: 8
optimizers:
  adamw: {lr: 1e-4}
memory_limit: 66MB
max_duration: 1ep
precision: fp32
device: cpu
seed: 17
progress_bar: false
