# DLRM on random samples that are shaped like Criteo's click logs. For the real ones, give each
# dataset a data_root, and remove its use_synthetic.
model:
  dlrm:
    embeddings:
      tables:
        - name: "*" # One for each of the 26 id features.
          num_embeddings: 100_000
          embedding_dim: 16
          unknown_ids: modulo
          optimizer: {rowwise_adagrad: {lr: 0.02, eps: 1e-8}}
    dense_arch_layer_sizes: [512, 256, 64, 16]
    over_arch_layer_sizes: [512, 256, 1]
train_dataset:
  criteo: {use_synthetic: true}
val_dataset:
  criteo: {use_synthetic: true, shuffle: false, drop_last: false}
train_batch_size: 1024
eval_batch_size: 4096
optimizers:
  adam: {lr: 1e-3}
max_duration: 200ba
seed: 17
