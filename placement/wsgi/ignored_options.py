"""Names the options of a placement.conf that have no effect here."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from oslo_config import cfg

from placement import config

LOG = logging.getLogger(__name__)
_REFERENCE = re.compile(r"\$\$|\$\{?(?:DEFAULT\.)?(\w+)")


class _Name(NamedTuple):
    section: str
    option: str


def log_ignored_options(conf: cfg.ConfigOpts) -> None:
    """Call it when every library has registered its options. Values are never logged."""
    written = list(_written(conf))
    ignored = {name for name, _ in written} - (set(_readable(conf)) - _inert(value for _, value in written))
    if conf.api.auth_strategy == "keystone":  # its plugins read options that they never register here
        ignored = {name for name in ignored if name.section != "keystone_authtoken"}
    if ignored:
        listed = ", ".join(f"[{section}] {option}" for section, option in sorted(ignored))
        LOG.warning("These options have no effect in placement-engine: %s", listed)


def _name(section: str, option: str) -> _Name:
    return _Name(section if section == "DEFAULT" else section.lower(), option)


def _written(conf: cfg.ConfigOpts) -> Iterator[tuple[_Name, str]]:
    in_directories = (path for directory in conf.config_dirs for path in Path(directory).glob("*.conf"))
    for path in [*conf.config_file, *in_directories]:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(os.path.expanduser(path), sections).parse()
        for section, options in sections.items():
            yield from ((_name(section, option), values[-1]) for option, values in options.items())


def _readable(conf: cfg.ConfigOpts) -> Iterator[_Name]:
    """Every name under which oslo.config looks for a registered option, the deprecated ones included."""
    for entry, group in conf._all_opt_infos():  # no public method gives the options themselves
        option, section = entry["opt"], group.name if group else "DEFAULT"
        yield _name(section, option.dest)
        for former in option.deprecated_opts:
            yield _name(former.group or section, former.name or option.dest)


def _inert(values: Iterable[str]) -> set[_Name]:
    """The options that are only accepted, and the variables that none of these values refers to."""
    used = {variable for value in values for variable in _REFERENCE.findall(value)}
    if "state_path" in used:
        used.add("pybasedir")  # its default
    unused = {_Name("DEFAULT", option.dest) for option in config.VARIABLES if option.dest not in used}
    return unused | {_Name(group, option.dest) for group, options in config.INERT_OPTIONS.items() for option in options}
