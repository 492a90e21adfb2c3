# Parameters fill the memory. The microbatch is fixed, so every recompute plan is a candidate.
model:
  mlp: {hidden_sizes: [1024, 1024, 1024, 1024, 1024]}
train_dataset:
  synthetic: {total_dataset_size: 60000, data_shape: [1, 28, 28], num_classes: 10, shuffle: true}
train_batch_size: 256
device_train_microbatch_size: 64
optimizers:
  adam: {lr: 1e-4}
memory_limit: 72MB
max_duration: 1ep
precision: fp32
device: cpu
seed: 17
progress_bar: false
