# Two learners on Fashion-MNIST: AdamW for the weights, and plain SGD for the biases.
model:
  mlp:
    hidden_sizes: [256, 128]
train_dataset:
  fashion_mnist: {}
val_dataset:
  fashion_mnist: {is_train: false, shuffle: false, drop_last: false}
train_batch_size: 128
eval_batch_size: 500
learners:
  - name: weights
    optimizer:
      adamw: {lr: 2e-3}
    schedulers: [cosine_decay]
    clip_gradient_norm_to_value: 1
    skip_step_gradient_norm_value: 100
  - name: biases
    parameters: ["*.bias"]
    optimizer:
      sgd: {lr: 0.05}
max_duration: 2ep
seed: 17
