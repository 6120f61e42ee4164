"""Picture the top of a report: python tools/screenshot_report.py OUT/report.html report.png"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright


@click.command()
@click.argument("report", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--sections", default=3, show_default=True, help="How many sections to show.")
@click.option("--width", default=1280, show_default=True, help="Of the window, in CSS pixels.")
@click.option("--scale", default=1.5, show_default=True, help="Picture pixels to a CSS pixel.")
def main(report: Path, picture: Path, sections: int, width: int, scale: float) -> None:
    """Save the first sections of REPORT as PICTURE, with the `chromium` on PATH."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800}, device_scale_factor=scale)
        page.goto(report.resolve().as_uri())
        last = page.locator("section").all()[:sections][-1]
        height = last.evaluate("section => section.getBoundingClientRect().bottom") + 15
        page.screenshot(
            path=picture, full_page=True, clip={"x": 0, "y": 0, "width": width, "height": height}
        )


if __name__ == "__main__":
    main()
