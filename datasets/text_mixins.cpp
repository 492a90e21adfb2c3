#include <composer/datasets/text_mixins.h>

#include <composer/hparams/schema.h>

namespace composer {

void TextFiles::describe(Schema& s) {
  s.field("datadir", datadir,
          "Files of text, JSON Lines, TSV, Parquet, Arrow or tokens, or folders of them");
  s.field("split", split, "Which of a folder's files to read, such as train, validation or test");
  s.field("tokenizer_name", tokenizer_name,
          "`bytes`, a tokenizer's file or folder, or a model on the Hugging Face hub");
  s.field("cache_dir", cache_dir, "Where tokenized text is kept; by default, in the user's cache");
  s.check(!split.empty(), "split", "must name a split, such as train");
}

void Documents::describe(Schema& s) {
  s.field("text_column", text_column,
          "The column of the documents; by default `text`, or else `input_ids`");
  s.field("line_by_line", line_by_line,
          "Each line of a plain text file is a document, and not the whole file");
  s.check(!text_column || !line_by_line, "line_by_line",
          "is for plain text, which has no text_column; keep one");
}

}  // namespace composer
