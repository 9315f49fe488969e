"""`uqconf doctor`."""

from __future__ import annotations

from typing import Annotated

import typer

from uqconf.cli import options, target
from uqconf.cli.terminal import say
from uqconf.recording import diagnosis


def doctor(
    llm: target.Llm = None,
    chain: target.Chain = None,
    engine: target.Engine = None,
    input_key: target.InputKey = None,
    adapter_option: target.AdapterOption = None,
    question: Annotated[
        list[str] | None, typer.Option(help="An open question of your own. Repeat it as needed.")
    ] = None,
    profile: options.Profile = None,
    temperature: target.Temperature = None,
    timeout: target.Timeout = None,
    base_url: target.BaseUrl = None,
    extra_body: target.ExtraBody = None,
    max_tokens: target.MaxTokens = None,
    device: target.Device = None,
) -> None:
    """Test, in 15 calls, that the samples really vary. Exits with 1 unless they do."""
    estimator = options.estimator(None, profile, temperature=temperature, timeout=timeout)
    model = {"base_url": base_url, "extra_body": extra_body, "max_tokens": max_tokens}
    answers = target.load(llm, chain, engine, device=device, **model)
    with target.users_code():
        found = diagnosis.doctor(
            estimator=estimator,
            questions=question,
            input_key=input_key,
            adapter_options=target.adapter_options(adapter_option),
            **answers,
        )
    say(str(found))
    if not found.ok:
        raise typer.Exit(1)
