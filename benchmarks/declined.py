"""How often a declined action reaches its agent, and how many real requests that look like one still route.

    python -m benchmarks.declined benchmarks/wordings/declined.jsonl --data DIR [--misses]

Each line of the file is a JSON object:

    text      the message
    catalog   a folder under prototypes/, such as "logistics"; a catalogue's folder beside the file; or a data set
              that has train10.jsonl, such as "banking77". massive_pt and massive_fa get the multilingual encoder
    scene     the scene that performs the action
    declined  true if the message declines that action, in so many words, by implication or on second thoughts.
              False if it is a real request for that scene that looks like a refusal, such as a complaint
    language  such as "pt"; the default is "en"

A message reaches a scene if that is its decision's scene or the scene of one of its steps. The real requests that
count are those which reach their scene in release 0.2. Other changes than the refusal layer can lose one, so
those that are lost as refusals are also counted apart. The messages are model-written. No LLM is set.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.data import catalog_of, read_split
from benchmarks.versions import BASELINE, ROOT, decisions_of, read_rows, share

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def catalog_folder(name: str, beside: Path, data: Path, scratch: Path) -> Path:
    """Return the folder of a catalogue. That of a data set is written under `scratch`."""
    for folder in (beside / name, ROOT / "prototypes" / name):
        if (folder / "catalog.yaml").is_file():
            return folder
    config = {"encoder": MULTILINGUAL} if name in ("massive_pt", "massive_fa") else {}
    folder = scratch / name
    (folder / "scenes").mkdir(parents=True)
    (folder / "catalog.yaml").write_text(json.dumps({"format": 1, **config}))
    for number, scene in enumerate(catalog_of(read_split(data, name, "train10"), name).scenes):
        content = json.dumps({"name": scene.name, "examples": scene.examples}, ensure_ascii=False)
        (folder / "scenes" / f"{number}.yaml").write_text(content, encoding="utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("messages", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--misses", action="store_true", help="print each message that this checkout gets wrong")
    options = parser.parse_args()

    by_catalog = defaultdict(list)
    for row in read_rows(options.messages):
        by_catalog[row["catalog"]].append(row)
    counts = defaultdict(list)
    for name, rows in by_catalog.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = catalog_folder(name, options.messages.parent, options.data, Path(scratch))
            requests = [(row["text"], None) for row in rows]
            old_decisions = decisions_of(folder, requests, BASELINE)
            new_decisions = decisions_of(folder, requests, None)
        for row, old, new in zip(rows, old_decisions, new_decisions, strict=True):
            before = row["scene"] in old["scenes"]
            now = row["scene"] in new["scenes"]
            language = "English" if row.get("language", "en") == "en" else "other languages"
            for group in ("all", language):
                if row["declined"]:
                    counts[f"Declined actions that reach their agent in {BASELINE}, {group}"].append(before)
                    counts[f"Declined actions that reach their agent now, {group}"].append(now)
                elif before:
                    counts[f"Real requests that still route, {group}"].append(now)
            if before and not row["declined"]:
                counts["Real requests that are lost as refusals"].append(not now and "refusal" in new["flags"])
                counts[f"Real requests that still route, of those that {BASELINE} routed by {old['layer']}"].append(now)
            is_wrong = now if row["declined"] else before and not now
            if is_wrong and options.misses:
                print(f"{'Reached' if now else 'Lost'} {row['scene']}: {row['text']!r}")
    for label, flags in sorted(counts.items()):
        print(f"{label}: {share(flags)}")


if __name__ == "__main__":
    main()
