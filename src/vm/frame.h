#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "vm/code.h"
#include "vm/observer.h"
#include "vm/view.h"

namespace tilewright::vm {

struct Observation;

/// The flags that a core has raised for itself and not yet waited for.
class PipeFlags {
 public:
  void raise(int64_t source, int64_t target, int64_t id);
  /// False if the flag is not raised.
  bool lower(int64_t source, int64_t target, int64_t id);
  void clear() { raised_.clear(); }
  bool operator==(const PipeFlags&) const = default;

 private:
  struct Flag {
    std::array<int64_t, 3> name;
    int64_t count;
    bool operator==(const Flag&) const = default;
  };
  std::vector<Flag> raised_;  // Sorted, so that equal states compare equal. A handful at most.
};

/// Flag ids past the chip's range are for the checker to report. Past this, they are refused.
inline constexpr int64_t kFlagIds = 64;
/// Throws `Fault` unless `id` is below `kFlagIds`.
int64_t checked_flag_id(Scalar id);

/// The registers and private memory of one core. Since nothing else holds its state, a core is a coroutine
/// without a stack: it stops at an instruction and resumes there, on any thread.
struct Frame {
  explicit Frame(const Code& code) : scalars(code.initial_scalars), views(code.view_count), owners(code.view_count) {}

  /// Starts `started` with the outer values that `parent` holds now, and its block or lane number.
  void enter(const Routine& started, const Frame& parent, int64_t argument);
  /// Lets go of every buffer but the arenas, so that the frame can serve again.
  void leave();

  std::vector<Scalar> scalars;
  std::vector<View> views;
  std::vector<BufferRef> owners;  ///< Beside `views`. Empty for a view that borrows from an earlier one.
  std::array<BufferRef, kSpaceNames.size()> arenas;
  PipeFlags flags;
  const Routine* routine = nullptr;
  uint32_t pc = 0;
  Observation* observation = nullptr;  ///< Set in an observed launch, as is `identity`.
  Identity identity;
};

}  // namespace tilewright::vm
