#include "examples/cksum/crc.h"

#include <cstdint>
#include <span>

#include <boost/crc.hpp>

namespace checksum {
namespace {

constexpr uint32_t kPolynomial = 0x04C11DB7;
using Engine = boost::crc_optimal<32, kPolynomial>;

// The product of two polynomials, modulo the CRC's.
uint32_t Multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (int bit = 31; bit >= 0; --bit) {
    product = product << 1 ^ (product >> 31) * kPolynomial ^ (b >> bit & 1) * a;
  }
  return product;
}

}  // namespace

void Crc::Append(std::span<const char> bytes) {
  Engine engine(remainder);
  engine.process_bytes(bytes.data(), bytes.size());
  remainder = engine.checksum();
  length += bytes.size();
}

uint32_t Crc::Finish() const {
  Engine engine(remainder);
  for (uint64_t rest = length; rest != 0; rest >>= 8) {
    engine.process_byte(static_cast<unsigned char>(rest));
  }
  return ~engine.checksum();
}

// Each further byte multiplies what came before by x^8.
Crc Concatenate(Crc first, Crc second) {
  uint32_t shifted = first.remainder;
  uint32_t power = 1 << 8;
  for (uint64_t rest = second.length; rest != 0 && shifted != 0; rest >>= 1) {
    if (rest % 2 == 1) shifted = Multiply(shifted, power);
    power = Multiply(power, power);
  }
  return {shifted ^ second.remainder, first.length + second.length};
}

}  // namespace checksum
