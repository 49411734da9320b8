#pragma once

#include <cstdint>

/// What checked ranks tell each other through their world's journal. A record is an `Entry` and then its tail.
namespace tilewright::check {

enum class Deed : uint8_t {
  Begin,  ///< Of a launch. The tail is a `ranks::HostOrder`.
  End,
  Name,  ///< Gives the rank's next site. The tail is a `Span`, the file, a zero byte and the buffer's name.
  // The others are numbered from 0 in each launch. The tail is `follows` numbers, and then `Rows`.
  Read,
  Poll,
  Write,
  Add,
  Notify,
  Await,
};

/// The deeds of a launch are divided into chains. In a chain, each is complete before the next begins.
struct Entry {
  Deed deed;
  bool is_remote = false;   ///< It names a peer, so that the checker of one rank does not see its bytes.
  bool may_signal = false;  ///< A poll that sees it learns of all that came before it.
  uint8_t setting = 0;      ///< The `Update` of a notify, or the `Comparison` of an await.
  int32_t rank = 0;
  int32_t heap = 0;
  uint32_t chain = 0;
  uint32_t site = 0;
  uint32_t follows = 0;  ///< How many deeds of other chains it is the first of its own to follow.
  int64_t value = 0;     ///< Of a notify or an await. For a write, a digest of its place and data, or 0.
  int64_t held = 0;      ///< What the cell held before a notify, or after an await.
};

struct Span {
  int32_t line;
  int32_t column;
  int32_t end_column;
};

/// `count` runs of bytes in a heap.
struct Rows {
  int64_t offset;
  int64_t bytes;
  int64_t stride = 0;
  int64_t count = 1;
};

}  // namespace tilewright::check
