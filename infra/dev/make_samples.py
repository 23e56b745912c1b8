"""Has a build write the stored states in `shared/store/samples/`.

The build runs scenarios on a local cloud. Its state bucket keeps every version of `state.json`, and
a sample is the first version that shows what the sample is named for, indented and otherwise
unedited. A sample that exists is never written again.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from package import write_package
from samples.choice import LATER, RELEASED, Sample
from samples.scenarios import SCENARIOS
from sandbox import PROJECT, Sandbox, installed
from target import Target, until

SAMPLES = PROJECT / "shared" / "store" / "samples" / "format-1"


def record(sandbox: Sandbox, key: str, samples: dict[Path, Sample]) -> None:
    """Runs the target's scenario, and writes those of the samples that it has led to."""
    target = Target(sandbox, key)
    SCENARIOS[key].story(target)
    # Clean-up and spacers follow the end of a deployment.
    until(f"{key} to rest", lambda: not target.state()["cleanup_due"])
    documents = target.stored_states()
    for path, sample in samples.items():
        if sample.target == key and (document := next(filter(sample.matches, documents), None)):
            path.write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n")
            print(f"  {path.name}", flush=True)


def record_all(build: Path, samples: dict[Path, Sample]) -> None:
    keys = [key for key in SCENARIOS if any(one.target == key for one in samples.values())]
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder) / "bootstrap.zip"
        write_package(build / "bootstrap", package, level=1)
        with installed(build / "hotdrop", package) as sandbox, ThreadPoolExecutor(3) as pool:
            sandbox.apply_policy({key: SCENARIOS[key].policy for key in keys})
            runs = {key: pool.submit(record, sandbox, key, samples) for key in keys}
            for key, run in runs.items():
                if error := run.exception():
                    print(f"The scenario of {key} failed: {error}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with `hotdrop` and `bootstrap`")
    parser.add_argument(
        "--later", action="store_true", help="write the samples of fields that were added later"
    )
    options = parser.parse_args()
    folder, wanted = (SAMPLES / "later", LATER) if options.later else (SAMPLES, RELEASED)
    folder.mkdir(exist_ok=True)
    samples = {folder / f"state-{name}.json": sample for name, sample in wanted.items()}
    new = {path: sample for path, sample in samples.items() if not path.exists()}
    if new:
        record_all(options.build.resolve(), new)
    if missing := [path.name for path in new if not path.exists()]:
        raise SystemExit(f"No stored state showed: {', '.join(missing)}")


if __name__ == "__main__":
    main()
