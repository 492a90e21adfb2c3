# Composer's small convolutional network on Fashion-MNIST.
model:
  mnist_classifier:
    initializers: [kaiming_normal]
train_dataset:
  fashion_mnist: {}
val_dataset:
  fashion_mnist: {is_train: false, shuffle: false, drop_last: false}
train_batch_size: 128
eval_batch_size: 500
optimizers:
  sgd: {lr: 0.05, momentum: 0.9}
schedulers:
  - cosine_decay: {}
max_duration: 2ep
seed: 17
