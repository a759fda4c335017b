#include "optimise/adapters/endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/core/spelling.h"
#include "io/http/url.h"
#include "io/openai/address.h"
#include "io/openai/chunk.h"
#include "optimise/adapters/model.h"

namespace gputally::adapters {
namespace {

using nlohmann::json;

// The most that every engine lists.
constexpr int kAlternatives = 5;

// What a server offers. Each engine has its own way to choose among it.
struct Catalogue {
  struct Entry {
    std::string name;
    std::string parent;  // Empty for a whole model.
    json choice;         // The members of a request that choose it.
  };
  std::vector<Entry> entries;
};

class Server {
 public:
  static Result<Server> open(const std::string& url, const http::Client& client) {
    return Server(TRY(openai::parse_address(url)), client);
  }

  [[nodiscard]] std::string place() const { return http::shown_url(address_.url(address_.api)); }

  [[nodiscard]] Result<Catalogue> catalogue() const {
    const Document listing = TRY(
        kube::parse_object(TRY(call({.url = address_.url(address_.api + "/models")})), place()));
    Catalogue catalogue;
    for (const Document& model : listing["data"].items()) {
      const std::string name = model["id"].text();
      const std::string owner = model["owned_by"].text();
      if (owner == "llamacpp") return llama_catalogue(name);
      const std::string parent = model["parent"].text();
      // SGLang answers an adapter's bare name from the base.
      const bool needs_parent = owner == "sglang" && !parent.empty();
      catalogue.entries.push_back(
          {name, parent, {{"model", needs_parent ? fmt::format("{}:{}", parent, name) : name}}});
    }
    return catalogue;
  }

  [[nodiscard]] Result<Reply> reply(const Prompt& prompt, const json& choice,
                                    std::size_t tokens) const {
    json body = json::object();
    if (address_.chat) {
      body["messages"] = json::array({{{"role", "user"}, {"content", prompt.text}}});
    } else {
      body["prompt"] = prompt.text;
    }
    if (!prompt.fields.empty()) body.update(json::parse(prompt.fields));
    // A prompt's own choice of adapter would spoil the comparison.
    for (const char* key : {"lora", "lora_path", "stream_options"}) {
      body.erase(key);
    }
    body.update({{"max_tokens", tokens}, {"temperature", 0}, {"stream", false}, {"n", 1}});
    body.update(address_.chat ? json{{"logprobs", true}, {"top_logprobs", kAlternatives}}
                              : json{{"logprobs", kAlternatives}});
    body.update(choice);
    const std::string text =
        TRY(call({.method = http::Method::post,
                  .url = address_.url(address_.completions_path()),
                  .headers = {"Content-Type: application/json"},
                  .body = body.dump(-1, ' ', false, json::error_handler_t::replace)}));
    return read_reply(TRY(kube::parse_object(text, place())));
  }

 private:
  Server(openai::Address address, http::Client client)
      : address_(std::move(address)), client_(std::move(client)) {}

  [[nodiscard]] Result<std::string> call(const http::Request& request) const {
    http::Response response = TRY(client_.send(request));
    if (response.ok()) return std::move(response.body);
    return std::unexpected(
        http::status_error(request, response, openai::error_message(response.body)));
  }

  // It ignores `model`, and applies every adapter at once unless a request lists some.
  [[nodiscard]] Result<Catalogue> llama_catalogue(const std::string& base) const {
    Catalogue catalogue{{{base, "", {{"model", base}}}}};
    const auto choose = [&](int id, int scale) {
      return json{{"model", base}, {"lora", json::array({{{"id", id}, {"scale", scale}}})}};
    };
    const std::string listing = TRY(call({.url = address_.url(address_.root + "/lora-adapters")}));
    int id = 0;
    TRY(kube::read_objects(listing, place(), [&](const Document& adapter) -> Result<void> {
      catalogue.entries.front().choice = choose(0, 0);
      catalogue.entries.push_back({adapter["path"].text(), base, choose(id++, 1)});
      return {};
    }));
    return catalogue;
  }

  [[nodiscard]] Result<Reply> read_reply(const Document& document) const {
    const std::vector<Document> choices = document["choices"].items();
    const Document choice = choices.empty() ? Document() : choices.front();
    Reply reply = steps_in(choice["logprobs"]);
    const bool silent =
        choice["message"]["content"].text().empty() && choice["text"].text().empty();
    if (!reply.empty() || (choice.exists() && silent)) return reply;
    return failure(place() + ": the reply has no log-probabilities",
                   "Ask the engine itself: a gateway may drop `logprobs`.");
  }

