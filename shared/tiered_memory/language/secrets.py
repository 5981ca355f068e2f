"""Masks passwords, keys, card numbers and identity numbers.

A number is masked only if its checksum holds, and a word only if it is stated as a secret, so that order numbers,
addresses, hashes and code survive. Every repeat in a pattern is bounded or possessive: time is linear in the text.
"""

import re
from collections.abc import Callable
from functools import cache

MASK = "[masked]"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LABEL_CUES = (
    *("pass", "pwd", "pw", "pin", "secret", "token", "key", "cvv", "cvc", "security code", "phrase"),
    *("密码", "密碼", "口令", "密钥", "密鑰", "秘钥", "金鑰", "私钥", "令牌", "安全码", "安全碼"),
)
_TOKEN_CUES = (
    *("sk-", "k_live_", "k_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox"),
    *("akia", "asia", "aiza", "hf_", "gsk_", "npm_", "pypi-", "xai-", "sg.", "ltai", "eyj", "bearer ", ": basic "),
)
_TOKEN = r"""(?ax)
    (?<![\w-])(?:
        (?:sk|xai)-(?=[\w-]{0,80}[0-9A-Z])[\w-]{16,}+ | [sr]k_(?:live|test)_\w{10,}+ | gh[pousr]_\w{20,}+
      | (?:github_pat|whsec|gsk)_\w{20,}+ | (?:hf|npm)_[A-Za-z0-9]{30,}+ | glpat-[\w-]{20,}+ | pypi-Ag[\w-]{30,}+
      | xox[abeprs]-[\w-]{10,}+ | A[KS]IA[A-Z0-9]{16}\b | LTAI[A-Za-z0-9]{12,24}\b | AIza[\w-]{30,}+
      | SG\.[\w-]{16,}+\.[\w-]{16,}+ | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
    )
  | (?:(?<=[Bb]earer\ )(?=[\w.~+/-]{0,40}\d)|(?<=:\ Basic\ )(?=[A-Za-z]{0,40}[\d=]))[\w~+/-]{12}[\w.~+/-]*+=*+
"""
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[A-Za-z0-9+/=\s\\:,]++|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,32}-----)?"
)
_URL_PASSWORD = r"://[^\s:/@]{0,200}+:(?P<value>[^\s/]{1,200})@(?=[\w\[])"
_LABELLED = r"""(?aix)
    (?:
        (?P<word>pass(?:word|wd|code|phrase)|(?<![a-z])(?:pwd|pw|(?:seed|recovery)\ phrase)|(?<=_)pass)
      | (?P<digits>(?<![a-z])(?:pin(?:\ ?(?:code|number|码|碼))?|cv[vc]2?|security\ code)|安全[码碼])
      | (?:api|access|secret|private|licen[sc]e|account)[ _-]?key|secret|token
      | 密[码碼钥鑰]|口令|秘钥|金鑰|私钥|令牌
    )(?![a-z])
    (?P<link>
        ["']?[ \t]{0,8}(?:=>|:=|[:=：])[ \t]{0,8}
      | (?:\ (?:for|to|on|of|at|from)(?:\ [\w.@'-]{1,40}){1,5}?)?
        (?:\ (?:is|was|will\ be)(?:\ (?:now|still|just))?|['’]s|\ (?:is\ |has\ been\ )?(?:changed|set|reset)\ to|\ to)
        (?:\ ?:\ ?|\ )
      | \ ?(?:[就还還也都]|现在|現在|已经|已經|已)?(?:是|为|為|(?:改|换|換|设置?|設定?|重置)[成为為]了?)[:：]?\ ?
      | \ |(?<=[^\x00-\x7f])
    )
    (?:["'`“‘「](?P<quoted>[^"'`”’」\n]{3,200}+)["'`”’」] | (?P<bare>[!#-&(-_a-~][!-~]{2,63}+))
"""
_NUMBER = r"""(?ax)
    (?<![\w+])(?<!\d[.-])(?:
        (?P<iban>[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?:\ [A-Z0-9]{4}){2,7}(?:\ [A-Z0-9]{1,3})?))
      | (?P<resident>\d{6}\ ?(?:19|20)\d\d[01]\d[0-3]\d\ ?\d{3}[\dXx])
      | (?P<card>\d{13,19}|\d{4}(?:[ -]\d{4}){3}(?:[ -]\d{3})?|\d{4}[ -]\d{6}[ -]\d{4,5})
      | (?P<ssn>(?!000|666|9)\d{3}[ -]?(?!00)\d\d[ -]?(?!0000)\d{4})
    )(?!\w|[.-]\d)
"""
_ISSUER = (
    r"4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|62|65)\d{14,17}"
    r"|(?:6011|64[4-9]\d)\d{12,15}"
)
_REFERENCE = (
    r"(?i)(?:\b(?:order|tracking|invoice|ticket|serial|part|imei|ref|reference)|[订訂运運][单單]|[单單][号號])"
    r"(?:[ .:：#是为為号號]|number|no|id|is){0,8}$"
)
_SSN_LABEL = r"(?i)\bssn|social security|社[会會]?[安保]全?"
_CODE = r"^(?:[$%<{\[(*]|[A-Za-z_][\w.]*+[(\[]|[a-z_]++\.[A-Za-z_.]++$|[a-z]++(?:_[a-z]++)++$|[A-Z]++(?:_[A-Z]++)++$)"
_VALUE_END = r"""["'`]|[,;&](?=\w++=)"""
_PLACEHOLDER = r"(?i)^(?:\$\{|\$[A-Z_]++$|\{|<|%[s(]|\[masked|\*++$|\.++$|x++$|your[ _-])"
_FUNCTION_WORDS = _words(
    "a an and are as at be because been being btw but by can do don't for from how i if in is it its just lol my no "
    "not now of ok on one or our please really so something still than thanks that the their there this to too "
    "very was way what when where which with without you your"
)
_DESCRIPTIONS = _words(
    "again already also always any bad blank bool broken case-sensitive correct different due easy empty enough "
    "false fine forgotten good hard hidden important incorrect insecure invalid kept known long lost mandatory "
    "never none null okay old only optional plain plaintext reset right safe same secret secure sent set short "
    "shown simple stolen str string strong text true unique unknown valid visible weak written wrong"
)


