#include "pto/op_map.h"

#include <algorithm>

namespace tilewright::pto {
namespace {

constexpr bool kTmp = true;

// clang-format off
constexpr auto kTileInstructions = [] {
  using enum Form;
  return std::to_array<Instruction>({
    {"tneg", "neg"}, {"tabs", "abs"}, {"trelu", "relu"}, {"tnot", "not"}, {"trecip", "recip"}, {"tsqrt", "sqrt"},
    {"trsqrt", "rsqrt"}, {"texp", "exp"}, {"tlog", "log"},
    {"tadd", "add"}, {"tadds", "add", Scalar}, {"trowexpandadd", "add", Column}, {"tcolexpandadd", "add", Row},
    {"tsub", "sub"}, {"tsubs", "sub", Scalar}, {"trowexpandsub", "sub", Column}, {"tcolexpandsub", "sub", Row},
    {"tmul", "mul"}, {"tmuls", "mul", Scalar}, {"trowexpandmul", "mul", Column}, {"tcolexpandmul", "mul", Row},
    {"tdiv", "div"}, {"tdivs", "div", Scalar}, {"trowexpanddiv", "div", Column}, {"tcolexpanddiv", "div", Row},
    {"tmin", "min"}, {"tmins", "min", Scalar}, {"trowexpandmin", "min", Column}, {"tcolexpandmin", "min", Row},
    {"tmax", "max"}, {"tmaxs", "max", Scalar}, {"trowexpandmax", "max", Column}, {"tcolexpandmax", "max", Row},
    {"texpands", "copy", Scalar}, {"trowexpand", "copy", Column}, {"tcolexpand", "copy", Row},
    {"tfmod", "rem"}, {"tfmods", "rem", Scalar}, {"trem", "mod", Tile, kTmp}, {"trems", "mod", Scalar, kTmp},
    {"tand", "and"}, {"tands", "and", Scalar}, {"tor", "or"}, {"tors", "or", Scalar},
    {"txor", "xor", Tile, kTmp}, {"txors", "xor", Scalar, kTmp},
    {"tshl", "shl"}, {"tshls", "shl", Scalar}, {"tshr", "shr"}, {"tshrs", "shr", Scalar},
    {"taddc", "add", Tile, false, "add"}, {"taddsc", "add", Scalar, false, "add"},
    {"tsubc", "sub", Tile, false, "add"}, {"tsubsc", "sub", Scalar, false, "add"},
    {"trowexpandexpdif", "sub", Column, false, "exp"}, {"tcolexpandexpdif", "sub", Row, false, "exp"},
    {"tpartadd", "add", Partial}, {"tpartmul", "mul", Partial}, {"tpartmin", "min", Partial}, {"tpartmax", "max", Partial},
    {"trowsum", "reduce_sum", AlongRows, kTmp}, {"tcolsum", "reduce_sum", AlongColumns},
    {"trowprod", "reduce_prod", AlongRows, kTmp}, {"tcolprod", "reduce_prod", AlongColumns},
    {"trowmin", "reduce_min", AlongRows, kTmp}, {"tcolmin", "reduce_min", AlongColumns},
    {"trowmax", "reduce_max", AlongRows, kTmp}, {"tcolmax", "reduce_max", AlongColumns},
    {"trowargmin", "argmin", AlongRows, kTmp}, {"tcolargmin", "argmin", AlongColumns, kTmp},
    {"trowargmax", "argmax", AlongRows, kTmp}, {"tcolargmax", "argmax", AlongColumns, kTmp},
  });
}();

constexpr auto kScalarOps = [] {
  using enum DTypeKind;
  return std::to_array<ScalarOp>({
    {"arith.addi", "add", Bool}, {"arith.addf", "add", Float}, {"arith.subi", "sub", Bool}, {"arith.subf", "sub", Float},
    {"arith.muli", "mul", Bool}, {"arith.mulf", "mul", Float}, {"arith.negf", "neg", Float},
    {"arith.divsi", "div", Signed}, {"arith.divui", "div", Unsigned}, {"arith.divf", "div", Float},
    {"arith.remsi", "rem", Signed}, {"arith.remui", "rem", Unsigned}, {"arith.remf", "rem", Float},
    {"arith.floordivsi", "floor_div", Signed},
    {"arith.minsi", "min", Signed}, {"arith.minui", "min", Unsigned}, {"arith.minimumf", "min", Float},
    {"arith.maxsi", "max", Signed}, {"arith.maxui", "max", Unsigned}, {"arith.maximumf", "max", Float},
    {"arith.andi", "and", Bool}, {"arith.ori", "or", Bool}, {"arith.xori", "xor", Bool},
    {"arith.shli", "shl", Bool}, {"arith.shrsi", "shr", Signed}, {"arith.shrui", "shr", Unsigned},
    {"math.absi", "abs", Signed}, {"math.absf", "abs", Float}, {"math.sqrt", "sqrt", Float}, {"math.rsqrt", "rsqrt", Float},
    {"math.floor", "floor", Float}, {"math.ceil", "ceil", Float}, {"math.trunc", "trunc", Float}, {"math.roundeven", "rint", Float},
    {"arith.cmpi", "eq", Bool, "eq"}, {"arith.cmpf", "eq", Float, "oeq"},
    {"arith.cmpi", "ne", Bool, "ne"}, {"arith.cmpf", "ne", Float, "une"},
    {"arith.cmpi", "lt", Signed, "slt"}, {"arith.cmpi", "lt", Unsigned, "ult"}, {"arith.cmpf", "lt", Float, "olt"},
    {"arith.cmpi", "le", Signed, "sle"}, {"arith.cmpi", "le", Unsigned, "ule"}, {"arith.cmpf", "le", Float, "ole"},
    {"arith.cmpi", "gt", Signed, "sgt"}, {"arith.cmpi", "gt", Unsigned, "ugt"}, {"arith.cmpf", "gt", Float, "ogt"},
    {"arith.cmpi", "ge", Signed, "sge"}, {"arith.cmpi", "ge", Unsigned, "uge"}, {"arith.cmpf", "ge", Float, "oge"},
  });
}();
// clang-format on

}  // namespace

const Instruction* instruction_named(std::string_view name) {
  for (const Instruction& row : kTileInstructions) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

const Instruction* instruction_for(std::string_view op, Form form) {
  for (const Instruction& row : kTileInstructions) {
    if (row.op == op && row.form == form && row.then.empty()) return &row;
  }
  return nullptr;
}

const ScalarOp* scalar_op_named(std::string_view name, std::string_view predicate) {
  for (const ScalarOp& row : kScalarOps) {
    if (row.name == name && row.predicate == predicate) return &row;
  }
  return nullptr;
}

const ScalarOp* scalar_op_for(std::string_view op, DType dtype) {
  const DTypeKind kind = dtype == DType::Bool ? DTypeKind::Unsigned : info_of(dtype).kind;
  for (const ScalarOp& row : kScalarOps) {
    if (row.op == op && (row.kind == kind || (row.kind == DTypeKind::Bool && !is_float(dtype)))) return &row;
  }
  return nullptr;
}

}  // namespace tilewright::pto
