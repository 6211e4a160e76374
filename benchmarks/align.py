"""Runs many settings of `samesay align` on one fixed split, and sums them up.

    align.py run DATA MODEL SWEEP.json OUT.jsonl [--workers 8] [--seconds 280] [--test]
    align.py summary OUT.jsonl... [--test]

A sweep is a JSON list of [name, method, overrides of the settings, seed]. Each run appends a line
to OUT.jsonl, and those that are there already are skipped. `limit` caps the training items.
Settings are chosen on the validation split; only --test measures the test split.
"""

import argparse
import copy
import gc
import json
import multiprocessing
import queue
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

TEST_ITEMS, VALIDATION_ITEMS = 1000, 500
SPLIT_SEED = 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    runs = modes.add_parser("run")
    for name in ("data", "model", "sweep", "out"):
        runs.add_argument(name, type=str if name == "model" else Path)
    runs.add_argument("--workers", type=int, default=1)
    runs.add_argument("--seconds", type=float, default=float("inf"), help="The time limit.")
    runs.add_argument("--items", type=int, help="Measure only the split's first items.")
    runs.add_argument("--unseen-formats", type=int, default=99, help="By default, all.")
    runs.add_argument("--tf32", action="store_true", help="Measure faster, with more rounding.")
    runs.add_argument("--save", type=Path, help="A folder for the adapters.")
    summary = modes.add_parser("summary")
    summary.add_argument("out", type=Path, nargs="+")
    for mode in (runs, summary):
        mode.add_argument("--test", action="store_true")
    options = parser.parse_args()
    options.split = "test" if options.test else "validation"
    if options.mode == "run":
        sweep(options)
    else:
        from align_summary import summarize

        lines = [line for path in options.out for line in read_lines(path)]
        print(summarize([line for line in lines if line["split"] == options.split]))


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def sweep(options):
    deadline = time.monotonic() + options.seconds
    done = [
        [line["name"], line["method"], line["overrides"], line["seed"]]
        for line in read_lines(options.out)
        if line["split"] == options.split and "error" not in line
    ]
    jobs = [job for job in json.loads(options.sweep.read_text()) if job not in done]
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    taken, lines = context.Value("i", 0), context.Queue()
    with tempfile.TemporaryDirectory() as memory, options.out.open("a") as out:
        arguments = (options, Path(memory), jobs, taken, lines)
        workers = [
            context.Process(target=work, args=arguments, daemon=True)
            for _ in range(min(options.workers, len(jobs)))
        ]
        for worker in workers:
            worker.start()
        left = len(jobs)
        while left and time.monotonic() < deadline:
            alive = any(worker.is_alive() for worker in workers)
            try:
                line = lines.get(timeout=0.5)
            except queue.Empty:
                if alive:
                    continue
                break
            print(json.dumps(line), file=out, flush=True)
            print(outline(line), flush=True)
            left -= 1
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.join()
    print(f"{len(jobs) - left} of {len(jobs)} runs ended.")


def outline(line):
    head = f"{line['name']} seed {line['seed']}, {line['seconds']:.0f} s:"
    if "error" in line:
        return f"{head} {line['error'][-400:]}"
    sides = [line["table"][-1][side]["scores"] for side in ("before", "after")]
    moves = (
        f"{name} "
        + " -> ".join(f"{side[name]['value']:.3f}" if side[name] else "-" for side in sides)
        for name in ("accuracy", "pairwise")
    )
    return f"{head} {', '.join(moves)}" + (", collapsed" if line["collapse"] else "")


def work(options, memory, jobs, taken, lines):
    bench = Bench(options, memory)
    while True:
        with taken.get_lock():
            number, taken.value = taken.value, taken.value + 1
        if number >= len(jobs):
            return
        line = dict(zip(("name", "method", "overrides", "seed"), jobs[number], strict=True))
        started = time.monotonic()
        try:
            line |= bench.run(**line)
        except Exception:
            line["error"] = traceback.format_exc()
        lines.put(line | {"split": options.split, "seconds": time.monotonic() - started})
        bench.free()


class Bench:
    """One worker's model and items. The items keep their tokens from run to run."""

    def __init__(self, options, memory):
        import torch
        import transformers

        from samesay_server.model import weights
        from samesay_server.model.align.split import shuffled
        from samesay_server.model.engine.vocabulary import Vocabulary
        from samesay_server.model.prompts import Prompts

        torch.set_num_threads(1)
        torch.set_float32_matmul_precision("high" if options.tf32 else "highest")
        transformers.logging.disable_progress_bar()
        self.options, self.memory = options, memory
        self.model, tokenizer = weights.load(options.model, float32=True)
        vocabulary = Vocabulary(self.model, tokenizer)
        items = shuffled(Prompts(options.data, vocabulary, formats=[0]), SPLIT_SEED)
        test, rest = items[:TEST_ITEMS], items[TEST_ITEMS:]
        validation, self.train = rest[:VALIDATION_ITEMS], rest[VALIDATION_ITEMS:]
        if not self.train:
            sys.exit(f"The split needs more than {TEST_ITEMS + VALIDATION_ITEMS:,} items.")
        self.held_out = (test if options.test else validation)[: options.items]
        gc.freeze()  # or each collection would walk through all of the above

    def run(self, name, method, overrides, seed):
        from samesay_server.model.align.run import run
        from samesay_server.model.align.settings import Settings
        from samesay_server.model.align.split import Split

        measured = {
            "eval_items": len(self.held_out),
            "seen_formats": 8,
            "unseen_formats": self.options.unseen_formats,
        }
        settings = Settings(method=method, seed=seed, **(measured | overrides))
        split = Split(self.train[: settings.limit], self.held_out)
        marks = [("Starting", time.monotonic())]

        def progress(stage, *_):
            marks.append((stage, time.monotonic()))
            self.free()
            return nullcontext(lambda: None)

        outcome = run(copy.deepcopy(self.model), split, settings, progress, self.memory)
        if self.options.save and not outcome.results.collapse:
            folder = self.options.save / f"{name}-{seed}"
            outcome.adapted.save_pretrained(folder, save_embedding_layers=False)
        formats = outcome.results.formats
        return asdict(outcome.results) | {
            "tf32": self.options.tf32,
            "stages": {stage: round(at - marks[0][1], 1) for stage, at in marks},
            "gold": [item.gold for item in outcome.after],
            "before": by_format(outcome.before, formats),
            "after": by_format(outcome.after, formats),
        }

    def free(self):
        """The workers share one GPU's memory."""
        import torch

        gc.collect()
        torch.cuda.empty_cache()


def by_format(items, formats):
    """Each answer, with the formats that gave it. Unparsed replies are under the empty string."""
    rows = []
    for item in items:
        row = defaultdict(list)
        for number in formats:
            if number in item.formats:
                row[item.formats[number].answer or ""].append(number)
        rows.append(dict(row))
    return rows


if __name__ == "__main__":
    main()
