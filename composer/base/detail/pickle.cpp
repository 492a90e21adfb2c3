#include <composer/base/detail/pickle.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include <composer/base/detail/pickle_opcodes.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

using Kind = PickleValue::Kind;
using Items = std::vector<const PickleValue*>;

/// The stack machine that a pickle is a program for.
class Machine {
 public:
  Machine(std::deque<std::string>& texts, std::deque<PickleValue>& values, std::string_view file)
      : texts_(texts), values_(values), source_(texts.front()), unread_(source_), file_(file) {}

  const PickleValue* run() {
    if (!source_.starts_with(static_cast<char>(Opcode::proto))) {
      fail("it does not start as protocols 2 to 5 do");
    }
    advance();
    if (number() < 2 || number() > 5) fail(fmt::format("its protocol is {}, not 2 to 5", number()));
    for (int64_t steps = 0; steps < Pickle::max_size; ++steps) {
      const Opcode opcode = advance();
      if (opcode == Opcode::stop) return pop();
      if (!push_scalar(opcode) && !build_container(opcode) && !build_object(opcode) &&
          !manage_stack(opcode)) {
        fail(fmt::format("the opcode {:#04x} is not supported", static_cast<int>(opcode)));
      }
    }
    fail(fmt::format("it has more than {} opcodes", Pickle::max_size));
  }

