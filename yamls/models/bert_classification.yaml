# A small BERT that classifies pairs of random texts. bert_fine_tuning.yaml has real ones.
model:
  bert_classification:
    model_config:
      vocab_size: 1024
      hidden_size: 128
      intermediate_size: 512
      num_hidden_layers: 2
      num_attention_heads: 4
train_dataset:
  glue:
    task: mrpc
    split: train
    tokenizer_name: google-bert/bert-base-uncased
    max_seq_length: 64
    use_synthetic: true
train_batch_size: 16
optimizers:
  adamw: {lr: 1e-3}
schedulers:
  - linear_decay_with_warmup: {t_warmup: 0.06dur}
max_duration: 100ba
seed: 17
