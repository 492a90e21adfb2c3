// Cuts a pickle into its instructions, without following them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// The names are those of Python's pickletools.
enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  pop = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  binunicode8 = 0x8d,
  binbytes8 = 0x8e,
  empty_set = 0x8f,
  additems = 0x90,
  frozenset = 0x91,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96,
};

struct Instruction {
  /// May be none of the above, and then has no operand.
  Opcode opcode;
  /// A number's bytes, a text without its length, or a global's two lines.
  std::string_view operand;
};

/// Removes the first instruction from `bytes`. Returns nothing if they end before it does.
std::optional<Instruction> take_instruction(std::string_view& bytes);

/// The size of the pickle that `bytes` starts with, or nothing if they end before it does.
COMPOSER_API std::optional<int64_t> pickle_size(std::string_view bytes);

}  // namespace composer::detail
