#include <random>

#include "account/attribution/test_scene.h"

namespace gputally::attribution {
namespace {

using records::Basis;

constexpr int kSeeds = 60;
constexpr int kMinutes = 720;
constexpr Interval kWindow{minute(0), minute(kMinutes)};

// A node with every kind of card, whose sources stop and start at random and often disagree.
class RandomScene {
 public:
  explicit RandomScene(unsigned seed) : random_(seed) {
    const int cards = between(1, 3);
    for (int card = 0; card < cards; ++card) {
      for (const Scrapes& when : stretches()) {
        add_card(card, when);
      }
    }
    const int replicas = between(0, 1) == 0 ? 1 : between(2, 7);
    const std::string count = fmt::format("label_nvidia_com_gpu_count={}", cards + between(0, 1));
    for (const Scrapes& when : stretches()) {
      scene.node(cards * replicas, between(0, 1) == 0 ? count : "", when);
    }
    for (int pod = 0; pod < 4; ++pod) {
      for (const Scrapes& when : stretches()) {
        add_pod(fmt::format("p{}", pod), when);
      }
    }
  }

  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }

  Scene scene;

 private:
  // With no pause between them, a short one, or one of hours.
  std::vector<Scrapes> stretches() {
    constexpr int kPauses[] = {4, 4, 12, 60, 124, 280};
    const Duration late = between(0, 50) * kSecond;
    std::vector<Scrapes> all;
    for (int first = 4 * between(0, 20); first < kMinutes;) {
      all.push_back({first, first + 4 * between(2, 40), 4 * kMinute, late});
      first = all.back().last + kPauses[between(0, 5)];
    }
    return all;
  }

  std::string some_pod() { return fmt::format("namespace=t pod=p{}", between(0, 5)); }

  void add_card(int card, Scrapes when) {
    const int kind = between(0, 4);
    if (kind != 0 && between(0, 2) == 0) add_agent(card, when);
    if (kind == 0) {
      for (const char* instance : {"3g.40gb GPU_I_ID=1", "2g.20gb GPU_I_ID=2", "1g.10gb GPU_I_ID=3",
                                   "1g.10gb GPU_I_ID=4"}) {
        const std::string holder = between(0, 2) == 0 ? "" : some_pod();
        scene.card(card, "FB_USED", fmt::format("GPU_I_PROFILE={} {}", instance, holder),
                   between(0, 3000), when);
      }
    } else if (kind <= 2) {
      if (kind == 2) scene.card(card, "FB_USED", "", between(0, 70000), when);
      for (int replica = between(0, 4); replica >= 0; --replica) {
        const std::string holder = fmt::format("{} vgpu={}", some_pod(), replica);
        scene.card(card, "FB_USED", holder, between(0, 30000), when);
        scene.card(card, "FB_RESERVED", holder, 640, when);
      }
    } else {
      scene.card(card, "GPU_UTIL", kind == 3 ? some_pod() : "", between(0, 110), when);
    }
  }

  void add_agent(int card, Scrapes when) {
    when.late += 7 * kSecond;
    const auto report = [&](std::string_view metric, const std::string& labels, double value) {
      scene.add(fmt::format("gputally_gpu_{}", metric),
                fmt::format("gpu_uuid=GPU-{0} gpu={0} gpu_model=H100 hostname=n {1}", card, labels),
                value, when);
    };
    report("assignments_known", "", between(0, 3) > 0 ? 1 : 0);
    report("processes_known", "", between(0, 3) > 0 ? 1 : 0);
    report("replicas", "", between(1, 3));
    report("memory_used_bytes", "", between(0, 80) * 1e9);
    for (int pod = 0; pod < 4; ++pod) {
      const std::string holder = fmt::format("holder_namespace=t holder_pod=p{}", pod);
      if (between(0, 2) == 0) report("pod_replicas", holder, between(1, 2));
      if (between(0, 1) == 0) report("pod_memory_bytes", holder, between(0, 40) * 1e9);
    }
  }

