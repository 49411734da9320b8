#include "simd/x86/loop_writer.h"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <memory>
#include <numbers>
#include <ranges>
#include <utility>

#include "reference/kernel.h"
#include "simd/constants.h"

namespace tilewright::simd {
namespace {

using Xbyak::Label;
using Xbyak::Operand;
using Xbyak::RegExp;
using Xbyak::Xmm;

/// With AVX-512, the partial sums of a loop's only `Sum` stay in the last registers.
constexpr int kFirstPartial = 28;
constexpr int kLineBytes = 64;
constexpr int kPartialLanes = kReduceLanes;
constexpr int kPartialBytes = kPartialLanes * 4;
/// Up to this magnitude, `exp` gives a normal number.
constexpr float kNormalExpArgument = 86.0F;
constexpr uint8_t kLessOrEqual = 2;
constexpr uint8_t kUnordered = 3;
constexpr uint8_t kNearestEven = 0;

/// Writes one function. It runs the steps on one row after another, in loops of falling width.
class LoopWriter : public Xbyak::CodeGenerator {
 public:
  LoopWriter(std::span<const Step> steps, int vector_bytes)
      : CodeGenerator(Xbyak::DEFAULT_MAX_CODE_SIZE, Xbyak::AutoGrow),
        steps_(steps),
        widest_(vector_bytes / 4),
        sums_(static_cast<int>(std::ranges::count(steps, Action::Sum, &Step::action))) {
    write_entry();
    Label row;
    L(row);
    write_row();
    for_each_address([&](const RegExp& address, const RegExp& slot) {
      mov(rax, ptr[address + offsetof(Address, row_bytes)]);
      add(ptr[slot], rax);
    });
    dec(rows_);
    jnz(row, T_NEAR);
    vzeroupper();
    leave();
    ret();
    write_constants();
    readyRE();
  }

 private:
  // The frame holds the partial sums, and then a slot for each step: its row's address, and two words for a division.
  [[nodiscard]] RegExp partials_of(int sum) const { return rsp + static_cast<size_t>(sum) * kPartialBytes; }
  [[nodiscard]] RegExp slot_of(size_t step) const { return partials_of(sums_) + step * 16; }