 private:
  // Each of these four returns false for an opcode that is not its own.
  bool push_scalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::none:
        return push({});
      case Opcode::newfalse:
        return push({.kind = Kind::boolean, .integer = 0});
      case Opcode::newtrue:
        return push({.kind = Kind::boolean, .integer = 1});
      case Opcode::binint1:
      case Opcode::binint2:
        return push({.kind = Kind::integer, .integer = number()});
      case Opcode::binint:
      case Opcode::long1:
        return push_signed_integer();
      case Opcode::binfloat:
        return push({.kind = Kind::real, .real = big_endian_double()});
      case Opcode::short_binstring:
      case Opcode::short_binbytes:
      case Opcode::binstring:
      case Opcode::binbytes:
      case Opcode::binbytes8:
      case Opcode::bytearray8:
        return push({.kind = Kind::bytes, .text = operand_});
      case Opcode::short_binunicode:
      case Opcode::binunicode:
      case Opcode::binunicode8:
        return push({.kind = Kind::string, .text = operand_});
      default:
        return false;
    }
  }

  bool build_container(Opcode opcode) {
    switch (opcode) {
      case Opcode::empty_tuple:
        return push({.kind = Kind::tuple});
      case Opcode::empty_list:
        return push({.kind = Kind::list});
      case Opcode::empty_set:
        return push({.kind = Kind::set});
      case Opcode::empty_dict:
        return push({.kind = Kind::dict});
      case Opcode::tuple1:
        return push({.kind = Kind::tuple, .items = pop_items(1)});
      case Opcode::tuple2:
        return push({.kind = Kind::tuple, .items = pop_items(2)});
      case Opcode::tuple3:
        return push({.kind = Kind::tuple, .items = pop_items(3)});
      case Opcode::tuple:
        return push({.kind = Kind::tuple, .items = pop_to_mark()});
      case Opcode::frozenset:
        return push({.kind = Kind::set, .items = pop_to_mark()});
      case Opcode::append:
        return add_items(Kind::list, pop_items(1));
      case Opcode::appends:
        return add_items(Kind::list, pop_to_mark());
      case Opcode::additems:
        return add_items(Kind::set, pop_to_mark());
      case Opcode::setitem:
        return add_entries(pop_items(2));
      case Opcode::setitems:
        return add_entries(pop_to_mark());
      default:
        return false;
    }
  }

  bool build_object(Opcode opcode) {
    switch (opcode) {
      case Opcode::global: {
        const size_t end = operand_.find('\n');
        return push_global(operand_.substr(0, end), operand_.substr(end + 1));
      }
      case Opcode::stack_global: {
        const Items names = pop_items(2);
        return push_global(names[0]->text, names[1]->text);
      }
      case Opcode::reduce:
      case Opcode::newobj:
        return push_object(pop_items(2));
      case Opcode::binpersid:
        return push({.kind = Kind::persistent, .arguments = pop()});
      case Opcode::build: {
        const PickleValue* state = pop();
        top_of_kind(Kind::object).state = state;
        return true;
      }
      default:
        return false;
    }
  }

  bool manage_stack(Opcode opcode) {
    switch (opcode) {
      case Opcode::mark:
        marks_.push_back(stack_.size());
        break;
      case Opcode::pop:
        pop();
        break;
      case Opcode::pop_mark:
        pop_to_mark();
        break;
      case Opcode::binput:
      case Opcode::long_binput:
        remember(number());
        break;
      case Opcode::memoize:
        remember(std::ssize(memo_));
        break;
      case Opcode::binget:
      case Opcode::long_binget:
        recall(number());
        break;
      case Opcode::frame:
        break;
      default:
        return false;
    }
    return true;
  }

  [[noreturn]] void fail(std::string_view reason) const {
    throw DataError(
        "cannot read the pickle {} at byte {}: {}; check that it is the right file, and whole",
        file_, source_.size() - unread_.size(), reason);
  }

  Opcode advance() {
    const auto instruction = take_instruction(unread_);
    if (!instruction) fail("it is truncated");
    operand_ = instruction->operand;
    return instruction->opcode;
  }

  int64_t number() const { return from_little_endian(operand_, false); }

  double big_endian_double() const {
    uint64_t bits = 0;
    for (const char byte : operand_) bits = (bits << 8) | static_cast<uint8_t>(byte);
    return std::bit_cast<double>(bits);
  }

  /// Keeps new text, of which a pickle could otherwise make any amount from one shared string.
  std::string_view keep(std::string text) {
    kept_bytes_ += text.size();
    if (kept_bytes_ > source_.size() + (10 * Pickle::max_size)) {
      fail("it expands into too much text");
    }
    return texts_.emplace_back(std::move(text));
  }

  bool push(PickleValue value) {
    stack_.push_back(&values_.emplace_back(std::move(value)));
    return true;
  }

  /// One of more than 64 bits, as in the state of NumPy's generators, is kept as a call.
  bool push_signed_integer() {
    if (operand_.size() <= sizeof(int64_t)) {
      return push({.kind = Kind::integer, .integer = from_little_endian(operand_, true)});
    }
    push({.kind = Kind::global, .text = "pickle.decode_long"});
    push({.kind = Kind::bytes, .text = operand_});
    push({.kind = Kind::tuple, .items = pop_items(1)});
    return push_object(pop_items(2));
  }

  bool push_global(std::string_view module, std::string_view name) {
    return push({.kind = Kind::global, .text = keep(fmt::format("{}.{}", module, name))});
  }

  bool push_object(const Items& call) {
    if (call[1]->kind != Kind::tuple) fail("the arguments of a call are not a tuple");
    const PickleValue object{.kind = Kind::object, .callable = call[0], .arguments = call[1]};
    // This is how Python 3 writes bytes in protocol 2.
    if (object.is_call("_codecs.encode", 2) && call[1]->items[1]->text == "latin1") {
      return push({.kind = Kind::bytes, .text = keep(to_latin1(call[1]->items[0]->text))});
    }
    return object.is_call("__builtin__.bytes", 0) ? push({.kind = Kind::bytes}) : push(object);
  }

  std::string to_latin1(std::string_view utf8) const {
    std::string bytes;
    bytes.reserve(utf8.size());
    for (size_t i = 0; i < utf8.size(); ++i) {
      auto code = static_cast<uint8_t>(utf8[i]);
      if (code >= 0x80) {
        if ((code & 0xfe) != 0xc2 || ++i == utf8.size()) fail("bytes are not valid Latin-1");
        code = (code << 6) | (utf8[i] & 0x3f);
      }
      bytes.push_back(static_cast<char>(code));
    }
    return bytes;
  }

  /// The values above the last mark, which are all that an opcode may use.
  size_t usable() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  void require(size_t count) const {
    if (usable() < count) fail("an opcode lacks its operands");
  }

  Items pop_items(size_t count) {
    require(count);
    Items items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  const PickleValue* pop() { return pop_items(1).front(); }

  Items pop_to_mark() {
    if (marks_.empty()) fail("an opcode lacks its mark");
    Items items = pop_items(usable());
    marks_.pop_back();
    return items;
  }

  /// An object will do for any container, since its class may derive from one.
  PickleValue& top_of_kind(Kind kind) {
    require(1);
    PickleValue& top = *stack_.back();
    if (top.kind != kind && top.kind != Kind::object) fail("an opcode has the wrong operand");
    return top;
  }

  bool add_items(Kind kind, const Items& added) {
    Items& items = top_of_kind(kind).items;
    items.insert(items.end(), added.begin(), added.end());
    return true;
  }

  bool add_entries(const Items& added) {
    if (added.size() % 2 != 0) fail("a key has no value");
    auto& entries = top_of_kind(Kind::dict).entries;
    for (size_t i = 0; i < added.size(); i += 2) entries.emplace_back(added[i], added[i + 1]);
    return true;
  }

  void remember(int64_t slot) {
    require(1);
    memo_[slot] = stack_.back();
  }

  void recall(int64_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) fail("it refers to a value that it has not stored");
    stack_.push_back(found->second);
  }

  std::deque<std::string>& texts_;
  std::deque<PickleValue>& values_;
  std::string_view source_;
  std::string_view unread_;
  std::string_view file_;
  std::string_view operand_;
  size_t kept_bytes_ = 0;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<int64_t, PickleValue*> memo_;
};