  // Chat's form, which llama.cpp also uses for text, and then the older form of three lists.
  static Reply steps_in(const Document& logprobs) {
    Reply reply;
    for (const Document& item : logprobs["content"].items()) {
      if (!item["logprob"].number()) return {};
      Step& step = reply.emplace_back(Step{item["token"].text(), *item["logprob"].number()});
      for (const Document& other : item["top_logprobs"].items()) {
        if (const auto value = other["logprob"].number()) {
          step.alternatives.emplace(other["token"].text(), *value);
        }
      }
    }
    const std::vector<Document> tokens = logprobs["tokens"].items();
    const std::vector<Document> values = logprobs["token_logprobs"].items();
    const std::vector<Document> tops = logprobs["top_logprobs"].items();
    for (std::size_t at = 0; at < std::min({tokens.size(), values.size(), tops.size()}); ++at) {
      if (!values[at].number()) return {};
      Step& step = reply.emplace_back(Step{tokens[at].text(), *values[at].number()});
      for (const auto& [token, other] : tops[at].members()) {
        if (const auto value = other.number()) step.alternatives.emplace(token, *value);
      }
    }
    return reply;
  }

  openai::Address address_;
  http::Client client_;
};

// One model on one server.
struct Source {
  Server server;
  Catalogue::Entry entry;

  [[nodiscard]] std::string words() const { return entry.name + " at " + server.place(); }
};

Result<Source> find_source(const Endpoint& endpoint, bool is_adapter, std::string_view flag,
                           const http::Client& client) {
  const Server server = TRY(Server::open(endpoint.url, client));
  std::vector<std::string> names;
  std::vector<Catalogue::Entry> fitting;
  for (const Catalogue::Entry& entry : TRY(server.catalogue()).entries) {
    names.push_back(entry.name);
    const bool named = entry.name == endpoint.model || entry.name.ends_with("/" + endpoint.model) ||
                       entry.choice["model"] == endpoint.model;
    const bool of_kind = entry.parent.empty() != is_adapter;
    // On llama.cpp every entry's `model` is the base's.
    const bool is_namesake = entry.choice.contains("lora") && !of_kind;
    if (endpoint.model.empty() ? of_kind : named && !is_namesake) fitting.push_back(entry);
  }
  if (std::ranges::count(fitting, endpoint.model, &Catalogue::Entry::name) == 1) {
    return Source{server, *std::ranges::find(fitting, endpoint.model, &Catalogue::Entry::name)};
  }
  if (fitting.size() == 1) return Source{server, fitting.front()};
  const std::string wanted = is_adapter ? "adapter" : "model";
  return bad_input(
      fmt::format("{}: has {} {}{}", server.place(), fitting.empty() ? "no" : "more than one",
                  wanted, endpoint.model.empty() ? "" : " named " + endpoint.model),
      fmt::format("Choose with {}. It lists {}.", flag,
                  names.empty() ? "nothing" : list_names(names)));
}

}  // namespace

Result<BehaviourCheck> check_behaviour(const BehaviourRequest& request) {
  const http::Client client = TRY(http::Client::create(request.client));
  const Source tuned = TRY(find_source(request.tuned, false, "--tuned-model", client));
  const Source adapter = TRY(find_source(request.adapter, true, "--adapter-model", client));
  Endpoint bare = request.base;
  if (bare.url.empty()) {
    bare = {request.adapter.url, bare.model.empty() ? adapter.entry.parent : bare.model};
  }
  const Source base = TRY(find_source(bare, false, "--base-model", client));
  if (adapter.words() == tuned.words() || adapter.words() == base.words()) {
    return bad_input(adapter.words() + ": would be compared with itself",
                     "Name the fine-tune, the adapter and the base apart.");
  }

  double done = 0;
  const auto replies_of = [&](const Source& source) -> Result<std::vector<Reply>> {
    std::vector<Reply> replies;
    for (const Prompt& prompt : request.prompts) {
      request.progress(done++ / static_cast<double>(3 * request.prompts.size()), source.words());
      replies.push_back(TRY(source.server.reply(prompt, source.entry.choice, request.tokens)));
    }
    return replies;
  };
  const std::vector<Reply> reference = TRY(replies_of(tuned));
  BehaviourCheck check{.prompts = request.prompts.size(),
                       .thresholds = request.thresholds,
                       .tuned_source = tuned.words(),
                       .adapter_source = adapter.words(),
                       .base_source = base.words()};
  check.adapter = score(reference, TRY(replies_of(adapter)));
  check.base = score(reference, TRY(replies_of(base)));
  check.faults = faults_of(check.adapter, check.base, request.thresholds);
  return check;
}

}  // namespace gputally::adapters
