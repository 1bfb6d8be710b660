#ifndef DROVER_BENCH_SIZING_DICE_H_
#define DROVER_BENCH_SIZING_DICE_H_

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace drover::bench {

// Random numbers that are the same with every standard library, as those of its
// distributions are not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // Above 0 and below 1.
  double Uniform() {
    return (static_cast<double>(engine_() >> 11) + 0.5) / 0x1p53;
  }

  bool Chance(double probability) { return Uniform() < probability; }
  double Exponential() { return -std::log(Uniform()); }

  // Each ratio is as likely as any other.
  double Between(double least, double most) {
    return least * std::pow(most / least, Uniform());
  }

  double Normal() {
    const double radius = std::sqrt(2 * Exponential());
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_SIZING_DICE_H_
