#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "ir/op_info.h"

/// Which op of ours each of the assembler's is. The reader and the writer share these tables.
namespace tilewright::pto {

/// What the last input of an instruction is, or what it folds.
enum class Form : uint8_t { Tile, Scalar, Column, Row, AlongRows, AlongColumns, Partial };

struct Instruction {
  std::string_view name;  ///< After `pto.`.
  std::string_view op;
  Form form = Form::Tile;
  bool has_tmp = false;   ///< A tile of scratch follows its inputs.
  std::string_view then;  ///< An op on the result of the first, and on a third input if it takes two operands.
};

/// These give null if there is no such row.
const Instruction* instruction_named(std::string_view name);
const Instruction* instruction_for(std::string_view op, Form form);

/// An `arith` or `math` op, for dtypes of one kind. `Bool` stands for integers whose sign does not matter.
struct ScalarOp {
  std::string_view name;
  std::string_view op;
  DTypeKind kind;
  std::string_view predicate;
};

const ScalarOp* scalar_op_named(std::string_view name, std::string_view predicate);
const ScalarOp* scalar_op_for(std::string_view op, DType dtype);

/// In the order of `Rounding`, and of `Pipe`.
inline constexpr std::array<std::string_view, 6> kRoundModes = {"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"};
inline constexpr std::array<std::string_view, 8> kPipeWords = {"PIPE_S",    "PIPE_V",    "PIPE_M",   "PIPE_MTE1",
                                                               "PIPE_MTE2", "PIPE_MTE3", "PIPE_FIX", "PIPE_ALL"};
/// The op that a `tcvt` from f32 to f32 is in each mode, if we have one.
inline constexpr std::array<std::string_view, 6> kWholeNumberOps = {"rint", "", "floor", "ceil", "trunc", ""};
/// In the order of `CoreSet`.
inline constexpr std::array<std::string_view, 3> kCoreSetWords = {"mix", "aic_only", "aiv_only"};

/// A5's cube core reaches its second vector core at this distance from a flag's id.
inline constexpr int64_t kSecondLaneIds = 16;

/// Lines that start so are comments to the assembler. They hold the kernel's orchestration, as IR text.
inline constexpr std::string_view kLauncherPrefix = "//tw|";

}  // namespace tilewright::pto
