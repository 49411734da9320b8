#include "check/chip_rules.h"

#include <algorithm>

#include "ir/pipes.h"
#include "passes/structure.h"
#include "tile/walk.h"

namespace tilewright::check {
namespace {

bool is_narrow_float(DType dtype) { return is_float(dtype) && dtype != DType::F16 && dtype != DType::F32; }

bool is_arithmetic(const Op& op) {
  using enum Function;
  return is_map(op.info, {Add, Sub, Mul, Div, Min, Max, Exp, Log, Sqrt, Rsqrt, Recip});
}

}  // namespace

void judge_support(const Op& op, const Chip& chip, Findings& findings) {
  const auto refuse = [&](const std::string& lack, std::string_view hint) {
    findings.add(Defect::Unsupported, Severity::Error, &op, nullptr,
                 [&] { return Diagnostic{op.location, concat(chip.name, " has no ", lack), std::string(hint)}; });
  };
  const Type& to = view_at(op, kWritten)->type;
  const Type& from = op.operands[0]->type;
  // A temporary may be one step of an instruction that the chip has, so only the author's buffers are judged.
  const bool is_named = op.into != nullptr ? to.space != Space::Tile : !op.result->name.empty();
  if (op.kind() == OpKind::Matmul && !chip.multiplies(from.dtype)) {
    refuse(concat("matrix product of ", name_of(from.dtype)), "convert the operands to f16, bf16, f32 or i8");
  } else if (is_arithmetic(op) && is_named && is_narrow_float(to.dtype) &&
             !chip.computes(op.info->function, to.dtype)) {
    refuse(concat("vector ", op.info->name, " on ", name_of(to.dtype)), "cast to f32, compute, and cast back");
  } else if (op.kind() == OpKind::Cast && op.into != nullptr && from.space == Space::Vec && to.space == Space::Vec &&
             from.dtype != to.dtype && !chip.casts(from.dtype, to.dtype)) {
    refuse(concat("cast from ", name_of(from.dtype), " to ", name_of(to.dtype)),
           "cast in two steps, through f32 or f16");
  } else if (op.kind() == OpKind::Copy && op.into != nullptr && core_of(op) && !from.is_scalar() &&
             from.space != Space::Tile && to.space != Space::Tile && from.space != to.space &&
             !chip.pipe_between(from.space, to.space)) {
    refuse(concat("path from ", memory_name(from.space), " to ", memory_name(to.space)),
           "load through L1 to L0A and L0B, and pass other data through global memory");
  }
}

void judge_addresses(const Kernel& kernel, const Chip& chip, bool keeps_scratch, Findings& findings) {
  walk(kernel.body, [&](const Op& op) {
    if (op.kind() != OpKind::Alloc || op.integer("address") < 0) return;
    const Type& type = op.result->type;
    const int64_t address = op.integer("address");
    if (address % chip.alignment_bytes != 0) {
      findings.add(Defect::Alignment, Severity::Error, &op, nullptr, [&] {
        return Diagnostic{op.location,
                          concat(name_of(op.result), " is placed at byte ", address, " of ", memory_name(type.space)),
                          concat("use a multiple of ", chip.alignment_bytes)};
      });
    }
    const bool has_scratch = keeps_scratch && type.space == Space::Vec;
    const int64_t usable = chip.capacity_of(type.space) - (has_scratch ? chip.scratch_bytes : 0);
    const int64_t end = address + (type.elements() * bytes_of(type.dtype));
    if (end <= usable) return;
    findings.add(Defect::Overflow, Severity::Error, &op, nullptr, [&] {
      return Diagnostic{op.location,
                        concat(name_of(op.result), " ends at byte ", end, " of ", memory_name(type.space), ", but ",
                               chip.name, " has ", usable, has_scratch ? " below PTO-ISA's scratch" : ""),
                        "use smaller tiles, or let buffers share addresses"};
    });
  });
}

void judge_alignment(const vm::Step& step, uint32_t operand, const Tile& tile, int64_t address, const Chip& chip,
                     Findings& findings) {
  const Op& op = step.op;
  const bool transfers = step.pipe == Pipe::MTE2 || step.pipe == Pipe::MTE3;
  if (tile.rank == 0 || op.info->has(kRemote) || !(transfers || op.kind() == OpKind::Map)) return;
  const int last = tile.rank - 1;
  // A vector op may take a scalar for each row, or pick out every other element, from anywhere.
  if (!transfers && (tile.valid[last] < 2 || tile.stride_elems[last] != 1)) return;
  const auto refuse = [&](const auto& problem, std::string_view hint) {
    findings.add(Defect::Alignment, Severity::Error, &op, view_at(op, operand),
                 [&] { return Diagnostic{op.location, problem(name_of(view_at(op, operand))), std::string(hint)}; });
  };
  if (address % chip.alignment_bytes != 0) {
    refuse(
        [&](const std::string& name) {
          return concat("this part of ", name, " starts ", address % chip.alignment_bytes, " bytes into a block of ",
                        chip.alignment_bytes);
        },
        "start it at a multiple of 32 bytes, by padding the buffer's rows if need be");
  }
  if (!transfers || last == 0 || tile.valid[last - 1] < 2) return;
  const int64_t pitch = stride_bytes(tile, last - 1);
  if (pitch % chip.alignment_bytes == 0) return;
  refuse(
      [&](const std::string& name) {
        return concat("the rows of ", name, " are ", pitch,
                      " bytes apart, but a transfer steps through UB in blocks of ", chip.alignment_bytes);
      },
      "pad each row to a multiple of 32 bytes, or move the elements as one row");
}

}  // namespace tilewright::check
