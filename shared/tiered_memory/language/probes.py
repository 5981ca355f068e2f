"""Sentences that have nothing to do with each other, on which an embedder is calibrated."""

ENGLISH = (
    "Which planet has most moons?",
    "My landlord repainted our hallway.",
    "How does compound interest work?",
    "Goalkeepers rarely score.",
    "Please rename that database column.",
    "She plays cello on Sundays.",
    "Boil lentils until soft.",
    "Our ferry was cancelled.",
)
CHINESE = ("哪颗行星的卫星最多？", "房东重新粉刷了走廊。", "守门员很少进球。", "把扁豆煮软。")
