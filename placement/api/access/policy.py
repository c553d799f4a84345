"""Who may do what: oslo.policy, with OpenStack Placement's rule names and defaults."""

import functools
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from oslo_config import cfg
from oslo_policy import policy

from placement.api.access.auth import Identity
from placement.model.errors import Forbidden, Unauthorized

_PREFIX = "placement:"
_SCOPE = ["project"]
_RELOAD_SECONDS = 2

_BASE_RULES = {
    "service_api": ("role:service", "Other services."),
    "admin_or_service_api": ("role:admin or role:service", "Administrators and other services."),
    "project_reader_api": ("role:reader and project_id:%(project_id)s", "Readers of the project concerned."),
    "admin_or_project_reader_or_service_api": (
        "role:admin or rule:project_reader_api or role:service",
        "Administrators, other services, and readers of the project concerned.",
    ),
}
_USUAL_DEFAULT = "admin_or_service_api"
_OTHER_DEFAULTS = {
    "usages": "admin_or_project_reader_or_service_api",
    "node_groups:list": "admin_or_project_reader_or_service_api",
    "node_groups:show": "admin_or_project_reader_or_service_api",
    "claims:show": "admin_or_project_reader_or_service_api",
    "consumers:list": "admin_or_project_reader_or_service_api",
    "events:list": "admin_or_project_reader_or_service_api",
    "clusters:show": "admin_or_project_reader_or_service_api",
    "clusters:list": "admin_or_project_reader_or_service_api",
    "search": "admin_or_project_reader_or_service_api",
    "reshaper:reshape": "service_api",
}


def rules_for(operations: Iterable[tuple[str, str, str, str]]) -> list[policy.RuleDefault]:
    """The base rules, and one for each rule among these (rule, method, path, summary)."""
    # With enforce_new_defaults off, oslo.policy also admits what this admits.
    legacy = policy.DeprecatedRule(
        "rule:admin_api", "role:admin", deprecated_reason="Roles other than admin are understood.", deprecated_since="W"
    )
    rules = [policy.RuleDefault("admin_api", "role:admin", "Administrators.", scope_types=_SCOPE)]
    rules += [
        policy.RuleDefault(name, check, text, deprecated_rule=legacy, scope_types=_SCOPE)
        for name, (check, text) in _BASE_RULES.items()
    ]
    by_rule = defaultdict(list)
    for rule, *operation in operations:
        by_rule[rule].append(operation)
    return rules + [
        policy.DocumentedRuleDefault(
            _PREFIX + rule,
            f"rule:{_OTHER_DEFAULTS.get(rule, _USUAL_DEFAULT)}",
            " ".join(summary for _, _, summary in uses),
            [{"method": method, "path": path} for method, path, _ in uses],
            scope_types=_SCOPE,
        )
        for rule, uses in by_rule.items()
    ]


class Policy(policy.Enforcer):
    def __init__(self, conf: cfg.ConfigOpts, rules: list[policy.RuleDefault]) -> None:
        super().__init__(conf)
        self.suppress_deprecation_warnings = True
        self._next_load = 0.0
        self._decide = functools.lru_cache(1024)(self._enforce)
        self.register_defaults(rules)
        self.load_rules()

    def load_rules(self, force_reload: bool = False) -> None:
        """oslo.policy would search the disk for changed files at every request. Decisions are kept until it does."""
        if force_reload or time.monotonic() >= self._next_load:
            super().load_rules(force_reload)
            self._decide.cache_clear()
            self._next_load = time.monotonic() + _RELOAD_SECONDS

    def allows(self, rule: str, identity: Identity, target: Mapping[str, Any] | None = None) -> bool:
        own = {"project_id": identity.project_id, "user_id": identity.user_id}
        self.load_rules()
        return self._decide(rule, identity, tuple((own if target is None else target).items()))

    def _enforce(self, rule: str, identity: Identity, target: tuple[tuple[str, Any], ...]) -> bool:
        return bool(self.enforce(_PREFIX + rule, dict(target), identity._asdict()))

    def require(self, rule: str, identity: Identity | None, target: Mapping[str, Any] | None = None) -> None:
        if identity is None:
            raise Unauthorized("The request needs a valid token in X-Auth-Token.")
        if not self.allows(rule, identity, target):
            raise Forbidden(f"The policy rule {_PREFIX}{rule} does not admit this token.")
