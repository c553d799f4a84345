"""placement.conf: OpenStack Placement's option names, and a few more."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from oslo_config import cfg
from oslo_log import log as oslo_log
from oslo_policy import opts as policy_opts

from placement import __version__
from placement.db.core.connections import DatabaseSettings
from placement.engine.scoring import BY_STRATEGY
from placement.model.errors import Invalid
from placement.model.jobs import DEFAULT_GRACE
from placement.model.records import Owner
from placement.services.candidates import SearchSettings
from placement.services.monitoring.settings import (
    MAX_LABEL_KEYS,
    MAX_REQUESTS,
    MetricsSettings,
    parse_label_keys,
    parse_requests,
)
from placement.services.refusals import RefusalSettings

_NOBODY = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 16 * 2**20
    max_json_depth: int = 32
    max_query_bytes: int = 256 * 2**10
    max_query_groups: int = 128
    max_tree_depth: int = 100


_LIMIT_HELP = {
    "max_body_bytes": "Largest request body.",
    "max_json_depth": "Deepest nesting of a JSON body.",
    "max_query_bytes": "Longest query string.",
    "max_query_groups": "Most suffixed request groups in a query.",
    "max_tree_depth": "Most levels in a provider tree.",
}

VARIABLES: list[cfg.Opt] = [
    cfg.StrOpt(
        "pybasedir",
        default=str(Path(__file__).parents[1]),
        sample_default="<the folder that holds the placement package>",
        help="Stands for $pybasedir in other options.",
    ),
    cfg.StrOpt("state_path", default="$pybasedir", help="Stands for $state_path in other options."),
    cfg.StrOpt("tempdir", help="Stands for $tempdir in other options."),
]
"""Options of [DEFAULT] that act only through the values that name them."""

_inert = functools.partial(cfg.StrOpt, help="Has no effect. It is accepted because OpenStack Placement has it.")
INERT_OPTIONS: dict[str, list[cfg.Opt]] = {
    "placement": [_inert("allocation_conflict_retry_count")],
    "placement_database": [
        _inert("slave_connection", secret=True),
        *map(_inert, ["mysql_sql_mode", "max_retries", "retry_interval", "connection_debug", "connection_trace"]),
    ],
    "workarounds": [_inert("optimize_for_wide_provider_trees")],
}

_OPTIONS: dict[str, list[cfg.Opt]] = {
    "api": [
        cfg.StrOpt(
            "auth_strategy",
            default="keystone",
            choices=[
                ("keystone", "Tokens are checked by Keystone, as set in [keystone_authtoken]."),
                ("static", "Tokens are checked against static_tokens_file."),
                ("noauth2", "Clients say who they are. Only for loopback and tests."),
            ],
            deprecated_group="DEFAULT",
            help="How clients are identified.",
        ),
        cfg.StrOpt("static_tokens_file", help="YAML file of token digests, for auth_strategy = static."),
        cfg.IntOpt(
            "max_background_memory_mb",
            default=4096,
            min=512,
            help="Most memory, in MiB, for each of a worker's two background processes: one for plans, and one for "
            "explanations, capacity, exports and scrapes.",
        ),
        cfg.BoolOpt("enable_console", default=True, help="Serve the read-only console at /ui/."),
        *(cfg.IntOpt(name, default=getattr(Limits, name), min=1, help=text) for name, text in _LIMIT_HELP.items()),
    ],
    "events": [
        cfg.IntOpt(
            "keep_seconds", default=30 * 24 * 3600, min=1, help="How long an event is kept: 30 days by default."
        ),
    ],
    "metrics": [
        cfg.ListOpt(
            "label_keys", help=f"Up to {MAX_LABEL_KEYS} label keys to sum capacity, usage and free room by: zone,rack."
        ),
        cfg.IntOpt(
            "max_label_values", default=MetricsSettings.max_label_values, min=1, help="Most values shown of each key."
        ),
        cfg.IntOpt(
            "max_hosts",
            default=MetricsSettings.max_hosts,
            min=0,
            help="Most hosts and pools that get series of their own, oldest first; 0 for none.",
        ),
        cfg.MultiStrOpt(
            "request",
            help=f"A request to count the room for, as small: resources=VCPU:2. Give it up to {MAX_REQUESTS} times.",
        ),
    ],
    "placement": [
        cfg.BoolOpt(
            "randomize_allocation_candidates",
            default=False,
            help="Take the provider trees of candidates in random order.",
        ),
        cfg.StrOpt(
            "order_candidates_by",
            choices=list(BY_STRATEGY),
            help="The strategy whose best candidates come first, so that a limit keeps the best. Unset, the oldest "
            "hosts come first.",
        ),
        cfg.IntOpt(
            "max_allocation_candidates",
            default=SearchSettings.max_candidates,
            min=-1,
            help="Most candidates in one answer; -1 or 0 for no limit.",
        ),
        cfg.StrOpt(
            "allocation_candidates_generation_strategy",
            default="breadth-first",
            choices=[
                ("breadth-first", "Take one candidate from each provider tree in turn."),
                ("depth-first", "Take all candidates of one provider tree before the next tree."),
            ],
            help="The order of candidates.",
        ),
        cfg.IntOpt(
            "search_budget",
            default=SearchSettings.budget,
            min=1,
            help="Steps that one request may spend on dead ends before it answers with what it has.",
        ),
        cfg.IntOpt(
            "tree_cache_providers",
            default=DatabaseSettings.cached_providers,
            min=0,
            help="Most providers that each worker keeps loaded. Candidates are quickest when the whole fleet fits.",
        ),
        cfg.StrOpt("incomplete_consumer_project_id", default=_NOBODY, help="Project of a claim made before 1.8."),
        cfg.StrOpt("incomplete_consumer_user_id", default=_NOBODY, help="User of a claim made before 1.8."),
    ],
    "scheduling": [
        cfg.IntOpt(
            "preemption_grace",
            default=DEFAULT_GRACE,
            min=0,
            help="Seconds from the preemption of a claim or a cluster until it is released.",
        ),
    ],
    "refusals": [
        cfg.IntOpt(
            "max_entries",
            default=RefusalSettings().max_entries,
            min=0,
            help="Most refusals that are kept. Repeats of a refusal count as one refusal. Set 0 to record none.",
        ),
        cfg.IntOpt(
            "keep_seconds",
            default=RefusalSettings().keep_seconds,
            min=1,
            help="How long a refusal is kept: 30 days by default.",
        ),
    ],
    "placement_database": [
        cfg.StrOpt("connection", secret=True, help="SQLAlchemy URL of the database."),
        cfg.StrOpt(
            "connection_parameters",
            default="",
            secret=True,
            help="Parameters to add to the database URL, such as a=1&b=2.",
        ),
        cfg.BoolOpt("sync_on_startup", default=False, help="Run db sync whenever a worker starts."),
        cfg.BoolOpt("sqlite_synchronous", default=True, help="Wait for the disk at each SQLite commit."),
        cfg.IntOpt(
            "connection_recycle_time",
            default=DatabaseSettings.recycle_seconds,
            help="Seconds after which a connection is replaced.",
        ),
        cfg.IntOpt(
            "max_pool_size",
            default=DatabaseSettings.pool_size,
            help="Connections that each worker keeps open for reading, and as many for writing.",
        ),
        cfg.IntOpt(
            "max_overflow",
            default=DatabaseSettings.pool_overflow,
            help="Extra connections that each worker may open beyond max_pool_size.",
        ),
        cfg.IntOpt("pool_timeout", default=DatabaseSettings.pool_timeout, help="Seconds to wait for a connection."),
        cfg.IntOpt(
            "answer_timeout",
            default=DatabaseSettings.answer_seconds,
            min=0,
            help="Seconds for which the database may be silent before a 503; 0 to wait for ever.",
        ),
        cfg.IntOpt(
            "orphan_timeout",
            default=DatabaseSettings.orphan_seconds,
            min=1,
            help="Seconds for which a worker may be silent during a write before the database ends it.",
        ),
        cfg.IntOpt(
            "contention_timeout",
            default=int(DatabaseSettings.retry_seconds),
            min=1,
            help="Seconds for which a transaction that keeps conflicting with other transactions is run again, "
            "before a 503.",
        ),
    ],
}


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    groups = _OPTIONS | INERT_OPTIONS
    return [("DEFAULT", VARIABLES), *((name, _OPTIONS.get(name, []) + INERT_OPTIONS.get(name, [])) for name in groups)]


def register_opts(conf: cfg.ConfigOpts) -> None:
    """Registers what the application reads. Logging is left out: oslo.log keeps one configuration per process."""
    _register_own_opts(conf)
    _register_middleware_opts(conf)


def _register_own_opts(conf: cfg.ConfigOpts) -> None:
    for group, options in list_opts():
        conf.register_opts(options, None if group == "DEFAULT" else group)
    policy_opts.set_defaults(conf)
    conf.set_default("policy_file", "policy.yaml", "oslo_policy")  # Before oslo.policy 4.5 it is policy.json.


def _register_middleware_opts(conf: cfg.ConfigOpts) -> None:
    from oslo_middleware import cors, http_proxy_to_wsgi

    conf.register_opts(cors.CORS_OPTS, "cors")
    conf.register_opts(http_proxy_to_wsgi.OPTS, "oslo_middleware")


def _may_set_middleware_opts(conf: cfg.ConfigOpts) -> bool:
    """Returns whether a file, the environment or another source of options could set one of oslo.middleware's."""
    named = {section.lower() for section in conf.list_all_sections()}
    named |= {name.lower().removeprefix("os_").partition("__")[0] for name in os.environ}
    return bool(named & {"cors", "oslo_middleware"} or conf.config_source)


