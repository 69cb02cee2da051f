# Where each benchmark keeps the fields of `BenchmarkRow` in benchmarks.py, with times in seconds.
#
# A tool's file is known by having `marker`. `rows` leads to its rows, each of which also has the keys of the objects
# around it. A path goes through any list on its way, and several numbers give their mean. Of several paths, the first
# that is there counts. Numbers may be summed with + and divided with /. `settings` are those of a scenario's engine,
# and one that begins with = is not a path, but the value itself.

# vllm/benchmarks/serve.py in vLLM 0.36. It does not write the server's settings, but --metadata can add them.
vllm bench serve:
  marker: num_prompts
  model: model_id
  numbers: &serving
    prompt: total_input_tokens / completed
    cached: cache_report.total_cached_tokens / completed
    output: total_output_tokens / completed
    first: mean_ttft_ms / 1000
    token: mean_tpot_ms / 1000
    completed: completed
    sent: [num_prompts, completed + failed]
    throughput: completed / duration
    streams: max_concurrency
  arrivals: request_rate
  settings:
    tensor_parallel: [tensor_parallel_size, tp]
    quantisation: quantization
    kv_cache_dtype: kv_cache_dtype

# sglang/benchmark/server_traffic.py in SGLang 1.0, which was bench_serving.py. Only SGLang gives it `server_info`.
SGLang's benchmark:
  marker: total_output_tokens_retokenized
  model: server_info.model_path
  numbers: *serving
  arrivals: request_rate
  settings:
    tensor_parallel: server_info.tp_size
    quantisation: server_info.quantization
    kv_cache_dtype: server_info.kv_cache_dtype
    dp_size: server_info.dp_size

# guidellm 0.8. Its time_per_output_token_ms holds the wait for the first token too, so it is not the one to read.
guidellm:
  marker: benchmarks.metrics
  rows: [benchmarks]
  model: config.backend.model
  numbers:
    prompt: metrics.prompt_token_count.successful.mean
    cached: requests.successful.cached_tokens
    output: metrics.output_token_count.successful.mean
    first: metrics.time_to_first_token_ms.successful.mean / 1000
    token: metrics.inter_token_latency_ms.successful.mean / 1000
    completed: metrics.request_totals.successful
    sent: metrics.request_totals.successful + metrics.request_totals.errored
    unfinished: metrics.request_totals.incomplete
    throughput: metrics.request_totals.successful / duration
    streams: config.strategy.max_concurrency
  arrivals: config.strategy.type

# profile_export_aiperf.json of AIPerf 0.13.
AIPerf:
  marker: input_config
  model: [input_config.models.items.name, input_config.endpoint.model_names]
  numbers:
    prompt: [usage_prompt_tokens.avg, input_sequence_length.avg]
    cached: usage_prompt_cache_read_tokens.avg
    output: output_sequence_length.avg
    first: time_to_first_token.avg / 1000
    token: inter_token_latency.avg / 1000
    completed: request_count.avg
    sent: request_count.avg + error_request_count.avg
    throughput: request_throughput.avg
    streams: input_config.phases.concurrency
  arrivals: input_config.phases.type

# llama-bench of llama.cpp b9222, with -o json or -o jsonl.
llama-bench:
  marker: avg_ns
  model: model_filename
  serves: false
  numbers: {prompt: n_prompt + n_depth, cached: n_depth, output: n_gen, whole: avg_ns / 1e9}
  device: n_gpu_layers
  card: gpu_info
  settings: {runtime: =llama.cpp, quantisation: model_type, kv_cache_dtype: type_k, threads: n_threads}

# bench.json. Its streams are paced by their playback, so only its texts show what the work costs.
agentsim bench:
  marker: first_audio_characters
  stage: tts
  rows: [engines, texts]
  model: [settings.model, key]
  kind: kind
  numbers:
    prompt: characters
    output: audio_ms / 1000
    first: first_audio_ms / 1000
    whole: time_ms / 1000
    quiet: leading_silence_ms / 1000
    completed: runs
    throughput: 1000 / time_ms
  device: device
  card: [machine.gpus.name, machine.cpu]
  settings:
    runtime: settings.runtime
    quantisation: settings.quantisation
    threads: threads
    steps: settings.steps
    file: settings.file
