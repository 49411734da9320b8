#pragma once

#include <array>
#include <cstdint>

// The constants of `exp` and of division that every instruction set shares, so that all give the same bits.
namespace tilewright::simd {

inline constexpr int kMantissaBits = 23;
/// Adding this rounds a small number to a whole one, and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// Beyond these the result is 0 or infinite.
inline constexpr float kLeastExpArgument = -104.0F;
inline constexpr float kGreatestExpArgument = 89.0F;
/// ln 2 in two parts.
inline constexpr float kLn2High = 0x1.62e43p-1F;
inline constexpr float kLn2Low = -0x1.05c61p-29F;
/// exp within ln 2 / 2 of zero, from the constant term up.
inline constexpr std::array kExpSeries = {1.0F,          1.0F,          0.49999994F,   0.166665211F,
                                          0.0416682661F, 0.0083686756F, 0.00138207432F};

/// A division may go through the reciprocal of a divisor that lies between this and its own reciprocal.
inline constexpr float kLargestDivisor = 0x1p32F;
/// The bits of a dividend less those of this have `kUnsuitedBit` clear for magnitudes from 2^-64 to 2^64.
inline constexpr float kLeastDividend = 0x1p-64F;
inline constexpr uint32_t kUnsuitedBit = 1U << 30U;

}  // namespace tilewright::simd
