#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/diagnostic.h"

/// The MLIR text of a `.pto` file. Each op has a syntax of its own, so a statement is kept as a list of labelled items.
namespace tilewright::pto {

inline constexpr size_t kMaxBytes = size_t{64} << 20U;
inline constexpr size_t kMaxTokens = 4'000'000;

struct Token {
  /// A `Word` is a name, a number, a type or an attribute, with any `<...>` that belongs to it.
  enum class Kind : uint8_t { End, Word, Value, Symbol, String, Mark };

  Kind kind = Kind::End;
  std::string_view text;
  Location location;

  [[nodiscard]] bool is(std::string_view spelling) const { return kind != Kind::String && text == spelling; }
  /// For a message.
  [[nodiscard]] std::string quoted() const;
};

struct Item : Token {
  enum class Role : uint8_t { Operand, Attribute, Type, ResultType };

  Role role = Role::Operand;
  std::string_view label;  ///< The keyword or key that it stands under, such as `ins` or `addr`.
};

struct Statement;

struct Block {
  std::vector<Token> arguments;
  std::vector<Statement> statements;
};

struct Statement {
  Token name;
  std::vector<std::string> results;  ///< `%a:2` is `%a#0` and `%a#1`.
  std::vector<Item> items;
  std::vector<Block> regions;

  /// The first item with that label that is not a type, or null.
  [[nodiscard]] const Item* find(std::string_view label) const;
};

/// Throws `Error` at the first mistake. The result refers to `text`.
Block parse_statements(std::string_view text, std::string_view file);

[[noreturn]] void fail(const Location& location, std::string message, std::string hint);

/// What an attribute or string says, without its wrapping: `nd` for `#pto.layout<nd>`, `ON` for `#pto<mode ON>`.
std::string_view word_of(const Token& token);
/// The bytes of a string, with its escapes undone.
std::string string_of(const Token& token);
/// Throws unless it is an integer in that range.
int64_t integer_of(const Token& token, int64_t least, int64_t most);
std::string_view trimmed(std::string_view text);

}  // namespace tilewright::pto
