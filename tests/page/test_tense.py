import pytest

from streamdetect.outputs.page.search import words_of
from streamdetect.outputs.page.tense import in_the_past

SAID = {
    "is -3, below its usual 35 to 48": "reached -3, below its usual 35 to 48",
    "is running high, at 46": "ran high, at 46",
    "has left its usual pattern, at 40": "left its usual pattern, at 40",
    "is 8 and will reach 9 in 3 h, at Mon 14:00 UTC": "reached 8 and was heading for 9 by Mon 14:00 UTC",
    "is 100 and has reached its limit of 100": "reached 100 and with that its limit of 100",
    "is no longer near 100; it was 91": "was no longer near 100; it was 91",
    "has settled on a new normal; it was 97": "settled on a new normal; it was 97",
    "has sent nothing for 31 s": "fell silent",
    "reports again after 20 d": "reported again after 20 d",
    "is 3.5 times its usual, and 1 more series is off": "reached 3.5 times its usual, with 1 more series",
    "will reach 100 in 2 d, and 2 more series are off": "was heading for 100, with 2 more series",
    "has been silent for 9 s (23 series); load is up 53%": "fell silent (23 series); load went up 53%",
}


@pytest.mark.parametrize(("present", "past"), SAID.items())
def test_the_verb_changes_and_the_labels_do_not(present, past):
    assert in_the_past(f"cpu on size is 5 {present}") == f"cpu on size is 5 {past}"
    assert words_of(f"cpu on web-1 {present}") == words_of(f"cpu on web-1 {past}") == ["cpu", "web-1"]
