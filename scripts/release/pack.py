#!/usr/bin/env python3
"""Packs a release archive for this machine's platform, and prints its path."""

import argparse
import hashlib
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RULE = "\n" + "=" * 100 + "\n"
LICENCE_FILES = ("licen", "copying", "copyright", "notice", "unlicense")
COMPLETIONS = {"bash": "backstay.bash", "zsh": "_backstay", "fish": "backstay.fish", "powershell": "_backstay.ps1"}


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The crates of others that the binary is made of."""
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    waiting = [key for key in metadata["workspace_members"] if packages[key]["name"] == "backstay"]
    seen: set[str] = set()
    while waiting:
        if (key := waiting.pop()) not in seen:
            seen.add(key)
            waiting += [edge["pkg"] for edge in edges[key] if any(use["kind"] is None for use in edge["dep_kinds"])]
    others = [packages[key] for key in seen.difference(metadata["workspace_members"])]
    return sorted(others, key=lambda package: (package["name"], package["version"]))


def licences(crates: list[dict[str, Any]]) -> str:
    """Each text once, under the crates that have it."""
    users: dict[str, list[str]] = {}
    for crate in crates:
        folder = Path(crate["manifest_path"]).parent
        # A crate that wraps a C library keeps that library's licence one folder down.
        near = sorted([*folder.glob("*"), *folder.glob("*/*")])
        files = [file for file in near if file.name.lower().startswith(LICENCE_FILES) and file.suffix != ".rs"]
        texts = {file.read_text("utf-8", "replace").strip(): None for file in files if file.is_file()}
        for text in texts or [f"The crate has no licence file. See {crate['repository']}"]:
            users.setdefault(text, []).append(f"{crate['name']} {crate['version']} ({crate['license']})")
    return RULE.join("\n".join(names) + f"\n\n{text}\n" for text, names in users.items())


def fill(folder: Path, binary: Path, metadata: dict[str, Any]) -> None:
    for name in ["LICENSE", "README.md", *run("git", "ls-files", "-z", "docs", "examples").split("\0")[:-1]]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    shutil.copy(binary, folder)
    notices = ["backstay bundles the data below. THIRD-PARTY-LICENSES covers the crates that it is built from.\n"]
    notices += [file.read_text("utf-8") for file in sorted(ROOT.glob("*/data/NOTICE"))]
    (folder / "NOTICE").write_text(RULE.join(notices), "utf-8")
    (folder / "THIRD-PARTY-LICENSES").write_text(licences(linked(metadata)), "utf-8")
    (folder / "completions").mkdir()
    for shell, name in COMPLETIONS.items():
        (folder / "completions" / name).write_bytes(run(binary, "completions", shell).encode())
    run(binary, "man", "--out", folder / "man")


def unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="pack this binary, and build none")
    parser.add_argument("--out", type=Path, help="the folder for the archive and its checksum (default: target/dist)")
    args = parser.parse_args()
    host = run("rustc", "--print", "host-tuple").strip()
    metadata = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host))
    target = Path(metadata["target_directory"])
    if args.binary is None:
        run("cargo", "build", "--locked", "--release", "--package", "backstay")
    binary = (args.binary or target / "release" / ("backstay.exe" if "windows" in host else "backstay")).resolve()
    name = f"backstay-v{run(binary, '--version').split()[1]}-{host}"
    archive = (args.out or target / "dist") / f"{name}.tar.gz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), binary, metadata)
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(folder, name, filter=unowned)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_bytes(f"{digest}  {archive.name}\n".encode())
    print(archive)


if __name__ == "__main__":
    main()
