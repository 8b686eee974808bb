"""Arguments of `train`, `analyze` and `evaluate`."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from streamdetect.types.errors import UsageError

if TYPE_CHECKING:
    from streamdetect.config import Config

_FILES = "CSV, TSV, Parquet or a message a line, also .gz; - is standard input"
_MODEL = "for tadgan: use this model, instead of training one on each series"
_TRAINING = {"preset": "compact|paper", "seed": "N", "interval": "DURATION"}


class _Setting(Action):
    """An option that is short for a --set."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: object, option_string: str | None = None
    ) -> None:
        namespace.set = [*namespace.set, f"{self.const}={values}"]
        setattr(namespace, self.dest, values)


def add_commands(add_command: Callable[[str, str], ArgumentParser]) -> None:
    train = add_command("train", "Train TadGAN on recorded series, and freeze it in one ONNX file.")
    train.add_argument("files", nargs="*", metavar="FILE", help=_FILES)
    train.add_argument("--out", type=Path, required=True, metavar="MODEL.onnx", help="the file to write")
    train.add_argument("--from-topic", action="store_true", help="read the input topic instead of files")
    train.set_defaults(command=_train)

    analyze = add_command("analyze", "Find the anomalous intervals of whole series, with hindsight.")
    analyze.add_argument("files", nargs="+", metavar="FILE", help=_FILES)
    analyze.add_argument("--method", choices=("forest", "tadgan"), default="forest", help="default: forest")
    analyze.add_argument("--format", choices=("table", "csv"), default="table", help="default: table")
    analyze.add_argument("--scores", type=Path, metavar="OUT.csv", help="also write each step's scores")
    analyze.add_argument("--report", type=Path, metavar="OUT.html", help="also write a page of charts")
    analyze.set_defaults(command=_analyze)

    evaluate = add_command("evaluate", "Score detections against labelled intervals.")
    evaluate.add_argument("files", nargs="+", metavar="FILE", help=_FILES)
    evaluate.add_argument("--labels", required=True, metavar="CSV", help="columns: series,start,end")
    origin = evaluate.add_mutually_exclusive_group()
    origin.add_argument("--method", choices=("live", "forest", "tadgan"), help="default: live, as `detect`")
    origin.add_argument("--detected", metavar="CSV", help="ready intervals, with the same columns")
    evaluate.add_argument("--format", choices=("table", "json"), default="table", help="default: table")
    evaluate.set_defaults(command=_evaluate)

    for command in (analyze, evaluate):
        command.add_argument("--model", type=Path, metavar="MODEL.onnx", help=_MODEL)
    for command in (train, analyze, evaluate):
        for name, value in _TRAINING.items():
            key = f"train.{name}"
            command.add_argument(f"--{name}", action=_Setting, const=key, metavar=value, help=f"sets {key}")


def _train(arguments: Namespace, config: "Config") -> None:
    if bool(arguments.files) == arguments.from_topic:
        raise UsageError("train reads files or the input topic; give either FILE... or --from-topic")
    from streamdetect.cli.train import train

    train(arguments.files, config, arguments.out)


def _analyze(arguments: Namespace, config: "Config") -> None:
    _check_method(arguments)
    from streamdetect.cli.analyze import analyze

    analyze(
        arguments.files,
        config,
        arguments.method,
        arguments.model,
        arguments.format,
        arguments.scores,
        arguments.report,
    )


def _evaluate(arguments: Namespace, config: "Config") -> None:
    _check_method(arguments)
    from streamdetect.cli.evaluate import evaluate

    method = "ready" if arguments.detected else arguments.method or "live"
    evaluate(
        arguments.files,
        config,
        arguments.labels,
        method,
        arguments.model,
        arguments.detected,
        arguments.format,
    )


def _check_method(arguments: Namespace) -> None:
    if arguments.model and arguments.method != "tadgan":
        raise UsageError("--model goes with --method tadgan; for live scoring, set detector.tadgan.model")
    if arguments.model or arguments.method != "tadgan":
        for name in _TRAINING:
            if getattr(arguments, name) is not None:
                raise UsageError(f"--{name} is for training, so it goes with --method tadgan and no --model")
