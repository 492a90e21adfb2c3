# A small language model of bytes, on the King James Bible. docs/recipes.md has its results.
#   scripts/king-james
#   scripts/composer train -f yamls/recipes/king_james.yaml
model:
  language_model:
    lm: {model_dims: 128, num_heads: 4, num_layers: 3, activation: gelu_new, scale_sqrt_depth: false}

train_dataset:
  lm: &text
    datadir: data/king_james/train.txt
    tokenizer_name: bytes
    max_seq_length: 128
val_dataset:
  lm: {<<: *text, datadir: data/king_james/held_out.txt, shuffle: false, drop_last: false}

optimizers:
  muon:
    lr: 0.02
    weight_decay: 0.01
    adamw_match: ["wte.*"] # The embeddings, which are also the head.
    adamw_lr_ratio: 0.3
schedulers:
  - linear_decay_with_warmup: {t_warmup: 0.02dur}
algorithms:
  alibi: {max_sequence_length: 128, train_sequence_length_scaling: 1}
callbacks:
  - generate:
      prompts: [And the king said]
      interval: 500ba
      max_new_tokens: 100
      do_sample: true
      temperature: 0.7

max_duration: 1ep
eval_interval: 500ba
train_batch_size: 16
seed: 17
