# Version 1 of the format wrote the checkpoint beside this file. Neither may ever change.
model:
  sequential:
    layers: [linear: {out_features: 4, bias: false}, batch_norm, relu, dropout, linear]
train_dataset: &data
  synthetic: {total_dataset_size: 20, data_shape: [3], num_classes: 2, data_type: separable}
val_dataset: *data
optimizers:
  adamw: {lr: 0.01}
schedulers: cosine_decay
callbacks: speed_monitor
max_duration: 3ep
train_batch_size: 4
seed: 1
run_name: version-1
device: cpu
progress_bar: false
log_to_console: false
