# The sizes of distilgpt2, and one row. Decoding then spends its time reading the weights.
model:
  gpt2:
    model_config: {n_layer: 6, n_embd: 768, n_head: 12, vocab_size: 50257, n_positions: 1024}
train_dataset:
  lm:
    split: train
    tokenizer_name: gpt2
    max_seq_length: 128
    use_synthetic: true
train_batch_size: 1
optimizers:
  adamw: {lr: 0.001}
max_duration: 100ba
precision: fp32
device: cpu
seed: 17
progress_bar: false
