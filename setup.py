"""List the packages. The top-level folders install under one name, so that none collides with a user's."""

from setuptools import find_packages, setup

FOLDERS = ["cluster", "dashboards", "results", "sandbox", "workloads"]

setup(
    packages=[
        *find_packages(include=["markethall", "markethall.*"]),
        *(f"markethall.{name}" for name in find_packages(include=[f"{folder}*" for folder in FOLDERS])),
    ],
    package_dir={"markethall": "markethall"} | {f"markethall.{folder}": folder for folder in FOLDERS},
)