  /// Gives where each address is described, and its slot. A `Sum` has that of its total.
  template <typename Visit>
  void for_each_address(const Visit& visit) {
    size_t sum = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].action == Action::Sum) {
        visit(sum_list_ + sum++ * sizeof(RowSum) + offsetof(RowSum, total), slot_of(i));
      } else if (has_operand(steps_[i].action)) {
        visit(step_list_ + i * sizeof(Step) + offsetof(Step, operand), slot_of(i));
      }
    }
  }

  void write_entry() {
    endbr64();
    push(rbp);
    mov(rbp, rsp);
    sub(rsp, static_cast<uint32_t>(slot_of(steps_.size()).getDisp()));
    and_(rsp, -kLineBytes);
    mov(sum_list_, ptr[rdi + offsetof(FusedProgram, sums)]);
    mov(step_list_, ptr[rdi + offsetof(FusedProgram, steps)]);
    for_each_address([&](const RegExp& address, const RegExp& slot) {
      mov(rax, ptr[address + offsetof(Address, base)]);
      mov(rax, ptr[addresses_ + rax * 8]);
      add(rax, ptr[address + offsetof(Address, offset_bytes)]);
      mov(ptr[slot], rax);
    });
  }

  void write_row() {
    mov(column_, start_);
    lanes_ = widest_;
    const int vectors = kPartialLanes / widest_;
    holds_partials_ = widest_ == 16 && sums_ == 1;
    if (sums_ > 0) vxorps(xmm0, xmm0, xmm0);
    for (int i = 0; i < sums_ * vectors; ++i) {
      holds_partials_ ? vmovaps(reg(kFirstPartial + i), reg(0)) : vmovaps(partial_vector(i), reg(0));
    }
    for (int count = widest_ / 2; count >= 4; count /= 2) write_along(count, widest_);

    Label done;
    cmp(column_, end_);
    je(done, T_NEAR);
    const int held = std::exchange(holds_partials_, false) ? sums_ * vectors : 0;
    for (int i = 0; i < held; ++i) vmovaps(partial_vector(i), reg(kFirstPartial + i));
    for (int lanes = widest_; lanes >= 8; lanes /= 2) write_along(1, lanes);
    write_along(1, 1);
    lanes_ = widest_;
    for (int i = 0; i < held; ++i) vmovaps(reg(kFirstPartial + i), partial_vector(i));
    L(done);
    int sum = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].action == Action::Sum) write_total(sum++ * vectors, held > 0, slot_of(i));
    }
  }

  /// Goes along the row for as long as that many vectors fit.
  void write_along(int count, int lanes) {
    count_ = count;
    lanes_ = lanes;
    Label again;
    Label done;
    lea(limit_, ptr[end_ - static_cast<size_t>(count) * lanes]);
    cmp(column_, limit_);
    jg(done, T_NEAR);
    for (step_ = 0; step_ < steps_.size(); ++step_) {
      if (divides_by_reciprocal()) write_reciprocal();
    }
    L(again);
    sum_ = 0;
    for (step_ = 0; step_ < steps_.size(); ++step_) write_step();
    add(column_, count * lanes);
    cmp(column_, limit_);
    jle(again, T_NEAR);
    L(done);
  }

  void write_step() {
    const Action action = steps_[step_].action;
    if (has_operand(action) && action != Action::Sum && !is_widened()) mov(rax, ptr[slot_of(step_)]);
    const auto binary = [&](Action plain, const auto& apply) {
      with_operand(action != plain, [&](const Xmm& x, const Operand& y, int) { apply(x, y); });
    };
    const auto in_register = [&](Action plain, const auto& apply) {
      with_operand(action != plain, [&](const Xmm& x, const Operand& y, int i) {
        if (y.isMEM()) vmovups(second(i), y);
        apply(x, y.isMEM() ? second(i) : reg(y.getIdx()));
      });
    };
    // clang-format off
    switch (action) {
      case Action::Load: return each([&](const Xmm& x, int i) { load(x, i); });
      case Action::LoadSpread: return binary(Action::Load, [&](auto& x, const auto& y) { vmovaps(x, y); });
      case Action::LoadF16: case Action::LoadBf16:
        return each([&](const Xmm& x, int i) { load_narrow(x, i, action == Action::LoadF16, lanes_); });
      case Action::WidenF16: case Action::WidenBf16: return write_widen(action == Action::WidenF16);
      case Action::Store: return each([&](const Xmm& x, int i) { store(x, i); });
      case Action::Stream: return write_stream();
      case Action::StoreF16: return each([&](const Xmm& x, int i) { store_f16(x, i); });
      case Action::StoreBf16: return each([&](const Xmm& x, int i) { store_bf16(x, i); });
      case Action::RoundF16:
        return each([&](const Xmm& x, int i) { vcvtps2ph(half(i), x, kNearestEven); vcvtph2ps(x, half(i)); });
      case Action::RoundBf16:
        return each([&](const Xmm& x, int i) { vandps(x, rounded_to_bf16(x, i), constant(0xFFFF0000)); });
      case Action::Add: case Action::AddSpread: return binary(Action::Add, [&](auto& x, const auto& y) { vaddps(x, x, y); });
      case Action::Sub: case Action::SubSpread: return binary(Action::Sub, [&](auto& x, const auto& y) { vsubps(x, x, y); });
      case Action::Mul: case Action::MulSpread: return binary(Action::Mul, [&](auto& x, const auto& y) { vmulps(x, x, y); });
      case Action::Div: case Action::DivSpread:
        return divides_by_reciprocal() ? write_division() : binary(Action::Div, [&](auto& x, const auto& y) { vdivps(x, x, y); });
      case Action::SubFrom: case Action::SubFromSpread:
        return in_register(Action::SubFrom, [&](auto& x, const auto& y) { vsubps(x, y, x); });
      case Action::DivFrom: case Action::DivFromSpread:
        return in_register(Action::DivFrom, [&](auto& x, const auto& y) { vdivps(x, y, x); });
      case Action::Min: case Action::MinSpread: return in_register(Action::Min, [&](auto& x, const auto& y) { extreme(x, y, false); });
      case Action::Max: case Action::MaxSpread: return in_register(Action::Max, [&](auto& x, const auto& y) { extreme(x, y, true); });
      case Action::Square: return each([&](const Xmm& x, int) { vmulps(x, x, x); });
      case Action::Neg: return with(-0.0F, [&](auto x, auto sign, int) { vxorps(x, x, sign); });
      case Action::Abs: return with(-0.0F, [&](auto x, auto sign, int) { vandnps(x, sign, x); });
      case Action::Relu: return with(0.0F, [&](auto x, auto zero, int) { select(x, x, kLessOrEqual, zero, zero, x); });
      case Action::Recip: return with(1.0F, [&](auto x, auto one, int) { vdivps(x, one, x); });
      case Action::Sqrt: return each([&](const Xmm& x, int) { vsqrtps(x, x); });
      case Action::Rsqrt: return with(1.0F, [&](auto x, auto one, int) { vsqrtps(x, x); vdivps(x, one, x); });
      case Action::Exp: return write_exp();
      case Action::Sum: return write_sum(sum_++);
      case Action::Fetch: return write_fetch();
    }
    // clang-format on
  }

  // Registers and constants.

  [[nodiscard]] static Xmm reg(int index, int lanes) {
    return {lanes == 16 ? Operand::ZMM : lanes == 8 ? Operand::YMM : Operand::XMM, index};
  }
  [[nodiscard]] Xmm reg(int index) const { return reg(index, lanes_); }
  // After the accumulator come two more banks of its size, and then two registers that all of its vectors use.
  [[nodiscard]] Xmm second(int vector) const { return reg(count_ + vector); }
  [[nodiscard]] Xmm third(int vector) const { return reg(2 * count_ + vector); }
  [[nodiscard]] Xmm shared() const { return reg(3 * count_); }
  [[nodiscard]] Xmm spare() const { return reg(3 * count_ + 1); }
  /// Room for the 16-bit codes of a vector of the accumulator.
  [[nodiscard]] Xmm half(int vector) const { return reg(third(vector).getIdx(), lanes_ / 2); }

  Xbyak::Address constant(uint32_t bits) { return ptr[rip + constants_[bits]]; }
  Xbyak::Address constant(float value) { return constant(std::bit_cast<uint32_t>(value)); }

  void write_constants() {
    // `align` is no use while the code may still move, but it ends up at the start of a page.
    while (getSize() % kLineBytes != 0) int3();
    for (auto& [bits, label] : constants_) {
      L(label);
      for (int lane = 0; lane < widest_; ++lane) dd(bits);
    }
  }

  template <typename Apply>
  void each(const Apply& apply) {
    for (int i = 0; i < count_; ++i) apply(reg(i), i);
  }

  /// Loads a constant once for all of the accumulator.
  template <typename Apply>
  void with(float value, const Apply& apply) {
    vmovups(shared(), constant(value));
    each([&](const Xmm& x, int i) { apply(x, shared(), i); });
  }

  // Loads and stores. `rax` holds the address of the step's row.

  [[nodiscard]] Xbyak::Address element(int vector, int element_bytes) const {
    const RegExp start = rax + static_cast<size_t>(vector) * lanes_ * element_bytes;
    return ptr[steps_[step_].operand.step_bytes == 0 ? start : start + column_ * element_bytes];
  }

  void load(const Xmm& x, int i) { lanes_ == 1 ? vmovss(x, element(i, 4)) : vmovups(x, element(i, 4)); }
  void store(const Xmm& x, int i) { lanes_ == 1 ? vmovss(element(i, 4), x) : vmovups(element(i, 4), x); }

  template <typename Apply>
  void with_operand(bool is_spread, const Apply& apply) {
    if (is_spread && !is_widened()) vbroadcastss(shared(), ptr[rax]);
    each([&](const Xmm& x, int i) {
      if (is_spread) return apply(x, shared(), i);
      if (!is_widened() && lanes_ > 1) return apply(x, element(i, 4), i);
      if (!is_widened()) load(second(i), i);
      apply(x, second(i), i);
    });
  }

  void load_narrow(const Xmm& x, int i, bool is_f16, int lanes) {
    if (lanes == 1) {
      vxorps(x, x, x);
      vpinsrw(x, x, element(i, 2), is_f16 ? 0 : 1);
      if (is_f16) vcvtph2ps(x, x);
    } else if (is_f16) {
      vcvtph2ps(x, element(i, 2));
    } else {
      vpmovzxwd(x, element(i, 2));
      vpslld(x, x, 16);
    }
  }

  /// Leaves the operand in the registers where the next step would have loaded it.
  void write_widen(bool is_f16) {
    if (steps_[step_].operand.step_bytes != 0) {
      return each([&](const Xmm&, int i) { load_narrow(second(i), i, is_f16, lanes_); });
    }
    load_narrow(reg(shared().getIdx(), 1), 0, is_f16, 1);
    vbroadcastss(shared(), reg(shared().getIdx(), 1));
  }

  [[nodiscard]] bool is_widened() const { return step_ > 0 && widens(steps_[step_ - 1].action); }

  void store_f16(const Xmm& x, int i) {
    if (lanes_ > 1) return vcvtps2ph(element(i, 2), x, kNearestEven);
    vcvtps2ph(half(i), x, kNearestEven);
    vpextrw(element(i, 2), half(i), 0);
  }

  /// Gives a register with the code in the upper half of each lane.
  Xmm rounded_to_bf16(const Xmm& x, int i) {
    const Xmm rounded = second(i);
    const Xmm quiet = third(i);
    vpsrld(rounded, x, 16);
    vandps(rounded, rounded, constant(1U));
    vpaddd(quiet, x, constant(0x7FFFU));
    vpaddd(rounded, rounded, quiet);
    vorps(quiet, x, constant(1U << 22U));
    select(rounded, x, kUnordered, x, quiet, rounded);
    return rounded;
  }

  void store_bf16(const Xmm& x, int i) {
    const Xmm codes = rounded_to_bf16(x, i);
    if (lanes_ == 1) return vpextrw(element(i, 2), codes, 1);
    vpsrld(codes, codes, 16);
    if (widest_ == 16) return vpmovdw(element(i, 2), codes);
    vextracti128(half(i), Xbyak::Ymm(codes.getIdx()), 1);
    vpackusdw(half(i), reg(codes.getIdx(), 4), half(i));
    vmovups(element(i, 2), half(i));
  }

  void write_stream() {
    Label unaligned;
    Label done;
    if (count_ > 1) {
      test(al, kLineBytes - 1);
      jnz(unaligned, T_NEAR);
      each([&](const Xmm& x, int i) { vmovntps(element(i, 4), x); });
      jmp(done, T_NEAR);
    }
    L(unaligned);
    each([&](const Xmm& x, int i) { store(x, i); });
    L(done);
  }

  void write_fetch() {
    if (count_ == 1) return;
    const int64_t scaled_bytes = steps_[step_].operand.step_bytes;
    imul(addresses_, column_, static_cast<int>(scaled_bytes));
    shr(addresses_, std::countr_zero<uint64_t>(kFetchScale));
    for (int64_t at = 0; at * kFetchScale < scaled_bytes * count_ * lanes_; at += kLineBytes) {
      prefetcht0(ptr[rax + addresses_ + at]);
    }
  }

  // Arithmetic, as in `arithmetic.h` and `transcendental.h`.

  void select(const Xmm& out, const Xmm& x, uint8_t predicate, const Xmm& y, const Operand& yes, const Xmm& no) {
    if (lanes_ == 16) {
      vcmpps(k1, x, y, predicate);
      vblendmps(out | k1, no, yes);
    } else {
      vcmpps(spare(), x, y, predicate);
      vblendvps(out, no, yes, spare());
    }
  }

  void extreme(const Xmm& x, const Xmm& y, bool is_max) {
    const Xmm first = third(0);
    is_max ? vmaxps(first, x, y) : vminps(first, x, y);
    is_max ? vmaxps(spare(), y, x) : vminps(spare(), y, x);
    is_max ? vandps(first, first, spare()) : vorps(first, first, spare());
    select(x, x, kUnordered, y, constant(std::numeric_limits<float>::quiet_NaN()), first);
  }

  [[nodiscard]] bool divides_by_reciprocal() const {
    return steps_[step_].action == Action::DivSpread && count_ > 1 && !is_widened();
  }

  /// Fills the slot with the divisor's reciprocal, and with `kUnsuitedBit` if that is no use.
  void write_reciprocal() {
    mov(rax, ptr[slot_of(step_)]);
    vmovss(xmm0, constant(1.0F));
    vdivss(xmm0, xmm0, ptr[rax]);
    vmovss(ptr[slot_of(step_) + 8], xmm0);
    const uint32_t least = std::bit_cast<uint32_t>(1 / kLargestDivisor) + 1;
    mov(eax, ptr[rax]);
    btr(eax, 31);
    sub(eax, least);
    cmp(eax, std::bit_cast<uint32_t>(kLargestDivisor) - least);
    sbb(eax, eax);
    not_(eax);
    mov(ptr[slot_of(step_) + 12], eax);
  }

  void write_division() {
    const Xmm divisor = spare();
    const Xmm exponents = third(0);
    vbroadcastss(divisor, ptr[rax]);
    vbroadcastss(exponents, ptr[slot_of(step_) + 12]);
    with(kLeastDividend, [&](const Xmm& x, const Xmm& least, int i) {
      vpsubd(second(i), x, least);
      vorps(exponents, exponents, second(i));
    });
    if (lanes_ == 16) {
      vptestmd(k1, exponents, constant(kUnsuitedBit));
      kortestw(k1, k1);
    } else {
      vptest(exponents, constant(kUnsuitedBit));
    }
    Label suited;
    Label done;
    jz(suited, T_NEAR);
    each([&](const Xmm& x, int) { vdivps(x, x, divisor); });
    jmp(done, T_NEAR);
    L(suited);
    const Xmm reciprocal = shared();
    vbroadcastss(reciprocal, ptr[slot_of(step_) + 8]);
    each([&](const Xmm& x, int i) {
      const Xmm rough = second(i);
      vmulps(rough, x, reciprocal);
      vfnmadd231ps(x, rough, divisor);
      vfmadd213ps(x, reciprocal, rough);
    });
    L(done);
  }

  void write_exp() {
    Label is_extreme;
    Label done;
    if (widest_ == 8 && count_ > 1) {
      // AVX2 takes seven instructions to scale a number, but two where the result is sure to be normal.
      vmovups(shared(), constant(-0.0F));
      each([&](const Xmm& x, int i) {
        vandnps(second(i), shared(), x);
        if (i > 0) vpmaxsd(second(0), second(0), second(i));
      });
      vpcmpgtd(second(0), second(0), constant(kNormalExpArgument));
      vtestps(second(0), second(0));
      jnz(is_extreme, T_NEAR);
      write_exp_series(&LoopWriter::third);
      each([&](const Xmm& x, int i) {
        vpslld(second(i), second(i), kMantissaBits);
        vpaddd(x, third(i), second(i));
      });
      jmp(done, T_NEAR);
    }
    L(is_extreme);
    with(kLeastExpArgument, [&](auto x, auto least, int) { vmaxps(x, least, x); });
    with(kGreatestExpArgument, [&](auto x, auto greatest, int) { vminps(x, greatest, x); });
    write_exp_series(&LoopWriter::second);
    if (widest_ == 16) {
      each([&](const Xmm& x, int i) { vscalefps(x, third(i), second(i)); });
    } else {
      with(kRounder + 2 * 127, [&](auto x, auto bias, int i) {
        const Xmm n = second(i);
        vaddps(n, n, bias);
        vpsrad(x, n, 1);
        vpsubd(n, n, x);
        vpslld(x, x, kMantissaBits);
        vpslld(n, n, kMantissaBits);
        vmulps(x, third(i), x);
        vmulps(x, x, n);
      });
    }
    L(done);
  }

  /// Writes the power of two plus `kRounder` to the second bank, the power itself to `bank`, and the series to the
  /// third.
  void write_exp_series(Xmm (LoopWriter::*bank)(int) const) {
    const auto n = [&](int i) { return (this->*bank)(i); };
    vmovups(spare(), constant(kRounder));
    with(std::numbers::log2e_v<float>, [&](auto x, auto log2e, int i) {
      vmovaps(second(i), log2e);
      vfmadd213ps(second(i), x, spare());
      vsubps(n(i), second(i), spare());
    });
    for (const float part : {kLn2High, kLn2Low})
      with(part, [&](auto x, auto ln2, int i) { vfnmadd231ps(x, n(i), ln2); });
    with(kExpSeries.back(), [&](auto, auto last, int i) { vmovaps(third(i), last); });
    for (const float term : kExpSeries | std::views::reverse | std::views::drop(1)) {
      with(term, [&](auto x, auto coefficient, int i) { vfmadd213ps(third(i), x, coefficient); });
    }
  }

  // Row sums, in the order of `fold_row`.

  [[nodiscard]] Xbyak::Address partial_vector(int index) const {
    return ptr[partials_of(0) + static_cast<size_t>(index) * widest_ * 4];
  }

  void write_sum(int sum) {
    if (holds_partials_) {
      return each([&](const Xmm& x, int i) {
        const Xmm partial = reg(kFirstPartial + i % (kPartialLanes / lanes_));
        vaddps(partial, partial, x);
      });
    }
    mov(rax, column_);
    and_(eax, kReduceLanes - 1);
    each([&](const Xmm& x, int i) {
      const Xbyak::Address partial =
          ptr[partials_of(sum) + rax * 4 + static_cast<size_t>(i) * lanes_ * 4 % kPartialBytes];
      lanes_ == 1 ? vaddss(shared(), x, partial) : vaddps(shared(), x, partial);
      lanes_ == 1 ? vmovss(partial, shared()) : vmovaps(partial, shared());
    });
  }

  void write_total(int first, bool is_held, const RegExp& slot) {
    const int vectors = kPartialLanes / widest_;
    for (int i = 0; i < vectors; ++i) {
      is_held ? vmovaps(reg(i), reg(kFirstPartial + first + i)) : vmovaps(reg(i), partial_vector(first + i));
    }
    for (int half = vectors / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) vaddps(reg(i), reg(i), reg(i + half));
    }
    if (widest_ == 16) {
      vextractf32x8(ymm1, zmm0, 1);
      vaddps(ymm0, ymm0, ymm1);
    }
    vextractf128(xmm1, ymm0, 1);
    vaddps(xmm0, xmm0, xmm1);
    vmovhlps(xmm1, xmm0, xmm0);
    vaddps(xmm0, xmm0, xmm1);
    vmovshdup(xmm1, xmm0);
    vaddss(xmm0, xmm0, xmm1);
    Label is_first_run;
    mov(rax, ptr[slot]);
    test(start_, start_);
    jz(is_first_run);
    vaddss(xmm0, xmm0, ptr[rax]);
    L(is_first_run);
    vmovss(ptr[rax], xmm0);
  }

  // The arguments of a `FusedKernel` arrive in the first five. `addresses_` is free once the slots are filled.
  const Xbyak::Reg64 step_list_ = rdi;
  const Xbyak::Reg64 addresses_ = rsi;
  const Xbyak::Reg64 rows_ = rdx;
  const Xbyak::Reg64 start_ = rcx;
  const Xbyak::Reg64 end_ = r8;
  const Xbyak::Reg64 sum_list_ = r9;
  const Xbyak::Reg64 column_ = r10;
  const Xbyak::Reg64 limit_ = r11;

  std::span<const Step> steps_;
  int widest_;  ///< The lanes of a whole vector.
  int sums_;
  std::map<uint32_t, Label> constants_;
  // The loop that is being written, and the place in it.
  int count_ = 0;
  int lanes_ = 0;
  bool holds_partials_ = false;
  size_t step_ = 0;
  int sum_ = 0;
};

}  // namespace

std::shared_ptr<const void> write_loop(std::span<const Step> steps, int vector_bytes) {
  try {
    const auto writer = std::make_shared<LoopWriter>(steps, vector_bytes);
    return {writer, writer->getCode()};
  } catch (const Xbyak::Error& error) {
    if (error != Xbyak::ERR_CANT_PROTECT && error != Xbyak::ERR_CANT_ALLOC) throw;
    return nullptr;
  }
}

}  // namespace tilewright::simd
