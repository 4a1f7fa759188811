import pytest
from playwright.sync_api import expect


@pytest.fixture
def twins(writer, server):
    """Thirty more ids for one of the videos."""
    ids, headers = [f"twin-{number:02}" for number in range(30)], {"Authorization": "Bearer writer"}
    source = writer.request.get(f"{server.url}/v1/videos", headers=headers).json()["videos"][0]["id"]
    for id in ids:
        request = {"from_id": source, "to": {"id": id}}
        expect(writer.request.post(f"{server.url}/v1/copy", headers=headers, data=request)).to_be_ok()
    writer.get_by_role("link", name="Archive").click()
    yield
    for id in ids:
        expect(writer.request.delete(f"{server.url}/v1/videos", headers=headers, params={"id": id})).to_be_ok()


def test_videos_are_paged_edited_searched_for_and_searched_with(writer, twins):
    rows = writer.locator(".videos li")
    expect(rows).to_have_count(25)
    writer.get_by_role("button", name="Next").click()
    expect(writer.get_by_text("26 to 34")).to_be_visible()
    writer.get_by_role("button", name="Edit: twin-29").click()
    writer.get_by_label("Title").fill("Évening news")
    writer.get_by_label("never matched").fill("0 - 0:03")
    writer.get_by_role("button", name="Save").click()
    expect(writer.get_by_text("Unmatched 0:00.0")).to_be_visible()
    writer.get_by_label("Words").fill("évening")
    expect(rows).to_have_count(1)
    writer.get_by_role("button", name="Find copies").click()
    expect(writer.locator(".copies li")).to_have_count(30)


def test_replacing_a_video_is_asked_first(writer, server):
    writer.get_by_role("link", name="Archive").click()
    writer.locator("input[type=file]").last.set_input_files(server.uploads / "repost.mp4")
    writer.get_by_label("Id", exact=True).fill(str(server.uploads.parent / "archive/dogs.mp4"))
    writer.keyboard.press("Enter")
    expect(writer.get_by_role("dialog")).to_contain_text("Replace this video?")
    writer.get_by_role("button", name="Cancel").click()
    expect(writer.get_by_text("Added 0 of 1 video.")).to_be_visible()
