import gc
import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from adventureworks_assets.sample.generator import generate
from adventureworks_assets.settings import GENERATED_MARKER
from adventureworks_assets_tests.support.figures import SHARED
from adventureworks_assets_tests.support.project import Project
from adventureworks_assets_tests.support.published import DUCKDB1
from adventureworks_assets_tests.support.report import axe_script
from adventureworks_assets_tests.support.servers import postgres_programs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
# As the command does.
gc.set_threshold(100_000, 20, 100)

for name in [name for name in os.environ if name.startswith(("ADVENTUREWORKS_", "DAGSTER_", "AWS_", "AZURE_"))]:
    del os.environ[name]
os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1,localhost", "NO_PROXY": "127.0.0.1,localhost"}

_FINDERS = {
    "postgres": postgres_programs,
    "SPARK4_HOME": lambda: os.environ.get("SPARK4_HOME"),
    "axe-core": axe_script,
    "duckdb1": DUCKDB1.is_dir,
}


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail, rather than skip, where a program is missing.")
    parser.addoption("--quick", action="store_true", help="Skip each test that needs a lake, a process or a server.")


def pytest_configure(config):
    """A slow test is known by what it calls, so there is no list to keep."""
    if config.getoption("--quick"):
        for owner, name in ((Project, "cli"), (subprocess.Popen, "__init__")):
            setattr(owner, name, _skipping(getattr(owner, name)))


def _skipping(function):
    def within_a_test(*arguments, **options):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip("not quick")
        return function(*arguments, **options)

    return within_a_test


def pytest_runtest_setup(item):
    for program in (program for mark in item.iter_markers("needs") for program in mark.args):
        if item.config.getoption("--quick"):
            pytest.skip("not quick")
        if not _FINDERS.get(program, lambda: shutil.which(program))():  # noqa: B023
            (pytest.fail if item.config.getoption("--no-skips") else pytest.skip)(f"needs {program}")


@pytest.fixture(scope="session")
def real_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real files in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """A lake of about a thousand order lines, built once. Its files pass for real ones."""
    project = Project(tmp_path_factory.mktemp("template"))
    generate(project.source, scale=0.02, customers=400)
    (project.source / GENERATED_MARKER).unlink()
    project.run()
    return project


@pytest.fixture(scope="session")
def clean_tables(template):
    return template.tables()


@pytest.fixture
def project(template, tmp_path):
    """The template's files and no lake, under a name that needs quoting."""
    project = Project(tmp_path / "Zoë's data")
    shutil.copytree(template.source, project.source)
    return project


@pytest.fixture
def built(template, project):
    """The template's files and its lake, up to date."""
    project.adopt(template.lake)
    return project
