# Will a user like a movie? DLRM on MovieLens ratings. docs/recipes.md has its results.
#   scripts/movielens
#   scripts/composer train -f yamls/recipes/movielens.yaml
model:
  dlrm:
    embeddings:
      tables:
        - &table
          name: user
          num_embeddings: 672
          embedding_dim: 16
          optimizer: {rowwise_adagrad: {lr: 0.05}}
        - {<<: *table, name: movie, num_embeddings: 164_000}
        - {<<: *table, name: genres, num_embeddings: 10_000, unknown_ids: modulo, pooling: mean}
    dense_arch_layer_sizes: [16]
    over_arch_layer_sizes: [32, 1]

train_dataset:
  parquet_features: &ratings
    data_root: data/movielens/train.parquet
    dense: [year]
    ids: [user, movie, genres]
    labels: [liked]
val_dataset:
  parquet_features:
    {<<: *ratings, data_root: data/movielens/test.parquet, shuffle: false, drop_last: false}

optimizers:
  adam: {lr: 3e-3}
max_duration: 1ep
train_batch_size: 256
eval_batch_size: 4096
seed: 17
