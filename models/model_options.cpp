#include <composer/models/model_options.h>

#include <composer/base/error.h>
#include <composer/metrics/tasks.h>

namespace composer {
namespace {

template <class Task>
class Trained final : public Task {
 public:
  using Task::Task;
  bool is_pretrained() const override { return true; }
};

template <class Task>
std::shared_ptr<Model> make_task(const std::shared_ptr<nn::Layer>& network, Loss loss,
                                 bool is_pretrained) {
  if (is_pretrained) return std::make_shared<Trained<Task>>(network, loss);
  return std::make_shared<Task>(network, loss);
}

Loss choose_loss(const ModelOptions& options, const DataShape& data) {
  const Loss loss = options.loss_name.value_or(data.num_targets ? Loss::mse : Loss::cross_entropy);
  if (detail::is_regression(loss) && data.num_classes) {
    throw ConfigError("the loss {} is for regression, but the dataset has classes; use {}",
                      name_of(loss), name_of(Loss::cross_entropy));
  }
  if (!detail::is_regression(loss) && data.num_targets) {
    throw ConfigError("the loss {} is for classes, but the dataset is for regression; use {}",
                      name_of(loss), name_of(Loss::mse));
  }
  return loss;
}

}  // namespace

void ModelOptions::describe(Schema& s) {
  s.field("num_classes", num_classes, "Classes to tell apart; by default the dataset's")
      .at_least(1);
  s.field("loss_name", loss_name, "By default cross_entropy, or mse for a regression dataset");
  s.field("initializers", initializers, "Replace PyTorch's initial weights, in this order");
}

std::optional<int64_t> ModelOptions::known_outputs(const DataShape& data) const {
  if (detail::is_regression(choose_loss(*this, data))) {
    if (num_classes) {
      throw ConfigError("the model's num_classes is {}, but regression has no classes; remove it",
                        *num_classes);
    }
    return data.num_targets;
  }
  if (num_classes && data.num_classes && *num_classes < *data.num_classes) {
    throw ConfigError("the model's num_classes is {}, but the dataset has {}; raise or remove it",
                      *num_classes, *data.num_classes);
  }
  return num_classes ? num_classes : data.num_classes;
}

int64_t ModelOptions::outputs(const DataShape& data) const {
  if (const auto count = known_outputs(data)) return *count;
  throw ConfigError(
      "the dataset does not say how many classes or targets it has; set the model's num_classes, "
      "or build the model with a DataShape");
}

std::shared_ptr<Model> ModelOptions::make_model(const std::shared_ptr<nn::Layer>& network,
                                                const DataShape& data, bool is_pretrained) const {
  initialize(*network, initializers);
  const Loss loss = choose_loss(*this, data);
  if (detail::is_regression(loss)) return make_task<Regressor>(network, loss, is_pretrained);
  return make_task<Classifier>(network, loss, is_pretrained);
}

}  // namespace composer
