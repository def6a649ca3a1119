import re

import numpy as np
import pytest

from registra.core.base.words import shorten_to


@pytest.mark.parametrize(
    ("text", "letters", "short"),
    [
        ("Primary motor area, layer 5", 27, "Primary motor area, layer 5"),
        ("Primary motor area, layer 5", 17, "Primary…layer 5"),
        ("641_2002_2568_NM01_s099", 14, "641…NM01_s099"),
        ("left hippocampal", 8, "left…"),
        ("hippocampal", 8, "hip…mpal"),
        ("ab", 0, "…"),
    ],
)
def test_whole_words_go_from_the_middle(text, letters, short):
    assert shorten_to(text, letters) == short


def test_no_word_is_cut_while_one_at_an_end_fits():
    rng = np.random.default_rng(0)
    for _ in range(300):
        words = [chr(97 + n) * rng.integers(1, 9) for n in range(rng.integers(1, 9))]
        letters = rng.integers(9, 40)
        short = shorten_to("".join(word + rng.choice([*" _-"]) for word in words)[:-1], letters)
        assert len(short) <= letters and set(re.findall(r"[a-z]+", short)) <= set(words)
        assert short.endswith(words[-1])
