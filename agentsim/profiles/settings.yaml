# What each of an engine's settings means to a profile. Any that is not listed must be as it was calibrated.

# A modelled engine follows these itself, under the second name, so they need not be what was calibrated.
followed:
  replicas: replicas
  slots: slots
  sequences: slots
  context: context
  step_tokens: step_tokens
  prefix_cache: prefix_cache

# These choose among a profile's engines, however they are spelt.
matched: [kind, stage, model, file, runtime, quantisation, device]

# These say how to reach an engine, and some may hold a secret.
unrelated: [python, url, api_key_env, headers, process, warmup_timeout, max_tokens, accept_licence]
