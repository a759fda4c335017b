#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "io/kube/config.h"
#include "io/kube/exec_plugin.h"
#include "io/kube/value.h"

namespace gputally::kube {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The names of the objects in `text`, or the error.
std::string names_in(std::string_view text) {
  std::string names;
  const auto note = [&](const Value& object) {
    names += object["name"].text();
    return Result<void>();
  };
  const Result<Value> read = read_objects(text, "f", note);
  return read ? names : read.error().message;
}

TEST(Objects, AreReadFromEveryFormOfDocument) {
  struct Case {
    std::string_view name;
    std::string text;
    std::string_view want;
  };
  const Case cases[] = {
      {"a list", R"({"items":[{"name":"a","x":[{}]},{"name":"b"}],"y":[{"name":"c"}]})", "ab"},
      {"an object's own items stay in it", R"({"name":"a","x":{"items":[{"name":"b"}]}})", "a"},
      {"an array", R"([{"name":"a"},{"name":"b"}])", "ab"},
      {"several documents", "\uFEFF{\"name\":\"a\"}\r\n\uFEFF{\"name\":\"b\"}{\"name\":\"c\"}",
       "abc"},
      {"null items", R"({"name":"a","items":null})", ""},
      {"a cut", "{\"items\":[\n{\"name\":\"a\"},\n{\"na", "f:3: the JSON is cut short"},
      {"a secret by the fault", "{\n\"a\":\"secret\" x}", "f:2: this is not JSON"},
      {"an item that is no object", R"({"items":[1]})", "f:1: this is not a Kubernetes object"},
      {"nothing", " \n", "f:2: it is empty"},
      {"deep nesting", std::string(100'000, '['), "f:1: nested more than 100 deep"},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(names_in(c.text), c.want) << c.name;
  }
}

TEST(Objects, NoCutOfAListPassesAndNoDamageCrashes) {
  const std::string list = R"({"items":[{"name":"a","b":[1,2.5,null,true]},{"name":"b"}],"k":{}})";
  std::mt19937 random(1);
  for (std::size_t size = 1; size < list.size(); ++size) {
    EXPECT_EQ(names_in(list.substr(0, size)), "f:1: the JSON is cut short") << size;
    if (size < list.find('[')) continue;
    std::string damaged = list;
    damaged[size] = "{}[],:\"0"[random() % 8];
    EXPECT_FALSE(names_in(damaged).empty()) << damaged;
  }
}

class Files : public testing::Test {
 protected:
  Files() : folder_(testing::TempDir() + "kube-XXXXXX") { EXPECT_TRUE(mkdtemp(folder_.data())); }
  ~Files() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, std::string_view text) {
    const std::filesystem::path path = folder_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
    return path;
  }

  std::string folder_;
};

std::string kubeconfig(std::string_view server, std::string_view user = "{token: t}") {
  return fmt::format(
      "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n"
      "clusters: [{{name: k, cluster: {{server: {}}}}}]\nusers: [{{name: u, user: {}}}]\n",
      server, user);
}

TEST_F(Files, TheFirstSourceOfSettingsWins) {
  write("token", "t");
  Surroundings around{
      .home = folder_, .service_host = "::1", .service_port = "443", .service_account = folder_};
  EXPECT_EQ(load_config({}, around)->server, "https://[::1]:443");
  write(".kube/config", kubeconfig("home"));
  EXPECT_EQ(load_config({}, around)->server, "home");
  around.kubeconfig = folder_ + "/missing";
  EXPECT_THAT(load_config({}, around).error().message, HasSubstr("no file that exists"));
  around.kubeconfig += ":" + write("a", kubeconfig("a")) + ":" + write("b", kubeconfig("b"));
  EXPECT_EQ(load_config({}, around)->server, "a");
  EXPECT_EQ(load_config({.kubeconfig = folder_ + "/b"}, around)->server, "b");
}

TEST_F(Files, APodsTokenIsReadAgainAsItRotates) {
  const Surroundings around{.service_host = "h", .service_port = "1", .service_account = folder_};
  EXPECT_THAT(in_cluster_config(around).error().hint, HasSubstr("automountServiceAccountToken"));
  write("token", "first\n");
  const Config config = *in_cluster_config(around);
  EXPECT_EQ(*config.token.read(), "first");
  write("token", "second\n");
  EXPECT_EQ(*config.token.read(), "second");
}

TEST_F(Files, PathsStartFromTheFileThatNamesThem) {
  const std::string users = write("sub/users",
                                  "users: [{name: u, user: {tokenFile: t, exec: {apiVersion: v, "
                                  "command: bin/x, args: [a b]}}}]");
  const Config config = *load_config({}, {.kubeconfig = users + ":" + write("a", kubeconfig("a"))});
  EXPECT_EQ(config.token.file, folder_ + "/sub/t");
  EXPECT_THAT(config.exec->command, ElementsAre(folder_ + "/sub/bin/x", "a b"));
}

TEST_F(Files, AnUnusableKubeconfigIsRefused) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"a: b\nc: [", "k:2: cannot be read as YAML"},
      {"just text", "not a kubeconfig"},
      {"", "no context is chosen"},
      {"current-context: x\ncontexts: [1, {name: c}]", "there is no context \"x\""},
      {kubeconfig("''"), "k:3: the cluster has no server"},
      {kubeconfig("s", "{client-key-data: REDACTED}"), "k:4: client-key-data is not PEM"},
      {kubeconfig("s", "{auth-provider: {name: oidc}}"), "auth-provider is not supported"},
      {kubeconfig("s", "{exec: {command: x}}"), "exec needs a command and an apiVersion"},
  };
  for (const auto& [text, want] : cases) {
    EXPECT_THAT(load_config({.kubeconfig = write("k", text)}, {}).error().message, HasSubstr(want));
  }
}

Config with_plugin(std::vector<std::string> command, Duration time_limit = kMinute) {
  return {.exec = ExecPlugin{.command = std::move(command),
                             .interactive = ExecPlugin::Interactive::never,
                             .time_limit = time_limit}};
}

TEST(Plugin, GetsItsArgumentsWithoutAShell) {
  const Result<Credentials> got = run_plugin(with_plugin(
      {"echo", R"({"status":{"token":"$HOME;*","expirationTimestamp":"1970-01-02T00:00:00Z"}})"}));
  EXPECT_EQ(*got, (Credentials{.token = "$HOME;*", .expires = Instant(kDay)}));
}

TEST(Plugin, FailsWithoutQuotingWhatItPrinted) {
  const std::pair<Config, std::string_view> cases[] = {
      {with_plugin({"gputally-no-such-plugin"}), "cannot be run: No such file"},
      {with_plugin({"false"}), "failed with status 1"},
      {with_plugin({"echo", "secret"}), "printed no ExecCredential"},
      {with_plugin({"yes", "secret"}), "printed more than 1 MiB"},
      {with_plugin({"sleep", "600"}, kSecond / 20), "did not finish in"},
  };
  for (const auto& [config, want] : cases) {
    const std::string message = run_plugin(config).error().message;
    EXPECT_THAT(message, HasSubstr(want));
    EXPECT_THAT(message, Not(HasSubstr("secret")));
  }
}

}  // namespace
}  // namespace gputally::kube
