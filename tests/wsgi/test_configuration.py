"""The service as distributions and deployment tools configure and start it."""

import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
from oslo_config import cfg

from placement import config
from placement.wsgi.ignored_options import log_ignored_options
from tests import faults, harness

ETC = Path(__file__).parents[2] / "etc/placement"
ORIGIN = "https://ui.example"
FORMER_NAMES = [cfg.DeprecatedOpt("former_name"), cfg.DeprecatedOpt("former_name", "former_group")]
# Every option that OpenStack Placement 16.0.0 declares, and some of its libraries'.
PEERS_OPTIONS = """
[DEFAULT]
tempdir = /tmp
pybasedir = /usr/lib/python3
state_path = /var/lib/placement
log_dir = /var/log/placement
[api]
auth_strategy = keystone
[placement]
randomize_allocation_candidates = true
incomplete_consumer_project_id = nobody
incomplete_consumer_user_id = nobody
allocation_conflict_retry_count = 10
max_allocation_candidates = -1
allocation_candidates_generation_strategy = depth-first
[placement_database]
connection = mysql+pymysql://placement@127.0.0.1/placement
connection_parameters = charset=utf8
sqlite_synchronous = true
slave_connection = mysql+pymysql://placement@127.0.0.1/replica
mysql_sql_mode = TRADITIONAL
connection_recycle_time = 10
max_pool_size = 1
max_retries = -1
retry_interval = 10
max_overflow = 1000
connection_debug = 0
connection_trace = false
pool_timeout = 30
sync_on_startup = false
[workarounds]
optimize_for_wide_provider_trees = true
[cache]
enabled = true
[cors]
allowed_origin = https://ui.example
[keystone_authtoken]
auth_type = password
username = placement
[oslo_middleware]
enable_proxy_headers_parsing = true
[oslo_policy]
policy_file = policy.yaml
"""


@pytest.fixture
def conf_file(tmp_path):
    return tmp_path / "placement.conf"


@pytest.fixture
def load(conf_file):
    def load(text):
        conf_file.write_text(text)
        return config.load([f"--config-file={conf_file}"])

    return load


def ignored(conf, caplog):
    caplog.clear()
    log_ignored_options(conf)
    warnings = [record for record in caplog.records if record.name.startswith("placement")]
    return {name for record in warnings for name in record.args[0].split(", ")}


def run(tool, *arguments, folder=None):
    return subprocess.run([harness.BIN / tool, *arguments], capture_output=True, text=True, cwd=folder, check=False)


