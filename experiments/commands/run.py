"""`divcap run`: train an experiment's unfinished stages, then test it."""

import shutil

from callbacks.collapse_record import refuse_collapsed
from divcap.messages import is_first_process, tell
from experiments.commands.options import experiment_parser, parse_with_overrides


def main(arguments: list[str]) -> int:
    parser = experiment_parser(
        "run", "Train the stages that are not finished, then test. Run it again to resume."
    )
    add = parser.add_argument
    add("--recipe", metavar="NAME", help="a variant of the adversarial stage, by name or as a YAML file")
    add("--pretrain-only", action="store_true", help="stop before the adversarial stage")
    add(
        "--trial",
        action="store_true",
        help="share the pretrained stages, and work in a folder named for the settings",
    )
    add("--report", action="store_true", help="also write report.html")
    add(
        "--print-config", metavar="STAGE", help="print one stage's config for `divcap fit --config`, and stop"
    )
    options, settings = parse_with_overrides(parser, arguments)
    from experiments.config.files import STAGES, as_yaml, resolved
    from experiments.config.overrides import SHORTHANDS, parse_overrides
    from experiments.report.summary import summarise_run
    from experiments.running.pipeline import run_plan
    from experiments.running.planning import SCRATCH, make_plan

    named = {"data.root": options.data_root, "recipe": options.recipe}
    overrides = [(key, value) for key, value in named.items() if value] + parse_overrides(settings)
    plan = make_plan(options.experiment, overrides, out=options.out, trial=options.trial)
    if options.print_config:
        if options.print_config not in STAGES:
            parser.error(f"the stages are {', '.join(STAGES)}")
        print(as_yaml(resolved(plan.configs[options.print_config])), end="")
        return 0
    later = [key for key, _ in overrides if key.partition(".")[0] in ("gan", *SHORTHANDS)]
    if options.pretrain_only and later:
        tell(f"divcap: --pretrain-only stops before the stages that these are for: {', '.join(later)}")
    run_plan(plan, pretrain_only=options.pretrain_only)
    if is_first_process():
        folder = plan.root / "mle" if options.pretrain_only else plan.folder
        print(summarise_run(folder, kept=plan.folder.name != SCRATCH))
        if plan.folder.name == SCRATCH:
            shutil.rmtree(plan.folder, ignore_errors=True)
        elif options.report:
            from experiments.report.page import write_report

            write_report([folder], folder / "report.html")
            print(f"Look and listen: {folder / 'report.html'}")
        if not (folder / "model").is_dir():
            refuse_collapsed(folder / "gan")
    return 0
