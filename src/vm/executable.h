#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "ir/ir.h"
#include "tile/tile.h"

namespace tilewright {

namespace ranks {
class Rank;
}
namespace vm {
struct Code;
struct KernelInfo;
class Observer;
}  // namespace vm

/// The caller's memory, for one view parameter. `tile.valid` is ignored.
struct ArrayArgument {
  Tile tile;
  bool read_only = false;
  bool is_whole_storage = false;  ///< Nothing follows it in its allocation, so even a short read past it fails.
};

/// A scalar argument is already of its parameter's dtype.
using Argument = std::variant<ArrayArgument, Scalar>;

/// How far a launch has come.
struct Progress {
  Location location;            ///< Where some core was a moment ago.
  int64_t finished_blocks = 0;  ///< Of the outermost `blocks` op that is running, if there is one.
  int64_t blocks = 0;
};

struct RunOptions {
  int threads = 1;
  /// Fills fresh memory and padding with NaN, or all ones in integers. Otherwise they hold 0 or stale data.
  bool poison = true;
  /// Receives what the kernel prints, on the calling thread. The default is standard output.
  std::function<void(std::string_view)> print;
  /// Called on the calling thread about every 50 ms. If it throws, the launch stops and rethrows that.
  std::function<void(const Progress&)> poll;
  /// The rank that the kernel runs as. Its cores may then reach, and wait for, the other ranks.
  ranks::Rank* rank = nullptr;
  /// Needs an observable `Executable`. The launch then runs on the calling thread alone.
  vm::Observer* observer = nullptr;
  /// Decides, on the calling thread, whether the launch is wanted. If not, or if it throws, the arguments end as they
  /// were. Other threads may start on the work meanwhile, so the kernel must have no effect but on its arguments.
  std::function<bool()> confirm;
};

/// One of `supported_isas()`, or the best if `isa` is empty. Throws `Error` if this machine lacks it.
std::string_view chosen_isa(std::string_view isa);

/// A kernel as register code. It may run many times, from several threads at once.
class Executable {
 public:
  /// `kernel` is valid, and need not outlive this. An empty `isa` picks the best one. An `observable`
  /// one has instructions that call `RunOptions::observer` and runs op by op.
  /// An access may run past the last buffer in UB, as far as the `chip` has memory.
  explicit Executable(const Kernel& kernel, std::string_view isa = {}, bool observable = false,
                      std::string_view chip = "a3");
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// Throws `Error`: before anything is written if the arguments do not suit the parameters, or later at the
  /// op that failed.
  void run(std::span<const Argument> arguments, const RunOptions& options = {}) const;

  /// What observers need to know of an observable one.
  [[nodiscard]] const vm::KernelInfo& info() const;
  [[nodiscard]] size_t parameter_count() const;
  [[nodiscard]] const Type& parameter_type(size_t index) const;

 private:
  std::unique_ptr<const vm::Code> code_;
};

}  // namespace tilewright
