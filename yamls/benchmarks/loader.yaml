# The loader alone: large shuffled batches, and a model that does nothing.
model:
  mlp: {hidden_sizes: []}
algorithms:
  - no_op_model: {}
train_dataset:
  synthetic:
    total_dataset_size: 1281167
    data_shape: [3, 224, 224]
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
