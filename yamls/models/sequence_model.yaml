# An encoder-decoder that learns to reverse numbers. Any two files of parallel lines will do:
#
#   shuf -i 100000000-999999999 -n 12000 | awk '{print substr($1, 2, 3 + NR % 6)}' | sort -u > sources.txt
#   rev sources.txt > targets.txt
model:
  sequence_model:
    model: {model_dims: 48, hidden_dims: 96, num_heads: 4, num_layers: 1}
    decoder: {seqlen: 17, in_evaluation: true}
    tokenizer_name: ${train_dataset.parallel_text.tokenizer_name}
train_dataset:
  parallel_text: &pairs
    source_file: sources.txt
    target_file: targets.txt
    tokenizer_name: bytes
    max_seq_length: 16
    holdout: 1000
val_dataset:
  parallel_text: {<<: *pairs, use_holdout: true, shuffle: false, drop_last: false}
train_batch_size: 64
eval_batch_size: 250
optimizers:
  adam: {lr: 5e-3}
schedulers:
  - cosine_decay: {}
max_duration: 5ep
seed: 17
