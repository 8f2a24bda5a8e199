"""What a drawing process is asked to run. Light to import, for the process that only asks."""

from runner.analysis.plots.charts import Chart


def png_of(chart: Chart, device: str) -> bytes:
    # Only a process that draws pays for importing Matplotlib.
    from runner.analysis.plots.drawing import draw

    return draw(chart, device)
