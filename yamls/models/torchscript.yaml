# A PyTorch module of your own: write it with torch.jit.script(model).save("net.pt"), and set path.
model:
  torchscript:
    path: tests/models/scripts/dropout.pt
train_dataset:
  synthetic: {total_dataset_size: 2048, data_shape: [3, 8, 8], num_classes: 3, data_type: separable}
val_dataset:
  synthetic: {total_dataset_size: 512, data_shape: [3, 8, 8], num_classes: 3, data_type: separable}
train_batch_size: 64
optimizers:
  adamw: {lr: 1e-2}
max_duration: 5ep
seed: 17
