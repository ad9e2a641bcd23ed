"""The words that pycocoevalcap gets from Stanford's PTB tokenizer, without Java.

Each rule is a regular expression. At each place the rule with the longest match wins, and the earlier one on
a tie. If it has a group called `word`, that group is the token, and the rest of the match only looks ahead.
The tests compare the outcome with the real tokenizer's.
"""

# ruff: noqa: RUF001 (typeset quotes are the subject here)

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from divcap.metrics.tokenizer.abbreviations import (
    BEFORE_NUMBERS,
    CLOSING,
    FILE_SUFFIXES,
    SENTENCE_OPENERS,
    TITLES,
)

# The rules see every letter or mark outside ASCII as é, so that all scripts keep their words whole.
_LETTER = "[A-Za-zé]"
_ALNUM = "[A-Za-zé0-9]"
_APOSTROPHE = "(?:['’]|&apos;)"
_ANY_APOSTROPHE = "(?:['’`‘‛]|&apos;)"
_WORD = f"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"
_ELIDED = f"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALNUM}(?={_ALNUM}))?{_ALNUM}+"  # o'clock
_COMPOUND = f"{_ELIDED}(?:[-_\u2010\u2011]{_ELIDED})*"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"  # U.S
_HYPHENATED = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{_INITIALS}\.|[A-Za-z0-9]+))+"
_JOINED_CAPITALS = "[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"  # R&B
_ALTERNATIVE = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"  # Either side of and/or
_CLITIC = f"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"  # 's, 're
_NOT = f"[nN]{_ANY_APOSTROPHE}[tT]"  # n't
_TAG_NAME = "[A-Za-z][A-Za-z0-9_:.-]*"
_ATTRIBUTE = f"""{_TAG_NAME}(?: *= *(?:'[^']*'|"[^"]*"))?"""
_TAG = f"<(?:[!?][A-Za-z-][^>]*|{_TAG_NAME}(?: +{_ATTRIBUTE})* */? *|/{_TAG_NAME} *)>"
_URL_PATH = r'[^\s"<>|()]+[^\s"<>|.!?(){},-]'
_HOST = (
    r'(?:(?i:www)\.(?:[^\s"<>|.!?(){},]+\.)+[A-Za-z]{2,4}'
    r"""|(?:[^\s"`'<>|.!?(){},-_$]+\.)+(?i:com|net|org|edu))"""
)
_RUN_TOGETHER = {
    "cannot": "can",
    "gonna": "gon",
    "wanna": "wan",
    "gotta": "got",
    "lemme": "lem",
    "gimme": "gim",
    "'tis": "'t",
    "'twas": "'t",
}
"""Words that become two tokens, with the first of the two."""

