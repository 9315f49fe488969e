"""The words by which a reasoned reply shows its structure, for version 2 of `Conclusion`.

Each pattern lists English, Spanish, French, German, Portuguese, Chinese and Japanese in turn.
"""

from __future__ import annotations

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


def _label(words: str, unspaced: str) -> str:
    """A noun before a colon or "is", or alone as a heading."""
    noun = rf"\b(?:{words})(?: finale?)?"
    verb = r" (?:is|es|est|ist|é|lautet)\b(?! (?:found|obtained|calculated|computed)\b) ?:?"
    return (
        rf"{noun}(?:{verb}| ?[:：])|(?:{unspaced})(?:[是为為は][:：]?|[:：])"
        rf"|^(?:(?:the |final |step.by.step )*{noun}|(?:最终|最終)?(?:{unspaced}))$"
    )


ANSWER = _any(
    _label("answer|ans|respuesta|r[ée]ponse|antwort|resposta", "答案|回答|答え|(?<!解)答"),
    r"(?-i:(?:^|(?<=[.!?] ))[AR]) ?[:：]",
)
"""Announces the reply's result, or opens its working."""

RESULT = _any(
    _label(
        "result|solution|conclusion|option|choice|resultado|solución|conclusión|résultat"
        "|(?:end)?ergebnis|lösung|fazit|solução|conclusão",
        "结果|結果|结论|結論|解答|^解",
    )
)
"""As ANSWER, but just as often announces the result of one step."""

OPENS = _any(
    r"(?:let['’]?s|let (?:us|me)|(?:we|i) (?:need|must|can|will|have to|start|know)|(?:we|i)['’]ll"
    r"|to (?:find|solve|get|work|calculate|determine|answer|start|begin)|first(?:ly)?,|first \w"
    r"|step \d|step.by.step|here(?: is|['’]s| are) (?:how|the (?:working|steps|solution))"
    r"|sure|okay|given|initially|as follows|see below"
    r"|primero|paso \d|vamos|veamos|para (?:calcular|resolver|hallar|encontrar)"
    r"|d['’]abord|étape \d|calculons|pour (?:calculer|trouver|résoudre)"
    r"|zuerst|zunächst|schritt \d|wir (?:rechnen|berechnen|müssen)|primeiro|passo \d)",
    "首先|第一步|让我们|我们|まず|最初に",
)
"""Starts a sentence that sets out to work."""

GOES_ON = _any(
    r"(?:step \d|next|then|now|finally|therefore|thus|paso \d|luego|después|por lo tanto"
    r"|étape \d|ensuite|puis|enfin|schritt \d|dann|danach|passo \d|depois|portanto)\b",
    "然后|接着|最后|因此|次に|最後に|したがって",
)
"""Starts a further step."""

CONCLUDES = _any(
    r"\b(?:so(?! far)|therefore|thus|hence|that (?:leaves|makes|gives|means)|leaving"
    r"|in (?:total|all)|altogether|por (?:lo )?tanto|así que|entonces|donc|ainsi"
    r"|daher|somit|deshalb|also (?:ist|sind|hat|haben|bleib\w+)|portanto|então|logo,)(?!\w)",
    "所以|因此|したがって|よって|だから",
)

EXPLAINS = _any(
    r"(?:(?:this|that)(?: is|['’]s) because|here(?: is|['’]s) (?:why|how))\b",
    r"(?:explanation|reason(?:ing)?|why|working|explicación|explication|erklärung|begründung"
    r"|explicação) ?(?:[:：?]|$)",
    "解释|理由|解説|なぜなら",
)
"""Starts the reasons for what has just been said."""

REASON = _any(
    r",? (?:because|since|as|which|where|porque|ya que|parce que|puisque|weil|denn|pois)\b|, car\b",
    r"[，、]?因为| [—–] (?!\d)| \([^()]*\)\W*$",
)
"""Leads from a result to its reasons within one sentence."""

CHECKS = _any(
    r"^(?:(?:a )?(?:quick|sanity|double)[ -])?(?:check(?:ing)?|verif(?:y|ying|ication)|proof"
    r"|comprobación|verificación|vérification|probe|kontrolle|verificação|prova)"
    r"(?: (?:it|this|the|our|my|answer|result|work))* ?(?:[:：,.]|$)",
    r"^(?:to|let['’]?s|let (?:me|us)|we can|you can) "
    r"(?:double.check|verify|confirm|check(?= ?[:,.]| (?:this|it|by|our|my|the (?:answer|res))))",
    r"^(?:indeed|para (?:comprobar|verificar)|vérifions|pour vérifier|zur (?:probe|kontrolle))\b",
    "^(?:验算|验证|检验|検算|確認)",
)
"""Starts a check, which works back from the result and so ends in another number."""

CONFIRMS = _any(
    r"\b(?:checks out|as expected|(?:this|which|that) (?:matches|confirms)"
    r"|(?:answer|result|solution) is (?:correct|right|consistent|reasonable))\b"
)

PLEASANTRY = _any(
    r"let me know|i hope|hope th|feel free|note:|please note|espero que|j['’]espère|ich hoffe|希望"
)

ASKS_NUMBER = _any(
    r"\b(?:how (?:many|much|long|old|far|fast|tall)|what (?:time|year|percent\w*|fraction)"
    r"|(?:what (?:is|was)|find|calculate) the (?:date|total|sum|cost|price|area|average)"
    r"|cuánt[oa]s?|combien|wie ?viele?|quant[oa]s?)\b",
    "多少|几(?!乎)|いくつ|いくら|何[個人円本枚]",
)
