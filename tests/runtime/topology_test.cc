// The layouts here follow what Linux shows on those kinds of machine.

#include "drover/runtime/internal/os/topology.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/testing.h"

#ifdef __linux__
#include <filesystem>
#include <fstream>

#include "drover/runtime/internal/os/linux/sysfs_topology.h"

namespace drover::testing {
namespace {

using internal::CpuPlace;

class Sysfs {
 public:
  Sysfs(const std::string& cpus, const std::vector<std::string>& nodes) {
    Write("cpu/online", cpus);
    if (!nodes.empty())
      Write("node/online", absl::StrCat("0-", nodes.size() - 1));
    for (size_t i = 0; i < nodes.size(); ++i)
      Write(absl::StrCat("node/node", i, "/cpulist"), nodes[i]);
  }
  ~Sysfs() { std::filesystem::remove_all(root_); }

  void AddCache(int cpu, int index, const std::string& cpus) const {
    Write(
        absl::StrCat("cpu/cpu", cpu, "/cache/index", index, "/shared_cpu_list"),
        cpus);
  }

  std::vector<CpuPlace> Read() const { return internal::ReadCpuPlaces(root_); }

 private:
  void Write(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = root_ + "/sys/devices/system/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  }

  const std::string root_ = ::testing::TempDir() + "/topology";
};

// The CPUs that a thief on `cpu` looks at in each pass, until it comes to
// `busy`.
std::vector<int> CountSearched(const std::vector<CpuPlace>& places, size_t cpu,
                               size_t busy) {
  std::vector<int> counts;
  EXPECT_TRUE(
      internal::SearchNearestFirst(places.at(cpu), [&](auto is_in_range) {
        counts.push_back(0);
        for (const CpuPlace place : places)
          counts.back() += is_in_range(place) ? 1 : 0;
        return is_in_range(places.at(busy));
      }));
  return counts;
}

// Two EPYC 7451s: 8 nodes, each with two caches of three cores, and each core
// with a second thread 48 further on.
TEST(Topology, SearchesACacheThenItsNodeThenTheRest) {
  const auto cores = [](int first, int count) {
    return absl::StrCat(first, "-", first + count - 1, ",", first + 48, "-",
                        first + 47 + count);
  };
  std::vector<std::string> nodes;
  for (int core = 0; core < 48; core += 6) nodes.push_back(cores(core, 6));
  const Sysfs sysfs("0-95", nodes);
  for (int cpu = 0; cpu < 96; ++cpu) {
    sysfs.AddCache(cpu, 2, absl::StrCat(cpu % 48, ",", cpu % 48 + 48));
    sysfs.AddCache(cpu, 3, cores(cpu % 48 / 3 * 3, 3));
  }
  const std::vector<CpuPlace> places = sysfs.Read();
  EXPECT_THAT(CountSearched(places, 7, 56), ElementsAre(6));
  EXPECT_THAT(CountSearched(places, 7, 9), ElementsAre(6, 12));
  EXPECT_THAT(CountSearched(places, 7, 12), ElementsAre(6, 12, 96));
}

TEST(Topology, TakesTheSecondLevelIfThereIsNoThird) {
  const Sysfs sysfs("0-1,4-5", {});
  for (const int cpu : {0, 1, 4, 5})
    sysfs.AddCache(cpu, 2, cpu < 4 ? "0-1" : "4-5");
  EXPECT_THAT(CountSearched(sysfs.Read(), 4, 0), ElementsAre(2, 6));
}

TEST(Topology, IsEmptyIfAllCpusAreAlikeOrTheFilesAreMalformed) {
  for (const char* const cache : {"0-3", "", "x", "0-99999999", "-1"}) {
    const Sysfs sysfs("0-3", {"0-3", ""});
    sysfs.AddCache(0, 3, cache);
    EXPECT_THAT(sysfs.Read(), IsEmpty()) << cache;
  }
  EXPECT_THAT(internal::ReadCpuPlaces("/nonesuch"), IsEmpty());
}

}  // namespace
}  // namespace drover::testing
#endif
