# A small GPT-2 that learns random tokens by heart. gpt2_fine_tuning.yaml has real text and weights.
model:
  gpt2:
    model_config: {vocab_size: 1024, n_positions: 64, n_embd: 128, n_layer: 2, n_head: 4}
train_dataset:
  lm: {split: train, tokenizer_name: gpt2, max_seq_length: 64, use_synthetic: true}
train_batch_size: 16
optimizers:
  adamw: {lr: 3e-3}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.1dur}
grad_clip_norm: 1
max_duration: 100ba
seed: 17
