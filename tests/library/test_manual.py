import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples_print_what_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL), {}
    for language, text in blocks:
        if language == "yaml":
            Path("config.yaml").write_text(text)
        elif language == "python":
            exec(text, names)
        else:
            assert capsys.readouterr().out == text
    assert blocks[-1][0] == "text"
