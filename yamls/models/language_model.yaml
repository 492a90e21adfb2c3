# A language model of bytes that learns to count. Any text with a sample on each line will do:
#
#   paste -d ' ' <(seq 10000 29999) <(seq 10001 30000) <(seq 10002 30001) > counting.txt
model:
  language_model:
    lm: {model_dims: 48, hidden_dims: 96, num_heads: 4, num_layers: 2}
    decoder: {seqlen: 20}
    tokenizer_name: ${train_dataset.lm.tokenizer_name}
train_dataset:
  lm: &text
    datadir: counting.txt
    line_by_line: true
    group_method: truncate
    tokenizer_name: bytes
    max_seq_length: 20
    holdout: 1000
val_dataset:
  lm: {<<: *text, use_holdout: true, shuffle: false, drop_last: false}
callbacks:
  - generate: {prompts: ["12345", "20098"], interval: 1ep, max_new_tokens: 16}
train_batch_size: 32
eval_batch_size: 250
optimizers:
  adam: {lr: 5e-3}
schedulers:
  - cosine_decay: {}
max_duration: 2ep
seed: 17
