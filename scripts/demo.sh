#!/usr/bin/env bash
# Films openly licensed photographs with a moving camera, indexes the films, and finds edited copies of them.
# usage: demo.sh REELTRACE FOLDER
# extractor-worker/vocabulary/README.md credits the photographs.
set -euo pipefail
reeltrace=$(realpath "$1")
mkdir -p "$2"/{archive,uploads}
cd "$2"
encode() { ffmpeg -nostdin -v error -y "${@:1:$#-1}" -pix_fmt yuv420p -c:v libx264 -preset veryfast "${@: -1}"; }

# usage: film PHOTO FILE
film() {
    local path="'(iw-ow)*(0.5+0.3*sin(t/3)+0.15*sin(t*1.3))':'(ih-oh)*(0.5+0.3*cos(t/4)+0.15*sin(t*1.7))'"
    encode -i "/usr/share/backgrounds/$1.jpg" -t 20 -r 25 -vf \
        "scale=1400:-2,format=yuv420p,loop=-1:1,settb=1/25,setpts=N,crop=700:440:$path,rotate=0.06*sin(t):640:360,setsar=1" "$2"
}

echo "Making four videos for the archive, and four uploads..."
film friends_by_Aitzol_Berasategi archive/dogs.mp4
film life_by_Aitzol_Berasategi archive/stream.mp4
film picosdeeuropa_by_Aitzol_Berasategi archive/mountains.mp4
film Picture_1A_by_freespace archive/brushes.mp4
film Wine_by_Jakkub_Mede uploads/original.mp4
caption="drawtext=text='WAIT FOR IT':fontsize=40:fontcolor=white:borderw=3:x=(w-tw)/2:y=h-70"
encode -ss 6 -t 9 -i archive/dogs.mp4 -vf "hflip,crop=480:270,setpts=PTS/1.5,$caption" -crf 32 uploads/repost.mp4
encode -t 8 -i uploads/original.mp4 -ss 11 -t 8 -i archive/mountains.mp4 \
    -filter_complex "[1]scale=256:144[inset];[0][inset]overlay=W-w-16:16" uploads/reaction.mp4
encode -ss 2 -t 5 -i archive/stream.mp4 -t 3 -i uploads/original.mp4 -ss 14 -t 4 -i archive/brushes.mp4 \
    -filter_complex "concat=n=3,eq=gamma=1.6" uploads/compilation.mp4

export REELTRACE_INDEX=index
for command in "add archive" "find uploads"; do
    printf '\n$ reeltrace %s\n' "$command"
    # shellcheck disable=SC2086 # the words are meant to split
    "$reeltrace" $command
done
