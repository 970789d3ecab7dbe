"""Asking and clicking a running Dagster UI."""

import requests

GRAPH, REFRESH_JOB = "asset-groups", "locations/adventureworks_assets/jobs/refresh"


def ask(url, query):
    return requests.post(f"{url}/graphql", json={"query": query}, timeout=60).json()["data"]


def runs(url):
    found = ask(url, "{ runsOrError { ... on Runs { results { status tags { key } } } } }")["runsOrError"]["results"]
    return [(run["status"], {tag["key"] for tag in run["tags"]}) for run in found]


def materialize_all(page, url, where=GRAPH):
    page.goto(f"{url}/{where}")
    page.get_by_role("button", name="Materialize all").click(timeout=90_000)
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="All", exact=True).click()
    dialog.get_by_role("button", name="Launch backfill").click()
