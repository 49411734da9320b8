#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.h"
#include "tile/fused_loop.h"
#include "tile/tile_op.h"
#include "vm/kernel_info.h"

namespace tilewright::vm {

enum class Opcode : uint8_t {
  // Signed index arithmetic, wrapped to the instruction's dtype.
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Min,
  Max,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  // Any other scalar work.
  Move,
  Apply,
  Convert,
  Reinterpret,
  Select,
  // Control. `Repeat` is a jump in a loop that may be waiting, and `End` closes a region that another core may run.
  Jump,
  JumpUnless,
  LoopStart,
  LoopNext,
  Repeat,
  End,
  // Views and memory.
  MakeView,
  MoveView,
  Release,
  Dim,
  Valid,
  Load,
  Store,
  Atomic,
  Compute,
  Strips,
  // Work of this core that is not arithmetic.
  SetFlag,
  WaitFlag,
  Print,
  Assert,
  Remote,
  External,
  Observe,  // Only in observable code.
  // Left to the scheduler.
  Order,  // Only where tasks wait for other ranks: a step of the orchestration that `TaskOrder` must hear of.
  Task,
  Blocks,
  Cores,
  SetCrossFlag,
  WaitCrossFlag,
  SyncAll,
};

/// Scalars and views are numbered apart.
struct Register {
  uint32_t index = 0;
  bool is_view = false;
  DType dtype = DType::I64;
  std::string name;  ///< For messages.
};

/// A region that can run on another core.
struct Routine {
  uint32_t start = 0;
  uint32_t end = 0;                ///< Its `End` instruction.
  std::vector<uint32_t> argument;  ///< The scalar register of its block or lane number, if it has one.
  std::vector<uint32_t> scalars;   ///< The outer registers that it uses.
  std::vector<uint32_t> views;
  uint32_t first_view = 0;  ///< Its own view registers run from here to `last_view`, exclusive.
  uint32_t last_view = 0;
};

/// One op of a group that can run strip by strip.
struct Link {
  uint32_t instruction = 0;
  std::vector<int> sources;  ///< For each operand, the link that makes it, or -1.
  int last_reader = -1;      ///< The link after which its result is dead, or -1 if the whole of it is needed.
  std::optional<Fusible> fusible;
  bool writes_output = false;  ///< It writes a parameter that the kernel never reads.
};

/// Row-wise ops that follow a `Strips` instruction. If that runs them, it jumps past them.
struct Chain {
  std::vector<Link> links;
  int row_axes = 0;
  uint32_t number = 0;  ///< Counts the chains of a kernel.
};

/// What an instruction needs beyond its registers, and where it came from.
struct Site {
  Location location;
  const OpInfo* info = nullptr;
  std::vector<Register> operands;
  Register into;     ///< `into.is_view` says whether there is one.
  Register scratch;  ///< Likewise, for an instruction.
  Type result;
  /// The op's integer attributes, and its word attributes as positions among their choices, in table order.
  std::vector<int64_t> settings;
  std::vector<std::string> texts;
  Conversion conversion;
  std::unique_ptr<TileOp> tile_op;
  std::vector<Routine> routines;
  Chain chain;
  bool is_exposed = false;       ///< For an `alloc`: its buffer may be read before it is written.
  bool is_written = false;       ///< For a view: some op writes through it.
  bool waits_for_peers = false;  ///< These two are for a `task`.
  bool writes_to_peers = false;
  const SiteInfo* observed = nullptr;  ///< Only where `Code::info` is filled.
};

struct Instruction {
  Opcode opcode = Opcode::End;
  DType dtype = DType::I64;  ///< Of the operands.
  uint32_t result = 0;
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;
  uint32_t target = 0;  ///< Where a jump goes.
  const Site* site = nullptr;
};

struct Parameter {
  Register where;
  Type type;
  bool written = false;
};

/// One of a core's own memories, which holds its placed buffers.
struct Arena {
  int64_t bytes = 0;           ///< What those need.
  int64_t reserved_bytes = 0;  ///< How far an access may run past them.
  int64_t exposed_begin = 0;   ///< The bytes that may be read before they are written.
  int64_t exposed_end = 0;
};

/// A compiled kernel. Every core has a frame of all its registers.
struct Code {
  std::string name;
  Location location;
  std::vector<Parameter> parameters;
  std::vector<Instruction> instructions;
  std::vector<std::unique_ptr<Site>> sites;
  std::vector<Scalar> initial_scalars;  ///< The constants, and zeros.
  uint32_t view_count = 0;
  Routine main;
  std::array<Arena, kSpaceNames.size()> arenas;
  KernelInfo info;  ///< Only in code that is observable or orders its tasks.
  bool observable = false;
  bool prints = false;
  bool calls_out = false;  ///< To hand-written C++, which may write any tensor that it is given.
  bool adds_atomically = false;
  bool detaches_tasks = false;
  bool orders_tasks = false;  ///< It submits tasks, of which some wait for other ranks.
  bool signals_across_blocks = false;
};

/// Throws `Error` at an op that the engine cannot run.
Code compile(const Kernel& kernel, std::string_view isa, bool observable, std::string_view chip);

}  // namespace tilewright::vm