  void add_pod(const std::string& pod, Scrapes when) {
    const int kind = between(0, 5);
    scene.request(pod, between(1, 3), when,
                  kind == 0 ? "nvidia_com_mig_1g_10gb" : "nvidia_com_gpu");
    if (kind == 1) scene.request(pod, between(1, 99), when, "nvidia_com_gpumem_percentage");
    scene.add("kube_pod_status_phase", fmt::format("namespace=t pod={} phase=Succeeded", pod),
              kind == 2 ? 1 : 0, when);
  }

  std::mt19937 random_;
};

using Totals = std::map<std::string, std::array<records::TotalGpuTime, 3>>;

void add_up(const std::vector<records::Period>& periods, Totals& totals) {
  for (const records::Period& period : periods) {
    for (const records::Record& record : period.records) {
      const records::Line& line = *record.line;
      auto& total = totals[fmt::format("{} {} {}#{}", party_of(line), name_of(line.rule),
                                       line.card->uuid, line.card->ordinal)];
      for (const Basis basis : records::kBases) {
        total.at(static_cast<std::size_t>(basis)) += record.amounts[basis].time;
      }
    }
  }
}

Totals totals_of(const Scene& scene) {
  Totals totals;
  add_up(scene.usage(kWindow), totals);
  return totals;
}

TEST(Properties, SharesSumToOneCard) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const std::vector<records::Period> periods = RandomScene(seed).scene.usage(kWindow);
    ASSERT_FALSE(periods.empty());
    for (const records::Period& period : periods) {
      std::map<records::Card, std::vector<const records::Record*>> by_card;
      for (const records::Record& record : period.records) {
        by_card[*record.line->card].push_back(&record);
      }
      for (const auto& [card, own] : by_card) {
        for (const Basis basis : records::kBases) {
          std::vector<Interval> existed;
          records::GpuTime time = 0;
          for (const records::Record* record : own) {
            ASSERT_GE(record->amounts[basis].time, 0) << "seed " << seed;
            existed.push_back(record->interval);
            time += record->amounts[basis].time;
          }
          ASSERT_EQ(time, records::kWholeCard * total_length(united(existed)).count())
              << "seed " << seed;
        }
      }
    }
  }
}

TEST(Properties, SampleOrderChangesNoHours) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const Scene scene = RandomScene(seed).scene;
    Scene shuffled = scene;
    for (auto& [name, samples] : shuffled.samples) {
      // The same seed gives both columns the same permutation.
      std::ranges::shuffle(samples.times, std::mt19937(seed));
      std::ranges::shuffle(samples.values, std::mt19937(seed));
    }
    ASSERT_TRUE(totals_of(shuffled) == totals_of(scene)) << "seed " << seed;
  }
}

TEST(Properties, DuplicateScrapesChangeNoHours) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const Scene scene = RandomScene(seed).scene;
    Scene doubled = scene;
    for (const auto& [name, samples] : scene.samples) {
      prometheus::Samples& repeated = doubled.samples[name];
      repeated.times.insert(repeated.times.end(), samples.times.begin(), samples.times.end());
      repeated.values.insert(repeated.values.end(), samples.values.begin(), samples.values.end());
      prometheus::SeriesName replica = name;
      replica.labels.emplace_back("prometheus_replica", "b");
      std::ranges::sort(replica.labels);
      doubled.samples[replica] = samples;
    }
    ASSERT_TRUE(totals_of(doubled) == totals_of(scene)) << "seed " << seed;
  }
}

TEST(Properties, SplittingTheWindowChangesNoHours) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    RandomScene random(seed);
    Totals in_pieces;
    for (Instant start = kWindow.start; start < kWindow.end;) {
      const Instant end = std::min(kWindow.end, start + random.between(1, 9000) * kSecond);
      add_up(random.scene.usage({std::exchange(start, end), end}), in_pieces);
    }
    ASSERT_TRUE(in_pieces == totals_of(random.scene)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gputally::attribution
