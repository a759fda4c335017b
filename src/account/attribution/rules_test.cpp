#include <gmock/gmock.h>

#include "account/attribution/test_scene.h"

namespace gputally::attribution {
namespace {

using records::Basis;
using Hours = std::map<std::string, double>;

constexpr std::string_view kA = "namespace=t pod=a";
constexpr std::string_view kB = "namespace=t pod=b";

struct Case {
  std::string_view name;
  Scene scene;
  Hours want;
  Basis basis = Basis::memory;
  int minutes = 60;
};

void check(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    Hours got;
    for (const records::Period& period : c.scene.usage({minute(0), minute(c.minutes)})) {
      for (const records::Record& record : period.records) {
        const records::GpuTime time = record.amounts[c.basis].time;
        if (time > 0) got[party_of(*record.line)] += records::gpu_hours(time);
      }
    }
    std::vector<testing::Matcher<std::pair<const std::string, double>>> want;
    for (const auto& [party, hours] : c.want) {
      want.push_back(testing::Pair(party, testing::DoubleNear(hours, 1e-6)));
    }
    EXPECT_THAT(got, testing::ElementsAreArray(want)) << c.name;
  }
}

TEST(Holders, AreReadFromTheExportersLabels) {
  const std::string exporter = "namespace=ops pod=metrics-x1 job=gpu";
  check({
      {"a holder pays for the card", Scene().card(0, "GPU_UTIL", kA, 0), {{"a", 1}}},
      {"an idle card is free", Scene().card(0, "FB_USED", "", 1023), {{"free", 1}}},
      {"memory in use is unattributed",
       Scene().card(0, "FB_USED", "", 1024),
       {{"unattributed", 1}}},
      {"so is 5% busy", Scene().card(0, "GPU_UTIL", "", 5), {{"unattributed", 1}}},
      {"a wild value is not busy", Scene().card(0, "GPU_UTIL", "", 4e6), {{"free", 1}}},
      {"the exporter is never charged",
       Scene().card(0, "GPU_UTIL", "namespace=ops pod=nvidia-dcgm-exporter-x", 0),
       {{"free", 1}}},
      {"nor is one of another name",
       Scene()
           .card(0, "GPU_UTIL", exporter + " exported_namespace=t exported_pod=a", 0)
           .card(1, "GPU_UTIL", exporter, 0),
       {{"a", 1}, {"free", 1}}},
      {"the 1.x names",
       Scene().add("dcgm_gpu_utilization", "uuid=GPU-0 pod_name=a pod_namespace=t", 9),
       {{"a", 1}}},
      {"a series ends at the first scrape that lacks it",
       Scene()
           .card(0, "GPU_UTIL", kA, 0, {0, 18})
           .card(0, "GPU_UTIL", "", 0, {20, 28})
           .card(0, "GPU_UTIL", kB, 0, {30, 60}),
       {{"a", 1. / 3}, {"free", 1. / 6}, {"b", .5}}},
      {"a failed pod holds nothing",
       Scene()
           .card(0, "GPU_UTIL", kA, 0)
           .node(1)
           .request("a", 1)
           .add("kube_pod_status_phase", "namespace=t pod=a phase=Failed", 1, {30, 60}),
       {{"a", .5}, {"free", .5}}},
      {"its successor of the same name does, from its first sample",
       Scene()
           .card(0, "GPU_UTIL", kA, 0)
           .add("kube_pod_status_phase", "namespace=t pod=a uid=1 phase=Failed", 1, {0, 30})
           .add("kube_pod_status_phase", "namespace=t pod=a uid=2 phase=Failed", 0, {31, 61}),
       {{"a", 29. / 60}, {"free", 31. / 60}}},
  });
}

Scene measured(double a, double b, double used) {
  return Scene()
      .card(0, "FB_USED", "", used)
      .card(0, "FB_USED", "namespace=t pod=a vgpu=0", a)
      .card(0, "FB_USED", "namespace=t pod=a vgpu=1", a)
      .card(0, "FB_USED", "namespace=t pod=b vgpu=2", b)
      .card(0, "FB_FREE", "namespace=t pod=b vgpu=2", 9900 - used)
      .card(0, "FB_RESERVED", "namespace=t pod=b vgpu=2", 100)
      .node(4);
}

TEST(SharedCards, AreSplitByTheBestEvidence) {
  check({
      {"by memory",
       measured(1000, 6000, 7500),
       {{"a", .1}, {"b", .6}, {"driver", .01}, {"unattributed", .05}, {"free", .24}}},
      {"pods that exceed used memory are scaled to it",
       measured(2000, 6000, 4000),
       {{"a", .1}, {"b", .3}, {"driver", .01}, {"free", .59}}},
      {"by slots",
       measured(1000, 6000, 7500),
       {{"a", .5}, {"b", .25}, {"free", .25}},
       Basis::slots},
      {"by the larger, scaled to the card",
       measured(1000, 6000, 7500),
       {{"a", .5 / 1.1}, {"b", .6 / 1.1}},
       Basis::max},
      {"zeros for all are no measurement",
       measured(0, 0, 7500),
       {{"~a", .5}, {"~b", .25}, {"free", .25}}},
      {"requests come before the one sharer that is named",
       Scene().card(0, "GPU_UTIL", kA, 50).node(4).request("a", 2).request("b", 1),
       {{"~a", .5}, {"~b", .25}, {"free", .25}}},
      {"a sharer that only the exporter knows holds one replica",
       Scene().card(0, "GPU_UTIL", kA, 50).node(4),
       {{"~a", .25}, {"free", .75}}},
      {"two pods named on a card halve it",
       Scene().card(0, "GPU_UTIL", kA, 50).card(0, "GPU_UTIL", kB, 50),
       {{"~a", .5}, {"~b", .5}}},
      {"a node may share only some cards",
       Scene()
           .card(0, "GPU_UTIL", kA, 50)
           .card(1, "GPU_UTIL", "", 50)
           .node(1)
           .add("kube_node_status_capacity", "node=n resource=nvidia_com_gpu_shared", 4)
           .request("a", 1)
           .request("b", 1, {}, "nvidia_com_gpu_shared"),
       {{"a", 1}, {"~b", .25}, {"free", .75}}},
  });
}

TEST(Requests, PlaceWhatTheExporterDoesNot) {
  const Scene hami = Scene().card(0, "FB_USED", "", 2000).card(0, "FB_FREE", "", 6000).node(10);
  check({
      {"the part of a request that no card shows",
       Scene().card(0, "GPU_UTIL", kA, 0).node(4, "label_nvidia_com_gpu_count=4").request("a", 2),
       {{"a", 1}, {"~a", 1}, {"free", 2}}},
      {"requests over the pool are scaled down",
       Scene().card(0, "GPU_UTIL", "", 0).node(1).request("a", 1).request("b", 3),
       {{"~a", .25}, {"~b", .75}}},
      {"an init container adds only what exceeds the others",
       Scene().node(4).request("a", 1).add(
           "kube_pod_init_container_resource_requests",
           "namespace=t pod=a container=i node=n resource=nvidia_com_gpu", 2),
       {{"~a", 2}, {"free", 2}}},
      {"capacity over replicas gives the cards",
       Scene().node(8, "label_nvidia_com_gpu_replicas=4").request("a", 1),
       {{"~a", .25}, {"free", 1.75}}},
      {"HAMi memory in MiB",
       Scene(hami).request("a", 1).request("a", 2000, {}, "nvidia_com_gpumem"),
       {{"~a", .25}, {"free", .75}}},
      {"HAMi gives all memory by default",
       Scene(hami).request("a", 1).request("a", 30, {}, "nvidia_com_gpucores"),
       {{"~a", 1}}},
      {"KAI's sharers pay, and its reservation pod does not",
       Scene()
           .card(0, "GPU_UTIL", "namespace=kai-resource-reservation pod=gpu-reservation-1", 40)
           .node(1)
           .add("kube_pod_container_resource_requests",
                "namespace=kai-resource-reservation pod=gpu-reservation-1 node=n "
                "resource=nvidia_com_gpu",
                1)
           .add("kube_pod_info", "namespace=t pod=a node=n", 1)
           .add("kube_pod_annotations", "namespace=t pod=a annotation_gpu_fraction=0.3", 1),
       {{"~a", .3}, {"free", .7}}},
  });
}

TEST(Mig, InstancesArePartsOfOneCard) {
  const Scene mixed =
      Scene()
          .card(0, "FB_USED", "GPU_I_PROFILE=3g.40gb GPU_I_ID=1 namespace=t pod=a", 9)
          .card(0, "FB_USED", "GPU_I_PROFILE=1g.10gb GPU_I_ID=7 namespace=t pod=b", 9)
          .card(0, "FB_USED", "GPU_I_PROFILE=2g.20gb GPU_I_ID=3", 9)
          .card(0, "BOARD_POWER_WATTS", "", 90);
  check({
      {"by memory slots", mixed, {{"a", .5}, {"b", .125}, {"free", .375}}},
      {"by compute slices", mixed, {{"a", 3. / 7}, {"b", 1. / 7}, {"free", 3. / 7}}, Basis::slots},
      {"by the larger", mixed, {{"a", .5}, {"b", 1. / 7}, {"free", 5. / 14}}, Basis::max},
      {"requests stand in for missing pod labels",
       Scene(mixed)
           .add("kube_node_status_capacity", "node=n resource=nvidia_com_mig_2g_20gb", 1)
           .request("c", 1, {}, "nvidia_com_mig_2g_20gb"),
       {{"a", .5}, {"b", .125}, {"~c", .25}, {"free", .125}}},
      {"under the single strategy fourteen GPUs are two cards",
       Scene()
           .node(14,
                 "label_nvidia_com_gpu_count=14 "
                 "label_nvidia_com_gpu_product=NVIDIA-H100-80GB-HBM3-MIG-1g.10gb")
           .request("a", 3),
       {{"~a", .375}, {"free", 1.625}}},
      {"instances are time-sliced too",
       Scene().card(0, "FB_USED", "GPU_I_PROFILE=3g.40gb GPU_I_ID=1", 9).node(4).request("a", 1),
       {{"~a", .125}, {"free", .875}}},
      {"a label counts the instances that nothing reports",
       Scene()
           .node(0, "label_nvidia_com_gpu_count=1 label_nvidia_com_mig_3g_40gb_count=2")
           .add("kube_node_status_capacity", "node=n resource=nvidia_com_mig_3g_40gb", 8)
           .request("a", 1, {}, "nvidia_com_mig_3g_40gb"),
       {{"~a", .125}, {"free", .875}}},
      {"1g.10gb is a quarter of a 40 GB card",
       Scene().add("DCGM_FI_DEV_FB_USED",
                   "UUID=x modelName=A100-SXM4-40GB GPU_I_PROFILE=1g.10gb namespace=t pod=a", 9),
       {{"a", .25}, {"free", .75}}},
  });
}

TEST(Time, AGapIsNeverIdle) {
  const Scene gap =
      Scene().card(0, "GPU_UTIL", kA, 9, {0, 18}).card(0, "GPU_UTIL", kA, 9, {40, 60});
  const Scene long_gap =
      Scene().card(0, "GPU_UTIL", kA, 9, {0, 58}).card(0, "GPU_UTIL", kA, 9, {360, 420});
  const auto at_slot = [](Scene scene, std::string_view uuid, Scrapes when) {
    return scene.add("DCGM_FI_DEV_GPU_UTIL", fmt::format("UUID={} gpu=0 Hostname=n", uuid), 0,
                     when);
  };
  check({
      {"a gap is unknown", gap, {{"a", 2. / 3}, {"unknown", 1. / 3}}},
      {"requests fill it", Scene(gap).node(1).request("a", 1), {{"a", 2. / 3}, {"~a", 1. / 3}}},
      {"a node that is no longer listed is gone",
       Scene(gap).node(1, "", {0, 18}).node(1, "", {40, 60}).add("kube_node_info", "node=m", 1),
       {{"a", 2. / 3}}},
      {"slow scrapes are no gaps",
       Scene().card(0, "GPU_UTIL", kA, 9, {0, 60, 10 * kMinute}),
       {{"a", 1}}},
      {"a lone sample stands for a minute",
       Scene().card(0, "GPU_UTIL", kA, 9, {0, 0}),
       {{"a", 1. / 60}}},
      {"past two hours the card is gone", long_gap, {{"a", 2}}, Basis::memory, 420},
      {"unless its node is listed",
       Scene(long_gap).node(1, "", {0, 420}),
       {{"a", 2}, {"free", 5}},
       Basis::memory,
       420},
      {"a replaced card counts once",
       at_slot(at_slot(Scene(), "old", {0, 20}), "new", {21, 61}).node(1),
       {{"free", 1}}},
      {"cards side by side both count", at_slot(at_slot(Scene(), "x", {}), "y", {}), {{"free", 2}}},
  });
}

TEST(Nodes, NoCardCountsTwice) {
  const auto on_host = [](std::string_view host) {
    return Scene()
        .add("DCGM_FI_DEV_GPU_UTIL", fmt::format("UUID=x gpu=0 Hostname={}", host), 0)
        .node(2, "label_nvidia_com_gpu_count=2");
  };
  check({
      {"a host that matches no node leaves the cards seen", on_host("pod-1"), {{"free", 1}}},
      {"the exporter's pod gives its node",
       on_host("pod-1").add("kube_pod_info", "namespace=ops pod=pod-1 node=n", 1),
       {{"free", 2}}},
      {"a domain makes no other node", on_host("n.example.com"), {{"free", 2}}},
  });
}

TEST(Nodes, ChangesOfHardwareAddNoHours) {
  const auto at = [](Scene scene, std::string_view uuid, int index, Scrapes when) {
    return scene.add("DCGM_FI_DEV_GPU_UTIL", fmt::format("UUID={} gpu={} Hostname=n", uuid, index),
                     0, when);
  };
  const Scene before_failure = at(at(Scene().node(2), "x", 0, {0, 28}), "y", 1, {0, 28});
  check({
      {"cards are renumbered after one fails",
       at(at(before_failure, "y", 0, {30, 60}), "z", 1, {30, 60}),
       {{"free", 2}}},
      {"one scrape has both the old card and the new",
       at(at(Scene().node(1), "x", 0, {0, 30}), "y", 0, {30, 60}),
       {{"free", 1}}},
      {"an idle card without a host name does not make its neighbour shared",
       Scene()
           .add("DCGM_FI_DEV_GPU_UTIL", "UUID=x namespace=t pod=a", 50)
           .add("DCGM_FI_DEV_GPU_UTIL", "UUID=y", 0)
           .node(2)
           .request("a", 1),
       {{"a", 1}, {"free", 1}}},
      {"a pod recreated on another node pays only there",
       Scene()
           .card(0, "GPU_UTIL", kA, 0)
           .node(1)
           .add("kube_node_status_capacity", "node=m resource=nvidia_com_gpu", 1)
           .add("kube_pod_container_resource_requests",
                "namespace=t pod=a node=m resource=nvidia_com_gpu", 1),
       {{"~a", 1}, {"free", 1}}},
  });
}

// A card of 10,000 bytes, as the agent reports it.
struct AgentScene : Scene {
  AgentScene(int replicas, double used, Scrapes scrapes = {}) : when(scrapes) {
    report("memory_used_bytes", "", used).report("memory_reserved_bytes", "", 100);
    report("memory_free_bytes", "", 9900 - used).report("replicas", "", replicas);
    report("assignments_known", "", replicas > 0 ? 1 : 0).report("processes_known", "", 1);
  }

