# Add `plugins: [build/libmine.so]` here, or give it as a flag.
model:
  two_layers: {width: 32}
train_dataset: rings
val_dataset:
  rings: {size: 256}
algorithms:
  - input_noise: {deviation: 0.05}
callbacks: best_loss
optimizers:
  adamw: {lr: 0.01}
max_duration: 8ep
train_batch_size: 32
seed: 1
