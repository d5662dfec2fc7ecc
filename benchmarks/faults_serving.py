"""Requests from several clients at once to `automl serve`, a tenth of them bad.

Each good answer is compared with what `automl predict` says of the same row, and each refusal must
name the column or the cause. Prints a Markdown table, and exits with 1 if anything was wrong.
"""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click
import numpy as np
import pandas as pd

AUTOML = [sys.executable, "-m", "automl"]
JSON, CSV = "application/json", "text/csv"
SEARCH = "--target churned --trials 4 --families linear,lightgbm --outer-folds 2 --inner-folds 2"


@dataclass(frozen=True)
class Request:
    body: bytes
    kind: str
    rows: list[int] | None = None  # of a good request
    named: str | None = None  # what the refusal of a bad one must mention


@dataclass(frozen=True)
class Reply:
    status: int  # 0 if none came
    body: bytes
    seconds: float


def customers(rows, rng):
    """With gaps, dates, codes that differ only in their zeros, and integers too big for a float."""
    branch, account = rng.choice(["007", "7", "070"], rows), 2**60 + rng.integers(0, 3, rows)
    spend, days = rng.gamma(2, 30, rows).round(2), rng.integers(0, 700, rows)
    risk = 2 * (branch == "007") + account % 2 - spend / 40 + days / 400 - 1
    frame = pd.DataFrame(
        {
            "spend": spend,
            "branch": branch,
            "account": account,
            "joined": (np.datetime64("2023-01-01") + days).astype(str),
            "member": rng.random(rows) < 0.5,
        }
    ).astype(object)
    gaps = rng.random(frame.shape) < [0.1, 0.1, 0.1, 0.1, 0]
    return frame.mask(gaps, None), np.where(rng.logistic(size=rows) < risk, "yes", "no")


def as_json(layout, table, **extra):
    return json.dumps({layout: table, **extra}).encode(), JSON


def as_excel_saves_it(frame):
    text = frame.to_csv(index=False, sep=";", lineterminator="\r\n").replace(".", ",")
    return text.encode("utf-8-sig"), CSV


GOOD = (
    lambda f: as_json("dataframe_split", f.to_dict("split")),
    lambda f: as_json("dataframe_records", f.to_dict("records")),
    lambda f: as_json("instances", f.to_dict("records")),
    lambda f: as_json("inputs", f.to_dict("list")),
    lambda f: (f.to_csv(index=False).encode(), CSV),
    as_excel_saves_it,
)
BAD = (
    ("'spend'", lambda f, send: send(f.assign(spend="a lot"))),
    ("'joined'", lambda f, send: send(f.assign(joined="2024-02-30"))),
    ("'member'", lambda f, send: send(f.assign(member="maybe"))),
    ("'branch'", lambda f, send: send(f.drop(columns="branch"))),
    ("'branch'", lambda f, send: GOOD[1](f.assign(branch=7))),
    ("'account'", lambda f, send: GOOD[1](f.assign(account=[[1, 2]] * len(f)))),
    ("JSON", lambda f, send: (GOOD[0](f)[0][:-5], JSON)),
    ("dataframe_records", lambda f, send: as_json("rows", f.to_dict("records"))),
    ("regression", lambda f, send: as_json("inputs", f.to_dict("list"), params={"interval": 0.9})),
    ("Content-Type", lambda f, send: (send(f)[0], "text/html")),
)


def draw_request(number, frame, rng):
    rows = rng.choice(len(frame), rng.choice([1, 10, 100], p=[0.7, 0.2, 0.1])).tolist()
    part, send = frame.iloc[rows], GOOD[rng.integers(len(GOOD))]
    if number % 10:
        return Request(*send(part), rows=rows)
    named, spoil = BAD[number // 10 % len(BAD)]
    return Request(*spoil(part, send), named=named)


def run_client(address, requests):
    replies = []
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        for request in requests:
            started = time.perf_counter()
            try:
                connection.request(
                    "POST", "/invocations", request.body, {"Content-Type": request.kind}
                )
                reply = connection.getresponse()
                status, body = reply.status, reply.read()
            except (OSError, http.client.HTTPException):
                status, body = 0, b""
                connection.close()
            replies.append(Reply(status, body, time.perf_counter() - started))
    return replies


def is_right(request, reply, expected):
    if request.rows is None:
        return 400 <= reply.status < 500 and request.named in json.loads(reply.body)["message"]
    if reply.status != 200:
        return False
    found, wanted = pd.DataFrame(json.loads(reply.body)["predictions"]), expected.iloc[request.rows]
    return (
        (list(found), len(found)) == (list(wanted), len(wanted))
        and found["prediction"].tolist() == wanted["prediction"].tolist()
        and np.allclose(found.iloc[:, 1:], wanted.iloc[:, 1:], rtol=0, atol=1e-9)
    )


@contextmanager
def serving(store, folder):
    command = [*AUTOML, "serve", "churn", "--port", "0", *store]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield urlsplit(server.stdout.readline().split()[-1]).netloc
        finally:
            server.terminate()


@click.command(help=__doc__)
@click.option("--requests", "count", default=2_000, show_default=True)
@click.option("--clients", default=8, show_default=True)
def main(count, clients):
    rng = np.random.default_rng(0)
    (training, churned), (frame, _) = customers(1_000, rng), customers(1_000, rng)
    requests = [draw_request(number, frame, rng) for number in range(count)]
    shares = [requests[client::clients] for client in range(clients)]
    with tempfile.TemporaryDirectory() as folder:
        training.assign(churned=churned).to_csv(Path(folder, "churn.csv"), index=False)
        frame.to_csv(Path(folder, "new.csv"), index=False)
        store = ["--tracking-uri", "sqlite:///mlflow.db"]
        automl = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.PIPE)
        search = ["search", "churn.csv", *SEARCH.split(), "--categorical", "account", "--json"]
        winner = json.loads(automl([*AUTOML, *search, *store]).stdout)["winner"]
        automl([*AUTOML, "predict", "churn", "new.csv", "--output", "expected.csv", *store])
        expected = pd.read_csv(Path(folder, "expected.csv"))
        with serving(store, folder) as address, ThreadPoolExecutor(clients) as threads:
            started = time.perf_counter()
            replies = list(threads.map(partial(run_client, address), shares))
            seconds = time.perf_counter() - started

    pairs = [pair for both in zip(shares, replies, strict=True) for pair in zip(*both, strict=True)]
    wrong = [request for request, reply in pairs if not is_right(request, reply, expected)]
    latencies = 1000 * np.percentile([reply.seconds for _, reply in pairs], [50, 95, 99])
    rows = sum(len(request.rows or ()) for request in requests)
    figures = {
        "Model": f"{winner['family']}, {len(winner['members'])} member(s)",
        "Requests": f"{count:,} from {clients} clients, of 1, 10 or 100 rows",
        "Bad requests": sum(request.rows is None for request in requests),
        "Good requests with a wrong answer or none": sum(each.rows is not None for each in wrong),
        "Bad requests without a 4xx that names the cause": sum(each.rows is None for each in wrong),
        "5xx replies": sum(reply.status >= 500 for _, reply in pairs),
        "Latency: median, 95th, 99th percentile": ", ".join(f"{ms:.0f} ms" for ms in latencies),
        "Throughput": f"{count / seconds:,.0f} requests/s, {rows / seconds:,.0f} rows/s",
    }
    click.echo("| Measure | Result |\n| --- | --- |")
    for name, figure in figures.items():
        click.echo(f"| {name} | {figure} |")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
