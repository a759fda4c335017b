#include "optimise/adapters/extract.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "io/tensors/digest.h"
#include "optimise/adapters/adapter.h"
#include "optimise/adapters/gguf_layout.h"
#include "optimise/adapters/work_folder.h"
#include "optimise/adapters/writer.h"

namespace gputally::adapters {
namespace {

// Raise it when saved work would mean something else.
constexpr int kWorkVersion = 2;

struct Inputs {
  Model base;
  Model tuned;
  std::vector<Pair> pairs;
  std::vector<SettingChange> settings;
};

Result<Inputs> open_inputs(const ExtractRequest& request) {
  Inputs inputs{.base = TRY(Model::open(request.base))};
  inputs.tuned = TRY(Model::open(request.tuned));
  inputs.pairs = TRY(pair_up(inputs.base, inputs.tuned));
  for (Pair& pair : inputs.pairs) {
    pair.factors_would_load = factors_would_load(pair, request.engines);
  }
  inputs.settings = TRY(changed_settings(inputs.base, inputs.tuned));
  if (!request.engines.contains(Engine::llama_cpp)) return inputs;
  if (!gguf_architecture(inputs.base.family)) {
    return bad_input(fmt::format("{}: GGUF is not written for model_type \"{}\"",
                                 (request.base / "config.json").string(), inputs.base.family),
                     "It is for llama, mistral, qwen2 and qwen3. For others, leave out --gguf and "
                     "run llama.cpp's convert_lora_to_gguf.py on the adapter.");
  }
  // Now, and not after hours of work.
  for (const Pair& pair : inputs.pairs) {
    if (pair.role == Role::linear) TRY(gguf_place(inputs.base, pair));
  }
  return inputs;
}

// Without paths, which may differ between the pods that share the work. Images give all their files
// one time, so the start of each tensor is read too.
Result<std::string> fingerprint_of(const Inputs& inputs, const RankSearch& search) {
  constexpr std::uint64_t kSampleBytes = 4096;
  std::string all =
      fmt::format("{} {} {} {}", kWorkVersion, search.most, search.fixed, search.lossy);
  for (const Pair& pair : inputs.pairs) {
    all += fmt::format("\n{} {}", pair.name, pair.may_be_factored());
    for (const tensors::Tensor* tensor : {&pair.base, &pair.tuned}) {
      std::string sample(std::min(tensor->bytes, kSampleBytes), '\0');
      TRY(tensor->file->read(tensor->offset, sample));
      all += fmt::format(" {} {} {} {}", tensor->offset, tensor->file->size, tensor->file->modified,
                         tensors::digest_of(sample));
    }
  }
  return tensors::digest_of(all);
}

Result<WorkFolder> open_work(const ExtractRequest& request, const Inputs& inputs, bool shared) {
  const std::string fingerprint = TRY(fingerprint_of(inputs, request.search));
  return WorkFolder::open(full_path(request.out), fingerprint, shared);
}

struct Analysed {
  std::vector<Spectrum> spectra;
  std::size_t resumed = 0;
};

Result<Analysed> analyse_all(const Inputs& inputs, const std::vector<std::size_t>& indices,
                             const ExtractRequest& request, const WorkFolder& work) {
  double all_bytes = 1;
  for (const std::size_t index : indices) {
    all_bytes += static_cast<double>(inputs.pairs[index].tuned.bytes);
  }
  Analysed analysed;
  Scratch scratch;
  double done_bytes = 0;
  for (const std::size_t index : indices) {
    const Pair& pair = inputs.pairs[index];
    std::optional<Spectrum> spectrum = work.spectrum(index);
    if (spectrum) {
      ++analysed.resumed;
    } else {
      request.progress(done_bytes / all_bytes, pair.name);
      Analysis analysis = TRY(analyse(pair, request.search, scratch));
      TRY(work.save(index, analysis));
      spectrum = std::move(analysis.spectrum);
    }
    analysed.spectra.push_back(std::move(*spectrum));
    done_bytes += static_cast<double>(pair.tuned.bytes);
  }
  return analysed;
}

std::vector<std::size_t> every_index(const Inputs& inputs) {
  std::vector<std::size_t> indices(inputs.pairs.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void add_digests(Extraction& extraction, const Inputs& inputs, const Analysed& analysed) {
  std::map<std::string, std::string> base;
  std::map<std::string, std::string> tuned;
  for (std::size_t index = 0; index < inputs.pairs.size(); ++index) {
    base[inputs.pairs[index].base.name] = analysed.spectra[index].difference.base_digest;
    tuned[inputs.pairs[index].tuned.name] = analysed.spectra[index].difference.tuned_digest;
  }
  extraction.base_digest = digest_of(base);
  extraction.source_digest = digest_of(tuned);
}

Result<Extraction::Written> write(const ExtractRequest& request, const Inputs& inputs,
                                  const Extraction& extraction, const WorkFolder& work) {
  const Contents contents{
      inputs.base, inputs.pairs, extraction.decision,
      [&](std::size_t index) { return work.factors(index); },
      request.base_name.empty() ? full_path(request.base).string() : request.base_name};
  const Path draft = TRY(work.start_draft());
  TRY(write_peft(draft, contents));
  if (request.engines.contains(Engine::llama_cpp)) TRY(write_gguf(draft, contents));

  // Read back, so that it is described as `inspect` will describe it.
  Adapter adapter = TRY(Adapter::open(draft));
  Manifest manifest{extraction.base_digest, extraction.source_digest, adapter.digest};
  for (const SettingChange& change : extraction.settings) {
    manifest.notes.push_back(change.words);
  }
  TRY(write_manifest(draft, contents, manifest));
  adapter.folder = full_path(request.out);
  TRY(work.publish());
  const Offer offer = adapter.offer(&inputs.base);
  return Extraction::Written{offer.folder, offer.name, adapter.digest, adapter.bytes,
                             loadings_of(offer)};
}

Result<Extraction> finish(const ExtractRequest& request, const Inputs& inputs,
                          const WorkFolder& work) {
  const Analysed analysed = TRY(analyse_all(inputs, every_index(inputs), request, work));
  Extraction extraction{
      .decision = decide(inputs.pairs, analysed.spectra, request.search, request.engines),
      .settings = inputs.settings,
      .source_bytes = inputs.tuned.bytes(),
      .resumed = analysed.resumed};
  add_digests(extraction, inputs, analysed);
  const Verdict verdict = extraction.decision.verdict;
  if (verdict == Verdict::low_rank || (verdict == Verdict::not_low_rank && request.search.lossy)) {
    extraction.adapter = TRY(write(request, inputs, extraction, work));
  }
  return extraction;
}

}  // namespace

Path full_path(const Path& path) {
  std::error_code ignored;
  const Path full = std::filesystem::absolute(path, ignored).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

Result<Extraction> extract(const ExtractRequest& request) {
  const Inputs inputs = TRY(open_inputs(request));
  const WorkFolder work = TRY(open_work(request, inputs, /*shared=*/false));
  Result<Extraction> extraction = finish(request, inputs, work);
  // After a full disk the work is worth keeping. After bad input the inputs will change.
  if (extraction || extraction.error().kind == Error::Kind::bad_input) {
    work.remove();
  } else {
    work.discard_draft();
  }
  return extraction;
}

Result<ShardResult> extract_shard(const ExtractRequest& request, std::size_t index,
                                  std::size_t count) {
  const Inputs inputs = TRY(open_inputs(request));
  const WorkFolder work = TRY(open_work(request, inputs, /*shared=*/true));
  // Dealt out by size, or one shard might get the same large matrix of every layer.
  std::vector<std::size_t> by_size = every_index(inputs);
  std::ranges::stable_sort(by_size, std::greater<>(),
                           [&](std::size_t pair) { return inputs.pairs[pair].tuned.bytes; });
  std::vector<std::size_t> own;
  for (std::size_t turn = index; turn < by_size.size(); turn += count) {
    own.push_back(by_size[turn]);
  }
  const Analysed analysed = TRY(analyse_all(inputs, own, request, work));
  return ShardResult{own.size(), analysed.resumed, inputs.pairs.size()};
}

}  // namespace gputally::adapters
