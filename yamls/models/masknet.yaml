# A small heavy ranker with three tasks, on random samples.
model:
  masknet:
    embeddings:
      tables:
        - &table
          name: user
          num_embeddings: 100_000
          embedding_dim: 16
          optimizer: {rowwise_adagrad: {lr: 0.02, eps: 1e-8}}
        - {<<: *table, name: topics, num_embeddings: 1000, pooling: mean}
    backbone:
      mask_net_config:
        use_parallel: true
        mask_blocks:
          - &block {output_size: 128, aggregation_size: 128, input_layer_norm: true}
          - *block
        mlp: {layer_sizes: [256], final_layer_activation: true}
    tasks:
      - {name: fav, serving_weight: 0.5, neg_downsampling_rate: 0.1}
      - {name: reply, serving_weight: 13.5, pos_weight: 2}
      - {name: report, serving_weight: -369}
train_dataset:
  parquet_features: &data
    use_synthetic: true
    dense: [continuous]
    dense_width: 200
    binary: [binary]
    binary_width: 32
    ids: [user, topics]
    labels: [fav, reply, report]
val_dataset:
  parquet_features: {<<: *data, shuffle: false, drop_last: false}
train_batch_size: 512
eval_batch_size: 2048
optimizers:
  adam: {lr: 1e-3}
max_duration: 200ba
seed: 17
