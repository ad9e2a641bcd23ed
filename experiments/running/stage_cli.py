"""The LightningCLI that every stage is configured through."""

import json
import logging
import sys
import warnings
from argparse import ArgumentError
from functools import partial
from pathlib import Path
from typing import Any

import jsonargparse
from lightning.pytorch import Trainer
from lightning.pytorch.accelerators import MPSAccelerator
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins.environments import ClusterEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException

import callbacks
import datamodules
import lightning_modules
from callbacks.tracking import WandbOptions
from datamodules.base import CaptionDataModule
from divcap.errors import DivcapError
from experiments.config.files import Config, literal_path, resolved
from experiments.config.overrides import SHORTHANDS, Overrides, apply, expand
from experiments.ranks import ONLY_DDP, prepare_data, slurm_environment
from experiments.running.single_stage import run_alone
from experiments.running.stage import Stage
from lightning_modules.stage import StageModule

# Importing the classes lets configs name them without a package.
_OUR_CLASSES = {
    getattr(package, name) for package in (datamodules, lightning_modules) for name in package.__all__
}
_CALLBACKS = {
    "checkpoints": callbacks.Checkpoints,
    "examples": callbacks.ExampleCaptions,
    "predictions": callbacks.PredictionWriter,
}
_NOT_SETTINGS = (*SHORTHANDS, "ckpt_path", "weights_only", "verbose", "return_predictions", "config")
_TRAINER_DEFAULTS = {
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,
}
_NEEDLESS_WARNINGS = (
    ".*does not have many workers",
    ".*in eval mode at the start of training",
    ".*resuming from a checkpoint that ended before the epoch ended",
    ".*is smaller than the logging interval",
    ".*LightningCLI's args parameter",
    ".*Total length of `list` across ranks is zero",
    ".*Experiment logs directory",
    ".*LeafSpec",
    "(?s).*(JsonargparseDeprecationWarning|instantiate_classes)",  # About Lightning's own calls.
)


class StageCLI(LightningCLI):
    """With a list of arguments, runs their subcommand. With a config, only makes `self.stage`."""

    _config_parser: LightningArgumentParser | None = None

    def __init__(self, args: list[str] | dict[str, Any]) -> None:
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
        logging.getLogger("lightning.pytorch.profilers").setLevel(logging.INFO)  # Their reports.
        for message in _NEEDLESS_WARNINGS:
            warnings.filterwarnings("ignore", message)
        jsonargparse.set_parsing_settings(omegaconf_absolute_to_relative_paths=True)
        parser_options: dict[str, Any] = {
            "parser_mode": "omegaconf+",
            "exit_on_error": False,
            "prog": "divcap",
        }
        try:
            super().__init__(
                StageModule,
                CaptionDataModule,
                subclass_mode_model=True,
                subclass_mode_data=True,
                save_config_callback=None,
                trainer_defaults=_TRAINER_DEFAULTS | {"enable_progress_bar": sys.stdout.isatty()},
                parser_kwargs=parser_options,
                args=args,
                run=isinstance(args, list),
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except (ArgumentError, MisconfigurationException) as error:
            raise DivcapError(f"bad configuration: {error}") from error

    def setup_parser(
        self, add_subcommands: bool, main_kwargs: dict[str, Any], subparser_kwargs: dict[str, Any]
    ) -> None:
        if add_subcommands:
            shared = {key: main_kwargs[key] for key in ("parser_mode", "exit_on_error")}
            super().setup_parser(True, main_kwargs, {name: dict(shared) for name in self.subcommands()})
            return
        if StageCLI._config_parser is None:  # Building one takes longer than a small stage.
            super().setup_parser(False, main_kwargs, subparser_kwargs)
            StageCLI._config_parser = self.parser
        self.parser = StageCLI._config_parser

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--seed_everything", "--seed", type=int, default=0, help="Seeds every random draw.")
        add(
            "--run",
            type=str,
            default="runs/clotho",
            help="The run folder, which the shipped configs call ${run}.",
        )
        for name, meaning in SHORTHANDS.items():
            add(f"--{name}", type=float | None, help=meaning)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.link_arguments("seed_everything", "model.init_args.seed")
        for key, callback in _CALLBACKS.items():
            parser.add_lightning_class_args(callback, key)
        parser.add_class_arguments(WandbOptions, "wandb")

    def _parse_ckpt_path(self) -> None:
        """Lightning would let the checkpoint's values beat the command line, and import what it names."""

    def _set_seed(self) -> None:
        """The modules derive every draw from their seed."""

    def _of_subcommand(self, configs: Any) -> Any:
        """With a subcommand, LightningCLI keeps the config under its name."""
        return configs.get(str(self.subcommand), configs)

    def before_instantiate_classes(self) -> None:
        config = self._of_subcommand(self.config)
        model = config["model.init_args"]
        trainer = config["trainer"]
        # The Trainer refuses these under manual optimization, so the module applies them.
        for key, unset in (("gradient_clip_val", None), ("accumulate_grad_batches", 1)):
            if trainer[key] != unset and key in model:
                model[key] = trainer[key]
            trainer[key] = unset
        if trainer["gradient_clip_algorithm"] not in (None, "norm"):
            raise DivcapError("trainer.gradient_clip_algorithm: gradients are clipped by norm only")
        _settle_strategy(trainer["strategy"])
        for name in SHORTHANDS:
            value = config.pop(name)
            if value is not None:
                so_far = {option: model.get(option) for option in ("decoding", "generator")}
                options = expand(name, value, so_far, adversarial="lambda_" in model)
                for option, setting in options.items():
                    model[option] = setting

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, TypeError) as error:
            if isinstance(error.__cause__, DivcapError):  # jsonargparse wraps what a constructor raises.
                raise error.__cause__ from None
            raise DivcapError(f"bad configuration: {error}") from error

    def instantiate_trainer(self, **kwargs: Any) -> Any:
        built = self._of_subcommand(self.config_init)
        options = vars(built["trainer"]).copy()
        options["callbacks"] = [
            callbacks.ValueLog(),
            callbacks.CaptionValidation(),
            callbacks.CollapseWatch(),
            *_as_list(options["callbacks"]),
            *(built[key] for key in _CALLBACKS),
        ]
        self.make_trainer = partial(_make_trainer, options | kwargs)
        return self.make_trainer()

    def after_instantiate_classes(self) -> None:
        self.model.check_trainer(self.trainer, self.subcommand or "fit")
        dumped = json.loads(self.parser.dump(self.config, "json", skip_unset=False, skip_validation=True))
        config = {
            key: value for key, value in self._of_subcommand(dumped).items() if key not in _NOT_SETTINGS
        }
        for key, part in (("model", self.model), ("data", self.datamodule)):
            if type(part) in _OUR_CLASSES:
                config[key]["class_path"] = type(part).__name__  # Stored files hold no import paths.
        wandb = self._of_subcommand(self.config_init)["wandb"]
        self.stage = Stage(config, self.trainer, self.model, self.datamodule, wandb, self.make_trainer)

    def _run(self, ckpt_path: Any = None, **unused: Any) -> None:
        if ckpt_path in ("best", "last"):
            ckpt_path = callbacks.Checkpoints.path(self.trainer, ckpt_path)
        run_alone(self.stage, str(self.subcommand), Path(ckpt_path) if ckpt_path else None)

    # LightningCLI calls the method that has the subcommand's name.
    fit = validate = test = predict = _run


