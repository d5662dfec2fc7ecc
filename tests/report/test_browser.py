"""The report in headless Chromium."""

import pytest

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror="alert(1)">'
NAMES = {
    "signal": SCRIPT,
    "plan": "</svg>" + IMAGE,
    "noise": "a_very_long_name_without_a_space_" * 8,
    "age [years]": "年齢と性別に関する非常に長い列の名前" * 3,
    "member": "\u202eالدخل {{ 7 * 7 }}",
}


@pytest.fixture(scope="module", params=["multiclass", "regression"])
def report(request, customers, reported):
    frame = customers(request.param).replace({"max": IMAGE, "high": SCRIPT, "low": "w" * 90})
    reading = {"slices": (NAMES["plan"],)}
    return reported(frame.rename(columns=NAMES), reading, families=("linear", "random_forest"))


def opened(browser, html, tmp_path):
    """The page, and all that it then asked for, showed or complained of."""
    file, events, page = tmp_path / "page.html", [], browser.new_page()
    file.write_text(html, encoding="utf-8")
    page.on("request", lambda request: request.url == file.as_uri() or events.append(request))
    for event in ("console", "dialog", "pageerror"):
        page.on(event, lambda happened: events.append(happened))
    page.goto(file.as_uri())
    return page, events


def test_it_loads_nothing_keeps_names_as_text_and_fits(browser, report, tmp_path):
    page, events = opened(browser, report.page, tmp_path)
    assert events == []
    assert page.locator("script, img, link, iframe, [onerror], a:not([href^='#'])").count() == 0
    for name in (SCRIPT, "</svg>" + IMAGE, "\\u202eالدخل {{ 7 * 7 }}"):
        assert name in page.inner_text("#importances")
    for media, width in ("screen", 1280), ("screen", 600), ("screen", 320), ("print", 680):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_nothing_is_cut_off_on_a_phone(cut_off, report):
    assert cut_off(report.page) == []


def test_its_policy_would_stop_a_script_that_slipped_in(browser, report, tmp_path):
    page, events = opened(browser, report.page.replace("<main>", f"<main>{SCRIPT}"), tmp_path)
    assert page.title() != "ran"
    assert "Content Security Policy" in events[0].text
