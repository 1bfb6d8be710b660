// The checksum of POSIX cksum, in pieces that can be joined.

#ifndef DROVER_EXAMPLES_CKSUM_CRC_H_
#define DROVER_EXAMPLES_CKSUM_CRC_H_

#include <cstdint>
#include <span>

namespace checksum {

// The CRC of some bytes, before cksum's final steps.
struct Crc {
  void Append(std::span<const char> bytes);

  // What cksum prints.
  uint32_t Finish() const;

  uint32_t remainder = 0;
  uint64_t length = 0;
};

// The CRC of the bytes of `first` followed by those of `second`.
Crc Concatenate(Crc first, Crc second);

}  // namespace checksum

#endif  // DROVER_EXAMPLES_CKSUM_CRC_H_
