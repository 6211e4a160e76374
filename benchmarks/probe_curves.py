"""Draws the layer curves of several `samesay probe --json` outputs in one PNG, a column each.

python benchmarks/probe_curves.py 135m.json 360m.json --out docs/probe-curves.png
"""

import argparse
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from samesay_server.model.probe.findings import Findings
from samesay_server.model.probe.plots import side_by_side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("--out", required=True, type=Path, metavar="PNG")
    arguments = parser.parse_args()
    probes = []
    for path in arguments.probes:
        try:
            probes.append(TypeAdapter(Findings).validate_json(path.read_bytes()))
        except (OSError, ValidationError) as error:
            parser.error(f"{path} is not the output of samesay probe --json: {error}")
    arguments.out.write_bytes(side_by_side(probes))


if __name__ == "__main__":
    main()
