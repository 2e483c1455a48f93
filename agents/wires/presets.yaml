# One row a provider. The wire is chat unless given. Model ids retire within months: edit freely.
deepseek: {label: DeepSeek, url: "https://api.deepseek.com/v1", keys: [DEEPSEEK_API_KEY], model: deepseek-flash, context: 1000000, quirks: {reasoning_replay: always, thinking_switch: thinking}}
ark: {label: Volcengine Ark (Doubao), url: "https://ark.cn-beijing.volces.com/api/v3", keys: [ARK_API_KEY, DOUBAO_API_KEY], model: doubao-seed-2-1-turbo-260628, context: 256000, quirks: &ark {output_cap_field: max_completion_tokens, thinking_switch: thinking}}
ark-coding: {label: Volcengine Ark coding plan, url: "https://ark.cn-beijing.volces.com/api/coding/v3", keys: [ARK_CODING_API_KEY], model: ark-code-latest, context: 256000, quirks: *ark}
byteplus: {label: BytePlus ModelArk, url: "https://ark.ap-southeast.bytepluses.com/api/v3", keys: [BYTEPLUS_API_KEY], quirks: *ark}
dashscope: {label: Alibaba DashScope (Qwen), url: "https://dashscope.aliyuncs.com/compatible-mode/v1", keys: [DASHSCOPE_API_KEY], model: qwen3.8-flash, context: 1000000, quirks: {thinking_switch: enable_thinking, quota_is_throttle: true}}
zhipu: {label: Zhipu (GLM), url: "https://open.bigmodel.cn/api/paas/v4", keys: [ZHIPU_API_KEY], model: glm-5.3, context: 1000000, quirks: &zhipu {thinking_switch: thinking}}
zhipu-coding: {label: Zhipu coding plan, url: "https://open.bigmodel.cn/api/coding/paas/v4", keys: [ZAI_CODING_CN_API_KEY], model: glm-5.4, context: 1000000, quirks: *zhipu}
zai: {label: Z.ai (GLM), url: "https://api.z.ai/api/paas/v4", keys: [ZAI_API_KEY], model: glm-5.3, context: 1000000, quirks: *zhipu}
modelscope: {label: ModelScope, url: "https://api-inference.modelscope.cn/v1", keys: [MODELSCOPE_API_KEY], model: Qwen/Qwen3-30B-A3B-Instruct-2507, context: 256000, quirks: {thinking_switch: enable_thinking}}
moonshot: {label: Moonshot (Kimi), url: "https://api.moonshot.cn/v1", keys: [MOONSHOT_API_KEY, KIMI_API_KEY], model: kimi-k3, context: 1000000, quirks: &moonshot {typed_schemas: true, reasoning_replay: always, temperature: false}}
kimi-coding: {label: Kimi coding plan, url: "https://api.kimi.com/coding/v1", keys: [KIMI_CODING_API_KEY], model: kimi-for-coding, context: 1000000, quirks: *moonshot}
stepfun: {label: StepFun, url: "https://api.stepfun.com/v1", keys: [STEPFUN_API_KEY], model: step-3.7-flash, context: 256000, quirks: {answer_in_reasoning: true}}
minimax: {label: MiniMax, url: "https://api.minimaxi.com/anthropic", wire: anthropic, keys: [MINIMAX_API_KEY], model: MiniMax-M3, context: 1000000, quirks: {reasoning_split: true}}
siliconflow: {label: SiliconFlow, url: "https://api.siliconflow.cn/v1", keys: [SILICONFLOW_API_KEY], model: deepseek-ai/DeepSeek-V4-Flash, context: 1000000}
qianfan: {label: Baidu Qianfan (ERNIE), url: "https://qianfan.baidubce.com/v2", keys: [QIANFAN_API_KEY], model: ernie-5.1, context: 128000}
hunyuan: {label: Tencent TokenHub (Hunyuan), url: "https://tokenhub.tencentmaas.com/v1", keys: [TENCENT_TOKENHUB_API_KEY], model: hy4-flash, context: 1000000}
xiaomi: {label: Xiaomi MiMo, url: "https://api.xiaomimimo.com/v1", keys: [XIAOMI_API_KEY], model: mimo-v2.6-flash, context: 1000000, quirks: {reasoning_replay: always, thinking_switch: thinking}}
longcat: {label: LongCat, url: "https://api.longcat.chat/openai/v1", keys: [LONGCAT_API_KEY], model: LongCat-2.0-Preview}
openai: {label: OpenAI, url: "https://api.openai.com/v1", wire: responses, keys: [OPENAI_API_KEY], url_variable: OPENAI_BASE_URL, model: gpt-6.1-terra, context: 272000, quirks: &openai {output_cap_field: max_completion_tokens, system_role: developer, reasoning_summary: true, stall_seconds: 600}}
azure: {label: Azure OpenAI, wire: responses, keys: [AZURE_OPENAI_API_KEY], url_variable: AZURE_OPENAI_ENDPOINT, quirks: *openai}
anthropic: {label: Anthropic (Claude), url: "https://api.anthropic.com", wire: anthropic, keys: [ANTHROPIC_API_KEY], url_variable: ANTHROPIC_BASE_URL, model: claude-sonnet-5-6, context: 1000000, quirks: {anthropic_version: "", temperature: false, default_output_tokens: 32000}}
gemini: {label: Google Gemini, url: "https://generativelanguage.googleapis.com/v1beta/openai", keys: [GEMINI_API_KEY, GOOGLE_API_KEY], model: gemini-flash-latest, context: 1000000, quirks: {thought_signatures: true}}
openrouter: {label: OpenRouter, url: "https://openrouter.ai/api/v1", keys: [OPENROUTER_API_KEY], model: deepseek/deepseek-v4.1-flash, context: 1000000, quirks: {thinking_switch: reasoning, thought_signatures: false}}
together: {label: Together AI, url: "https://api.together.ai/v1", keys: [TOGETHER_API_KEY], model: deepseek-ai/DeepSeek-V4.1-Flash, context: 1000000, quirks: {output_cap_field: max_tokens}}
groq: {label: Groq, url: "https://api.groq.com/openai/v1", keys: [GROQ_API_KEY], model: openai/gpt-oss-120b, context: 128000, quirks: &no_replay {reasoning_replay: never, thinking_switch: reasoning_effort}}
cerebras: {label: Cerebras, url: "https://api.cerebras.ai/v1", keys: [CEREBRAS_API_KEY], model: gpt-oss-120b, context: 128000, quirks: *no_replay}
mistral: {label: Mistral, url: "https://api.mistral.ai/v1", keys: [MISTRAL_API_KEY], model: mistral-medium-latest, context: 256000, quirks: {reasoning_replay: never, short_call_ids: true, assistant_after_tools: true}}
xai: {label: xAI (Grok), url: "https://api.x.ai/v1", wire: responses, keys: [XAI_API_KEY], model: grok-4.7, context: 500000, quirks: {stall_seconds: 600}}
nvidia: {label: NVIDIA NIM, url: "https://integrate.api.nvidia.com/v1", keys: [NVIDIA_API_KEY], model: nvidia/nemotron-3-ultra-550b-a55b, context: 1000000, quirks: {output_cap_field: max_tokens}}
ollama: {label: Ollama, url: "http://localhost:11434/v1", url_variable: OLLAMA_BASE_URL, context: 4096, quirks: &local {stall_seconds: 600, thinking_switch: reasoning_effort}}
lmstudio: {label: LM Studio, url: "http://localhost:1234/v1", url_variable: LMSTUDIO_BASE_URL, quirks: *local}
vllm: {label: vLLM, url: "http://localhost:8000/v1", url_variable: VLLM_BASE_URL, quirks: *local}
llamacpp: {label: llama.cpp, url: "http://localhost:8080/v1", url_variable: LLAMACPP_BASE_URL, quirks: *local}
custom-openai: {label: Other (OpenAI-compatible)}
custom-anthropic: {label: Other (Anthropic-compatible), wire: anthropic}
