from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.config.rules import Match
from streamdetect.engine.matching import Matcher
from streamdetect.types.points import Source

texts = st.text("ab[]!", min_size=1, max_size=4)
pieces = st.sampled_from([*"aabb***?[]!", "[ab]", "[!a]", "[]]", "[!]]", "ab"])
patterns = st.lists(pieces, min_size=1, max_size=4).map("".join)
keys = st.sampled_from("xy")
matches = st.builds(Match, name=patterns | st.just("*"), labels=st.dictionaries(keys, patterns))
sources = st.builds(Source, texts, st.dictionaries(keys, texts).map(lambda each: tuple(sorted(each.items()))))


def covers(match, source):
    labels = dict(source.labels)
    return fnmatchcase(source.name, match.name) and all(
        key in labels and fnmatchcase(labels[key], pattern) for key, pattern in match.labels.items()
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(matches, max_size=12), st.lists(sources, min_size=10, max_size=10))
def test_it_finds_what_trying_each_in_turn_finds(matches, sources):
    matcher = Matcher(matches)
    for source in sources:
        covering = [number for number, match in enumerate(matches) if covers(match, source)]
        assert list(matcher.covering(source)) == covering


@pytest.mark.parametrize("pattern", ["web-{}.eu", "web-{}.*", "*-{}.eu", "*-{}.*", "w[a-e]b-{}.??"])
@pytest.mark.parametrize("in_name", [True, False])
def test_one_of_a_thousand_is_tried(pattern, in_name):
    def match(text):
        return Match(name=text) if in_name else Match(name="cpu", labels={"env": "live", "host": text})

    matcher = Matcher([match(pattern.format(number)) for number in range(1_000)])
    host = "web-731.eu"
    assert (
        next(matcher.covering(Source(host) if in_name else Source("cpu", (("env", "live"), ("host", host)))))
        == 731
    )
    assert matcher.tried == 1
