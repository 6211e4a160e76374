"""Words that name a class or a field in many applications, and never a person or a thing of theirs.

The store keeps such an answer from the first request that offers it. Any other has to prove that it
belongs to the template.
"""

import re

_CLASSES = """
    true false yes no maybe null none other unknown unclear uncertain unsure both neither all
    not non very somewhat slightly strongly partially mostly fully enough info information
    positive negative neutral mixed good bad poor fair excellent better worse same different tie
    entailment contradiction entails contradicts supports refutes supported unsupported refuted
    correct incorrect right wrong valid invalid pass fail passed failed match mismatch duplicate
    relevant irrelevant related unrelated helpful unhelpful similar equivalent paraphrase
    agree disagree accept reject approve deny accepted rejected approved denied allow block
    escalate review keep remove continue stop finish retry call complete incomplete
    safe unsafe toxic harmful harmless offensive hate benign malicious spam ham phishing legitimate
    low medium moderate high urgent critical normal minor major easy hard
    subjective objective fact opinion formal informal real fake acceptable unacceptable
    billing technical sales support shipping refund returns account general feedback complaint
    bug feature request question praise inquiry world sports business technology science politics
    anger fear sadness surprise disgust happy sad angry
"""
_FIELDS = """
    answer final label labels category class type kind intent sentiment topic tags priority
    severity urgency status result verdict decision action score rating grade team route tool
    name title id key value values item items data order sku quantity count amount total price
    currency unit date time location city country language is has next step
"""
_WORDS = frozenset((_CLASSES + _FIELDS).split())
_BREAK = re.compile(r"[ _-]|(?<=[a-z])(?=[A-Z])")


def is_common(text: str) -> bool:
    words = _BREAK.split(text)
    return len(words) <= 3 and all(word.lower() in _WORDS for word in words)
