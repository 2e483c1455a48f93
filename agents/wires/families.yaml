# What holds for a model wherever it is served. Each key is a pattern searched for in the lower-case id.
quirks:
  deepseek: {reasoning_replay: always}
  kimi: {reasoning_replay: always, temperature: false, typed_schemas: true}
  kimi-k2: {thinking_switch: thinking}
  mimo: {reasoning_replay: always}
  'gemini-(?![12]\b)': {thought_signatures: true}
  '(mi[sx]|magis|devs|codes|minis|pix)tral': {short_call_ids: true, assistant_after_tools: true}
  '(^|/)step-': {answer_in_reasoning: true}
  '(^|/)(gpt-[5-9]|o[134]\b)': {output_cap_field: max_completion_tokens, temperature: false}
  '^(gpt-5(\.5)?-pro|gpt-5-codex|o3-pro)': {use_responses: true}
  'claude-[a-z]+-(4[-.][6-9]\b|[5-9])': {adaptive_thinking: true}
  'anthropic/claude': {explicit_cache: true}
  'claude-[a-z]+-[5-9]': {temperature: false}

# A model is taken to see images unless it matches text_only and not multimodal.
text_only: 'deepseek|gpt-oss|gpt-3|o[13]-mini|glm|minimax-m[12]|qwq|qwen(?!3\.[5-9])|kimi-k2(?!\.)|moonshot-v1|longcat|nemotron|llama-?[23]|codestral|smollm'
multimodal: 'vision|omni|[-.\d]vl\b|\dv\b'
