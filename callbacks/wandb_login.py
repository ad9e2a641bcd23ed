"""What the user has told W&B, asked of wandb itself and without contacting a server."""

import os
from configparser import ConfigParser
from importlib import import_module
from typing import Any

from divcap.messages import tell

# "dryrun" is wandb's older word for offline.
_OPT_OUTS = {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}


def import_wandb() -> Any:
    """Importing wandb takes a second, so it waits until it is needed. Its own error reports are turned off,
    since they would leave the machine."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    return import_module("wandb")


def is_logged_in() -> bool:
    wandb = import_wandb()
    settings = wandb.setup().settings
    usual = wandb.Settings(mode=settings.mode, silent=settings.silent)
    # `login` looks for a key only when online, and unless it is silent it asks the server whose key that is.
    wandb.setup(wandb.Settings(mode="online", silent=True))
    try:
        return wandb.login(prompt=False, verify=False)
    finally:
        wandb.setup(usual)


def _stored_opt_out() -> str | None:
    settings = import_wandb().setup().settings
    if settings.mode in _OPT_OUTS:
        return _OPT_OUTS[settings.mode]
    # With WANDB_DIR set, `wandb offline` writes to a file that the settings were not loaded from.
    written = ConfigParser()
    written.read(settings.settings_workspace)
    return _OPT_OUTS.get(written.get("default", "mode", fallback=""))


def choose_mode(wanted: str = "auto") -> str:
    """The mode to log in. Uploading needs a login and no opt-out, whatever a config file wants."""
    if wanted in ("offline", "disabled"):
        return wanted
    # The variable beats wandb's files, so an opt-out there saves importing wandb.
    stated = os.environ.get("WANDB_MODE")
    opt_out = _OPT_OUTS.get(stated) if stated else _stored_opt_out()
    if opt_out is not None:
        mode = opt_out
        remedy = "unset WANDB_MODE" if stated else "run `wandb online`"
    elif is_logged_in():
        return stated if stated else "online"
    else:
        mode = "offline"
        remedy = "run `wandb login`"
    if "online" in (wanted, stated):
        tell(f"W&B stays {mode}. To upload, {remedy}.")
    return mode
