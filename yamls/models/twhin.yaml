# TwHIN with the sizes and rates of the-algorithm-ml's local.yaml, on random edges. For real ones,
# give each dataset a data_root, and remove its use_synthetic.
model:
  twhin:
    embeddings:
      tables:
        - {name: user, num_embeddings: 424_241, embedding_dim: 4, optimizer: {sgd: {lr: 0.01}}}
        - {name: tweet, num_embeddings: 72_543, embedding_dim: 4, optimizer: {sgd: {lr: 0.005}}}
    relations:
      - {name: fav, lhs: user, rhs: tweet}
      - {name: reply, lhs: user, rhs: tweet}
      - {name: retweet, lhs: user, rhs: tweet}
      - {name: magic_recs, lhs: user, rhs: tweet}
    in_batch_negatives: 10
    eval_candidates: 1000
train_dataset:
  parquet_edges: {use_synthetic: true}
val_dataset:
  parquet_edges: {use_synthetic: true, shuffle: false, drop_last: false}
train_batch_size: 500
eval_batch_size: 2000
optimizers: # Trains the translations.
  sgd: {lr: 0.05}
max_duration: 200ba
seed: 17
