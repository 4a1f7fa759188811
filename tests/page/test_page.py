import pytest
from playwright.sync_api import expect


def give_token(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def test_a_copy_plays_in_step_and_is_judged_with_the_token_for_writing(page, server):
    page.locator("input[type=file]").first.set_input_files(server.uploads / "repost.mp4")
    give_token(page, "reader")
    expect(page.locator("video")).to_have_count(2)
    page.get_by_role("button", name="Play").press("Enter")
    expect(page.locator(".time").first).to_contain_text("0:02")
    own, theirs = page.locator("video").evaluate_all("all => all.map(it => it.currentTime)")
    assert own > 1 and theirs == pytest.approx(6 + 1.5 * own, abs=0.5)
    page.get_by_role("button", name="Dismiss").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("only allows reading")
    give_token(page, "writer")
    expect(page.get_by_role("button", name="Undo")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Confirm")).to_be_focused()


def test_a_failed_search_says_so(page):
    page.locator("input[type=file]").first.set_input_files("LICENSE")
    give_token(page, "reader")
    expect(page.get_by_role("heading")).to_have_text("The search failed")


def test_a_hostile_name_is_added_edited_and_forgotten_on_a_phone(page, server):
    name = "<img src=x>&" + "W" * 80
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Archive").click()
    give_token(page, "writer")
    expect(page.locator(".videos li")).to_have_count(4)
    page.locator("input[type=file]").last.set_input_files(server.uploads / "repost.mp4")
    page.get_by_label("Id", exact=True).fill(name)
    page.keyboard.press("Enter")
    page.get_by_role("button", name=f"Edit: {name}").click()
    page.get_by_label("Labels").fill("<b>label")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="<b>label").click()
    expect(page.locator(".videos bdi")).to_have_text([name])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Forget:").click()
    page.get_by_role("button", name="Forget", exact=True).click()
    expect(page.get_by_text("No video fits.")).to_be_visible()


def test_another_sites_form_is_refused(server, page):
    page.goto(f"data:text/html,<form method=post action='{server.url}/v1/videos'><button>Send</button></form>")
    with page.expect_response("**/v1/videos") as sent:
        page.get_by_role("button").click()
    assert sent.value.status == 403
