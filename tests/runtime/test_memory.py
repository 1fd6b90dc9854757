"""The memory limit of a container, in each layout of control groups."""

import pytest

from shrinkpath.runtime import memory

UNLIMITED = 9223372036854771712
LAYOUTS = {
    "v2": ("0::/", {"memory.max": 5 * 10**8}),
    "v2 nested": ("0::/job/step", {"job/memory.max": 5 * 10**8, "job/step/memory.max": "max"}),
    "v1 container": ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 5 * 10**8}),
    "v1 nested": (
        "5:cpu,cpuacct:/other\n4:memory:/job/step\n0::/",
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/other/memory.limit_in_bytes": 10**8,
            "memory/job/memory.limit_in_bytes": 9 * 10**8,
            "memory/job/step/memory.limit_in_bytes": 5 * 10**8,
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_on_our_group_or_above_applies(layout, tmp_path, monkeypatch):
    membership, files = LAYOUTS[layout]
    for name, content in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.require_memory(6e7, "This")
    with pytest.raises(memory.TooLarge, match=r"need 0\.8 GB of memory, but there is only 0\.5 GB"):
        memory.require_memory(1e8, "This")
