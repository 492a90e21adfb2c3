# A small GPT-2, of which the output layer is over half the work.
model:
  gpt2:
    model_config:
      n_layer: 4
      n_embd: 256
      n_head: 4
      vocab_size: 16384
      n_positions: 128
      embd_pdrop: 0
      attn_pdrop: 0
      resid_pdrop: 0
      bos_token_id: 0
      eos_token_id: 0
train_dataset:
  lm:
    split: train
    tokenizer_name: gpt2
    max_seq_length: 128
    use_synthetic: true
    synthetic_num_unique_samples: 100
train_batch_size: 16
optimizers:
  adamw: {lr: 0.001}
max_duration: 100ba
precision: fp32
device: cpu
seed: 17
progress_bar: false
