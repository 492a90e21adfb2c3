# A shallow, wide network on images of CIFAR-10's size.
model:
  resnet_cifar: {model_name: resnet_9}
train_dataset:
  synthetic:
    total_dataset_size: 50000
    data_shape: [3, 32, 32]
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
