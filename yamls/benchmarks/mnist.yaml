# A small convolutional network on images of MNIST's size.
model:
  mnist_classifier: {}
train_dataset:
  synthetic:
    total_dataset_size: 60000
    data_shape: [1, 28, 28]
    num_classes: 10
    num_unique_samples_to_create: 100
    shuffle: true
train_batch_size: 128
optimizers:
  sgd: {lr: 0.01, momentum: 0.9}
max_duration: 1ep
precision: fp32
device: cpu
seed: 17
progress_bar: false
