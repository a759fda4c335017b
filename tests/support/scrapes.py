"""Small made-up clusters as OpenMetrics files."""

from collections.abc import Iterable
from pathlib import Path

START = 1791158400  # 2026-10-05T00:00:00Z
FIRST_HOUR = ["--start", "2026-10-05T00:00:00Z", "--end", "2026-10-05T01:00:00Z"]


def series(
    metric: str, value: float = 1, minutes: Iterable[int] = range(61), **labels: str
) -> list[str]:
    """One sample at each of `minutes` after START."""
    names = ",".join(f'{name}="{text}"' for name, text in labels.items())
    return [f"{metric}{{{names}}} {value} {START + 60 * minute}" for minute in minutes]


def card(
    index: int = 0, busy: float = 50, minutes: Iterable[int] = range(61), **labels: str
) -> list[str]:
    own = {"UUID": f"GPU-{index}", "gpu": str(index), "Hostname": "n", "modelName": "NVIDIA L4"}
    return series("DCGM_FI_DEV_GPU_UTIL", busy, minutes, **(own | labels))


def save(path: Path, *all_series: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for one in all_series for line in one) + "# EOF\n")
    return path
