"""All that knows an English or Chinese word: terms, dates, cues and the learning rules. Private."""
