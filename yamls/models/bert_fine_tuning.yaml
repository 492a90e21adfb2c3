# Fine-tunes BERT to tell two classes of sentences apart. The first run downloads the weights.
# data/sst2 holds GLUE's SST-2, or a train.tsv and a validation.tsv of your own with the columns
# `sentence` and `label` (0 or 1).
model:
  bert_classification:
    pretrained_model_name: google-bert/bert-base-uncased
    use_pretrained: true
    model_config:
      id2label: {0: negative, 1: positive}
train_dataset:
  glue: &sentences
    task: sst2
    datadir: data/sst2
    split: train
    tokenizer_name: ${model.bert_classification.pretrained_model_name}
    max_seq_length: 128
    padding: longest
val_dataset:
  glue: {<<: *sentences, split: validation, shuffle: false, drop_last: false}
train_batch_size: 16
optimizers:
  adamw: {lr: 2e-5, weight_decay: 0.01}
schedulers:
  - linear_decay_with_warmup: {t_warmup: 0.06dur}
grad_clip_norm: 1
max_duration: 3ep
seed: 17
