"""Telling a setting that was left out from one that the caller gave."""


class Default(int):
    """A number that nobody asked for. It reads as any other, and survives `dataclasses.replace`."""


def is_whole_number(value: object) -> bool:
    return type(value) in (int, Default)
