"""What people read that comes from data, where extraction cannot see it. Nothing imports this."""

from django.utils.translation import gettext_noop

# The labels in agents/wires/presets.yaml that differ in Chinese
gettext_noop("Volcengine Ark (Doubao)")
gettext_noop("Volcengine Ark coding plan")
gettext_noop("Alibaba DashScope (Qwen)")
gettext_noop("Zhipu (GLM)")
gettext_noop("Zhipu coding plan")
gettext_noop("ModelScope")
gettext_noop("Moonshot (Kimi)")
gettext_noop("Kimi coding plan")
gettext_noop("StepFun")
gettext_noop("SiliconFlow")
gettext_noop("Baidu Qianfan (ERNIE)")
gettext_noop("Tencent TokenHub (Hunyuan)")
gettext_noop("Xiaomi MiMo")
gettext_noop("Other (OpenAI-compatible)")
gettext_noop("Other (Anthropic-compatible)")

# The names of our own permissions
gettext_noop("Can reach other people's memories")
