# 52 million parameters and small activations: Adam's state decides the memory.
model:
  mlp: {hidden_sizes: [2048, 2048, 2048, 2048, 2048, 2048, 2048, 2048, 2048, 2048, 2048, 2048, 2048]}
train_dataset:
  synthetic:
    total_dataset_size: 60000
    data_shape: [1, 28, 28]
    num_classes: 10
    num_unique_samples_to_create: 100
    shuffle: true
train_batch_size: 64
optimizers:
  adamw: {lr: 0.001}
max_duration: 1ep
precision: fp32
device: cpu
seed: 17
progress_bar: false
