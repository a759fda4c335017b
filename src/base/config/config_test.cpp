#include "base/config/config.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>

namespace gputally::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(const Result<Config>& config) {
  if (config) return "accepted";
  EXPECT_EQ(config.error().kind, Error::Kind::bad_input);
  return config.error().message + " | " + config.error().hint;
}

TEST(Config, ReadsTheExample) {
  const Result<Config> config = load(GPUTALLY_ROOT "/examples/gputally.yaml");
  ASSERT_EQ(refusal(config), "accepted");
  EXPECT_EQ(config->timezone, "UTC");
  ASSERT_EQ(config->prices.size(), 5);
  EXPECT_THAT(config->prices[1].dates.from->place, testing::EndsWith("gputally.yaml:14"));
  EXPECT_EQ(config->prices[2].node_labels[1].name, "karpenter.sh/capacity-type");
  EXPECT_FALSE(config->prices[2].committed);
  EXPECT_TRUE(config->prices[3].committed);
  const Price& owned = config->prices[4];
  EXPECT_EQ(to_decimal(owned.amount.money, 2), "120000.00");
  EXPECT_EQ(owned.amount.unit, Amount::Unit::node);
  EXPECT_EQ(owned.amount.months, 36);
  EXPECT_EQ(owned.energy->pue_nanos, 1'300'000'000);
  ASSERT_EQ(config->teams.size(), 5);
  EXPECT_THAT(config->teams[1].namespaces, ElementsAre("search", "search-*"));
  EXPECT_EQ(config->teams[4].naming, TeamRule::Naming::namespace_label);
}

TEST(Config, AcceptsEveryExampleInTheManual) {
  std::ifstream manual(GPUTALLY_ROOT "/docs/configuration.md");
  int examples = 0;
  for (std::string line; std::getline(manual, line);) {
    if (line != "```yaml") continue;
    std::string text;
    while (std::getline(manual, line) && line != "```") {
      text += line + "\n";
    }
    EXPECT_EQ(refusal(parse(text, "manual")), "accepted") << text;
    ++examples;
  }
  EXPECT_GE(examples, 3);
}

TEST(Config, ReadsEverySpellingAlike) {
  struct Case {
    const char* name;
    const char* text;
  };
  const Case cases[] = {
      {"the long form", "prices:\n- model: H100\n  per_gpu_hour: 4.10\n"},
      {"one entry without a list", "prices: {model: H100, per_gpu_hour: 4.1}"},
      {"the short form", "prices:\n  H100: 4.10"},
      {"a byte-order mark and CRLF", "\xEF\xBB\xBFprices:\r\n  H100: 4.10\r\n"},
      {"CR alone", "# Ours\rprices:\r  H100: 4.10\r"},
      {"tabs that do not indent", "prices:\t\n\t\n\t# Ours\n  H100:\t4.10\t# each\n"},
      {"letter case and dashes", "PRICES:\n- Model: H100\n  per-GPU-hour: 4.10\n"},
      {"a currency sign", "prices:\n  H100: $4.10"},
      {"a decimal comma", "prices:\n  H100: 4,10"},
      {"document marks", "---\nprices: {H100: '4.10'}\n---\n"},
      {"an alias", "teams: {a: &card H100}\nprices: [{model: *card, per_gpu_hour: 4.10}]"},
  };
  for (const Case& c : cases) {
    const Result<Config> config = parse(c.text, "f");
    ASSERT_EQ(refusal(config), "accepted") << c.name;
    ASSERT_EQ(config->prices.size(), 1) << c.name;
    EXPECT_EQ(config->prices[0].model, "H100") << c.name;
    EXPECT_EQ(to_decimal(config->prices[0].amount.money, 9), "4.100000000") << c.name;
  }
}

TEST(Config, HasShortForms) {
  EXPECT_TRUE(parse("# Nothing yet\n", "f")->prices.empty());
  EXPECT_EQ(parse("prices: 4", "f")->prices.at(0).model, "");
  EXPECT_EQ(parse("prices: {default: 4}", "f")->prices.at(0).model, "");
  const Config config = *parse("teams:\n  web: [a, b]\n  no: ml-*\n", "f");
  EXPECT_THAT(config.teams.at(0).namespaces, ElementsAre("a", "b"));
  EXPECT_EQ(config.teams.at(1).name, "no");
  EXPECT_EQ(config.teams.at(1).place, "f:3");
}

TEST(Config, ReadsModels) {
  const Config config = parse(
                            "models:\n"
                            "- {workload: legal/summariser, base: llama, weights: 70GB, capacity: "
                            "0.5, config: m/config.json}\n"
                            "- {workload: ml-*/Deployment/chat, config: /m.json}\n",
                            "etc/f")
                            .value();
  const Model& full = config.models.at(0);
  EXPECT_EQ(full.name_space + " " + full.workload + " " + full.base, "legal summariser llama");
  EXPECT_EQ(full.weight_bytes, 70e9);
  EXPECT_EQ(full.capacity, 0.5);
  EXPECT_EQ(full.config_json, "etc/m/config.json");
  const Model& bare = config.models.at(1);
  EXPECT_EQ(bare.place + " " + bare.name_space + " " + bare.workload, "etc/f:3 ml-* chat");
  EXPECT_EQ(bare.capacity, std::nullopt);
  EXPECT_EQ(bare.config_json, "/m.json");
}

TEST(Config, NamesThePlaceAndTheCause) {
  struct Case {
    const char* text;
    const char* want;
  };
  const Case cases[] = {
      {"\nprice: 4", R"(f:2: "price" is not a key of the config | Did you mean "prices"?)"},
      {"prices:\n- model: a\n  per_gpu_huor: 4", "f:3: \"per_gpu_huor\" is not a key of a price"},
      {"teams:\n- name: a\n  namespaces: b", "Did you mean \"namespace\"?"},
      {"prices: 4\nPrices: 5", "f:2: \"Prices\" is already set on line 1"},
      {"prices:\n  H100: 4\n  H100: 5", "f:3: \"H100\" is already set on line 2"},
      {"prices:\n\tH100: 4", "f:2: the line is indented with a tab"},
      {"prices:4", "f:1: the config must be written as"},
      {"prices: [{model: a", "f:1: cannot be read as YAML"},
      {"prices: 4\n---\nprices: 5", "f:3: cannot be read as YAML: a second document"},
      {", a", "f:1: cannot be read as YAML"},
      {"prices:\n  H100: 1,000", "f:2: \"1,000\" could be 1.000 or 1000"},
      {"prices: {per_gpu_hour: 4,50}", "a comma ends a value"},
      {"prices: {per_node_month: 12.000}", "could be 12.00 USD or 12000.00 USD"},
      {"prices:\n  per_gpu_hr: 4", "Did you mean \"per_gpu_hour\"?"},
      {"prices: -4", "is negative"},
      {"prices: .nan", "is not an amount"},
      {"prices: $4\ncurrency: EUR", "f:1: \"$4\" is not an amount in EUR"},
      {"prices:\n  H100:", "f:2: \"H100\" has no value"},
      {"prices:\n- model: a", "f:2: the price has no amount"},
      {"prices: {per_gpu_hour: 1, per_node_hour: 8}", "has both"},
      {"prices: {purchase_per_gpu: 1, months: 3}", "needs both \"purchased\" and \"months\""},
      {"prices: {purchase_per_gpu: 1, months: 0, purchased: x}", "is not a number of months"},
      {"prices: {per_gpu_hour: 1, months: 3}", "belongs to a purchase"},
      {"prices: {per_kwh: 1, pue: 0.9}", "is not a PUE"},
      {"prices: {H1*: 4}", "is not one GPU model"},
      {"prices: {node_labels: {a: p5.*}, per_gpu_hour: 1}", "prices take exact values"},
      {"prices: {per_gpu_hour: 1, committed: maybe}", "Write true or false"},
      {"models:\n- base: a", "f:2: the model names no workload"},
      {"models: {workload: chat}", "\"chat\" is not a namespace and a workload"},
      {"models: {workload: a//b}", "is not a namespace and a workload"},
      {"models:\n- workload: a/b\n  weights: 70", "f:3: \"70\" has no unit"},
      {"models: {workload: a/b, weights: 0GB}", "the weights have no size"},
      {"models: {workload: a/b, capacity: 0}", "is not a capacity"},
      {"models: {workload: a/b, weight: 1GB}", "Did you mean \"weights\"?"},
      {"models:\n- workload: a/*\n- workload: a/b", "f:3: this model is never reached, since f:2"},
      {"currency: dollars", "f:1: \"dollars\" is not a currency code"},
      {"timezone: Mars/Olympus", "f:1: \"Mars/Olympus\" is not a known time zone"},
      {"teams:\n- namespace: a", "f:2: a team rule needs either"},
      {"teams:\n- name: a\n  namespace:", "f:3: \"namespace\" has no value"},
      {"teams:\n  a: b, c", "f:2: \"b, c\" is not one name"},
      {"teams:\n  a: []", "is an empty list"},
      {"teams:\n  a: *-prod", "put quotes around text that starts with *"},
      {"teams:\n- name: a\n- name: b", "f:3: this rule is never reached, since f:2"},
      {"teams: &a [*a]", "an alias stands inside its own anchor"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT(refusal(parse(c.text, "f")), HasSubstr(c.want)) << c.text;
  }
}

TEST(Config, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(refusal(parse(std::string(2'000'000, '#'), "f")), HasSubstr("larger than 1 MiB"));
  EXPECT_THAT(refusal(parse(std::string(50'000, '['), "f")), HasSubstr("nested more than 16"));
  std::string multiplying = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    multiplying +=
        fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  EXPECT_THAT(refusal(parse(multiplying, "f")), HasSubstr("each use of an alias"));
}

TEST(Config, SaysWhyAFileCannotBeRead) {
  EXPECT_THAT(refusal(load(GPUTALLY_ROOT "/absent.yaml")), HasSubstr("No such file"));
  EXPECT_THAT(refusal(load(GPUTALLY_ROOT "/examples")), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace gputally::config
