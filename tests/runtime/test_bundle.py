"""What is bundled for each platform, and which computer gets which."""

import re
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from addon.runtime.bundle import Bundle
from addon.runtime.platforms import LINUX, MACOS, PLATFORMS, WINDOWS, Machine, platform_of
from build_addon import ROOT, build_addon
from lock_runtime import NOT_SERVED, served_requirements

each_platform = pytest.mark.parametrize("platform", PLATFORMS, ids=lambda platform: platform.name)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("addon")
    package = build_addon(folder / "karl.ankiaddon")
    assert package.stat().st_size < 150e6
    with zipfile.ZipFile(package) as archive:
        archive.extractall(folder)
    return folder


def pins(platform):
    return dict(pin.split("==") for pin in Bundle.of(platform).packages)


@pytest.mark.parametrize(
    ("machine", "platform"),
    [
        (Machine("win32", "AMD64", "10.0.22631"), WINDOWS),
        (Machine("win32", "ARM64", "10.0.22631"), None),
        (Machine("win32", "AMD64", "6.3.9600"), None),
        (Machine("darwin", "arm64", "14.0"), MACOS),
        (Machine("darwin", "arm64", "13.7.1"), None),
        (Machine("darwin", "x86_64", "15.1"), None),
        (Machine("linux", "x86_64", "2.36"), LINUX),
        (Machine("linux", "x86_64", "2.9"), None),
        (Machine("linux", "x86_64", ""), None),
        (Machine("linux", "aarch64", "2.36"), None),
        (Machine("freebsd14", "amd64", ""), None),
    ],
)
def test_a_computer_is_matched_to_its_platform(machine, platform):
    assert platform_of(machine) == platform


@pytest.mark.parametrize(
    ("platform", "magic"), [(WINDOWS, b"MZ"), (MACOS, b"\xcf\xfa\xed\xfe"), (LINUX, b"\x7fELF")]
)
def test_each_platform_gets_its_own_uv_and_the_server(unpacked, tmp_path, platform, magic):
    bundle = Bundle(platform, [], 0, 0, unpacked / "runtime" / "wheels")
    assert bundle.unpack_uv(tmp_path).read_bytes().startswith(magic)
    with zipfile.ZipFile(bundle.server_wheel) as wheel:
        assert "karl/models/karl/karl.safetensors" in wheel.namelist()


@each_platform
def test_the_pins_meet_the_projects_requirements_without_cuda(platform):
    pinned = pins(platform)
    for needed in served_requirements():
        assert pinned.get(needed.name, "0") in needed.specifier, f"{needed}: run lock_runtime.py"
    assert not [name for name in pinned if re.match("nvidia|cuda|triton|pandas|matplotlib", name)]


@each_platform
def test_everything_that_the_service_imports_is_pinned(platform):
    graph = grimp.build_graph("karl", "karl_shared", include_external_packages=True,
                              exclude_type_checking_imports=True, cache_dir=None)  # fmt: skip
    graph.remove_import(importer="karl.models.paper.retrievers", imported="scipy")  # For BM25.
    modules = graph.find_upstream_modules("karl.service", as_package=True)
    libraries = {name for name in modules if not name.startswith("karl")} - sys.stdlib_module_names
    providers = packages_distributions()
    assert "torch" in libraries
    assert {canonicalize_name(providers[name][0]) for name in libraries} <= set(pins(platform))


@each_platform
def test_nothing_that_only_research_needs_is_pinned(platform):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = project["optional-dependencies"]
    extras = {Requirement(line).name for line in declared["research"] + declared["cluster"]}
    assert {"dask", "matplotlib", "pandas"} <= extras
    assert not (extras | NOT_SERVED | {"distributed", "scikit-learn"}) & set(pins(platform))
