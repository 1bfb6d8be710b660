// The layouts of the named machines were recorded by the util-linux project,
// for its tests of lscpu. Its masks of the nodes' CPUs are given here as lists.

#include "drover/runtime/internal/os/topology.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "tests/support/testing.h"

#ifdef __linux__
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "drover/runtime/internal/os/linux/sysfs_topology.h"

namespace drover::testing {
namespace {

using internal::CpuPlace;

// A folder that looks like the root of a machine's file system.
class Sysfs {
 public:
  // `nodes` has the CPUs of each NUMA node, by its number.
  Sysfs(const std::string& cpus, const std::map<int, std::string>& nodes) {
    Write("cpu/online", cpus);
    std::vector<int> numbers;
    for (const auto& [number, list] : nodes) {
      Write(absl::StrCat("node/node", number, "/cpulist"), list);
      numbers.push_back(number);
    }
    if (!nodes.empty()) Write("node/online", absl::StrJoin(numbers, ","));
  }
  ~Sysfs() { std::filesystem::remove_all(root_); }

  // Adds one cache for each of the `lists` of CPUs, which spaces separate.
  void AddCaches(int index, absl::string_view lists) const {
    for (const absl::string_view list : absl::StrSplit(lists, ' ')) {
      for (const absl::string_view range : absl::StrSplit(list, ',')) {
        const std::vector<std::string> ends = absl::StrSplit(range, '-');
        for (int cpu = std::stoi(ends.front()); cpu <= std::stoi(ends.back());
             ++cpu) {
          AddCache(cpu, index, list);
        }
      }
    }
  }

  void AddCache(int cpu, int index, absl::string_view cpus) const {
    Write(
        absl::StrCat("cpu/cpu", cpu, "/cache/index", index, "/shared_cpu_list"),
        cpus);
  }

  std::vector<CpuPlace> Read() const { return internal::ReadCpuPlaces(root_); }

 private:
  void Write(const std::string& name, absl::string_view text) const {
    const std::filesystem::path path = root_ + "/sys/devices/system/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  }

  // Outside Bazel, the shards of a test share one temporary folder.
  const std::string root_ =
      absl::StrCat(::testing::TempDir(), "/topology-", getpid());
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

// Two EPYC 7451s: each node has two caches of three cores.
TEST(Topology, SearchesACacheThenItsNodeThenTheRest) {
  const Sysfs sysfs("0-95", {{0, "0-5,48-53"},
                             {1, "6-11,54-59"},
                             {2, "12-17,60-65"},
                             {3, "18-23,66-71"},
                             {4, "24-29,72-77"},
                             {5, "30-35,78-83"},
                             {6, "36-41,84-89"},
                             {7, "42-47,90-95"}});
  sysfs.AddCaches(3,
                  "0-2,48-50 3-5,51-53 6-8,54-56 9-11,57-59 12-14,60-62 "
                  "15-17,63-65 18-20,66-68 21-23,69-71 24-26,72-74 27-29,75-77 "
                  "30-32,78-80 33-35,81-83 36-38,84-86 39-41,87-89 42-44,90-92 "
                  "45-47,93-95");
  sysfs.AddCaches(2, "7,55 8,56");
  const std::vector<CpuPlace> places = sysfs.Read();
  EXPECT_THAT(CountSearched(places, 7, 56), ElementsAre(6));
  EXPECT_THAT(CountSearched(places, 7, 9), ElementsAre(6, 12));
  EXPECT_THAT(CountSearched(places, 7, 12), ElementsAre(6, 12, 96));
}

// Four Xeon X7550s. Node 0 has two of the sockets, and there is no node 1.
TEST(Topology, FollowsInterleavedCpusAndAGapInTheNodes) {
  const std::string socket0 = "0,4,8,12,16,20,24,28,32,36,40,44,48,52,56,60";
  const std::string socket1 = "1,5,9,13,17,21,25,29,33,37,41,45,49,53,57,61";
  const std::string socket2 = "2,6,10,14,18,22,26,30,34,38,42,46,50,54,58,62";
  const std::string socket3 = "3,7,11,15,19,23,27,31,35,39,43,47,51,55,59,63";
  const Sysfs sysfs("0-63",
                    {{0,
                      "0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,32,34,36,38,"
                      "40,42,44,46,48,50,52,54,56,58,60,62"},
                     {2, socket1},
                     {3, socket3}});
  for (const std::string& socket : {socket0, socket1, socket2, socket3})
    sysfs.AddCaches(3, socket);
  const std::vector<CpuPlace> places = sysfs.Read();
  EXPECT_THAT(CountSearched(places, 4, 60), ElementsAre(16));
  EXPECT_THAT(CountSearched(places, 4, 6), ElementsAre(16, 32));
  EXPECT_THAT(CountSearched(places, 5, 7), ElementsAre(16, 16, 64));
}

// A Milk-V Pioneer, which shows no caches.
TEST(Topology, StartsWithTheNodeIfNoCacheIsKnown) {
  const Sysfs sysfs("0-63", {{0, "0-7,16-23"},
                             {1, "8-15,24-31"},
                             {2, "32-39,48-55"},
                             {3, "40-47,56-63"}});
  EXPECT_THAT(CountSearched(sysfs.Read(), 3, 20), ElementsAre(16));
  EXPECT_THAT(CountSearched(sysfs.Read(), 3, 8), ElementsAre(16, 64));
}

// A POWER7, whose second node has only memory.
TEST(Topology, IgnoresANodeWithoutCpus) {
  EXPECT_THAT(Sysfs("0-63", {{0, "0-63"}, {1, ""}}).Read(), IsEmpty());
}

// A phone with four kinds of Arm core.
TEST(Topology, IsEmptyIfAllCpusShareTheLastLevel) {
  const Sysfs sysfs("0-7", {});
  sysfs.AddCaches(2, "0 1-2 3 4 5 6 7");
  sysfs.AddCaches(3, "0-7");
  EXPECT_THAT(sysfs.Read(), IsEmpty());
}

TEST(Topology, TakesTheSecondLevelIfThereIsNoThird) {
  const Sysfs sysfs("0-1,4-5", {});
  sysfs.AddCaches(2, "0-1 4-5");
  EXPECT_THAT(CountSearched(sysfs.Read(), 4, 0), ElementsAre(2, 6));
}

TEST(Topology, IsEmptyIfAllCpusAreAlikeOrTheFilesAreMalformed) {
  for (const char* const cache : {"0-3", "", "x", "0-99999999", "-1"}) {
    const Sysfs sysfs("0-3", {{0, "0-3"}});
    sysfs.AddCache(0, 3, cache);
    EXPECT_THAT(sysfs.Read(), IsEmpty()) << cache;
  }
  EXPECT_THAT(internal::ReadCpuPlaces("/nonesuch"), IsEmpty());
}

}  // namespace
}  // namespace drover::testing
#endif
