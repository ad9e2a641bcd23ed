"""`divcap run`: train an experiment's unfinished stages, then test it."""

import argparse
import shutil

from callbacks.collapse_record import refuse_collapsed
from divcap.cli.garbage import without_garbage_collection
from divcap.messages import is_first_process, tell
from experiments.commands.options import experiment_parser, parse_with_overrides


def _parser() -> argparse.ArgumentParser:
    parser = experiment_parser(
        "run", "Train the stages that are not finished, then test. Run it again to resume."
    )
    parser.add_argument(
        "--recipe", metavar="NAME", help="a variant of the adversarial stage, by name or as a YAML file"
    )
    parser.add_argument("--pretrain-only", action="store_true", help="stop before the adversarial stage")
    parser.add_argument(
        "--trial",
        action="store_true",
        help="share the pretrained stages, and work in a folder named for the settings",
    )
    parser.add_argument("--report", action="store_true", help="also write report.html")
    parser.add_argument(
        "--print-config", metavar="STAGE", help="print one stage's config for `divcap fit --config`, and stop"
    )
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    options, settings = parse_with_overrides(parser, arguments)

    # These imports take seconds, which `--help` should not.
    with without_garbage_collection():
        from experiments.config.files import STAGES, as_yaml, resolved
        from experiments.config.overrides import SHORTHANDS, parse_overrides
        from experiments.report.summary import summarise_run
        from experiments.running.pipeline import run_plan
        from experiments.running.planning import make_plan

    named = {"data.root": options.data_root, "recipe": options.recipe}
    overrides = [(key, value) for key, value in named.items() if value] + parse_overrides(settings)
    plan = make_plan(options.experiment, overrides, out=options.out, trial=options.trial)
    if options.print_config:
        if options.print_config not in STAGES:
            parser.error(f"the stages are {', '.join(STAGES)}")
        print(as_yaml(resolved(plan.configs[options.print_config])), end="")
        return 0

    for_later_stages = [key for key, _ in overrides if key.partition(".")[0] in ("gan", *SHORTHANDS)]
    if options.pretrain_only and for_later_stages:
        unused = ", ".join(for_later_stages)
        tell(f"divcap: --pretrain-only stops before the stages that these are for: {unused}")
    run_plan(plan, pretrain_only=options.pretrain_only)
    if not is_first_process():
        return 0

    folder = plan.root / "mle" if options.pretrain_only else plan.folder
    print(summarise_run(folder, kept=not plan.is_scratch))
    if plan.is_scratch:
        shutil.rmtree(plan.folder, ignore_errors=True)
        return 0
    if options.report:
        from experiments.report.page import write_report

        write_report([folder], folder / "report.html")
        print(f"Look and listen: {folder / 'report.html'}")
    if not (folder / "model").is_dir():
        refuse_collapsed(folder / "gan")
    return 0