def make_stage(config: Config) -> Stage:
    return StageCLI(resolved(config)).stage


def make_test(config: Config, folder: Path, changes: Overrides) -> Stage:
    """Another test like `config`, in `folder`."""
    changes = [*changes, ("trainer.default_root_dir", literal_path(folder))]
    return make_stage(apply({"test": config}, changes)["test"])


def _settle_strategy(strategy: Any) -> None:
    """Every rank runs the whole command, so they must be started as new programs."""
    if isinstance(strategy, str):
        if any(word in strategy for word in ("spawn", "fork", "notebook")):
            raise DivcapError(ONLY_DDP)
    elif strategy["class_path"].endswith(".DDPStrategy"):
        if strategy["init_args"]["start_method"] != "popen":
            raise DivcapError(ONLY_DDP)
        strategy["dict_kwargs"] = {**strategy.get("dict_kwargs", {}), "find_unused_parameters": True}


def _make_trainer(options: dict[str, Any], **changes: Any) -> Trainer:
    options = options | changes
    if options["accelerator"] == "auto" and MPSAccelerator.is_available():
        options["accelerator"] = "cpu"  # Training has not been run on Apple's GPU, so it must be asked for.
    callbacks_copy = list(options["callbacks"])  # A Trainer adds to its list.
    arguments: dict[str, Any] = options | {"callbacks": callbacks_copy, "plugins": _plugins(options)}
    trainer = Trainer(**arguments)
    trainer._data_connector.prepare_data = partial(prepare_data, trainer)  # type: ignore[method-assign]
    if isinstance(trainer.strategy, DDPStrategy) and isinstance(options["strategy"], str):
        # Two optimizers need it. It also stops DDP reordering its sums, which would spoil resuming.
        return _make_trainer(options, strategy=DDPStrategy(find_unused_parameters=True))
    return trainer


def _plugins(options: dict[str, Any]) -> list[Any]:
    """The user's, and a cluster environment that suits the SLURM job unless they chose one."""
    plugins = _as_list(options["plugins"])
    if any(isinstance(each, ClusterEnvironment) for each in plugins):
        return plugins
    return plugins + _as_list(slurm_environment(options["num_nodes"]))


def _as_list(given: Any) -> list[Any]:
    """The Trainer takes None, one callback or plugin, or a list of them."""
    if given is None:
        return []
    return list(given) if isinstance(given, list) else [given]