def mask_secrets(text: str) -> str:
    """`text` with each recognised secret replaced by `MASK`. Masking it again changes nothing."""
    masked = _mask_once(text)
    # A mask can uncover the edge of a second secret that touched the first.
    return text if masked == text else _mask_once(_mask_once(masked))


def _mask_once(text: str) -> str:
    lowered = text.lower()
    if "private key" in lowered:
        text = _regex(_PRIVATE_KEY).sub(MASK, text)
    if "://" in text and "@" in text:
        text = _regex(_URL_PASSWORD).sub(_url_password, text)
    if any(map(lowered.__contains__, _TOKEN_CUES)):
        text = _regex(_TOKEN).sub(MASK, text)
    if _regex(r"[0-9][0-9][0-9 -][0-9A-Z -]{6}|[0-9][0-9][A-Z]{4}").search(text):
        text = _regex(_NUMBER).sub(_number, text)
    if any(map(lowered.__contains__, _LABEL_CUES)):
        text = _mask_labelled(text)
    return text


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _url_password(match: re.Match[str]) -> str:
    if _regex(_PLACEHOLDER).match(match["value"]):
        return match[0]
    return f"{match.string[match.start() : match.start('value')]}{MASK}@"


def _mask_labelled(text: str) -> str:
    pieces: list[str] = []
    copied = position = 0
    while match := _regex(_LABELLED).search(text, position):
        start = match.start("quoted" if match["quoted"] else "bare")
        position = start + _secret_length(match)
        if position > start:
            if position == match.end() and (rest := _regex(r"[!#-&(-_a-~]++").match(text, position)):
                position = rest.end()  # only the start of a long value was judged
            pieces += [text[copied:start], MASK]
            copied = position
    return "".join([*pieces, text[copied:]])


def _secret_length(match: re.Match[str]) -> int:
    """How much of what follows a label is a secret: 0 for code, a placeholder or ordinary prose."""
    value = match["quoted"] or _regex(_VALUE_END).split(match["bare"], 1)[0].rstrip(".,;:?)}")
    link = match["link"].strip()
    if _regex(_PLACEHOLDER).match(value) or MASK in value:
        return 0
    if match["digits"]:
        digits = _regex(r"\d{3,8}(?!\w)").match(value)
        return digits.end() if digits and link != "to" else 0
    is_password = bool(match["word"]) or match[0].startswith(("密码", "密碼", "口令"))
    has_digit = bool(_regex(r"\d").search(value))
    if not match["quoted"] and _regex(_CODE).match(value) and not (has_digit and value[0] in "$%*"):
        return 0
    if not is_password:
        return len(value) if len(value) >= 12 and has_digit and " " not in value and not value.isdigit() else 0
    if link in ("", "to"):
        return len(value) if (match["quoted"] and value[0].isalnum()) or (has_digit and len(value) >= 6) else 0
    if match["quoted"] or not _regex(r"[A-Za-z'-]++!?$").match(value) or not match[0][0].isascii():
        return len(value)
    return _plain_words_length(match.string, match.start("bare"))


def _plain_words_length(text: str, start: int) -> int:
    """Tells "the password is blue horse" from "the password is stored securely"."""
    run = _regex(r"[A-Za-z'-]++(?: [a-z'-]++(?![\w=:])){0,23}").match(text, start)
    words: list[str] = []
    for word in run[0].split() if run else ():
        if word.lower() in _FUNCTION_WORDS:
            break
        words.append(word)
    described = [word.lower() in _DESCRIPTIONS or word.endswith(("ed", "ing", "ly")) for word in words]
    if not words or (described[0] and len(words) < 4) or words[0].lower() in ("password", "pwd"):
        return 0
    return len(" ".join(words))


def _number(match: re.Match[str]) -> str:
    number = match[0]
    before = match.string[max(match.start() - 40, 0) : match.start()]
    digits = number.replace(" ", "").replace("-", "").upper()
    if match["iban"]:
        return _longest_valid(number, _is_iban)
    if match["ssn"]:
        labelled = _regex(_SSN_LABEL).search(before)
        return MASK if labelled or (number.count("-") == 2 and not _regex(_REFERENCE).search(before)) else number
    if _regex(_REFERENCE).search(before):
        return number
    return MASK if match["resident"] and _is_resident_id(digits) else _longest_valid(number, _is_card)


def _longest_valid(number: str, is_valid: Callable[[str], bool]) -> str:
    """The last group may be something else, such as a card's security code."""
    for candidate in (number, number.rpartition(" ")[0]):
        if candidate and is_valid(candidate.replace(" ", "").replace("-", "")):
            return MASK + number[len(candidate) :]
    return number


def _is_card(digits: str) -> bool:
    if not _regex(_ISSUER).fullmatch(digits):
        return False
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value // 10 + value % 10 for value in doubled) % 10 == 0


def _is_resident_id(digits: str) -> bool:
    """ISO 7064 MOD 11-2."""
    values = (10 if digit == "X" else int(digit) for digit in reversed(digits))
    return sum(value << place for place, value in enumerate(values)) % 11 == 1


def _is_iban(code: str) -> bool:
    return len(code) >= 15 and int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1