def new_config() -> cfg.ConfigOpts:
    """oslo.middleware takes 2 MB, so its options are left to `load`, which registers them if any could be set."""
    conf = cfg.ConfigOpts()
    _register_own_opts(conf)
    oslo_log.register_options(conf)
    return conf


def load(arguments: Sequence[str] = (), conf: cfg.ConfigOpts | None = None) -> cfg.ConfigOpts:
    """Reads `--config-file` arguments, else OS_PLACEMENT_CONFIG_DIR, else the usual places such as /etc/placement."""
    conf = new_config() if conf is None else conf
    directory = os.environ.get("OS_PLACEMENT_CONFIG_DIR")
    files = [str(Path(directory, "placement.conf"))] if directory else None
    try:
        conf(list(arguments), project="placement", version=__version__, default_config_files=files)
    except cfg.Error as error:
        raise Invalid(str(error)) from None
    if _may_set_middleware_opts(conf):
        _register_middleware_opts(conf)
    _check_values(conf)
    return conf


class Copy(NamedTuple):
    """A configuration as it can be sent to another process."""

    sources: list[str]
    values: dict[tuple[str, str], object]


def copy_of(conf: cfg.ConfigOpts) -> Copy:
    """Returns the files that were read, and the values in force, which the files may no longer have."""
    sources = [f"--config-file={path}" for path in conf.config_file or ()]
    sources += [f"--config-dir={path}" for path in conf.config_dirs]
    values = {(group, one.dest): conf[group][one.dest] for group, options in _OPTIONS.items() for one in options}
    return Copy(sources, values | {("oslo_policy", name): value for name, value in conf.oslo_policy.items()})


