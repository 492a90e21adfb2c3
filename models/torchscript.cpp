#include <composer/models/torchscript.h>

#include <algorithm>
#include <string_view>

#include <caffe2/serialize/inline_container.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/models/detail/scripted_network.h>
#include <composer/models/model_options.h>

namespace composer {
namespace {

/// What the file is, in words, unless it is a TorchScript archive.
std::optional<std::string_view> other_kind(const std::string& path) {
  const auto file = detail::open_file(path);
  const std::string start = file->read_text(0, std::min<int64_t>(file->size(), 9));
  if (start.ends_with('{')) return "a safetensors file, which has weights but no code";
  if (start.starts_with('\x80')) return "a pickle, which only Python can run";
  if (!start.starts_with("PK")) return "not a TorchScript archive";
  try {
    caffe2::serialize::PyTorchStreamReader zip(path);
    if (zip.hasRecord("constants.pkl")) return std::nullopt;
    if (!zip.hasRecord("data.pkl")) return "a torch.export archive";
    const auto [data, size] = zip.getRecord("data.pkl");
    // Every module has this attribute, and no state_dict does.
    const std::string_view pickle(static_cast<const char*>(data.get()), size);
    return pickle.find("_forward_hooks") != std::string_view::npos
               ? "a pickled module, which only Python can run"
               : "a state_dict or a checkpoint, which has weights but no code";
  } catch (const c10::Error&) {
    return "damaged, or not an archive of PyTorch's";
  }
}

}  // namespace

std::shared_ptr<Model> TorchScript::build(const TorchScriptHparams& hparams,
                                          const DataShape& data) {
  const std::string path = detail::expand_home(hparams.path.string());
  if (detail::is_url(path)) {
    throw ConfigError("torchscript.path: {} is code, so it is not fetched; download it first",
                      detail::display_location(path));
  }
  if (const auto kind = other_kind(path)) {
    throw DataError("{} is {}; write the model with torch.jit.script(model).save(path)", path,
                    *kind);
  }
  return ModelOptions{.loss_name = hparams.loss}.make_model(detail::load_scripted(path), data,
                                                            /*is_pretrained=*/true);
}

}  // namespace composer
