"""Draws the kept results."""
import os
import re
import statistics

from measure import OUTPUT

OURS, THEIRS = "#1f6fb5", "#9aa0a6"
COLOURS = {"PHP 8.5": "#c0392b", "eager": "#e08e0b", "opt-out": "#2e9e5b", "lazy": OURS}


def child_start(figure, results):
    cases = {case: row for result in results for table in result["tables"]
             for case, row in table["cases"].items()}
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (title, column) in zip(panels, {"From fork to ready": "Start, µs",
                                              "Until the first job has answered":
                                              "First job, µs"}.items()):
        for policy, colour in COLOURS.items():
            for pages, style in {"": "o-", " on small pages": "x:"}.items():
                points = sorted(
                    (int(match[1]), statistics.median(row[column])) for case, row in cases.items()
                    if (match := re.fullmatch(rf"(\d+) MiB{pages}: {policy}", case))
                    and column in row)
                if points:
                    axes.loglog(*zip(*points), style, color=colour, label=policy + pages)
        axes.set(title=title, xlabel="Fragmented heap, MiB")
        axes.set_xticks([500, 2000, 8000], ["500", "2000", "8000"])
        axes.set_yticks([10 ** power for power in range(2, 8)],
                        ["0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s"])
        axes.minorticks_off()
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="lower center", ncols=4,
                  frameon=False)
    figure.tight_layout(rect=(0, 0.13, 1, 1))


def jobs_a_second(figure, results):
    cases = {case: row for result in results for case, row in result["tables"][0]["cases"].items()}
    few, many = (cases.get(f"{count} connections", {}) for count in (4, 50))
    cases["best"] = {name: max(few[name], many[name], key=statistics.median) for name in many}
    titles = {"1 connection": "Lookup, 1 connection",
              "best": "Lookup, the better of 4 and 50 connections",
              "Lua table, 50 connections, pipeline of 32": "Lua job, 50 connections, pipelined",
              "New process": "A new process for each job"}
    for axes, (case, title) in zip(figure.subplots(2, 2, height_ratios=(2, 1)).flat,
                                   titles.items()):
        rates = sorted((statistics.median(samples), name)
                       for name, samples in cases.get(case, {}).items())
        bars = axes.barh([name for _, name in rates], [rate for rate, _ in rates],
                         color=[OURS if "brood" in name else THEIRS for _, name in rates])
        axes.bar_label(bars, [f"{float(f'{rate:.3g}'):,.0f}" for rate, _ in rates], padding=3)
        axes.set(title=title, xticks=[])
        axes.margins(x=0.25)
        axes.spines["bottom"].set_visible(False)
    figure.suptitle("Jobs a second")
    figure.tight_layout()


def python_memory(figure, results):
    cases = results[0]["tables"][0]["cases"]
    axes = figure.subplots()
    for server, label, colour in (("gunicorn", "gunicorn, --preload and gc.freeze", THEIRS),
                                  ("brood", "brood", OURS)):
        sizes = [statistics.median(row[server]) / 1024 for row in cases.values()]
        axes.plot(sizes, "o-", color=colour, clip_on=False)
        axes.annotate(f"{label}: {sizes[-1]:.1f} GiB", (len(sizes) - 1, sizes[-1]), (-8, 8),
                      textcoords="offset points", ha="right")
    axes.set(title="Memory of eight Python workers and their master, with a 1 GiB dataset",
             xlabel="Workers that have read the whole dataset", ylabel="GiB in all (PSS)")
    axes.margins(y=0.1)
    axes.set_ylim(bottom=0)
    axes.grid(axis="y", alpha=0.3)
    figure.tight_layout()


PLOTS = {child_start: ("start.huge_pages", "start.small_pages", "start.largest"),
         jobs_a_second: ("jobs.peers", "jobs.lua", "start.fresh"),
         python_memory: ("python.sharing",)}


def draw(results, folder):
    """Writes each plot of which there are all the results, as an SVG file."""
    os.environ["MPLCONFIGDIR"] = str(OUTPUT / "matplotlib")  # its cache; read on import
    import matplotlib.figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "brood", "font.size": 9,
                                "axes.spines.top": False, "axes.spines.right": False})
    for plot, names in PLOTS.items():
        if all(name in results for name in names):
            figure = matplotlib.figure.Figure(figsize=(9, 4.5))
            plot(figure, [results[name] for name in names])
            figure.savefig(folder / f"{plot.__name__.replace('_', '-')}.svg",
                           metadata={"Date": None, "Creator": None})