def from_copy(copy: Copy) -> cfg.ConfigOpts:
    conf = new_config()
    conf(copy.sources, project="placement", default_config_files=[], default_config_dirs=[])
    for (group, name), value in copy.values.items():
        conf.set_override(name, value.replace("$", "$$") if isinstance(value, str) else value, group)
    return conf


def _check_values(conf: cfg.ConfigOpts) -> None:
    """oslo.config would raise at first use, and quote part of a password."""
    for group, options in _OPTIONS.items():
        for option in options:
            try:
                value = conf[group][option.dest]
            except cfg.Error as error:
                cause = "write a $ in it as $$" if option.secret else str(error)
                raise Invalid(f"[{group}] {option.name} is not valid: {cause}") from None
            if value is None and option.default is not None:  # written with no value
                conf.set_override(option.dest, option.default, group)


def set_up_logging(conf: cfg.ConfigOpts) -> None:
    conf.set_default("default_log_levels", [*oslo_log.get_default_log_levels(), "alembic=WARN"])
    oslo_log.setup(conf, "placement")


def database_settings(conf: cfg.ConfigOpts) -> DatabaseSettings:
    group = conf.placement_database
    if not group.connection:
        raise Invalid(
            "No database is configured: set [placement_database] connection in placement.conf. "
            "Unless that file is in /etc/placement, name it with --config-file."
        )
    return DatabaseSettings(
        url=group.connection,
        url_parameters=group.connection_parameters,
        sqlite_synchronous=group.sqlite_synchronous,
        recycle_seconds=group.connection_recycle_time,
        pool_size=group.max_pool_size,
        pool_overflow=group.max_overflow,
        pool_timeout=group.pool_timeout,
        retry_seconds=group.contention_timeout,
        answer_seconds=group.answer_timeout,
        orphan_seconds=group.orphan_timeout,
        cached_providers=conf.placement.tree_cache_providers,
    )


@dataclass(frozen=True)
class Settings:
    """What requests need of the configuration, read once."""

    limits: Limits
    search: SearchSettings
    default_owner: Owner
    console: bool
    event_seconds: int
    metrics: MetricsSettings
    refusals: RefusalSettings
    preemption_grace: int


def settings(conf: cfg.ConfigOpts) -> Settings:
    group = conf.placement
    return Settings(
        limits=Limits(**{name: conf.api[name] for name in _LIMIT_HELP}),
        search=SearchSettings(
            max_candidates=group.max_allocation_candidates if group.max_allocation_candidates > 0 else None,
            budget=group.search_budget,
            shuffle=group.randomize_allocation_candidates,
            depth_first=group.allocation_candidates_generation_strategy == "depth-first",
            order_by=group.order_candidates_by,
        ),
        default_owner=Owner(group.incomplete_consumer_project_id, group.incomplete_consumer_user_id),
        console=conf.api.enable_console,
        refusals=RefusalSettings(conf.refusals.max_entries, conf.refusals.keep_seconds),
        preemption_grace=conf.scheduling.preemption_grace,
        event_seconds=conf.events.keep_seconds,
        metrics=MetricsSettings(
            label_keys=parse_label_keys(conf.metrics.label_keys or ()),
            max_label_values=conf.metrics.max_label_values,
            max_hosts=conf.metrics.max_hosts,
            requests=parse_requests(conf.metrics.request or (), conf.api.max_query_groups),
        ),
    )
