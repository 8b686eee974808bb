import pytest

from streamdetect.cli import main
from streamdetect.config.sources import load_config
from streamdetect.types.errors import UsageError
from tests.broker import free_port


@pytest.mark.parametrize("written", ["a:1,b:2", " a:1 , b:2, ", "[a:1, b:2]"])
def test_brokers_as_people_write_them(written):
    assert load_config(None, {}, [f"kafka.bootstrap_servers={written}"]).kafka.bootstrap_servers == "a:1,b:2"


@pytest.mark.parametrize("written", ["", "kafka://a:1", "a:port", "a:99999", "user:secret@a:1"])
def test_a_wrong_address_gets_its_fix(written):
    with pytest.raises(UsageError, match="host:port") as error:
        load_config(None, {}, [f"kafka.bootstrap_servers={written}"])
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "setting", ["output.topic=metrics", "input.topic=streamdetect-dlq", "kafka.group_id=a b"]
)
def test_topics_that_cannot_work_are_refused_before_connecting(setting, capsys):
    nowhere = f"kafka.bootstrap_servers=127.0.0.1:{free_port()}"
    assert main(["run", "--set", setting, "--set", nowhere]) == 2
    assert setting.partition("=")[0] in capsys.readouterr().err
