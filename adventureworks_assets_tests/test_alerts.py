"""What the webhook is told."""

import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import dagster as dg
import pytest

from adventureworks_assets.automation.alerts import STARTED_BY_COMMAND, notify
from adventureworks_assets.automation.failure_sensor import failure_sensor
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.servers import http_server


@pytest.fixture
def webhook():
    """Its address and what it has received. Under /gone it refuses."""
    posts = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(410 if "gone" in self.path else 204)
            self.end_headers()

    with http_server(Webhook) as url:
        yield url, posts


def test_a_failure_without_a_run_is_posted_without_secrets_or_markup(webhook):
    url, posts = webhook
    notify(Settings.load(), "not posted", "new_files", None)
    notify(Settings.load(webhook_url=url), "<!all> at http://h/a?hush", "new_files", None)
    text = "new_files failed: &lt;!all&gt; at http://h/a"
    assert posts == [{"text": text, "run_id": None, "job": "new_files", "cause": "<!all> at http://h/a"}]


def test_a_refusal_does_not_show_the_webhooks_address(webhook):
    with pytest.raises(Unavailable, match=r"^The webhook did not take the message \(HTTPError\).$") as raised:
        notify(Settings.load(webhook_url=f"{webhook[0]}/gone"), "cause", "refresh", "1")
    assert raised.value.__context__ is None


@pytest.mark.parametrize(("tags", "times"), [({}, 1), (STARTED_BY_COMMAND, 0)])
def test_the_sensor_leaves_a_commands_run_to_the_command(webhook, tags, times):
    @dg.asset
    def broken():
        raise dg.Failure("no price")

    url, posts = webhook
    with dg.DagsterInstance.ephemeral() as instance:
        result = dg.materialize([broken], instance=instance, tags=tags, raise_on_error=False)
        failure = result.get_run_failure_event()
        context = dg.build_run_status_sensor_context("failed_runs", failure, instance, result.dagster_run)
        failure_sensor(Settings.load(webhook_url=url))(context.for_run_failure())
    assert [(post["run_id"], post["cause"]) for post in posts] == [(result.run_id, "no price")] * times


def test_posting_needs_no_dagster():
    program = "import sys, adventureworks_assets.automation.alerts; sys.exit('dagster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
