"""What the tests share."""

SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DO_SAMPLE = {"generation_config": '{"do_sample": true}'}
