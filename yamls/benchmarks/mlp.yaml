# A step so small that the trainer's own cost shows. benchmarks/compare runs these files.
model:
  mlp: {hidden_sizes: [256, 128]}
train_dataset:
  synthetic:
    total_dataset_size: 60000
    data_shape: [1, 28, 28]
    num_classes: 10
    num_unique_samples_to_create: 100
    shuffle: true
train_batch_size: 64
optimizers:
  sgd: {lr: 0.01, momentum: 0.9}
max_duration: 1ep
precision: fp32
device: cpu
seed: 17
progress_bar: false
