// Every post-processor is read as two templates: one for a text, and one for a pair.
#include <utility>

#include <composer/tokenizers/detail/stages.h>

namespace composer::detail {
namespace {

/// In a template, these stand where the texts go.
constexpr int64_t first_text = -1;
constexpr int64_t second_text = -2;

struct Templates {
  Encoding single;
  Encoding pair;

  Encoding operator()(std::span<const int64_t> first,
                      std::optional<std::span<const int64_t>> second) const {
    const Encoding& frame = second ? pair : single;
    Encoding framed;
    for (size_t i = 0; i < frame.ids.size(); ++i) {
      const int64_t& id = frame.ids[i];
      const auto ids = id == first_text ? first : id == second_text ? *second : std::span(&id, 1);
      framed.ids.insert(framed.ids.end(), ids.begin(), ids.end());
      framed.type_ids.resize(framed.ids.size(), frame.type_ids[i]);
    }
    return framed;
  }
};

class Reader {
 public:
  explicit Reader(int64_t vocab_size) : vocab_size_(vocab_size) {}

  /// Nothing if it adds no ids.
  std::optional<Templates> read(const Section& section) const {
    if (section.is_null()) return std::nullopt;
    const std::string_view type = section["type"].text();
    if (type == "Sequence") return sequence(section);
    if (type == "TemplateProcessing") {
      section.allow_only({"single", "pair", "special_tokens"});
      return Templates{one_template(section, false), one_template(section, true)};
    }
    // The options that are not read concern only the tokens' places in the text.
    if (type == "ByteLevel") {
      section.allow_only({"add_prefix_space", "use_regex", "trim_offsets"});
      return std::nullopt;
    }
    if (type != "BertProcessing" && type != "RobertaProcessing") {
      section["type"].refuse("TemplateProcessing, BertProcessing, RobertaProcessing or ByteLevel");
    }
    section.allow_only({"cls", "sep", "add_prefix_space", "trim_offsets"});
    const int64_t cls = id_in(section["cls"].at(1));
    const int64_t sep = id_in(section["sep"].at(1));
    return Templates{{{cls, first_text, sep}, {0, 0, 0}},
                     type == "BertProcessing"
                         ? Encoding{{cls, first_text, sep, second_text, sep}, {0, 0, 0, 1, 1}}
                         : Encoding{{cls, first_text, sep, sep, second_text, sep}, Ids(6, 0)}};
  }

 private:
  int64_t id_in(const Section& value) const {
    if (value.index() >= vocab_size_) value.fail("is beyond the vocabulary; correct it");
    return value.index();
  }

  std::optional<Templates> sequence(const Section& section) const {
    section.allow_only({"processors"});
    std::optional<Templates> found;
    section["processors"].for_each_item([&](const Section& item) {
      auto templates = read(item);
      if (found && templates) item["type"].refuse("only one step that adds ids");
      if (templates) found = std::move(templates);
    });
    return found;
  }

  Encoding one_template(const Section& section, bool is_pair) const {
    Encoding frame;
    section[is_pair ? "pair" : "single"].for_each_item([&](const Section& item) {
      item.allow_only({"Sequence", "SpecialToken"});
      const bool is_text = !item["Sequence"].is_null();
      const Section piece = item[is_text ? "Sequence" : "SpecialToken"];
      const std::string_view name = piece["id"].text();
      if (!is_text) {
        section["special_tokens"][name]["ids"].for_each_item(
            [&](const Section& id) { frame.ids.push_back(id_in(id)); });
      } else if (name == "A" || (name == "B" && is_pair)) {
        frame.ids.push_back(name == "A" ? first_text : second_text);
      } else {
        piece["id"].refuse("A, or B in a pair");
      }
      frame.type_ids.resize(frame.ids.size(), piece["type_id"].index());
    });
    return frame;
  }

  int64_t vocab_size_;
};

}  // namespace

PostProcessor read_post_processor(const Section& section, int64_t vocab_size) {
  const Templates plain{{{first_text}, {0}}, {{first_text, second_text}, {0, 1}}};
  return Reader(vocab_size).read(section).value_or(plain);
}

}  // namespace composer::detail
