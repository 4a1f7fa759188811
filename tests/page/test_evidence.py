import subprocess

import opentimelineio as otio
import pytest


@pytest.mark.parametrize(("rate", "mark", "speed"), [(25, ":", 1), (30000 / 1001, ";", 1), (25, ":", 1.5)])
def test_an_edit_list_of_twins_is_read_back(server, tmp_path, rate, mark, speed):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    source, record = f"10:00:58{mark}00", f"01:00:00{mark}00"
    ffmpeg, output = ["ffmpeg", "-v", "error"], ["-r", str(rate), "-preset", "ultrafast", "-timecode"]
    run(*ffmpeg, "-t", "9", "-i", server.uploads.parent / "archive/stream.mp4", *output, source, "a.mov")
    run("cp", "a.mov", "twin.mov")
    run(*ffmpeg, "-ss", "3", "-t", "5", "-i", "a.mov", "-vf", f"setpts=PTS/{speed}", *output, record, "q.mov")
    run(server.binary, "find", "q.mov", "--in", "a.mov", "twin.mov", "--edl", "q.edl")
    (track,) = otio.adapters.read_from_file(str(tmp_path / "q.edl"), rate=rate).tracks
    (clip,) = track
    # Two frames of the query.
    assert clip.source_range.start_time.value == pytest.approx(
        otio.opentime.from_timecode(source, rate).value + 3 * rate, abs=2 * speed
    )
    assert -track.source_range.start_time.value == pytest.approx(otio.opentime.from_timecode(record, rate).value, abs=2)
    assert clip.duration().value == pytest.approx(5 * rate / speed, abs=3)
    assert [it.time_scalar for it in clip.effects] == pytest.approx([] if speed == 1 else [speed], abs=0.03)
    assert "ALSO" in (tmp_path / "q.edl").read_text()


def test_a_report_loads_nothing_else(server, page, tmp_path):
    report, index, requests = tmp_path / "report.html", server.uploads.parent / "index", []
    subprocess.check_call(
        [server.binary, "find", server.uploads / "reaction.mp4", "--index", index, "--report", report]
    )
    page.wait_for_load_state("networkidle")
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    assert page.locator("img").evaluate_all("all => all.map(it => it.naturalWidth > 0)") == [True] * 6