  AgentScene& report(std::string_view metric, std::string_view labels, double value) {
    add(fmt::format("gputally_gpu_{}", metric),
        fmt::format("gpu_uuid=GPU-0 gpu=0 hostname=n namespace=ops pod=agent {}", labels), value,
        when);
    return *this;
  }
  AgentScene& assigned(std::string_view pod, int replicas = 1) {
    return report("pod_replicas", fmt::format("holder_namespace=t holder_pod={}", pod), replicas);
  }
  AgentScene& uses(std::string_view pod, double bytes, bool listed = true) {
    if (listed) add("kube_pod_info", fmt::format("namespace=t pod={0} uid=u-{0} node=n", pod), 1);
    return report("pod_memory_bytes", fmt::format("holder_pod_uid=u-{}", pod), bytes);
  }

  Scrapes when;
};

TEST(Agent, IsTheFirstRankOfEvidence) {
  const Scene shared =
      AgentScene(4, 5000).assigned("a", 2).assigned("b").uses("a", 1000).uses("b", 2000).uses("x",
                                                                                              1500);
  check({
      {"sharers, a trespasser, the driver and a host process",
       shared,
       {{"a", .1}, {"b", .2}, {"!x", .15}, {"driver", .01}, {"unattributed", .05}, {"free", .49}}},
      {"by slots a trespasser takes from what is left",
       shared,
       {{"a", .5}, {"b", .25}, {"!x", .15}, {"free", .1}},
       Basis::slots},
      {"a sole holder pays for the card",
       AgentScene(1, 500).assigned("a").uses("a", 500),
       {{"a", 1}}},
      {"but not for a trespasser's part",
       AgentScene(1, 3000).assigned("a").uses("a", 500).uses("x", 2500),
       {{"a", .75}, {"!x", .25}}},
      {"a trespasser that nothing names goes by its UID",
       AgentScene(1, 2000).uses("x", 2000, false),
       {{"!u-x", .2}, {"driver", .01}, {"free", .79}}},
      {"a process that may be the holder's is no trespass",
       AgentScene(4, 2000).assigned("a").uses("a", 2000, false),
       {{"~a", .25}, {"driver", .01}, {"free", .74}}},
      {"without the kubelet, a request makes a process's pod a holder",
       AgentScene(0, 3000).uses("a", 1000).uses("x", 2000).node(4).request("a", 1),
       {{"a", .1}, {"driver", .01}, {"unattributed", .2}, {"free", .69}}},
      {"KAI's sharers are no trespassers",
       AgentScene(1, 1000).uses("a", 1000).add(
           "kube_pod_annotations", "namespace=t pod=a uid=u-a annotation_gpu_fraction=0.5", 1),
       {{"a", .1}, {"driver", .01}, {"free", .89}}},
      {"the exporter takes over when the agent stops, though their scrapes interleave",
       AgentScene(1, 0, {0, 28}).assigned("a").card(0, "FB_USED", kB, 0, {-1, 61}),
       {{"a", .5}, {"b", .5}}},
  });
}

TEST(Pods, RollUpToTheirTopmostOwner) {
  const Scene scene =
      Scene()
          .card(0, "GPU_UTIL", kA, 0)
          .card(1, "GPU_UTIL", "namespace=t pod=b app=copied", 0)
          .add("kube_pod_info", "namespace=t pod=a node=n created_by_kind=Job created_by_name=j-1",
               1)
          .add("kube_job_owner", "namespace=t job_name=j-1 owner_kind=CronJob owner_name=j", 1)
          .add("kube_pod_labels", "namespace=t pod=a label_app=old", 1, {0, 28})
          .add("kube_pod_labels", "namespace=t pod=a label_app=new", 1, {30, 60});
  const std::vector<records::Period> periods = scene.usage({minute(0), minute(60)});
  std::vector<std::string> got;
  for (const records::Record& record : periods.at(0).records) {
    const records::Pod& pod = *record.line->pod;
    got.push_back(fmt::format("{}/{} {} {}", pod.workload_kind, pod.workload_name,
                              pod.labels.at("app"), record.interval.length() / kMinute));
  }
  EXPECT_THAT(got, testing::UnorderedElementsAre("CronJob/j old 30", "CronJob/j new 30",
                                                 "Pod/b copied 60"));
}

TEST(Activity, OfASharedCardCountsOnceAndIsNoSharers) {
  Scene scene;
  for (const std::string_view pod : {"namespace=t pod=a vgpu=0", "namespace=t pod=b vgpu=1"}) {
    scene.card(0, "GPU_UTIL", pod, 60).card(0, "POWER_USAGE", pod, 300);
  }
  const auto periods = scene.usage({minute(0), minute(60)}, records::Detail::energy);
  records::Amounts total;
  for (const records::Record& record : periods.at(0).records) {
    EXPECT_FALSE(record.line->exclusive);
    total.busy += record.amounts[Basis::memory].busy;
    total.millijoules += record.amounts[Basis::memory].millijoules;
  }
  EXPECT_NEAR(records::gpu_hours(total.busy), 0.6, 1e-9);
  EXPECT_EQ(total.millijoules, std::int64_t{300} * 3'600'000);
}

TEST(Waiting, UnscheduledRequestsAreKeptAndHoldNothing) {
  const Scene scene = Scene().node(1).add("kube_pod_container_resource_requests",
                                          "namespace=t pod=a resource=nvidia_com_gpu", 8, {10, 28});
  const records::Period period = scene.usage({minute(0), minute(60)}).at(0);
  ASSERT_EQ(period.waiting.size(), 1);
  EXPECT_EQ(period.waiting[0].amount, 8);
  EXPECT_EQ(period.waiting[0].interval, (Interval{minute(10), minute(30)}));
  EXPECT_EQ(party_of(*period.records.at(0).line), "free");
}

}  // namespace
}  // namespace gputally::attribution
