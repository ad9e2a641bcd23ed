"""The words whose full stop the PTB tokenizer keeps, as patterns. They were found by trying words on it."""


def _any_case(words: str) -> str:
    longest_first = sorted(words.split(), key=len, reverse=True)
    return f"(?i:{'|'.join(longest_first)})"


def _capitalised(words: str) -> str:
    return f"(?=[A-Z]){_any_case(words)}"


TITLES = "[Mm][ft]g|" + _any_case(
    """adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs elec ens
    ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt natl pfc ph pres prof
    profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm"""
)
CLOSING = "|".join(
    [
        "(?i:pp?t)[ey](?i:s?)",
        _capitalised("ark az del ill la mass miss ore pa tex wash"),
        _any_case(
            r"""al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec
            ed\.d esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn
            mo mon mont neb nev nov oct okla penn ph\.d plc rd rt sep sept seq sq sr sys tel tenn thu thurs
            tue tues univ va vt wed wis wisc wyo"""
        ),
    ]
)
"""These may end a sentence, so a lone letter after the stop is a word of its own."""
BEFORE_NUMBERS = _any_case("art ca fig figs no nos op pp prop")
SENTENCE_OPENERS = _capitalised(
    r"""a about according additionally after an as at but earlier he her here however if in it last many more
    mr\. ms\. now once one other our she since so some such that the their then there these they this we what
    when while yet you"""
)
"""Before one of these, "B." is a letter that ends a sentence, and not an initial."""
FILE_SUFFIXES = _any_case(
    """bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt
    ps py sql tar txt wav x xml zip"""
)
