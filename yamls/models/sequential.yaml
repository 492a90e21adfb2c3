# A network written layer by layer, on Fashion-MNIST. `composer list layer` shows the choices.
# Each layer takes its input size from the one before, and the last linear gives the classes.
model:
  sequential:
    layers:
      - conv2d: {out_channels: 16, kernel_size: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - max_pool2d: {kernel_size: 2}
      - residual:
          layers:
            - conv2d: {out_channels: 16, kernel_size: 3, padding: 1, bias: false}
            - batch_norm
          relu: true
      - max_pool2d: {kernel_size: 2}
      - flatten
      - dropout: {p: 0.1}
      - linear
train_dataset:
  fashion_mnist: {}
val_dataset:
  fashion_mnist: {is_train: false, shuffle: false, drop_last: false}
train_batch_size: 128
eval_batch_size: 500
optimizers:
  sgd: {lr: 0.02, momentum: 0.9}
schedulers:
  - cosine_decay: {}
max_duration: 2ep
seed: 17
