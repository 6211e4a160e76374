"""English words, reduced far enough that two wordings of one statement can be matched."""

import re

# Words that can come and go without changing what a statement is about.
FILLERS = frozenset(
    {"a", "an", "the", "this", "that", "these", "those", "it", "its", "they", "there", "any"}
    | {"am", "is", "are", "was", "were", "be", "been", "do", "does", "did", "has", "have", "had"}
    | {"can", "could", "will", "would", "shall", "should", "of", "to", "for", "on", "in", "at"}
    | {"also", "actually", "indeed", "certainly", "definitely", "currently", "unfortunately"}
    | {"sadly", "sorry", "please", "ever", "yet", "your", "our", "my", "as"}
)

_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|(?<!s)s)$")


def stem(word: str) -> str:
    """Not always a word: `ship`, `ships` and `shipped` only have to come out alike."""
    return re.sub(r"(?<=\w\w)([a-z])\1$", r"\1", _ENDING.sub("", word).removesuffix("e"))
