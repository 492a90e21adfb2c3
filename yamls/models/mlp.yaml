# A multilayer perceptron on Fashion-MNIST.
model:
  mlp:
    hidden_sizes: [256, 128]
    dropout: 0.1
train_dataset:
  fashion_mnist: {}
val_dataset:
  fashion_mnist: {is_train: false, shuffle: false, drop_last: false}
train_batch_size: 128
eval_batch_size: 500
optimizers:
  adamw: {lr: 2e-3}
schedulers:
  - cosine_decay: {}
max_duration: 5ep
seed: 17
