"""A fit's report, as the commands print it."""

from margrave.report import Report
from margrave.training.display import percent


def report_fields(report: Report) -> dict[str, str]:
    """Return each figure of a report as text, under the name that the commands print."""
    measured = report.primal < float("inf")
    return {
        "primal": f"{report.primal:.8g}" if measured else "not measured",
        "dual": f"{report.dual:.8g}",
        "gap": percent(report.gap) if measured else "not measured",
        "certified": "yes" if report.certified else "no",
        "stop reason": report.stop_reason,
        "passes": str(report.passes),
        "seconds": f"{report.seconds:.2f}",
    }
