import pytest

from margrave import InputError
from margrave.runtime import memory

MB = 2**20
VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
VERSION_2 = ("memory.max", "memory.current", "inactive_file")


@pytest.mark.parametrize(
    ("membership", "limited", "files"),
    [
        ("0::/", "", VERSION_2),
        ("0::/jobs/7", "jobs", VERSION_2),
        ("5:cpu,cpuacct:/\n4:memory:/jobs/7\n0::/", "memory/jobs/7", VERSION_1),
        ("4:memory:/docker/0123", "memory", VERSION_1),
    ],
    ids=["container", "parent group", "version 1", "container of version 1"],
)
def test_the_limit_of_a_control_group_counts(membership, limited, files, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(membership)
    (tmp_path / "jobs/7").mkdir(parents=True)
    (tmp_path / "jobs/7/memory.max").write_text("max\n")
    folder, (limit, use, freeable) = tmp_path / limited, files
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {limit: 500 * MB, use: 450 * MB, "memory.stat": f"anon 1\n{freeable} {100 * MB}"}.items():
        (folder / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.free_memory() == 150 * MB
    with pytest.raises(InputError, match=r"rows need 0\.2 GB of memory, but 0\.1 are free"):
        memory.check_memory(200 * MB, "rows", "use fewer")
