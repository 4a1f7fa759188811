import subprocess

import pytest
from playwright.sync_api import expect

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def convert(server, path, *options):
    source = server.uploads.parent / "archive/brushes.mp4"
    subprocess.check_call(["ffmpeg", "-v", "error", "-ss", "5", "-i", source, *options, path])
    return path


def choose(page, path):
    page.locator("input[type=file]").first.set_input_files(path)


def test_a_dropped_picture_shows_its_moment(writer, server, tmp_path):
    picture = convert(server, tmp_path / "frame.jpg", "-frames:v", "1")
    writer.evaluate(DROP, [picture.name, list(picture.read_bytes())])
    expect(writer.get_by_role("heading", name="From brushes.mp4")).to_be_visible()
    expect(writer.get_by_alt_text("Query")).to_have_js_property("naturalWidth", 640)
    assert writer.locator("video").evaluate("it => it.currentTime") == pytest.approx(5, abs=1)


def test_an_unplayable_query_is_shown_as_frames_and_its_dismissal_lasts(writer, server, tmp_path):
    query = convert(server, tmp_path / "old.avi", "-t", "4", "-q:v", "4")
    choose(writer, query)
    expect(writer.get_by_text("This browser cannot show the file, so these are small grey frames")).to_be_visible()
    expect(writer.get_by_alt_text("Query")).not_to_have_js_property("naturalWidth", 0)
    writer.get_by_role("button", name="Dismiss").click()
    expect(writer.get_by_role("button", name="Undo")).to_be_visible()
    writer.get_by_role("button", name="New search").click()
    choose(writer, query)
    expect(writer.get_by_text("Every match was dismissed.")).to_be_visible()
    writer.get_by_role("button", name="Show dismissed").click()
    expect(writer.get_by_role("button", name="Undo")).to_be_visible()


def test_a_stopped_search_gives_no_answer(writer, server):
    writer.route("**/v1/find*", lambda route: None)
    choose(writer, server.uploads / "repost.mp4")
    writer.get_by_role("button", name="Stop").click()
    expect(writer.get_by_text("The search was stopped.")).to_be_visible()


def test_a_query_that_cannot_match_shows_a_warning(writer, server, tmp_path):
    choose(writer, convert(server, tmp_path / "black.mp4", "-t", "3", "-vf", "drawbox=color=black:t=fill"))
    expect(writer.get_by_text("The query is too plain to be matched with anything.")).to_be_visible()