def test_the_validator_accepts_the_peers_options_and_no_misspelt_one(conf_file):
    conf_file.write_text(PEERS_OPTIONS + "[placement_database]\nmax_retrys = 1\n")
    done = run("oslo-config-validator", f"--config-file={ETC}/config-generator.conf", f"--input-file={conf_file}")
    refused = [line for line in done.stderr.splitlines() if "not part of the sample config" in line]
    assert done.returncode == 1
    assert len(refused) == 1 and "placement_database/max_retrys" in refused[0]

    conf_file.write_text(PEERS_OPTIONS)
    done = run("oslo-config-validator", f"--config-file={ETC}/config-generator.conf", f"--input-file={conf_file}")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("tool", "settings", "sample", "shown"),
    [
        ("oslo-config-generator", "config-generator.conf", "placement.conf.sample", "#www_authenticate_uri"),
        ("oslopolicy-sample-generator", "policy-generator.conf", "policy.yaml.sample", "placement:usages"),
    ],
)
def test_the_generators_write_their_samples(tmp_path, tool, settings, sample, shown):
    done = run(tool, f"--config-file={ETC / settings}", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert shown in (tmp_path / sample).read_text()


def test_options_that_are_only_accepted_are_named(load, caplog):
    database = "slave_connection mysql_sql_mode max_retries retry_interval connection_debug connection_trace"
    assert ignored(load(PEERS_OPTIONS), caplog) == {
        *(f"[DEFAULT] {name}" for name in ("tempdir", "pybasedir", "state_path")),
        *(f"[placement_database] {name}" for name in database.split()),
        "[placement] allocation_conflict_retry_count",
        "[workarounds] optimize_for_wide_provider_trees",
        "[cache] enabled",
    }


@pytest.mark.parametrize(
    ("text", "group", "option", "value"),
    [
        ("[DEFAULT]\nauth_strategy = noauth2", "api", "auth_strategy", "noauth2"),
        ("[library]\nformer_name = set", "library", "option", "set"),
        ("[former_group]\nformer_name = set", "library", "option", "set"),
        ("[API]\nmax_tree_depth = 7", "api", "max_tree_depth", 7),
    ],
)
def test_another_name_that_works_is_not_called_ignored(load, caplog, text, group, option, value):
    conf = load(text)
    conf.register_opt(cfg.StrOpt("option", deprecated_opts=FORMER_NAMES), "library")
    assert conf[group][option] == value
    assert ignored(conf, caplog) == set()


def test_a_librarys_former_name_is_called_ignored_once_the_library_drops_it(load, caplog):
    conf = load("[DEFAULT]\nlogdir = /logs")
    assert (conf.log_dir, ignored(conf, caplog)) in [("/logs", set()), (None, {"[DEFAULT] logdir"})]


@pytest.mark.parametrize("name", ["[api] max-tree-depth", "[DEFAULT] max_tree_depth", "[DEFAULT] api"])
def test_another_name_that_does_not_work_is_called_ignored(load, caplog, name):
    conf = load(name.replace(" ", "\n") + " = 7")
    assert conf.api.max_tree_depth != 7
    assert ignored(conf, caplog) == {name}


@pytest.mark.parametrize(
    ("variable", "reference"),
    [
        ("state_path", "$state_path"),
        ("state_path", "${state_path}"),
        ("pybasedir", "$state_path"),
        ("pybasedir", "$pybasedir"),
        ("tempdir", "$tempdir"),
    ],
)
def test_a_variable_is_substituted_and_so_has_an_effect(load, caplog, variable, reference):
    conf = load(f"[DEFAULT]\n{variable} = /srv\n[placement_database]\nconnection = sqlite:///{reference}/p.sqlite")
    assert config.database_settings(conf).url == "sqlite:////srv/p.sqlite"
    assert ignored(conf, caplog) == set()


def test_a_distributions_script_gets_the_application(tmp_path, conf_file):
    conf_file.write_text(
        f"[DEFAULT]\nstate_path = {tmp_path}\n[api]\nauth_strategy = noauth2\n"
        "[placement_database]\nconnection = sqlite:///$state_path/p.sqlite\nsync_on_startup = true\n"
    )
    (tmp_path / "script.py").write_text("from placement.wsgi import init_application\napp = init_application()\n")
    with faults.gunicorn(harness.BIN, "script:app", tmp_path, {"OS_PLACEMENT_CONFIG_DIR": str(tmp_path)}) as server:
        server.provider(VCPU=1)
    assert (tmp_path / "p.sqlite").exists()


def test_importing_the_wsgi_package_starts_nothing(tmp_path):
    script = "import gc, logging, placement.wsgi; assert not logging.root.handlers and not gc.get_freeze_count()"
    subprocess.run([sys.executable, "-c", script], env={"OS_PLACEMENT_CONFIG_DIR": str(tmp_path)}, check=True)


def test_cors_admits_the_headers_that_clients_use(make_api):
    api = make_api(cors={"allowed_origin": [ORIGIN]})
    the_peers = "x-auth-token x-roles x-identity-status x-service-catalog x-user-id x-tenant-id x-openstack-request-id"
    ours = "openstack-api-version content-type x-project-id openstack-system-scope x-service-token"

    def admits(header):
        asks = {"Origin": ORIGIN, "Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": header}
        return "Access-Control-Allow-Origin" in api.call("OPTIONS", "/traits/CUSTOM_A", headers=asks).headers

    assert [header for header in f"{the_peers} {ours} x-other".split() if not admits(header)] == ["x-other"]
    exposed = api.call("GET", "/", headers={"Origin": ORIGIN}).headers["Access-Control-Expose-Headers"].lower()
    wanted = "x-auth-token x-openstack-request-id x-subject-token x-service-token location placement-truncated"
    assert set(wanted.split()) <= set(exposed.split(","))


@pytest.mark.parametrize(
    ("path", "authorization", "token", "status"),
    [
        ("/metrics", "Bearer right", None, 200),
        ("/metrics", "bearer right", None, 200),
        ("/metrics", "Bearer wrong", None, 401),
        ("/metrics", "Bearer", None, 401),
        ("/metrics", "Basic right", None, 401),
        ("/metrics", "Bearer a-proxys", "right", 200),
        ("/metrics", "Bearer right", "wrong", 401),
        ("/traits", "Bearer right", None, 401),
    ],
)
def test_only_a_scrape_may_send_its_token_as_a_bearer(make_api, tmp_path, path, authorization, token, status):
    tokens, digest = tmp_path / "tokens.yaml", hashlib.sha256(b"right").hexdigest()
    tokens.write_text(f"tokens: [{{sha256: {digest}, user: u, project: p, roles: [service]}}]")
    api = make_api(api={"auth_strategy": "static", "static_tokens_file": str(tokens)})
    api.call("GET", path, headers={"X-Auth-Token": token, "Authorization": authorization}, expect=status)
