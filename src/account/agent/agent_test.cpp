#include <gmock/gmock.h>

#include <random>

#include "account/agent/assignments.h"
#include "account/agent/metrics.h"
#include "io/nvml/smi_xml.h"

namespace gputally::agent {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kUid = "6a4ce4a0-ba47-11ea-b2a7-0cc47ac5979e";
const std::string kSliceUid = "6a4ce4a0_ba47_11ea_b2a7_0cc47ac5979e";
const std::string kId(64, 'c');
const std::string kCard = "GPU-00000000-0000-0000-0000-000000000000";
const std::string kMigCard = "GPU-11111111-0000-0000-0000-000000000000";

TEST(Cgroups, NameThePodAndContainer) {
  const std::string slice = "kubepods-burstable-pod" + kSliceUid + ".slice";
  const std::string hash(32, 'a');
  const Owner pod{kUid, kId};
  const struct {
    std::string name, text;
    std::optional<Owner> want;
  } cases[] = {
      {"cgroupfs", "4:cpu,cpuacct:/kubepods/burstable/pod" + kUid + "/" + kId, pod},
      {"CRI-O", "0::/kubepods/pod" + kUid + "/crio-" + kId + "\r\n", pod},
      {"systemd", "0::/kubepods.slice/" + slice + "/crio-" + kId + ".scope/container", pod},
      {"colons", "1:pids:/system.slice/containerd.service/" + slice + ":cri-containerd:" + kId,
       pod},
      {"seen from a cgroup namespace", "0::/../../pod" + kUid + "/" + kId, pod},
      {"only one controller has it", "2:rdma:/\n1:memory:/kubepods/pod" + kUid + "/" + kId, pod},
      {"the node is a container",
       "0::/docker/" + std::string(64, 'd') + "/kubepods/pod" + kUid + "/" + kId, pod},
      {"a cgroup inside cannot shift the blame", "0::/pod" + kUid + "/" + kId + "/pod" + hash, pod},
      {"a static pod", "0::/kubepods/pod" + hash + "/" + kId, Owner{hash, kId}},
      {"plain Docker", "0::/system.slice/docker-" + kId + ".scope", Owner{"", kId}},
      {"the host", "0::/podruntime/runtime", Owner{}},
      {"an empty file is not the host", "", std::nullopt},
      {"nor is other text", "http://example", std::nullopt},
  };
  for (const auto& c : cases)
    EXPECT_EQ(owner_in_cgroups(c.text), c.want) << c.name;
}

TEST(Stat, AProgramsNameCannotMoveItsStart) {
  EXPECT_EQ(start_in_stat("7 (a) 1 (b) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4200 0"), 42);
  EXPECT_EQ(start_in_stat("7 (a) S"), std::nullopt);
}

Node whole_and_mig() {
  return {.cards = {{.index = 0, .minor = 5, .uuid = kCard, .units = {{}}},
                    {.index = 1,
                     .minor = 6,
                     .uuid = kMigCard,
                     .mig = true,
                     .units = {{.instance = 3, .mig_uuids = {"MIG-a", "MIG-b"}}}}}};
}

kubelet::Pod pod_with(const std::vector<std::string>& ids, const std::string& name_space = "ns") {
  kubelet::Pod pod{name_space, "p"};
  for (const std::string& id : ids)
    pod.devices.push_back({"nvidia.com/gpu", id});
  return pod;
}

TEST(Assignments, MatchEveryFormOfDevice) {
  const auto held = [](int replicas) {
    return Assignments{.known = true, .holders = {{{"ns", "p"}, replicas}}};
  };
  const auto claiming = [](const kubelet::ClaimedDevice& device) {
    return kubelet::Pod{.name_space = "ns", .name = "p", .claimed = {device, device}};
  };
  const Assignments nobody{.known = true};
  const Assignments unknown;
  const struct {
    std::string name;
    kubelet::Pod pod;
    Assignments card, instance;
  } cases[] = {
      {"a whole card", pod_with({kCard}), held(1), nobody},
      {"replicas count once", pod_with({kCard + "::0", kCard + "::1", kCard + "::0"}), held(2),
       nobody},
      {"compute instances", pod_with({"MIG-a", "MIG-b::2"}), nobody, held(2)},
      {"an old driver's instance", pod_with({"MIG-" + kMigCard + "/3/0"}), nobody, held(1)},
      {"GKE goes by minor", pod_with({"nvidia5/vgpu1", "nvidia6/gi3"}), held(1), held(1)},
      {"a card that was not read", pod_with({"GPU-lost"}), nobody, nobody},
      {"a partitioned card given whole", pod_with({kMigCard}), nobody, unknown},
      {"an unknown form could be any card", pod_with({"7"}), unknown, unknown},
      {"another vendor's device", {"ns", "p", {{"rdma/hca", "7"}}}, nobody, nobody},
      {"HAMi's devices say nothing", pod_with({kCard + "-3"}), unknown, nobody},
      {"KAI holds for others", pod_with({kCard}, "kai-resource-reservation"), unknown, nobody},
      {"a claim", claiming({"gpu.nvidia.com", "n", "gpu-1"}), held(1), nobody},
      {"an unpublished claim", claiming({"gpu.nvidia.com", "n", "gpu-2"}), unknown, unknown},
      {"only CDI names", claiming({.cdi_names = {"k8s.gpu.nvidia.com/claim=1"}}), unknown, unknown},
      {"another driver's claim", claiming({"compute-domain.nvidia.com", "n", "c"}), nobody, nobody},
  };
  for (const auto& c : cases) {
    Node node = whole_and_mig();
    assign(node, {.pods = {c.pod}}, {{{"n", "gpu-1"}, kCard}});
    EXPECT_EQ(node.assignments.at({0, {}}), c.card) << c.name;
    EXPECT_EQ(node.assignments.at({1, 3}), c.instance) << c.name;
  }
}

TEST(Assignments, AKubeletThatKnowsNothingYetAccusesNobody) {
  const std::vector<kubelet::Device> offered = pod_with({kCard}).devices;
  const struct {
    std::string name;
    kubelet::Resources resources;
    bool known;
  } cases[] = {
      {"ready", {{pod_with({})}, offered}, true},
      {"no pods", {{}, offered}, false},
      {"no GPUs", {{pod_with({})}, std::vector<kubelet::Device>{}}, false},
  };
  for (const auto& c : cases) {
    Node node = whole_and_mig();
    node.owners[1] = {kUid};
    assign(node, c.resources, {});
    EXPECT_EQ(node.assignments.at({0, {}}).known, c.known) << c.name;
  }
}

TEST(Metrics, PartOfAPodsMemoryIsNotItsMemory) {
  Node node = whole_and_mig();
  node.cards[0].units[0] = {.processes = {{1, 100}, {2, std::nullopt}, {3, 5}},
                            .all_processes = true};
  node.owners = {{1, {"partial"}}, {2, {"partial"}}, {3, {"whole"}}};
  const std::string page = to_metrics(node, "a\"b\\\n");
  EXPECT_THAT(page, Not(HasSubstr("partial")));
  EXPECT_THAT(page, HasSubstr(R"(hostname="a\"b\\\n",holder_pod_uid="whole"} 5)"));
  EXPECT_FALSE(node.processes_known(node.cards[0].units[0]));
}

TEST(Parsers, SurviveDamagedInput) {
  const std::string samples[] = {
      "0::/kubepods.slice/kubepods-pod" + kSliceUid + ".slice/crio-" + kId + ".scope",
      "\x0a\x12\x0a\x01p\x12\x01n\x1a\x0a\x12\x08\x0a\x01r\x12\x03GPU",
      "<nvidia_smi_log><gpu><uuid>GPU-1</uuid><processes><process_info><pid>1</pid>"
      "<used_memory>9 MiB</used_memory></process_info></processes></gpu></nvidia_smi_log>"};
  ASSERT_EQ(kubelet::decode_pods(samples[1])->at(0).devices.at(0).id, "GPU");
  ASSERT_EQ(nvml::parse_smi_xml(samples[2], "f")->cards.at(0).units.at(0).processes.size(), 1U);
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text = samples[round % 3];
    text[random() % text.size()] = static_cast<char>(random());
    if (round % 2 == 0) text.resize(random() % text.size());
    EXPECT_LE(owner_in_cgroups(text).value_or(Owner{}).pod_uid.size(), kUid.size());
    EXPECT_FALSE(start_in_stat(text));
    const auto pods = kubelet::decode_pods(text);
    EXPECT_TRUE(pods || !pods.error().message.empty());
    const auto reading = nvml::parse_smi_xml(text, "f");
    EXPECT_TRUE(reading || reading.error().message.starts_with("f:"));
  }
}

}  // namespace
}  // namespace gputally::agent
