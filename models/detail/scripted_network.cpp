// The only source that includes the JIT's headers, which are slow to compile.
#include <composer/models/detail/scripted_network.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include <c10/util/hash.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/core/detail/host_driven.h>
#include <composer/trainer/detail/gpu_shortage.h>

namespace composer::detail {
namespace {

namespace jit = torch::jit;

void for_each_node(jit::Block& block, const std::function<void(const jit::Node&)>& visit) {
  for (jit::Node* node : block.nodes()) {
    visit(*node);
    for (jit::Block* inner : node->blocks()) for_each_node(*inner, visit);
  }
}

void check_signature(const std::string& path, const jit::Module& module) {
  const auto forward = module.find_method("forward");
  if (!forward) throw DataError("{} has no forward method; give its module one", path);
  const c10::FunctionSchema& schema = forward->function().getSchema();
  const auto& arguments = schema.arguments();
  // The first argument is the module.
  bool fits = arguments.size() > 1 && c10::TensorType::get()->isSubtypeOf(*arguments[1].type());
  std::vector<std::string> listed;
  for (size_t i = 1; i < arguments.size(); ++i) {
    fits = fits && (i == 1 || arguments[i].default_value());
    listed.push_back(arguments[i].name() + ": " + arguments[i].type()->annotation_str());
  }
  if (!fits) {
    throw DataError("{}: forward takes ({}), but gets one Tensor; give other arguments defaults",
                    path, fmt::join(listed, ", "));
  }
  if (const auto& result = schema.returns().front().type(); !result->cast<c10::TensorType>()) {
    throw DataError(
        "{}: forward returns {}; wrap the module in one that returns the logits or predictions as "
        "one Tensor",
        path, result->annotation_str());
  }
}

// Those of submodules are compiled into their parent's forward, but only Python calls the root's.
void check_hooks(const std::string& path, const jit::Module& root) {
  if (root.type()->getForwardPreHooks().empty() && root.type()->getForwardHooks().empty()) return;
  throw DataError(
      "{}: the outermost module has forward hooks, which would not run; script "
      "torch.nn.Sequential(model) instead",
      path);
}

/// Whether the node is a dropout or a norm with running statistics whose mode is a constant.
bool has_fixed_mode(const jit::Node& node) {
  const c10::FunctionSchema* schema = node.maybeSchema();
  if (schema == nullptr) return false;
  bool fixed = false;
  for (size_t i = 0; i < std::min(schema->arguments().size(), node.inputs().size()); ++i) {
    const std::string& name = schema->arguments()[i].name();
    const std::optional<c10::IValue> constant = jit::toIValue(node.input(i));
    if (!constant) continue;
    if (name == "running_mean" && constant->isNone()) return false;
    const bool is_rate = name == "p" || name == "dropout";
    if (is_rate && constant->isDouble() && constant->toDouble() == 0) return false;
    fixed = fixed || name == "train" || name == "training" || name == "use_input_stats";
  }
  return fixed;
}

// Before inlining, scripted code calls torch.nn.functional, which has no such nodes.
void check_modes(const std::string& path, const jit::Module& root) {
  for (const jit::Module& module : root.modules()) {
    for (const jit::Method& method : module.get_methods()) {
      for_each_node(*method.graph()->block(), [&](const jit::Node& node) {
        if (!has_fixed_mode(node)) return;
        throw DataError(
            "{}: its {} cannot switch between training and evaluation; give it self.training as "
            "its mode, or if it was traced, use torch.jit.script instead",
            path, node.kind().toUnqualString());
      });
    }
  }
}

using Attribute = std::pair<const c10::ClassType*, std::string>;

/// The attributes of modules that the graph reads (GetAttr) or assigns (SetAttr).
std::set<Attribute> attributes_used(jit::Graph& graph, c10::Symbol use) {
  std::set<Attribute> used;
  for_each_node(*graph.block(), [&](const jit::Node& node) {
    if (node.kind() != use) return;
    used.emplace(node.input(0)->type()->castRaw<c10::ClassType>(), node.s(c10::attr::name));
  });
  return used;
}

/// Changes when the value, or anything in it, is written in place.
size_t fingerprint(const c10::IValue& value) {
  if (value.isTensor()) {
    const at::Tensor& tensor = value.toTensor();
    const bool counts_writes = tensor.defined() && !tensor.is_inference();
    return c10::get_hash(tensor.unsafeGetTensorImpl(), counts_writes ? tensor._version() : 0);
  }
  if (value.isScalar() || value.isString()) return c10::IValue::hash(value);
  size_t hash = 0;
  const auto add = [&](const c10::IValue& part) {
    hash = c10::hash_combine(hash, fingerprint(part));
  };
  if (value.isList()) std::ranges::for_each(value.toListRef(), add);
  if (value.isTuple()) std::ranges::for_each(value.toTupleRef().elements(), add);
  if (value.isObject()) std::ranges::for_each(value.toObjectRef().slots(), add);
  if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) {
      add(entry.key());
      add(entry.value());
    }
  }
  return hash;
}

class ScriptedNetwork : public nn::detail::ScriptedLayer, public HostDriven {
 public:
  ScriptedNetwork(std::string path, const jit::Module& module)
      : path_(std::move(path)), module_(module), forward_(module.get_method("forward")) {
    const std::shared_ptr<jit::Graph> graph = forward_.graph()->copy();
    jit::Inline(*graph);
    read_ = attributes_used(*graph, c10::prim::GetAttr);
    assigned_ = attributes_used(*graph, c10::prim::SetAttr);
    mirror(module_, *this, "");
    // Not through the graph executor, which changes the graph after profiling the first calls:
    // a resumed run would round differently.
    code_ = jit::Code(graph, "forward");
  }

