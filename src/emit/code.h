#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "emit/index.h"
#include "ir/ir.h"

namespace tilewright::emit {

/// Letters, digits and single underscores, from any text. Another script's characters become their code points.
std::string identifier(std::string_view text);

/// `softmax.py:14`, safe in a `//` comment.
std::string citation(const Location& location);

/// The body of one C++ function: its lines, its scopes and the names that it has taken.
class Code {
 public:
  /// Sets the op that the next lines cite, and that a refusal names.
  void start(const Op& op) { op_ = &op; }
  /// Throws `Error` for the present op unless the condition holds.
  void require(bool holds, std::string_view problem) const;
  [[noreturn]] void refuse(std::string_view problem) const;
  /// Runs `body`. If that refuses, takes back all that it wrote and gives the problem.
  std::optional<std::string> attempt(const std::function<void()>& body);
  /// Notes something about the present op, once.
  void warn(std::string_view message);

  /// A name like `wanted` that is no keyword, macro or name of PTO-ISA, and that is new to this function.
  std::string fresh(std::string_view wanted);

  void line(std::string_view text);
  void directive(std::string_view text);
  void open(std::string_view head);
  /// With `next`, such as "else", another scope opens at once.
  void close(std::string_view next = {});

  /// The name that an open scope has for `key`, or else an empty one to fill in.
  std::string& declared(const std::string& key);
  /// The same number as a constant or a variable, so that its text stays short.
  Index bind(const Index& value, std::string_view wanted);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::vector<Note>& warnings() const { return warnings_; }

 private:
  void append(std::string_view text);
  void forget(size_t kept_keys);

  const Op* op_ = nullptr;
  Location cited_;
  std::string text_;
  std::vector<Note> warnings_;
  std::unordered_set<std::string> taken_;
  std::vector<std::pair<std::string, std::string>> given_;  ///< Each stem and its name, in order.
  std::unordered_map<std::string, int> uses_;
  std::unordered_map<std::string, std::string> declared_;
  std::vector<std::vector<std::string>> scopes_{1};  ///< The keys that each has declared.
};

}  // namespace tilewright::emit
