from datetime import timedelta

import pytest

from streamdetect.cli import main
from streamdetect.config import Config
from streamdetect.config.sources import load_config
from streamdetect.types.errors import UsageError


def from_text(tmp_path, text, environment=None, assignments=()):
    path = tmp_path / "config.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path, environment or {}, assignments)


def test_later_sources_win(tmp_path):
    config = from_text(
        tmp_path,
        "kafka: {group_id: file, bootstrap_servers: file}\noutput: {topic: file}",
        {
            "STREAMDETECT_KAFKA__GROUP_ID": "env",
            "STREAMDETECT_OUTPUT__TOPIC": "env",
            "STREAMDETECT_PORT": "tcp://",
        },
        ["output.topic=set", "input.topic=[a, b]"],
    )
    assert (config.kafka.bootstrap_servers, config.kafka.group_id, config.output.topic) == (
        "file",
        "env",
        "set",
    )
    assert config.input.topics == ("a", "b")


@pytest.mark.parametrize(
    "text",
    ["", "# nothing\n", "kafka:\n  # group_id: x\n", "detector:\n  forest:\n", b"\xef\xbb\xbfrules: []\r\n"],
)
def test_a_file_that_sets_nothing_gives_the_defaults(tmp_path, text):
    assert from_text(tmp_path, text) == Config()


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("15m", 900), ("1h30m", 5400), ("1.5 d", 129_600)]
)
def test_durations(text, seconds):
    assert load_config(None, {}, [f"series.expire_after={text}"]).series.expire_after == timedelta(
        seconds=seconds
    )


def test_values_that_yaml_would_mistake_stay_as_typed(tmp_path):
    text = "rules:\n- match: {labels: {country: no, zip: 0123, version: 1.10}}\n"
    text += "  maintenance: [{start: 22:00, end: 23:30}]"
    (rule,) = from_text(tmp_path, text).rules
    assert rule.match.labels == {"country": "no", "zip": "0123", "version": "1.10"}
    assert rule.maintenance[0].start.hour == 22


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detector: {sensitivty: 1}", "did you mean detector.sensitivity"),
        ("sensitivity: 1", "did you mean detector.sensitivity"),
        ("rules: [{}, {ignor: true}]", r"rules\[1\].ignor is not a setting; did you mean rules.ignore"),
        ("detector: {sensitivity: 5}", "detector.sensitivity: .* less than or equal to 1"),
        ("detector: {timezone: Berlin}", "IANA name such as"),
        ("series: {expire_after: 90}", "a number and a unit"),
        ("rules: [{no_data: soon}]", "a number and a unit"),
        ("http: {port: 1}\nhttp: {host: a}", "line 2: http stands twice"),
        ("kafka:\n\tgroup_id: a", "line 2: .*indent with spaces"),
        ("- a", "must hold sections"),
        (b"kafka: {group_id: \xe9}", "not valid YAML"),
    ],
)
def test_a_mistake_gets_its_cause_and_fix(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        from_text(tmp_path, text)


@pytest.mark.parametrize("written", ["*s3cret", "!s3cret", "'s3cret", "[s3cret]", "s3cret: x"])
def test_no_error_shows_a_password(tmp_path, written):
    with pytest.raises(UsageError) as error:
        from_text(tmp_path, f"kafka:\n  sasl:\n    password: {written}\n")
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("options", [["--config", "missing.yaml"], ["--set", "http.prot=1"], ["--set", "x"]])
def test_a_wrong_config_exits_with_2(options, capsys):
    assert main(["detect", "-", *options]) == 2
    assert capsys.readouterr().err.startswith("streamdetect: ")


@pytest.mark.parametrize("key", ["rules.0.ignore", "rules[0].ignore", "rules.ignore"])
def test_a_part_of_a_rule_cannot_be_set(key):
    with pytest.raises(UsageError, match="rules are set as a whole"):
        load_config(None, {}, [f"{key}=true"])