_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_CURRENCIES = {"¢": "cents", "£": "#", "¤": "$", "€": "$", "₠": "$"}
_FRACTIONS = {"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
_SPELLED = _BRACKETS | _CURRENCIES | _FRACTIONS
_QUOTES = str.maketrans(
    {"’": "'", "›": "'", "‘": "`", "‛": "`", "‹": "`", "“": "``", "«": "``", "”": "''", "»": "''"}
)
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": "", "&nbsp;": ""}
# The punctuation that pycocoevalcap drops. It lists brackets too, but as -LRB-, which never matches.
_DROPPED = frozenset(["", "''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])


def _dropped(_: str) -> str:
    return ""


def _plain_quotes(text: str) -> str:
    return text.replace("&apos;", "'").translate(_QUOTES)


def _plain_ampersands(text: str) -> str:
    return text.replace("&amp;", "&")


def _spelled_parentheses(text: str) -> str:
    return text.replace("(", _BRACKETS["("]).replace(")", _BRACKETS[")"])


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    spell: Callable[[str], str]
    """The matched text → the token."""


def _rules(*patterns: str, spell: Callable[[str], str] = str) -> list[_Rule]:
    return [_Rule(re.compile(pattern), spell) for pattern in patterns]


def _first_halves() -> list[str]:
    return [f"(?i)(?P<word>{half}){word.removeprefix(half)}" for word, half in _RUN_TOGETHER.items()]


_RULES = [
    *_rules(*_first_halves()),
    # Markup, and the names of programming languages.
    *_rules(_TAG, r"(?i)c\+\+|[cf]#", "&#[0-9]+;"),
    *_rules("|".join(_ENTITIES), spell=lambda entity: _ENTITIES[entity]),
    # Words, and those with an apostrophe that is no clitic.
    *_rules(f"(?P<word>{_WORD}){_CLITIC}", f"(?P<word>[A-Za-z]*[A-MO-Za-mo-z]){_NOT}", _WORD),
    *_rules(
        f"(?i){_APOSTROPHE}(?:n{_APOSTROPHE}|em|till?|cause|[2-9]0s)",
        "(?i)(?P<word>'n)(?:\\s|$)|(?:’|&apos;)n",
        f"(?i)(?:[ldj]|dunkin|somethin|ol){_APOSTROPHE}",
        f"[A-HJ-XZn]{_ANY_APOSTROPHE}{_LETTER}{{2,}}",
        f"{_LETTER}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_LETTER}*",
        rf"(?i)cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_ANY_APOSTROPHE}o",
        f"(?P<word>[yY]{_APOSTROPHE}){_LETTER}",
    ),
    # Addresses.
    *_rules(
        r'(?i:https?)://[^\s"<>|(){}]+[^\s"<>|.!?(){},-]',
        f"{_HOST}/{_URL_PATH}",
        _HOST,
        r'<?[A-Za-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+>?',
        f"@[A-Za-z_][A-Za-z0-9_]*|#{_LETTER}+",
    ),
    # Clitics.
    *_rules(f"(?P<word>{_CLITIC})[^A-Za-z]", f"(?P<word>{_NOT})[^A-Za-z]", spell=_plain_quotes),
    # Dates, numbers, fractions and telephone numbers.
    *_rules(
        "[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2,4}",
        "[-+]?(?:[0-9]*(?:[.:,][0-9]+)+|[0-9]+)",
        "[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)",
        r"(?:[0-9]{1,4}[- ])?[0-9]{1,4}(?:\\?/|⁄)[0-9]{1,4}",
        f"(?P<word>{_APOSTROPHE}[0-9][0-9])\\s",
    ),
    *_rules(
        r"(?:\([0-9]{2,3}\) ?|\+{0,2}(?:[0-9]{2,4}[- ])?[0-9]{2,4}[- ])[0-9]{3,4}[- ]?[0-9]{3,5}",
        spell=_spelled_parentheses,
    ),
    # Brackets that are already spelled out, prefixes, words joined by a slash, and signs of money.
    *_rules(
        "(?i)-[lr][rcs]b-|(?:pro|anti)-", rf"{_ALTERNATIVE}(?:\\?/{_ALTERNATIVE}){{1,2}}", r"[A-Z]*\$|#+"
    ),
    # Full stops that belong to their words.
    *_rules(
        rf"(?P<word>[A-Za-z])\.\s+(?:(?:{SENTENCE_OPENERS}|{_TAG})\s|$)",
        rf"(?s)(?P<word>(?:{CLOSING})\.)..",
        rf"(?:{TITLES}|{_INITIALS}|[A-Za-z])\.",
        rf"(?P<word>{BEFORE_NUMBERS}\.)\s?[0-9]",
        rf"(?P<word>{_WORD}\.)[,;:]",
        rf"(?P<word>{_COMPOUND}\.)[,;:]",
        rf"(?P<word>{_HYPHENATED}\.)[,;:]",
        rf"(?P<word>{_ALNUM}+(?:\.{_ALNUM}+)*\.{FILE_SUFFIXES})[\s.?!,]",
    ),
    # Compounds.
    *_rules(_HYPHENATED, _COMPOUND),
    *_rules(_JOINED_CAPITALS, rf"(?P<word>{_JOINED_CAPITALS}\.)[,;:]", spell=_plain_ampersands),
    # Emoticons.
    *_rules(
        r"(?P<word>[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]",
        r"[-^x=~<>']_[-^x=~<>']|\([-^x=~<>'][_.]?[-^x=~<>']\)|\([\^x=~<>']-[\^x=~<>'`]\)",
        spell=_spelled_parentheses,
    ),
    # Punctuation.
    *_rules(r"-{5,}|[?!]+|\*+|(?:\\\*){1,3}|@+|_+|<<|>>"),
    *_rules(r'-+|\.{3,5}|(?:\. ){2,4}\.|"', "(?P<word>')[A-Za-z]\\S", spell=_dropped),
    *_rules(_CLITIC, _NOT, "''|&apos;|[`‘’‛“”‹›«»„‚‟]{1,2}", spell=_plain_quotes),
    # These signs are tokens. All others, such as other languages' punctuation and emoji, are dropped.
    *_rules("[!-~¢-©¬®-¹¼-¾×÷‖‗†-‣‰-‸※‾-⁂⁄⁰-₎₠₤€℀-⅏⅓-⅞←-⯿]", spell=lambda sign: _SPELLED.get(sign, sign)),
    *_rules("(?s).", spell=_dropped),
]

# A run of words that need no rule: each has only letters, perhaps a comma, and then a space.
_PLAIN_WORDS = re.compile(f"(?:(?!(?i:{'|'.join(_RUN_TOGETHER)}))[A-Za-z]++,? ++)*+")
_INVISIBLE = str.maketrans({"\u00ad": None, "\ufe0f": None})
_JOINERS = "\u200c\u200d"  # Persian and Indic words hold them, but so do emoji.


def ptb_text(caption: str) -> str:
    """Lower-case tokens between spaces, less punctuation. A token such as "1 1/2" holds no-break spaces."""
    text = " ".join(caption.split()) + " "
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    # Most captions need the rules only for their last word, and a cache spares even that for common ones.
    plain_words = _PLAIN_WORDS.match(text)
    end = plain_words.end() if plain_words else 0
    return (text[:end].replace(",", "").lower() + _cached_lex(text[end:])).strip()


def lex(text: str) -> str:
    """The rules alone, for text that ends in a space."""
    seen_by_rules = text if text.isascii() else "".join(map(_as_seen_by_rules, text))
    seen_by_rules += "\n"
    tokens = []
    place = 0
    while place < len(text):
        if text[place] == " ":
            place += 1
            continue
        rule, match = _longest_match(seen_by_rules, place)
        end = match.end("word") if match.lastgroup == "word" else match.end()
        tokens.append(rule.spell(text[place:end]).lower().replace(" ", "\u00a0"))
        place = end
    return " ".join(token for token in tokens if token.strip(_JOINERS) not in _DROPPED)


_cached_lex = lru_cache(maxsize=1 << 14)(lex)


def _longest_match(text: str, place: int) -> tuple[_Rule, re.Match[str]]:
    """There always is one, since the last rule matches any character."""
    matches = []
    for rule in _RULES:
        match = rule.pattern.match(text, place)
        if match:
            matches.append((rule, match))
    return max(matches, key=lambda pair: pair[1].end())


def _as_seen_by_rules(character: str) -> str:
    """Every letter outside ASCII is é, and every digit 0."""
    if character.isascii():
        return character
    category = unicodedata.category(character)
    if category[0] in "LM" or character in _JOINERS:
        return "é"
    return "0" if category == "Nd" else character
