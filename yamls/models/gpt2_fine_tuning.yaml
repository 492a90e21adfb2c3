# Fine-tunes distilgpt2 on a text, and shows how it goes on from a prompt. The first run downloads
# the weights. scripts/king-james fetches this text, and any other will do.
model:
  gpt2:
    pretrained_model_name: distilbert/distilgpt2
    use_pretrained: true
train_dataset:
  lm: &text
    datadir: data/king_james/train.txt
    tokenizer_name: ${model.gpt2.pretrained_model_name}
    max_seq_length: 128
val_dataset:
  lm: {<<: *text, datadir: data/king_james/held_out.txt, shuffle: false, drop_last: false}
train_batch_size: 4
eval_subset_num_batches: 16
optimizers:
  adamw: {lr: 1e-4, weight_decay: 0.01}
schedulers:
  - linear_decay_with_warmup: {t_warmup: 0.06dur}
grad_clip_norm: 1
callbacks:
  - generate: {prompts: [And the king said], interval: 50ba, max_new_tokens: 30}
max_duration: 100ba
eval_interval: 50ba
seed: 17
