"""Who may do what: oslo.policy, with OpenStack Placement's rule names and defaults."""

import functools
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from oslo_config import cfg
from oslo_policy import policy

from placement.api.access.auth import Identity
from placement.api.access.work import WORK
from placement.model.errors import Forbidden, Invalid, Unauthorized, Unavailable
from placement.model.phrases import listed

LOG = logging.getLogger(__name__)
_PREFIX = "placement:"
_SCOPE = ["project"]
_RELOAD_SECONDS = 2
_NOBODY = "!"
NAME_USER = "owners:name_user"

_BASE_RULES = {
    "any_token_api": ("@", "Every caller with a valid token."),
    "service_api": ("role:service", "Other services."),
    "admin_or_service_api": ("role:admin or role:service", "Administrators and other services."),
    "project_reader_api": ("role:reader and project_id:%(project_id)s", "Readers of the project concerned."),
    "admin_or_project_reader_or_service_api": (
        "role:admin or rule:project_reader_api or role:service",
        "Administrators, other services, and readers of the project concerned.",
    ),
    "member_with_quota_api": (
        "role:member and project_id:%(project_id)s and has_quota:True",
        "Members of the project concerned, once it has a quota.",
    ),
    "admin_or_member_with_quota_or_service_api": (
        "rule:admin_or_service_api or rule:member_with_quota_api",
        "Administrators, other services, and members of the project concerned once it has a quota.",
    ),
    "admin_or_project_user_or_service_api": (
        "rule:admin_or_project_reader_or_service_api or rule:member_with_quota_api",
        "Administrators, other services, readers of the project concerned, and its members once it has a quota.",
    ),
}
_USUAL_DEFAULT = "admin_or_service_api"
_OTHER_DEFAULTS = {
    **dict.fromkeys(["usages", "consumers:list", "events:list", "search"], "admin_or_project_reader_or_service_api"),
    **dict.fromkeys(
        [
            *("claims:list", "claims:show", "clusters:list", "clusters:show", "node_groups:list", "node_groups:show"),
            *("queue:list", "quotas:list", "quotas:show", "refusals:list", "reservations:list", "reservations:show"),
        ],
        "admin_or_project_user_or_service_api",
    ),
    **dict.fromkeys(
        [
            *(f"{noun}:{verb}" for noun in ("claims", "clusters") for verb in ("create", "renew", "delete")),
            *(f"node_groups:{verb}" for verb in ("create", "update", "scale", "delete")),
            *("reservations:create", "reservations:delete"),
        ],
        "admin_or_member_with_quota_or_service_api",
    ),
    **dict.fromkeys(["claims:resize", "hosts:find"], "admin_or_member_with_quota_or_service_api"),
    "identity:show": "any_token_api",
    "usages:history": "admin_or_project_reader_or_service_api",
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
    naming = "Make a claim, a node group or a cluster for a user_id other than the token's."
    rules.append(policy.RuleDefault(_PREFIX + NAME_USER, f"rule:{_USUAL_DEFAULT}", naming, scope_types=_SCOPE))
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
        self._loading, self._next_load = threading.Lock(), 0.0
        self._content: bytes | None = None
        self._fault = ""
        self._refusing = functools.lru_cache(1024)(self._find_refusing)
        self.register_defaults(rules)
        self._load()
        if self._fault:
            raise Invalid(self._fault)

    def load_rules(self, force_reload: bool = False) -> None:
        """Follows the policy's files. A bad file admits nobody, because the edit that broke it may have been a deny."""
        with self._loading:
            # oslo.policy would search the disk at every request.
            if force_reload or time.monotonic() >= self._next_load:
                logged = self._fault
                self._load(force_reload)
                if self._fault not in ("", logged):
                    LOG.error("No token is accepted until the policy is corrected. %s", self._fault)
            if self._fault:
                raise Unavailable(
                    "The server cannot check its policy: a policy file is invalid or unreadable. "
                    "The server's log has the cause."
                )

    def _load(self, force_reload: bool = False) -> None:
        """oslo.policy alone reads a file only when its time has advanced, and reports a bad file only once."""
        try:
            content = self._read()
            super().load_rules(force_reload or bool(self._fault) or content != self._content)
            self._content, self._fault = content, ""
        except (ValueError, TypeError, AttributeError, OSError, cfg.Error) as error:
            self._fault = f"Cannot read the policy in {self.policy_file} or policy_dirs: {error}"
        self._refusing.cache_clear()
        self._next_load = time.monotonic() + _RELOAD_SECONDS

    def _read(self) -> bytes | None:
        path = self.conf.find_file(self.policy_file)
        return Path(path).read_bytes() if path else None

    def allows(self, rule: str, identity: Identity, target: Mapping[str, Any] | None = None) -> bool:
        """Whether the rule admits the caller, and no rule of Placement's for the same work denies the caller."""
        return self._refusing_rule(rule, identity, target) is None

    def require(self, rule: str, identity: Identity | None, target: Mapping[str, Any] | None = None) -> None:
        if refusing := self._refusing_rule(rule, _known(identity), target):
            raise _forbidden(refusing, _known(identity))

    def require_work(self, rules: Iterable[str], identity: Identity | None) -> None:
        """Refuses a caller whom one of these rules of Placement's denies. For work that only some requests do."""
        if denying := self._denying(rules, _known(identity)):
            raise _forbidden(denying, _known(identity))

    def _refusing_rule(self, rule: str, identity: Identity, target: Mapping[str, Any] | None) -> str | None:
        self.load_rules()
        return self._refusing(rule, identity, tuple((_own(identity) if target is None else target).items()))

    def _find_refusing(self, rule: str, identity: Identity, target: tuple[tuple[str, Any], ...]) -> str | None:
        if not self.enforce(_PREFIX + rule, dict(target), identity._asdict()):
            return rule
        return self._denying(WORK.get(rule, ()), identity)

    def _denying(self, rules: Iterable[str], identity: Identity) -> str | None:
        """Returns the first rule that the operator has taken from this caller, or has closed to everybody.

        A rule that does not admit the caller by default denies nothing. So a member can be allowed to claim without
        being allowed to write any allocation.
        """
        own, credentials = _own(identity), identity._asdict()
        had_them = self.enforce(self.registered_rules[_USUAL_DEFAULT].check, own, credentials)
        for rule in rules:
            is_closed = str(self.rules[_PREFIX + rule]) == _NOBODY
            if is_closed or (had_them and not self.enforce(_PREFIX + rule, own, credentials)):
                return rule
        return None


def _own(identity: Identity) -> dict[str, str | None]:
    return {"project_id": identity.project_id, "user_id": identity.user_id}


def _known(identity: Identity | None) -> Identity:
    if identity is None:
        raise Unauthorized("The request needs a valid token in X-Auth-Token.")
    return identity


def lacks_quota(rule: str, identity: Identity) -> Forbidden:
    """Returns the error for a caller whom the rule would admit if the caller's project had a quota."""
    return Forbidden(
        f"The policy rule {_PREFIX}{rule} does not admit this token, because the project {identity.project_id!r} has "
        "no quota. An operator can set one with `placement quota set`."
    )


def _forbidden(rule: str, identity: Identity) -> Forbidden:
    roles = [repr(role) for role in identity.roles if role]
    held = f"the role{'s' * (len(roles) > 1)} {listed(roles)}" if roles else "no role"
    scope = f"in the project {identity.project_id!r}" if identity.project_id else "and no project"
    return Forbidden(f"The policy rule {_PREFIX}{rule} does not admit this token, which has {held} {scope}.")
