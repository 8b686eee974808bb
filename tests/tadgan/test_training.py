import numpy as np
import onnx
import pytest
import torch

from streamdetect import hindsight
from streamdetect.config.tadgan import TrainConfig
from streamdetect.tadgan.files import load_model
from streamdetect.tadgan.frozen import Card, Profile, Scaling
from streamdetect.tadgan.training import export, loop
from streamdetect.tadgan.training.networks import Tadgan
from streamdetect.tadgan.training.presets import PRESETS, recipe_for
from streamdetect.types.errors import StreamdetectError
from tests.tadgan.conftest import TINY, wave


def test_the_paper_preset_has_the_published_sizes():
    model = Tadgan(PRESETS["paper"].shape, 100, 20)
    sizes = [sum(weights.numel() for weights in network.parameters()) for network in model.children()]
    assert sizes == [481_620 + 800, 133_787 + 1_024, 67_393, 861]  # PyTorch's LSTM has a second bias.


@pytest.mark.parametrize(("preset", "window"), [("paper", 20), ("compact", 100), ("compact", 26)])
def test_every_network_learns_and_the_frozen_model_agrees_with_pytorch(preset, window):
    values = np.sin(np.arange(400.0))
    before, after = (
        loop.train(values, np.arange(300), config, lambda *_: None)
        for config in (TrainConfig(preset=preset, window_size=window, batch_size=8, steps=n) for n in (0, 3))
    )
    for old, new in zip(before.children(), after.children(), strict=True):
        assert not torch.equal(next(old.parameters()), next(new.parameters()))
    card = Card(1, preset, window, 1, "mean", "mean", [Profile("", "", Scaling(0, 0, 1))])
    frozen = export.freeze(export.to_onnx(after), card)
    onnx.checker.check_model(onnx.load_from_string(frozen.content), full_check=True)
    windows = torch.rand(37, window, generator=torch.Generator().manual_seed(0)) * 2 - 1
    rebuilt, critic = frozen.run(windows.numpy())
    with torch.no_grad():
        np.testing.assert_allclose(rebuilt, after.generator(after.encoder(windows)), atol=1e-5)
        np.testing.assert_allclose(critic, after.window_critic(windows)[:, 0], atol=1e-5)
    alone = np.vstack([frozen.run(one[None])[0] for one in windows.numpy()])
    np.testing.assert_array_equal(alone, rebuilt)


def test_the_critics_loss_is_the_wasserstein_one_with_a_gradient_penalty():
    critic = torch.nn.Linear(2, 1, bias=False)
    critic.weight.data = torch.tensor([[3.0, 4.0]])
    assert loop.critic_loss(critic, torch.ones(6, 2), torch.zeros(6, 2)).item() == 0 - 7 + 10 * (5 - 1) ** 2


def test_more_channels_get_more_steps_unless_the_length_is_given():
    assert [recipe_for(TrainConfig(), channels).steps for channels in (1, 2, 500)] == [300, 600, 900]
    assert recipe_for(TrainConfig(steps=0), 5).steps == 0
    assert recipe_for(TrainConfig(epochs=2), 5).steps is None


def test_the_seed_decides_the_model():
    first, again, other = (hindsight.fit(wave(300), steps=3, seed=seed).content for seed in (1, 1, 2))
    assert first == again != other


def test_training_is_what_rebuilds_the_series(model_path):
    untrained = hindsight.fit(wave(), **TINY | {"steps": 0})
    good, bad = (hindsight.analyze(wave(300, seed=1), m)["error"].mean() for m in (model_path, untrained))
    assert good < bad / 5


@pytest.mark.parametrize(("preset", "rows"), [("compact", 132), ("paper", 420)])
def test_too_little_data_is_refused_with_the_rows_needed(preset, rows):
    with pytest.raises(StreamdetectError, match=f"needs {rows} rows at the interval of 1m.* has {rows - 1}"):
        hindsight.fit(wave(rows - 1), preset=preset)
    assert hindsight.fit(wave(rows), preset=preset, steps=0).card.preset == preset


def test_a_wrong_or_damaged_model_is_refused(model_path, tmp_path):
    content = model_path.read_bytes()
    flipped = content[:9_000] + bytes([content[9_000] ^ 1]) + content[9_001:]
    foreign = export.to_onnx(Tadgan(PRESETS["compact"].shape, 40, 4)).SerializeToString()
    for bad in (b"", b"timestamp,value\n", content[:-100], flipped, foreign):
        (tmp_path / "bad.onnx").write_bytes(bad)
        with pytest.raises(StreamdetectError, match=r"bad\.onnx is damaged, or is not a streamdetect model"):
            load_model(tmp_path / "bad.onnx")
