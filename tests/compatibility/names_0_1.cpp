// The names of release 0.1, and the order in which a program may list the members of its structs.
// This file must compile for good. Never edit it.
#include <utility>

#include <composer/composer.h>

#include <tests/compatibility/in_order.h>

// NOLINTBEGIN(misc-unused-using-decls): naming them is the check.
namespace release_0_1 {

using composer::Accuracy;
using composer::Activation;
using composer::ActivationMonitor;
using composer::ActivationMonitorHparams;
using composer::Adam;
using composer::AdamHparams;
using composer::AdamW;
using composer::AdamWHparams;
using composer::add_plugin_library;
using composer::Ade20k;
using composer::Ade20kHparams;
using composer::Ade20kSplit;
using composer::adopt_ranks;
using composer::Algorithm;
using composer::Alibi;
using composer::AlibiHparams;
using composer::AnnealStrategy;
using composer::apply_alibi;
using composer::apply_blurpool;
using composer::apply_channels_last;
using composer::apply_factorization;
using composer::apply_gated_linear_units;
using composer::apply_ghost_batchnorm;
using composer::apply_gyro_dropout;
using composer::apply_image_ops;
using composer::apply_low_precision_groupnorm;
using composer::apply_low_precision_layernorm;
using composer::apply_squeeze_excite;
using composer::apply_stochastic_depth;
using composer::apply_weight_standardization;
using composer::ApplyAt;
using composer::Arrays;
using composer::ArraysHparams;
using composer::assemble;
using composer::AugmentationSet;
using composer::AugMix;
using composer::augmix;
using composer::AugMixDraw;
using composer::AugMixHparams;
using composer::AUROC;
using composer::Batch;
using composer::benchmark;
using composer::BenchmarkHparams;
using composer::BenchmarkResult;
using composer::Bert;
using composer::BertClassification;
using composer::BertClassificationHparams;
using composer::BertHparams;
using composer::binary_cross_entropy;
using composer::BinaryF1Score;
using composer::BlurPool;
using composer::BlurPoolHparams;
using composer::Boundary;
using composer::builtin_registry;
using composer::byte_tokenizer;
using composer::ByteSize;
using composer::C4;
using composer::C4Hparams;
using composer::Callback;
using composer::ChannelsLast;
using composer::CheckpointSaver;
using composer::CheckpointSaverHparams;
using composer::Choice;
using composer::Cifar10;
using composer::Cifar100;
using composer::CifarHparams;
using composer::Classifier;
using composer::ClassTargets;
using composer::clip_gradients;
using composer::ClippingType;
using composer::ClockUnit;
using composer::ColOut;
using composer::colout;
using composer::ColOutDraw;
using composer::ColOutHparams;
using composer::Comparison;
using composer::compute_sharpness_aware_gradients;
using composer::ConfigError;
using composer::configure_process;
using composer::configure_process_for;
using composer::ConsoleLogger;
using composer::ConsoleLoggerHparams;
using composer::ConsoleStream;
using composer::Constant;
using composer::ConstantHparams;
using composer::ConstantWithWarmup;
using composer::ConstantWithWarmupHparams;
using composer::Conventions;
using composer::CosineDecay;
using composer::CosineDecayHparams;
using composer::CosineDecayWithWarmup;
using composer::CosineDecayWithWarmupHparams;
using composer::CosineWarmRestart;
using composer::CosineWarmRestartHparams;
using composer::Cost;
using composer::CountOrAuto;
using composer::Cpu;
using composer::Criteo;
using composer::CriteoHparams;
using composer::cross_entropy;
using composer::CrossEntropy;
using composer::CutMix;
using composer::cutmix;
using composer::CutMixDraw;
using composer::CutMixHparams;
using composer::CutOut;
using composer::cutout;
using composer::CutOutHparams;
using composer::CyclicSchedule;
using composer::CyclicScheduleHparams;
using composer::DataError;
using composer::DataFiles;
using composer::Dataset;
using composer::DatasetContext;
using composer::DataShape;
using composer::DecimalMark;
using composer::DecoderHparams;
using composer::DecoupledAdamW;
using composer::DecoupledAdamWHparams;
using composer::DecoupledSGDW;
using composer::DecoupledSGDWHparams;
using composer::DeepLabV3;
using composer::DeepLabV3Hparams;
using composer::default_device;
using composer::DeferredLogits;
using composer::Device;
using composer::DeviceScalars;
using composer::dice_loss;
using composer::DiceOptions;
using composer::Dimension;
using composer::DLPackOptions;
using composer::DLPackTensor;
using composer::DLRM;
using composer::DLRMHparams;
using composer::Documents;
using composer::draw_augmix;
using composer::draw_colout;
using composer::draw_crop;
using composer::draw_cutmix;
using composer::draw_cutout;
using composer::draw_image_ops;
using composer::draw_loss_ranks;
using composer::draw_mixup;
using composer::DropDistribution;
using composer::dump;
using composer::EarlyStopper;
using composer::EarlyStopperHparams;
using composer::EdgeAUC;
using composer::EfficientNetB0;
using composer::EfficientNetB0Hparams;
using composer::EMA;
using composer::EMAHparams;
using composer::embedding_collections;
using composer::EmbeddingBagCollection;
using composer::EmbeddingCollections;
using composer::EmbeddingsHparams;
using composer::EmbeddingTable;
using composer::EmbeddingTableOptions;
using composer::Encoding;
using composer::EnumName;
using composer::Error;
using composer::Evaluator;
using composer::EvaluatorEntry;
using composer::EvaluatorHparams;
using composer::Event;
using composer::ExponentialDecay;
using composer::ExponentialDecayHparams;
using composer::export_pretrained;
using composer::ExportForInference;
using composer::ExportForInferenceHparams;
using composer::ExportFormat;
using composer::Factorize;
using composer::FactorizeHparams;
using composer::Factory;
using composer::FashionMnist;
using composer::FeatureLayout;
using composer::Features;
using composer::FfcvHparams;
using composer::Field;
using composer::FieldKey;
using composer::FileLogger;
using composer::FileLoggerHparams;
using composer::fill_name;
using composer::FreeMap;
using composer::freeze_layers;
using composer::from_dlpack;
using composer::from_rows;
using composer::FrozenLayers;
using composer::FusedLayerNorm;
using composer::GatedLinearUnits;
using composer::GatedLinearUnitsHparams;
using composer::Generate;
using composer::GenerateHparams;
using composer::GhostBatchNorm;
using composer::GhostBatchNormHparams;
using composer::Glue;
using composer::GlueHparams;
using composer::GlueTask;
using composer::GPT2;
using composer::GPT2Hparams;
using composer::Gpu;
using composer::GradientClipping;
using composer::GradientClippingHparams;
using composer::GradMonitor;
using composer::GradMonitorHparams;
using composer::Grouping;
using composer::GroupMethod;
using composer::GyroClock;
using composer::GyroDropout;
using composer::GyroDropoutHparams;
using composer::HitsAt;
using composer::Holdout;
using composer::HuggingFaceOptions;
using composer::IdColumns;
using composer::IdDistribution;
using composer::IdFeature;
using composer::Image;
using composer::ImageBox;
using composer::ImageFolder;
using composer::ImageFolderHparams;
using composer::ImageMode;
using composer::ImageNet;
using composer::ImageNetHparams;
using composer::ImageOp;
using composer::ImageReading;
using composer::ImageVisualizer;
using composer::ImageVisualizerHparams;
using composer::initialize;
using composer::Initializer;
using composer::InMemoryLogger;
using composer::InMemoryLoggerHparams;
using composer::InputNormHparams;
using composer::JaggedTensor;
using composer::join_ranks;
using composer::JoinOptions;
using composer::json_schema;
using composer::JsonlLogger;
using composer::JsonlLoggerHparams;
using composer::JsonTraceHandler;
using composer::JsonTraceHandlerHparams;
using composer::KeyedJaggedTensor;
using composer::KeyedTensor;
using composer::LabelSmoothing;
using composer::LabelSmoothingHparams;
using composer::LanguageCrossEntropy;
using composer::LanguageModel;
using composer::LayerChoices;
using composer::LayerFreezing;
using composer::LayerFreezingHparams;
using composer::Learner;
using composer::LearnerHparams;
using composer::LearnerRole;
using composer::LearningRate;
using composer::LinearDecay;
using composer::LinearDecayHparams;
using composer::LinearDecayWithWarmup;
using composer::LinearDecayWithWarmupHparams;
using composer::list_fields;
using composer::list_plugins;
using composer::Lm;
using composer::LmHparams;
using composer::load;
using composer::load_partial;
using composer::load_pretrained_tables;
using composer::load_run;
using composer::load_tokenizer;
using composer::load_weights;
using composer::Loaded;
using composer::LoaderHparams;
using composer::LoadHparams;
using composer::LogEntry;
using composer::Logger;
using composer::LogLevel;
using composer::LogValue;
using composer::Loss;
using composer::LowPrecisionGroupNorm;
using composer::LowPrecisionGroupNormHparams;
using composer::LowPrecisionLayerNorm;
using composer::LowPrecisionLayerNormHparams;
using composer::LRMonitor;
using composer::MaskBlockHparams;
using composer::masked_token_targets;
using composer::MaskedAccuracy;
using composer::MaskNet;
using composer::MaskNetHparams;
using composer::MaskTower;
using composer::MatthewsCorrCoef;
using composer::MeanAbsoluteError;
using composer::MeanMetric;
using composer::MeanSquaredError;
using composer::MemoryMonitor;
using composer::MemoryMonitorHparams;
using composer::MeshHparams;
using composer::Metric;
using composer::Metrics;
using composer::MIoU;
using composer::mix_labels;
using composer::mix_values;
using composer::MixUp;
using composer::MixUpHparams;
using composer::MlflowLogger;
using composer::MlflowLoggerHparams;
using composer::MLP;
using composer::MLPHparams;
using composer::MlpTower;
using composer::Mnist;
using composer::MnistClassifier;
using composer::MnistHparams;
using composer::Model;
using composer::ModelOptions;
using composer::MonitoredMetric;
using composer::MRR;
using composer::MultiStep;
using composer::MultiStepHparams;
using composer::MultiStepWithWarmup;
using composer::MultiStepWithWarmupHparams;
using composer::MultiTaskType;
using composer::Muon;
using composer::MuonHparams;
using composer::MuonScaling;
using composer::name_of;
using composer::NamedEnum;
using composer::NamedTensors;
using composer::NameFields;
using composer::NaNMonitor;
using composer::next_token_targets;
using composer::NoContext;
using composer::NoHparams;
using composer::NonFiniteError;
using composer::NoOpModel;
using composer::NormMonitor;
using composer::NormMonitorHparams;
using composer::NRCE;
using composer::open_saved_table;
using composer::Optimizer;
using composer::OptimizerMonitor;
using composer::OptimizerMonitorHparams;
using composer::OutOfMemoryError;
using composer::Outputs;
using composer::Padding;
using composer::Pairing;
using composer::ParallelismHparams;
using composer::ParallelText;
using composer::ParallelTextHparams;
using composer::Parameter;
using composer::ParameterGroup;
using composer::ParameterGroupHparams;
using composer::ParquetEdges;
using composer::ParquetEdgesHparams;
using composer::ParquetFeatures;
using composer::ParquetFeaturesHparams;
using composer::Pending;
using composer::Permutation;
using composer::Perplexity;
using composer::PiecewiseConstant;
using composer::Placement;
using composer::placement_from_environment;
using composer::Plugin;
using composer::PluginInfo;
using composer::Polynomial;
using composer::PolynomialHparams;
using composer::PolynomialWithWarmup;
using composer::PolynomialWithWarmupHparams;
using composer::PoolDevice;
using composer::PoolFormat;
using composer::Pooling;
using composer::PoolOptions;
using composer::Precision;
using composer::PretrainedTable;
using composer::process_environment;
using composer::ProcessGroup;
using composer::ProcessHparams;
using composer::Profiler;
using composer::ProfilerHparams;
using composer::ProfilerSchedule;
using composer::Progress;
using composer::ProgressBar;
using composer::ProgressBarHparams;
using composer::progressive_scale;
using composer::ProgressiveResizing;
using composer::ProgressiveResizingHparams;
using composer::R2Score;
using composer::RAdam;
using composer::RAdamHparams;
using composer::RampToConstant;
using composer::RampToCosine;
using composer::RandAugment;
using composer::randaugment;
using composer::RandAugmentHparams;
using composer::RandomKey;
using composer::RandomStream;
using composer::RankError;
using composer::RankingTask;
using composer::ranks_among;
using composer::Rates;
using composer::RCE;
using composer::read_safetensors;
using composer::RecomputeHparams;
using composer::Record;
using composer::RecordIndexing;
using composer::RecsysFiles;
using composer::Reduction;
using composer::reference_markdown;
using composer::register_algorithms;
using composer::register_callbacks;
using composer::register_datasets;
using composer::register_models;
using composer::register_optimizers;
using composer::register_schedulers;
using composer::Registry;
using composer::regression_loss;
using composer::Regressor;
using composer::Relation;
using composer::RelationHparams;
using composer::RelationOperator;
using composer::require_gpu;
using composer::reshape_sequences;
using composer::Residence;
using composer::resize_images;
using composer::ResizeMode;
using composer::ResizeTarget;
using composer::ResNet;
using composer::ResNetCifar;
using composer::ResNetCifarHparams;
using composer::ResNetCifarName;
using composer::ResNetHparams;
using composer::ResNetName;
using composer::RMSprop;
using composer::RMSpropHparams;
using composer::RowOptimizer;
using composer::RowRule;
using composer::run_trial;
using composer::RunHparams;
using composer::RuntimeEstimator;
using composer::RuntimeEstimatorHparams;
using composer::SAM;
using composer::SAMHparams;
using composer::SampleTransform;
using composer::Sampling;
using composer::save_pretrained;
using composer::saved_tensor;
using composer::SavedTable;
using composer::Scheduler;
using composer::Schema;
using composer::Scores;
using composer::SearchHparams;
using composer::Segmenter;
using composer::SegmenterHparams;
using composer::select_using_loss;
using composer::SelectiveBackprop;
using composer::SelectiveBackpropHparams;
using composer::SeqLengthWarmup;
using composer::SeqLengthWarmupHparams;
using composer::SequenceModel;
using composer::SequenceModelHparams;
using composer::Sequential;
using composer::SequentialHparams;
using composer::SGD;
using composer::SGDHparams;
using composer::Shard;
using composer::ShardingHparams;
using composer::Shards;
using composer::Share;
using composer::share_of;
using composer::should_selective_backprop;
using composer::smooth_labels;
using composer::snap_scale;
using composer::source_tokens;
using composer::Sources;
using composer::Span;
using composer::sparse_from_dlpack;
using composer::SpearmanCorrCoef;
using composer::SpecialIds;
using composer::SpeedMonitor;
using composer::SpeedMonitorHparams;
using composer::SqueezeExcite;
using composer::SqueezeExciteHparams;
using composer::Start;
using composer::State;
using composer::Stateful;
using composer::StepDecay;
using composer::StepDecayHparams;
using composer::StepSplit;
using composer::StochasticDepth;
using composer::StochasticDepthControl;
using composer::StochasticDepthHparams;
using composer::StochasticMethod;
using composer::Strategy;
using composer::suffix_of;
using composer::SupervisedTask;
using composer::SWA;
using composer::SWAHparams;
using composer::Synthetic;
using composer::synthetic_twin;
using composer::SyntheticDatasetHparams;
using composer::SyntheticDataType;
using composer::SyntheticFeature;
using composer::SyntheticHparams;
using composer::SyntheticLabelType;
using composer::SyntheticPool;
using composer::SyntheticRecsysHparams;
using composer::SyntheticSamples;
using composer::SystemMetricsMonitor;
using composer::SystemMetricsMonitorHparams;
using composer::TableAdagrad;
using composer::TableAdam;
using composer::TableDataset;
using composer::TableDatasetHparams;
using composer::TableHparams;
using composer::TableOptimizer;
using composer::TablePart;
using composer::TableSgd;
using composer::TableSharding;
using composer::TableType;
using composer::target_tokens;
using composer::TargetBlocks;
using composer::TaskColumn;
using composer::TensorBoardLogger;
using composer::TensorBoardLoggerHparams;
using composer::TensorChange;
using composer::TensorDataset;
using composer::Testbed;
using composer::TextFiles;
using composer::TfRecord;
using composer::TfRecordHparams;
using composer::ThresholdStopper;
using composer::ThresholdStopperHparams;
using composer::Time;
using composer::Timeline;
using composer::Timestamp;
using composer::TimeUnit;
using composer::to_jagged;
using composer::to_padded_dense;
using composer::to_rows;
using composer::TokenCounts;
using composer::TokenizeOptions;
using composer::Tokenizer;
using composer::TokenTargets;
using composer::TorchScript;
using composer::TorchScriptHparams;
using composer::TowerBatchNorm;
using composer::TowerDropout;
using composer::TowerHparams;
using composer::TraceHandler;
using composer::Trainer;
using composer::TrainerHparams;
using composer::TrainerOptions;
using composer::TransformerHparams;
using composer::TransformerLM;
using composer::TransformerLMHparams;
using composer::TransformerTaskHparams;
using composer::Trial;
using composer::TrialResult;
using composer::TrialStatus;
using composer::truncate_sequences;
using composer::tune;
using composer::TunedRun;
using composer::TuneOptions;
using composer::Tuner;
using composer::TuningHparams;
using composer::TuningMode;
using composer::TuningResult;
using composer::TwHIN;
using composer::TwHINHparams;
using composer::UnknownIds;
using composer::update_mean;
using composer::update_moving_average;
using composer::validated;
using composer::version;
using composer::ViTSmallPatch16;
using composer::ViTSmallPatch16Hparams;
using composer::warmup_sequence_length;
using composer::WeightStandardization;
using composer::WeightStandardizationHparams;
using composer::write_safetensors;
using composer::write_token_file;
using composer::yaml_template;

namespace layers {
using composer::layers::AdaptiveAvgPool2d;
using composer::layers::AdaptivePoolHparams;
using composer::layers::AvgPool2d;
using composer::layers::BatchNorm;
using composer::layers::BatchNormHparams;
using composer::layers::Conv2d;
using composer::layers::Conv2dHparams;
using composer::layers::Dropout;
using composer::layers::DropoutHparams;
using composer::layers::Flatten;
using composer::layers::GELU;
using composer::layers::GroupNorm;
using composer::layers::GroupNormHparams;
using composer::layers::LayerNorm;
using composer::layers::LayerNormHparams;
using composer::layers::Linear;
using composer::layers::LinearHparams;
using composer::layers::MaxPool2d;
using composer::layers::PoolHparams;
using composer::layers::ReLU;
using composer::layers::Residual;
using composer::layers::ResidualHparams;
using composer::layers::Sigmoid;
using composer::layers::Tanh;
}  // namespace layers

namespace nn {
using composer::nn::Activation;
using composer::nn::ActivationKind;
using composer::nn::AdaptiveAvgPool2d;
using composer::nn::all_slots;
using composer::nn::AnyLayer;
using composer::nn::Attention;
using composer::nn::AttentionOptions;
using composer::nn::AvgPool2d;
using composer::nn::BatchNorm;
using composer::nn::BatchNormOptions;
using composer::nn::Bert;
using composer::nn::BertLayer;
using composer::nn::BertOptions;
using composer::nn::Conv2d;
using composer::nn::Conv2dOptions;
using composer::nn::Embedding;
using composer::nn::find_segments;
using composer::nn::Gating;
using composer::nn::GroupNorm;
using composer::nn::GroupNormOptions;
using composer::nn::KeyValueCache;
using composer::nn::Layer;
using composer::nn::LayerNorm;
using composer::nn::Linear;
using composer::nn::LinearOptions;
using composer::nn::MaxPool2d;
using composer::nn::Memory;
using composer::nn::Pool2d;
using composer::nn::Pool2dOptions;
using composer::nn::PositionEmbedding;
using composer::nn::recompute;
using composer::nn::ReLU;
using composer::nn::ResidualBlock;
using composer::nn::ResidualKind;
using composer::nn::Segment;
using composer::nn::Sequential;
using composer::nn::set_fast_paths;
using composer::nn::SideInputs;
using composer::nn::Slot;
using composer::nn::Split;
using composer::nn::Splittable;
using composer::nn::Tokens;
using composer::nn::Transformer;
using composer::nn::TransformerOptions;
using composer::nn::visibility;
}  // namespace nn

IN_ORDER(composer::AlibiHparams, max_sequence_length, train_sequence_length_scaling);
IN_ORDER(composer::AugMixHparams, severity, depth, width, alpha, augmentation_set);
IN_ORDER(composer::AugMixDraw, chains, share);
IN_ORDER(composer::BlurPoolHparams, replace_convs, replace_maxpools, blur_first, min_channels);
IN_ORDER(composer::ColOutHparams, p_row, p_col, batch, resize_target, input_key, target_key);
IN_ORDER(composer::ColOutDraw, rows, columns);
IN_ORDER(composer::CutMixHparams, alpha, interpolate_loss, uniform_sampling, input_key, target_key);
IN_ORDER(composer::CutMixDraw, pairing, box);
IN_ORDER(composer::CutOutHparams, num_holes, length, uniform_sampling, input_key);
IN_ORDER(composer::EMAHparams, half_life, smoothing, ema_start, update_interval,
         train_with_ema_weights);
IN_ORDER(composer::FactorizeHparams, factorize_convs, factorize_linears, min_channels,
         latent_channels, min_features, latent_features);
IN_ORDER(composer::GatedLinearUnitsHparams, act_fn, gated_layer_bias, non_gated_layer_bias);
IN_ORDER(composer::GhostBatchNormHparams, ghost_batch_size);
IN_ORDER(composer::GradientClippingHparams, clipping_type, clipping_threshold);
IN_ORDER(composer::GyroDropoutHparams, p, sigma, tau);
IN_ORDER(composer::GyroClock, key, step, total_steps);
IN_ORDER(composer::ImageBox, top, left, height, width);
IN_ORDER(composer::ImageOp, kind, amount);
IN_ORDER(composer::LabelSmoothingHparams, smoothing, target_key);
IN_ORDER(composer::FrozenLayers, layers, parameters);
IN_ORDER(composer::LayerFreezingHparams, freeze_start, freeze_level);
IN_ORDER(composer::LowPrecisionGroupNormHparams, apply_at);
IN_ORDER(composer::LowPrecisionLayerNormHparams, apply_at);
IN_ORDER(composer::Pairing, partners, share);
IN_ORDER(composer::MixUpHparams, alpha, interpolate_loss, input_key, target_key);
IN_ORDER(composer::ProgressiveResizingHparams, mode, initial_scale, finetune_fraction,
         delay_fraction, size_increment, resize_targets, input_key, target_key);
IN_ORDER(composer::RandAugmentHparams, severity, depth, augmentation_set);
IN_ORDER(composer::SAMHparams, rho, epsilon, interval);
IN_ORDER(composer::SelectiveBackpropHparams, start, end, keep, scale_factor, interrupt, input_key,
         target_key);
IN_ORDER(composer::SeqLengthWarmupHparams, duration, min_seq_length, max_seq_length, step_size,
         truncate, preserve_end_of_sequence);
IN_ORDER(composer::SqueezeExciteHparams, latent_channels, min_channels);
IN_ORDER(composer::StochasticDepthHparams, target_layer_name, stochastic_method, drop_rate,
         drop_distribution, drop_warmup);
IN_ORDER(composer::StochasticDepthControl, ramp, key);
IN_ORDER(composer::SWAHparams, swa_start, swa_end, update_interval, schedule_swa_lr,
         anneal_strategy, anneal_steps, swa_lr);
IN_ORDER(composer::WeightStandardizationHparams, n_last_layers_ignore);
IN_ORDER(composer::ActivationMonitorHparams, interval, ignore_module_types, only_log_wandb);
IN_ORDER(composer::CheckpointSaverHparams, folder, filename, latest_filename, save_interval,
         at_start, overwrite, weights_only, ignore_keys, snapshot_limit, num_checkpoints_to_keep,
         keep_interval_duration, best_metric, best_comp, artifact_name, latest_artifact_name,
         metrics);
IN_ORDER(composer::EarlyStopperHparams, metric, min_delta, patience);
IN_ORDER(composer::ExportForInferenceHparams, save_format, save_path);
IN_ORDER(composer::GenerateHparams, prompts, interval, batch_size, max_new_tokens, eos_token_id,
         search);
IN_ORDER(composer::GradMonitorHparams, log_layer_grad_norms);
IN_ORDER(composer::ImageVisualizerHparams, interval, mode, num_images, channels_last, input_key,
         target_key, folder);
IN_ORDER(composer::ConsoleLoggerHparams, log_interval, stream, log_traces);
IN_ORDER(composer::FileLoggerHparams, filename, log_level, log_interval, flush_interval, overwrite,
         capture_stdout, capture_stderr, buffer_size);
IN_ORDER(composer::InMemoryLoggerHparams, log_level);
IN_ORDER(composer::JsonlLoggerHparams, filename, flush_interval);
IN_ORDER(composer::MlflowLoggerHparams, tracking_uri, experiment_name, run_name, tags,
         ignore_metrics, ignore_hyperparameters, flush_interval, close_timeout, max_queued_values,
         rank_zero_only);
IN_ORDER(composer::ProgressBarHparams, progress_bar, log_to_console, console_log_level, stream);
IN_ORDER(composer::TensorBoardLoggerHparams, log_dir, flush_interval, rank_zero_only);
IN_ORDER(composer::MemoryMonitorHparams, memory_keys, dist_aggregate_batch_interval);
IN_ORDER(composer::NormMonitorHparams, interval);
IN_ORDER(composer::OptimizerMonitorHparams, log_optimizer_metrics, batch_log_interval);
IN_ORDER(composer::ProfilerHparams, schedule, trace_handlers, max_events, sys_prof_cpu,
         sys_prof_memory, sys_prof_disk, sys_prof_net, sys_prof_stats_thread_interval_seconds,
         torch_prof_record_shapes, torch_prof_profile_memory, torch_prof_with_flops);
IN_ORDER(composer::CyclicScheduleHparams, skip_first, wait, warmup, active, repeat);
IN_ORDER(composer::JsonTraceHandlerHparams, folder, merged_trace_filename, overwrite, filename,
         num_traces_to_keep, artifact_name, merged_trace_artifact_name, remote_file_name,
         merged_trace_remote_file_name);
IN_ORDER(composer::RuntimeEstimatorHparams, skip_batches, time_unit);
IN_ORDER(composer::SpeedMonitorHparams, window_size, gpu_flops_available, time_unit, count_flops);
IN_ORDER(composer::MonitoredMetric, monitor, dataloader_label, comp);
IN_ORDER(composer::SystemMetricsMonitorHparams, interval_seconds, log_all_data);
IN_ORDER(composer::ThresholdStopperHparams, metric, threshold, stop_on_batch);
IN_ORDER(composer::ByteSize, bytes);
IN_ORDER(composer::NameFields, run_name, placement, time);
IN_ORDER(composer::Placement, rank, world_size, local_rank, local_world_size, node_rank);
IN_ORDER(composer::Share, begin, end, total);
IN_ORDER(composer::Time, value, unit);
IN_ORDER(composer::Timestamp, iteration, epoch, batch, sample, token, batch_in_epoch,
         sample_in_epoch, token_in_epoch, total_seconds, epoch_seconds, batch_seconds);
IN_ORDER(composer::Timeline, max_duration, batches_per_epoch, iteration_length, schedule_ratio,
         counts_tokens);
IN_ORDER(composer::LoadHparams, load_path, load_weights_only, load_strict_model_weights,
         load_ignore_keys, load_exclude_algorithms, load_progress_bar, autoresume);
IN_ORDER(composer::Boundary, run, last);
IN_ORDER(composer::ClassTargets, labels, smoothing, mixed);
IN_ORDER(composer::DataShape, input, num_classes, num_targets, labels_per_pixel, pixel_mean,
         pixel_deviation, sequence_length, tokenizer, features);
IN_ORDER(composer::Sampling, shuffle, drop_last);
IN_ORDER(composer::DatasetContext, seed, split, trained);
IN_ORDER(composer::IdFeature, name, rows, known_ids, knows_text);
IN_ORDER(composer::Relation, name, lhs, rhs);
IN_ORDER(composer::FeatureLayout, dense, binary, ids, tasks, relations, columns);
IN_ORDER(composer::ParameterGroup, rates, parameters);
IN_ORDER(composer::LearnerRole, name, loss_name, trains);
IN_ORDER(composer::LogEntry, key, value, level, is_sample);
IN_ORDER(composer::Record, time, entries);
IN_ORDER(composer::Image, key, width, height, png);
IN_ORDER(composer::Parameter, name, value, moments, steps, device_steps, shard);
IN_ORDER(composer::Rates, lr, initial_lr, weight_decay);
IN_ORDER(composer::DeviceScalars, lr, skip);
IN_ORDER(composer::ParameterGroupHparams, match, lr, weight_decay);
IN_ORDER(composer::Grouping, decay_norms_and_biases, param_groups);
IN_ORDER(composer::DeferredLogits, hidden, weight, bias);
IN_ORDER(composer::Shard, rows, group, dimension, blocks);
IN_ORDER(composer::SpecialIds, begin, end, pad, mask, unknown);
IN_ORDER(composer::Encoding, ids, type_ids);
IN_ORDER(composer::LoaderHparams, num_workers, prefetch_factor, persistent_workers, pin_memory,
         timeout);
IN_ORDER(composer::JoinOptions, placement, master_addr, master_port, timeout);
IN_ORDER(composer::RampToConstant, learning_rate, num_ramp_steps);
IN_ORDER(composer::RampToCosine, ramp, final_learning_rate, final_num_steps);
IN_ORDER(composer::PiecewiseConstant, learning_rate_boundaries, learning_rate_values);
IN_ORDER(composer::LearningRate, constant, linear_ramp_to_constant, linear_ramp_to_cosine,
         piecewise_constant);
IN_ORDER(composer::RowOptimizer, rule, eps, betas);
IN_ORDER(composer::TablePart, rows, columns);
IN_ORDER(composer::EmbeddingTableOptions, name, num_embeddings, embedding_dim, data_type, pooling,
         optimizer, key, part, device);
IN_ORDER(composer::PretrainedTable, emb_name, embedding_snapshot_uri);
IN_ORDER(composer::TableHparams, name, num_embeddings, embedding_dim, optimizer, data_type, pooling,
         pretrained, vocab, unknown_ids, sharding, pooling_factor);
IN_ORDER(composer::EmbeddingsHparams, tables, tables_to_log, keep_on_cpu);
IN_ORDER(composer::TableSgd, lr, momentum);
IN_ORDER(composer::TableAdagrad, lr, eps);
IN_ORDER(composer::TableAdam, lr, betas, eps);
IN_ORDER(composer::TableOptimizer, sgd, adagrad, rowwise_adagrad, adam, partial_rowwise_adam,
         learning_rate);
IN_ORDER(composer::Sources, file, text, arguments, environment);
IN_ORDER(composer::PluginInfo, name, summary);
IN_ORDER(composer::CountOrAuto, count, automatic);
IN_ORDER(composer::FreeMap, json);
IN_ORDER(composer::DiceOptions, sigmoid, squared_pred, jaccard, batch, ignore_absent_classes);
IN_ORDER(composer::TaskColumn, column, name);
IN_ORDER(composer::SegmenterHparams, ignore_index, cross_entropy_weight, dice_weight);
IN_ORDER(composer::nn::Tokens, ids, real, segments, positions);
IN_ORDER(composer::nn::AttentionOptions, heads, head_size, causal, crosses, dropout, scale);
IN_ORDER(composer::nn::BertOptions, vocab_size, width, layers, heads, hidden_width, positions,
         token_types, padding_id, activation, dropout, attention_dropout, layer_norm_epsilon,
         deviation);
IN_ORDER(composer::nn::Conv2dOptions, in_channels, out_channels, kernel_size, stride, padding,
         dilation, groups, bias, initialize_weight);
IN_ORDER(composer::nn::LinearOptions, in_features, out_features, bias);
IN_ORDER(composer::nn::BatchNormOptions, num_features, eps, momentum, synchronized);
IN_ORDER(composer::nn::GroupNormOptions, num_groups, num_channels, eps);
IN_ORDER(composer::nn::Pool2dOptions, kernel_size, stride, padding);
IN_ORDER(composer::nn::Segment, path, slot);
IN_ORDER(composer::nn::Gating, skip, scale);
IN_ORDER(composer::nn::SideInputs, activations, details);
IN_ORDER(composer::nn::Split, inlets, outlet, attention);
IN_ORDER(composer::nn::TransformerOptions, vocab_size, width, layers, heads, hidden_width,
         positions, positions_key, embedding_scale, activation, causal, cross_attention,
         scales_by_head_size, scales_by_layer, embedding_dropout, attention_dropout,
         residual_dropout, layer_norm_epsilon, deviation);
IN_ORDER(composer::nn::Memory, states, tokens);
IN_ORDER(composer::AdamHparams, lr, betas, eps, weight_decay, amsgrad, grouping);
IN_ORDER(composer::AdamWHparams, lr, betas, eps, weight_decay, amsgrad, grouping);
IN_ORDER(composer::DecoupledAdamWHparams, lr, betas, eps, weight_decay, amsgrad, grouping);
IN_ORDER(composer::MuonHparams, lr, weight_decay, momentum, nesterov, ns_coefficients, ns_steps,
         eps, adjust_lr_fn, adamw_match, adamw_lr_ratio, adamw_betas, adamw_eps, grouping);
IN_ORDER(composer::RAdamHparams, lr, betas, eps, weight_decay, grouping);
IN_ORDER(composer::RMSpropHparams, lr, alpha, eps, momentum, weight_decay, centered, grouping);
IN_ORDER(composer::StepDecayHparams, step_size, gamma);
IN_ORDER(composer::MultiStepHparams, milestones, gamma);
IN_ORDER(composer::ExponentialDecayHparams, gamma, decay_period);
IN_ORDER(composer::ConstantHparams, alpha, t_max);
IN_ORDER(composer::LinearDecayHparams, alpha_i, alpha_f, t_max);
IN_ORDER(composer::CosineDecayHparams, t_max, alpha_f);
IN_ORDER(composer::CosineWarmRestartHparams, t_0, t_mult, alpha_f);
IN_ORDER(composer::PolynomialHparams, power, t_max, alpha_f);
IN_ORDER(composer::SGDHparams, lr, momentum, dampening, weight_decay, nesterov, grouping);
IN_ORDER(composer::MultiStepWithWarmupHparams, t_warmup, milestones, gamma, scale_warmup);
IN_ORDER(composer::ConstantWithWarmupHparams, t_warmup, alpha, t_max, scale_warmup);
IN_ORDER(composer::LinearDecayWithWarmupHparams, t_warmup, alpha_i, alpha_f, t_max, scale_warmup);
IN_ORDER(composer::CosineDecayWithWarmupHparams, t_warmup, t_max, alpha_f, scale_warmup);
IN_ORDER(composer::PolynomialWithWarmupHparams, t_warmup, power, t_max, alpha_f, scale_warmup);
IN_ORDER(composer::SearchHparams, do_sample, temperature, top_k, top_p, num_beams, length_penalty,
         seed, use_cache);
IN_ORDER(composer::DecoderHparams, seqlen, min_prefix_len, eos_id, max_decode_steps, in_evaluation,
         search);
IN_ORDER(composer::TokenTargets, labels, weights, smoothing);
IN_ORDER(composer::DLPackOptions, widen_bfloat16, pin_memory);
IN_ORDER(composer::TrainerHparams, max_duration, train_batch_size, grad_accum,
         device_train_microbatch_size, train_subset_num_batches, train_dataloader_label,
         compute_training_metrics, training_metrics_interval, iteration_length,
         scale_schedule_ratio, step_schedulers_every_batch, eval_batch_size,
         device_eval_microbatch_size, eval_interval, eval_subset_num_batches, run_name,
         log_interval, seed, precision, fast_paths, cuda_graphs, sharding, recompute, parallelism,
         sync_batchnorm, dataloader, load);
IN_ORDER(composer::EvaluatorHparams, label, eval_interval, subset_num_batches, metric_names);
IN_ORDER(composer::LearnerHparams, name, parameters, loss_name, optimizer, schedulers,
         clip_gradient_norm_to_value, clip_gradient_single_norm_to_value,
         skip_step_gradient_norm_value, enable_skip_step_on_gradient_anomalies,
         grad_norm_individual_vars, l1_regularizer_weight, l2_regularizer_weight,
         skip_lp_1d_vectors, auxiliary_to);
IN_ORDER(composer::ProcessHparams, num_threads, memory_limit, gpu_memory_limit, deterministic_mode,
         allow_tf32, cuda_kernels, reuse_memory);
IN_ORDER(composer::ShardingHparams, enable, stage, degree, enable_tuning, tuning_range);
IN_ORDER(composer::RecomputeHparams, enable, checkpoints, no_recompute_segments, enable_tuning);
IN_ORDER(composer::MeshHparams, data, model);
IN_ORDER(composer::ParallelismHparams, mesh, inputs_split_mapping);
IN_ORDER(composer::Evaluator, data, hparams, metrics);
IN_ORDER(composer::TrainerOptions, model, train_data, val_data, evaluators, optimizer, schedulers,
         learners, algorithms, callbacks, loggers, device, process_group, hparams, config);
IN_ORDER(composer::Cost, peak_bytes, step_seconds);
IN_ORDER(composer::TuningHparams, enable, mode, profile_start_step, profile_end_step, max_num_trial,
         early_stop, debug, project_dir, run_after_tuning, dimensions, prune, trial_timeout,
         real_data);
IN_ORDER(composer::Strategy, sharding, recompute, grad_accum, device_train_microbatch_size,
         num_threads, nproc, tuning);
IN_ORDER(composer::TrialResult, status, cost, error);
IN_ORDER(composer::Trial, name, strategy, predicted, result);
IN_ORDER(composer::Testbed, batch_size, cpus, gpus, memory_limit, machine_memory, evaluate,
         on_notice);
IN_ORDER(composer::TuningResult, trials, untried, best, was_cut_short, notices);
IN_ORDER(composer::Ade20kHparams, datadir, split, base_size, min_resize_scale, max_resize_scale,
         final_size, ignore_background, reading, sampling, synthetic);
IN_ORDER(composer::ArraysHparams, path, inputs, targets, task, ignore_label, integer_inputs,
         holdout, sampling, residence, synthetic);
IN_ORDER(composer::C4Hparams, files, num_samples, max_seq_len, group_method, mlm, mlm_probability,
         shuffle_buffer_size, seed, sampling, synthetic);
IN_ORDER(composer::CifarHparams, is_train, files, holdout, sampling, residence, synthetic, ffcv);
IN_ORDER(composer::CriteoHparams, files, indexing, sampling, synthetic);
IN_ORDER(composer::DataFiles, datadir, download, download_url);
IN_ORDER(composer::ImageReading, skip_broken, max_pixels, reduced_decoding);
IN_ORDER(composer::FfcvHparams, use_ffcv, ffcv_dir, ffcv_dest, ffcv_write_dataset);
IN_ORDER(composer::GlueHparams, task, files, max_seq_length, padding, max_network_retries, holdout,
         sampling, synthetic, for_prediction);
IN_ORDER(composer::ImageFolderHparams, datadir, classes_from, is_train, crop_size, resize_size,
         crop_area, crop_aspect, flip, mean, std, reading, holdout, sampling, synthetic,
         synthetic_size, synthetic_num_classes, for_prediction);
IN_ORDER(composer::ImageNetHparams, is_train, datadir, resize_size, crop_size, reading, sampling,
         synthetic, ffcv, ffcv_cpu_only);
IN_ORDER(composer::LmHparams, files, documents, max_seq_length, group_method, use_masked_lm,
         mlm_probability, num_tokens, subsample_ratio, seed, holdout, sampling, synthetic);
IN_ORDER(composer::MnistHparams, is_train, max_shift, flip, files, holdout, sampling, residence,
         synthetic);
IN_ORDER(composer::ParallelTextHparams, files, source_column, target_column, source_file,
         target_file, max_seq_length, truncate, padding, holdout, sampling, synthetic);
IN_ORDER(composer::ParquetEdgesHparams, files, lhs, rel, rhs, sampling, synthetic);
IN_ORDER(composer::IdColumns, name, column, weights);
IN_ORDER(composer::ParquetFeaturesHparams, files, dense, binary, ids, id_columns, labels, weights,
         dense_width, binary_width, sampling, synthetic);
IN_ORDER(composer::RecsysFiles, data_root, offset, limit, shuffle_window);
IN_ORDER(composer::RecordIndexing, block_size, cache_dir);
IN_ORDER(composer::SyntheticFeature, name, ids, zipf_exponent, bag_length, num_ids);
IN_ORDER(composer::SyntheticRecsysHparams, pool, synthetic_ids, synthetic_zipf_exponent,
         synthetic_bag_length, synthetic_features);
IN_ORDER(composer::Residence, keep_on_gpu);
IN_ORDER(composer::SyntheticDatasetHparams, total_dataset_size, data_shape,
         num_unique_samples_to_create, data_type, label_type, num_classes, label_shape, device,
         memory_format, transform, sampling);
IN_ORDER(composer::SyntheticHparams, use_synthetic, synthetic_num_unique_samples, synthetic_device,
         synthetic_memory_format);
IN_ORDER(composer::PoolOptions, unique_samples, device, format);
IN_ORDER(composer::SyntheticSamples, size, data_shape, num_classes, label_shape, data_type,
         label_type, is_train);
IN_ORDER(composer::TableDatasetHparams, path, target, features, task, classes, standardize,
         categorical, fill_missing, delimiter, decimal, holdout, sampling, residence, synthetic);
IN_ORDER(composer::TextFiles, datadir, split, tokenizer_name, cache_dir, progress);
IN_ORDER(composer::Documents, text_column, line_by_line);
IN_ORDER(composer::TfRecordHparams, files, schema, dense, binary, ids, labels, weights, indexing,
         sampling, synthetic);
IN_ORDER(composer::TokenizeOptions, inputs, split, tokenizer_name, columns, line_by_line, threads,
         progress);
IN_ORDER(composer::TokenCounts, records, tokens);
IN_ORDER(composer::BertHparams, common);
IN_ORDER(composer::BertClassificationHparams, common, num_labels, num_classes);
IN_ORDER(composer::DeepLabV3Hparams, backbone_arch, backbone_weights, use_plus, sync_bn, task,
         num_classes, initializers);
IN_ORDER(composer::DLRMHparams, embeddings, dense_in_features, dense_arch_layer_sizes,
         over_arch_layer_sizes);
IN_ORDER(composer::EfficientNetB0Hparams, drop_connect_rate, common);
IN_ORDER(composer::GPT2Hparams, common, decoder);
IN_ORDER(composer::HuggingFaceOptions, model_config, pretrained_model_name, use_pretrained,
         tokenizer_name, gradient_checkpointing, initializers);
IN_ORDER(composer::layers::Conv2dHparams, out_channels, kernel_size, stride, padding, dilation,
         groups, bias);
IN_ORDER(composer::layers::LinearHparams, out_features, bias);
IN_ORDER(composer::layers::BatchNormHparams, eps, momentum);
IN_ORDER(composer::layers::GroupNormHparams, num_groups, eps);
IN_ORDER(composer::layers::LayerNormHparams, normalized_shape, eps);
IN_ORDER(composer::layers::PoolHparams, kernel_size, stride, padding);
IN_ORDER(composer::layers::AdaptivePoolHparams, output_size);
IN_ORDER(composer::layers::DropoutHparams, p);
IN_ORDER(composer::layers::ResidualHparams, layers, relu);
IN_ORDER(composer::InputNormHparams, batch_norm, momentum, clip_magnitude, layer_norm);
IN_ORDER(composer::RankingTask, name, tower, pos_weight, pos_downsampling_rate,
         neg_downsampling_rate, serving_weight);
IN_ORDER(composer::MaskNetHparams, tasks, backbone, multi_task_type, embeddings, input_norm,
         dense_in_features, binary_in_features);
IN_ORDER(composer::MLPHparams, hidden_sizes, activation, dropout, common);
IN_ORDER(composer::ModelOptions, num_classes, loss_name, initializers);
IN_ORDER(composer::ResNetHparams, model_name, groups, width_per_group, weights, pretrained,
         new_head, common);
IN_ORDER(composer::ResNetCifarHparams, model_name, common);
IN_ORDER(composer::SequentialHparams, layers, common);
IN_ORDER(composer::TorchScriptHparams, path, loss);
IN_ORDER(composer::TowerBatchNorm, affine, momentum);
IN_ORDER(composer::TowerDropout, rate);
IN_ORDER(composer::MlpTower, layer_sizes, batch_norm, dropout, final_layer_activation);
IN_ORDER(composer::MaskBlockHparams, output_size, aggregation_size, reduction_factor,
         input_layer_norm);
IN_ORDER(composer::MaskTower, mask_blocks, use_parallel, mlp);
IN_ORDER(composer::TowerHparams, mlp_config, mask_net_config);
IN_ORDER(composer::TransformerHparams, vocab_size, model_dims, hidden_dims, num_heads, num_layers,
         dropout_prob, atten_dropout_prob, input_dropout_prob, activation, learnt_positions,
         scale_sqrt_depth, init_std);
IN_ORDER(composer::TransformerTaskHparams, return_predictions, tokenizer_name);
IN_ORDER(composer::TransformerLMHparams, lm, decoder, task);
IN_ORDER(composer::SequenceModelHparams, model, decoder, label_smoothing_prob, task);
IN_ORDER(composer::RelationHparams, name, lhs, rhs, rhs_operator);
IN_ORDER(composer::TwHINHparams, embeddings, relations, in_batch_negatives, global_negatives,
         eval_candidates, hits_at);
IN_ORDER(composer::ViTSmallPatch16Hparams, image_size, channels, dropout, embedding_dropout, depth,
         common);
IN_ORDER(composer::BenchmarkHparams, warmup, steps, repeats, forward_only, real_data, pool_device);
IN_ORDER(composer::StepSplit, loading, forward, backward, optimizer, other, replay);
IN_ORDER(composer::BenchmarkResult, samples_per_sec, ms_per_step, repeat_ms, p50_ms, p90_ms, p99_ms,
         split, replayed_steps, warmup, loader_ms_per_batch, first_step_seconds, peak_rss_bytes,
         peak_tensor_bytes, rank_peak_tensor_bytes, pool_bytes, pool_device, input_shape,
         input_strides, device, gpu_name, precision, fast_paths, channels_last, threads, ranks);
IN_ORDER(composer::Device, torch_device);
IN_ORDER(composer::EvaluatorEntry, hparams, eval_dataset);
IN_ORDER(composer::RunHparams, plugins, model, train_dataset, val_dataset, evaluators,
         eval_train_batches, optimizers, schedulers, learners, algorithms, grad_clip_norm,
         callbacks, profiler, loggers, device, trainer, save, save_in_run_folder, process,
         dist_timeout, output_dir, console, nproc, tuning);
IN_ORDER(composer::TuneOptions, trial_command, reuse_finished, on_trial, on_notice);
IN_ORDER(composer::TunedRun, search, best, summary);

}  // namespace release_0_1
// NOLINTEND(misc-unused-using-decls)
