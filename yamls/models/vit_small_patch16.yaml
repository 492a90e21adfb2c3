# ViT-S/16 on random images of ImageNet's size.
model:
  vit_small_patch16:
    dropout: 0.1
train_dataset:
  imagenet: {use_synthetic: true}
val_dataset:
  imagenet: {use_synthetic: true, is_train: false, shuffle: false, drop_last: false}
train_batch_size: 8
eval_batch_size: 8
train_subset_num_batches: 10
eval_subset_num_batches: 2
optimizers:
  adamw: {lr: 1e-4, weight_decay: 0.3}
schedulers:
  - cosine_decay_with_warmup: {t_warmup: 0.1dur}
grad_clip_norm: 1
max_duration: 1ep
seed: 17