/// Walks the tree as a reader would. A cycle is too deep, so it is refused as well.
bool is_within_limits(const PickleValue* value, int depth, int64_t& visits) {
  if (value == nullptr) return true;
  if (depth > Pickle::max_depth || ++visits > Pickle::max_size) return false;
  const auto fits = [&](const PickleValue* child) {
    return is_within_limits(child, depth + 1, visits);
  };
  return fits(value->callable) && fits(value->arguments) && fits(value->state) &&
         std::ranges::all_of(value->items, fits) &&
         std::ranges::all_of(value->entries, [&](const auto& entry) {
           return fits(entry.first) && fits(entry.second);
         });
}

}  // namespace

const PickleValue* PickleValue::find(std::string_view key) const {
  const PickleValue* last = nullptr;
  for (const auto& [name, value] : entries) {
    if ((name->kind == Kind::string || name->kind == Kind::bytes) && name->text == key) {
      last = value;
    }
  }
  return last;
}

bool PickleValue::is_call(std::string_view name, size_t argument_count) const {
  return kind == Kind::object && callable->kind == Kind::global && callable->text == name &&
         arguments->items.size() == argument_count;
}

Pickle::Pickle(std::string bytes, std::string_view file) {
  texts_.push_back(std::move(bytes));
  root_ = Machine(texts_, values_, file).run();
  if (int64_t visits = 0; !is_within_limits(root_, 1, visits)) {
    throw DataError(
        "the pickle {} contains itself, is nested more than {} deep or has more than {} values; "
        "check that it is the right file",
        file, max_depth, max_size);
  }
}

int64_t from_little_endian(std::string_view bytes, bool is_signed) {
  const bool is_negative = is_signed && !bytes.empty() && (bytes.back() & 0x80) != 0;
  uint64_t bits = is_negative ? ~uint64_t{0} : 0;
  for (size_t i = bytes.size(); i > 0; --i) bits = (bits << 8) | static_cast<uint8_t>(bytes[i - 1]);
  return static_cast<int64_t>(bits);
}

}  // namespace composer::detail
