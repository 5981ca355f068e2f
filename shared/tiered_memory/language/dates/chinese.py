"""Time expressions in Chinese."""

from __future__ import annotations

import re
from re import Match

from tiered_memory.language.dates.calendar import Calendar, Days, Grain, Rule, whole_year

_DIGITS = {char: value for value, char in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_NAMED_DAYS = {"大前天": -3, "前天": -2, "昨天": -1, "昨日": -1, "昨晚": -1, "昨夜": -1, "今天": 0, "今日": 0}
_NAMED_DAYS |= {"今晚": 0, "今早": 0, "明天": 1, "明日": 1, "明晚": 1, "明早": 1, "后天": 2, "大后天": 3}
_NAMED_YEARS = {"前年": -2, "去年": -1, "今年": 0, "明年": 1, "后年": 2}
_STEPS = {"上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_UNITS: dict[str, Grain] = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_SEASONS = {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_SUNDAY = 6

_NUMERAL = r"[\d零〇一二两三四五六七八九十]"
_START = rf"(?<!{_NUMERAL})"
# 以前天天, 然后天气 and 目前年薪 hold 前天, 后天 and 前年 by accident.
_NOT_INSIDE_A_WORD = r"(?!(?<=[以之目提从当此])前|(?<=[以之然最今此])后|(?<=[说聪证文])明|(?<=如)今|(?<=[过失])去)"
_YEAR = rf"(?:{_START}(?P<year>(?:19|20)\d\d|[一二][九零〇]{_NUMERAL}{{2}}) ?年|(?P<named>{'|'.join(_NAMED_YEARS)}))"
_MONTH = rf"{_START}(?P<month>{_NUMERAL}{{1,2}}) ?月份?"
_DAY = rf" ?(?P<day>{_NUMERAL}{{1,3}}) ?[日号]"
_STEP = r"(?!(?<=[晚早马网路加以])上|(?<=[一以剩])下|(?<=[基日成原根])本)(?P<step>上上|下下|[上下这本])(?:一?个)?"
_WEEK = "(?:周|星期|礼拜)"
_WEEKDAY = r"(?P<weekday>[一二三四五六日天1-7])(?![次遍直起共般定些样天])"
_COUNT = rf"{_START}(?P<count>{_NUMERAL}{{1,3}}|几) ?个?(?P<unit>{'|'.join(_UNITS)})"
_CUE = re.compile("[天日晚夜早周月年]|星期|礼拜")


def rules_for(text: str) -> list[Rule]:
    return _RULES if not text.isascii() and _CUE.search(text) else []


def _number(numeral: str) -> int:
    tens, ten, ones = numeral.partition("十")
    if ten:
        return 10 * _number(tens or "一") + _number(ones or "零")
    return int("".join(str(_DIGITS.get(char, char)) for char in numeral))


def _year(match: Match[str], calendar: Calendar) -> int | None:
    if match["named"]:
        return calendar.today.year + _NAMED_YEARS[match["named"]]
    return _number(match["year"]) if match["year"] else None


def _date(match: Match[str], calendar: Calendar) -> Days | None:
    year, month = _year(match, calendar), _number(match["month"])
    return calendar.day(year, month, _number(match["day"])) if match["day"] else calendar.month(year, month)


def _part_of_year(match: Match[str], calendar: Calendar) -> Days | None:
    year = _year(match, calendar) or calendar.today.year
    if match["half"]:
        return calendar.month(year, 1 if match["half"] == "上" else 7, count=6)
    return calendar.month(year, _SEASONS[match["season"]], count=3) if match["season"] else whole_year(year)


def _relative_month(match: Match[str], calendar: Calendar) -> Days | None:
    month = calendar.shifted("month", _STEPS[match["step"]])
    return calendar.day(month.start.year, month.start.month, _number(match["day"])) if match["day"] else month


def _weekday(match: Match[str], calendar: Calendar) -> Days | None:
    weekday = _SUNDAY if match["weekday"] in "日天" else _number(match["weekday"]) - 1
    if match["step"]:
        return calendar.weekday(weekday, weeks=_STEPS[match["step"]])
    return calendar.nearest_weekday(weekday)


def _count(match: Match[str]) -> tuple[int, int]:
    return (2, 5) if match["count"] == "几" else (_number(match["count"]), _number(match["count"]))


def _distance(match: Match[str], calendar: Calendar) -> Days | None:
    if match["unit"] == "月" and "个" not in match[0]:
        return None  # 三月前 is "before March"
    least, most = _count(match)
    return calendar.between(_UNITS[match["unit"]], *((-most, -least) if match["side"] == "前" else (least, most)))


def _stretch(match: Match[str], calendar: Calendar) -> Days:
    most = _count(match)[1]
    return calendar.between(_UNITS[match["unit"]], *((0, most) if match["ahead"] else (-most, 0)))


_RULES: list[Rule] = [
    (rf"{_NOT_INSIDE_A_WORD}(?:{'|'.join(_NAMED_DAYS)})", lambda m, c: c.shifted("day", _NAMED_DAYS[m[0]])),
    (rf"(?:{_YEAR}的? ?)?{_MONTH}(?:{_DAY})?", _date),
    (rf"{_NOT_INSIDE_A_WORD}{_YEAR}(?:的?(?:(?P<season>[春夏秋冬])[天季]|(?P<half>[上下])半年))?", _part_of_year),
    (rf"{_STEP}月(?:{_DAY})?", _relative_month),
    (rf"{_STEP}{_WEEK}(?![围边])", lambda m, c: c.shifted("week", _STEPS[m["step"]])),
    (rf"{_STEP}周末", lambda m, c: c.weekend(_STEPS[m["step"]])),
    (rf"(?<![每个])(?:{_STEP}|{_START}){_WEEK}{_WEEKDAY}", _weekday),
    (rf"{_COUNT}[以之]?(?P<side>[前后])", _distance),
    (rf"(?:最近|过去的?|(?<![以之目提])前|(?P<ahead>未来|接下来的?)){_COUNT}", _stretch),
]
