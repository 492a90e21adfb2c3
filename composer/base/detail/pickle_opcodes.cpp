#include <composer/base/detail/pickle_opcodes.h>

#include <composer/base/detail/pickle.h>

namespace composer::detail {
namespace {

using Operand = std::optional<std::string_view>;

Operand take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) return std::nullopt;
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Operand take_counted(std::string_view& bytes, size_t length_bytes) {
  const Operand length = take(bytes, length_bytes);
  return length ? take(bytes, from_little_endian(*length, false)) : std::nullopt;
}

Operand take_two_lines(std::string_view& bytes) {
  const Operand lines = take(bytes, bytes.find('\n', bytes.find('\n') + 1));
  if (lines) bytes.remove_prefix(1);
  return lines;
}

Operand take_operand(Opcode opcode, std::string_view& bytes) {
  switch (opcode) {
    case Opcode::proto:
    case Opcode::binint1:
    case Opcode::binput:
    case Opcode::binget:
      return take(bytes, 1);
    case Opcode::binint2:
      return take(bytes, 2);
    case Opcode::binint:
    case Opcode::long_binput:
    case Opcode::long_binget:
      return take(bytes, 4);
    case Opcode::binfloat:
    case Opcode::frame:
      return take(bytes, 8);
    case Opcode::long1:
    case Opcode::short_binstring:
    case Opcode::short_binbytes:
    case Opcode::short_binunicode:
      return take_counted(bytes, 1);
    case Opcode::binstring:
    case Opcode::binbytes:
    case Opcode::binunicode:
      return take_counted(bytes, 4);
    case Opcode::binbytes8:
    case Opcode::bytearray8:
    case Opcode::binunicode8:
      return take_counted(bytes, 8);
    case Opcode::global:
      return take_two_lines(bytes);
    default:
      return std::string_view();
  }
}

}  // namespace

std::optional<Instruction> take_instruction(std::string_view& bytes) {
  const Operand first = take(bytes, 1);
  if (!first) return std::nullopt;
  const auto opcode = static_cast<Opcode>(first->front());
  const Operand operand = take_operand(opcode, bytes);
  if (!operand) return std::nullopt;
  return Instruction{opcode, *operand};
}

std::optional<int64_t> pickle_size(std::string_view bytes) {
  std::string_view unread = bytes;
  while (const auto instruction = take_instruction(unread)) {
    if (instruction->opcode == Opcode::stop) return bytes.size() - unread.size();
  }
  return std::nullopt;
}

}  // namespace composer::detail
