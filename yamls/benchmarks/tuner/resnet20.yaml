# Activations fill the memory. benchmarks/tuner runs these files.
model:
  resnet_cifar: {model_name: resnet_20}
train_dataset:
  synthetic: {total_dataset_size: 50000, data_shape: [3, 32, 32], num_classes: 10, shuffle: true}
train_batch_size: 32
optimizers:
  sgd: {lr: 0.01, momentum: 0.9}
memory_limit: 14MB
max_duration: 1ep
precision: fp32
device: cpu
seed: 17
progress_bar: false