  at::Tensor forward(const at::Tensor& input) override {
    for (auto& [scripted, twin] : modes_) scripted.setattr("training", twin->is_training());
    // Autograd may keep the old value of such a buffer, which the copy below must not reach.
    for (Rebound& buffer : rebound_) buffer.owner.setattr(buffer.name, buffer.kept.clone());
    for (Constant& constant : constants_) constant.before = fingerprint(constant.value);
    at::Tensor output = run(input);
    for (const Constant& constant : constants_) {
      if (fingerprint(constant.value) != constant.before) refuse_state(constant.name);
    }
    for (Rebound& buffer : rebound_) take_back(buffer);
    return output;
  }

  std::string archive() override {
    for (auto& [scripted, twin] : modes_) scripted.setattr("training", false);
    for (Rebound& buffer : rebound_) buffer.owner.setattr(buffer.name, buffer.kept);
    std::ostringstream bytes;
    module_.save(bytes);
    return std::move(bytes).str();
  }

 private:
  /// A buffer that the script replaces, as in `self.count = self.count + 1`.
  struct Rebound {
    jit::Module owner;
    std::string name;
    at::Tensor kept;
  };

  /// An attribute that no checkpoint holds. Aliases hide from the graph whether it is written.
  struct Constant {
    std::string name;
    c10::IValue value;
    size_t before = 0;
  };

  [[noreturn]] void refuse_state(const std::string& name) const {
    throw DataError(
        "{}: forward keeps state in '{}', which a checkpoint would lose; make it a tensor with "
        "register_buffer",
        path_, name);
  }

  void mirror(const jit::Module& scripted, torch::nn::Module& twin, const std::string& prefix) {
    if (scripted.hasattr("training")) modes_.emplace_back(scripted, &twin);
    const c10::ClassTypePtr type = scripted.type();
    for (size_t slot = 0; slot < type->numAttributes(); ++slot) {
      const std::string& name = type->getAttributeName(slot);
      const c10::IValue value = scripted.attr(name);
      const Attribute attribute(type.get(), name);
      if (type->is_buffer(slot) && value.isTensor()) {
        twin.register_buffer(name, value.toTensor());
        if (assigned_.contains(attribute)) rebound_.push_back({scripted, name, value.toTensor()});
      } else if (assigned_.contains(attribute) && read_.contains(attribute)) {
        refuse_state(prefix + name);
      } else if (type->is_parameter(slot) && value.isTensor()) {
        twin.register_parameter(name, value.toTensor(), value.toTensor().requires_grad());
      } else if (value.isModule()) {
        const jit::Module child = value.toModule();
        const auto child_twin = std::make_shared<torch::nn::Module>(child.type()->name()->name());
        mirror(child, *twin.register_module(name, child_twin), prefix + name + ".");
      } else if (read_.contains(attribute) && value.isPtrType()) {
        constants_.push_back({prefix + name, value});
      }
    }
  }

  at::Tensor run(const at::Tensor& input) {
    jit::Stack stack{module_._ivalue(), input};
    forward_.function().getSchema().checkAndNormalizeInputs(stack);
    try {
      jit::InterpreterState(code_).run(stack);
    } catch (const std::runtime_error& error) {
      // The interpreter turns every error into text, with its own traceback in front.
      const std::string_view text = trim(error.what());
      if (const auto shortage = gpu_shortage(text)) throw OutOfMemoryError("{}", *shortage);
      if (const size_t at = text.rfind("out of memory"); at != std::string_view::npos) {
        throw OutOfMemoryError("{}", text.substr(at));
      }
      throw Error("{} fails on an input of shape {}: {}", path_, input.sizes(), text);
    }
    return stack.back().toTensor();
  }

  void take_back(Rebound& buffer) const {
    const c10::IValue now = buffer.owner.attr(buffer.name);
    if (!now.isTensor() || now.toTensor().sizes() != buffer.kept.sizes()) {
      throw Error("{}: forward changes the shape of the buffer '{}' from {}; keep it fixed", path_,
                  buffer.name, buffer.kept.sizes());
    }
    buffer.kept.copy_(now.toTensor().detach());
  }

  std::string path_;
  jit::Module module_;
  jit::Method forward_;
  jit::Code code_;
  std::set<Attribute> read_;
  std::set<Attribute> assigned_;
  std::vector<std::pair<jit::Module, const torch::nn::Module*>> modes_;
  std::vector<Rebound> rebound_;
  std::vector<Constant> constants_;
};

jit::Module load_archive(const std::string& path) {
  try {
    return jit::load(path, at::kCPU);
  } catch (const c10::Error& error) {
    throw DataError("cannot load {}: {}", path, trim(error.what_without_backtrace()));
  } catch (const std::exception& error) {
    throw DataError("cannot load {}, which may need an extension or a newer PyTorch: {}", path,
                    trim(error.what()));
  }
}

}  // namespace

std::shared_ptr<nn::detail::ScriptedLayer> load_scripted(const std::string& path) {
  const jit::Module module = load_archive(path);
  check_signature(path, module);
  check_hooks(path, module);
  check_modes(path, module);
  auto network = std::make_shared<ScriptedNetwork>(path, module);
  if (network->parameters().empty()) {
    throw DataError("{} has no parameters to train; save it without torch.jit.freeze", path);
  }
  return network;
}

}  // namespace composer::detail
